package rmq

import "github.com/reliable-message/rmq/rmq-api/spec"

// NewSigningSecret returns a random secret for an [Endpoint] or a [BarrierConfig], as "whsec_" and base64.
// Keep it: the receiver needs the same one, and the service never shows it.
func NewSigningSecret() string { return spec.NewSigningSecret() }

// StandardSecret returns a plain signing secret in the form that a Standard Webhooks library takes.
// RMQ and a [Barrier] take both forms for the same key.
func StandardSecret(secret string) string { return spec.StandardSecret(secret) }
