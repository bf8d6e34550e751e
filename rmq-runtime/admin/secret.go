package admin

import (
	"crypto/rand"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Bounds of passwords and of the tokens that a caller chooses, in characters.
const (
	MinPassword = 10
	MinSecret   = 16
	MaxSecret   = 256
)

// NewSecret returns a random secret for an API token.
func NewSecret() string { return "rmq_" + rand.Text() }

// ValidateSecret checks a token that a person chose. It must fit in an Authorization header.
func ValidateSecret(field, secret string, least int) error {
	if len(secret) < least || len(secret) > MaxSecret || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return spec.Invalid.Fieldf(field, "must be %d to %d printable ASCII characters, with no spaces", least, MaxSecret)
	}
	return nil
}
