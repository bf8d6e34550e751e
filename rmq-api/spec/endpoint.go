package spec

import (
	"cmp"
	"maps"
	"slices"
)

// Endpoint is a URL that RMQ posts to, with the key that signs the request and the credentials that go with it.
type Endpoint struct {
	URL string `json:"url,omitempty" yaml:"url,omitempty"`
	// Secret is write-only: any text, or "whsec_" and base64. When it is empty the stored one stays.
	Secret string `json:"secret,omitempty" yaml:"secret,omitempty"`
	// GenerateSecret replaces the stored secret with a random one, which the reply has as StandardSecret.
	GenerateSecret bool `json:"generate_secret,omitempty" yaml:"-"`
	// RemoveSecret deletes the stored secret.
	RemoveSecret bool `json:"remove_secret,omitempty" yaml:"remove_secret,omitempty"`
	// HasSecret is read-only.
	HasSecret bool `json:"has_secret,omitempty" yaml:"-"`
	// PreviousSecret is the one that Secret has replaced. Requests are signed with both, so that receivers can change over one by one.
	// Only the service sets and sees it.
	PreviousSecret string `json:"previous_secret,omitempty" yaml:"-" hidden:"true"`
	// RemovePreviousSecret ends that overlap. Together with a new secret, it leaves none.
	RemovePreviousSecret bool `json:"remove_previous_secret,omitempty" yaml:"-"`
	// HasPreviousSecret is read-only.
	HasPreviousSecret bool `json:"has_previous_secret,omitempty" yaml:"-"`
	// StandardSecret is the secret as a Standard Webhooks library takes it. It is set only in the reply to the
	// declaration that generated the secret, or gave it as plain text.
	StandardSecret string `json:"standard_secret,omitempty" yaml:"-"`

	// SecretHeaders is write-only. Stored headers that it does not name stay, but they do not follow a URL that
	// changes: that declaration must give or remove each of them.
	SecretHeaders SecretHeaders `json:"secret_headers,omitempty" yaml:"secret_headers,omitempty"`
	// RemoveSecretHeaders deletes the stored headers of these names.
	RemoveSecretHeaders []string `json:"remove_secret_headers,omitempty" yaml:"remove_secret_headers,omitempty"`
	// SecretHeaderNames is read-only.
	SecretHeaderNames []string `json:"secret_header_names,omitempty" yaml:"-"`
}

// Endpoints holds those of a queue, topic or producer by the start of their settings' names, "check" or "target".
type Endpoints map[string]Endpoint

// Endpoints returns the check's and the target's, whether or not they have a URL.
func (q Queue) Endpoints() Endpoints {
	return Endpoints{"check": q.Check.Endpoint, "target": q.Target.Endpoint}
}

// Endpoints is [Queue.Endpoints] for a topic.
func (t Topic) Endpoints() Endpoints { return Endpoints{"check": t.Check.Endpoint} }

// Endpoints is [Queue.Endpoints] for a producer.
func (p Producer) Endpoints() Endpoints { return Endpoints{"check": p.Check.Endpoint} }

// resolve returns the endpoint to store. The names of its settings start with parent.
func (e Endpoint) resolve(parent string, stored Endpoint) (Endpoint, error) {
	secret, secretErr := e.resolveSecret(parent, stored)
	headers, headersErr := e.resolveHeaders(parent, stored)
	previous := e.resolvePrevious(secret, stored)
	resolved := Endpoint{
		URL: e.URL, Secret: secret, HasSecret: secret != "", PreviousSecret: previous, HasPreviousSecret: previous != "",
		SecretHeaders: headers, SecretHeaderNames: slices.Sorted(maps.Keys(headers)),
	}
	var urlErr error
	switch {
	case e.URL == "" && (secret != "" || len(headers) > 0):
		urlErr = Invalid.Fieldf(parent+".url", "is required when a secret or a secret header is set")
	case e.URL != "" && e.URL != stored.URL: // a fault in the stored one must not stand in the way of other changes
		urlErr = validateURL(parent, e.URL)
	}
	return resolved, cmp.Or(urlErr, secretErr, headersErr)
}

func (e Endpoint) redacted() Endpoint {
	e.Secret, e.PreviousSecret, e.SecretHeaders = "", "", nil
	return e
}

// reply returns what the caller of p may see of the endpoint that p has led to.
func (p EndpointPatch) reply(e Endpoint) Endpoint {
	// A caller who has given the previous secret must not learn the current one.
	if standard := StandardSecret(e.Secret); p.GenerateSecret || (p.Secret != standard && SameSecret(p.Secret, e.Secret)) {
		e.StandardSecret = standard
	}
	return e.redacted()
}
