package spec

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"slices"
	"strings"
)

// SecretMatch says how a secret compares with the stored one.
type SecretMatch string

// The values of SecretMatch.
const (
	SecretSame      SecretMatch = "same"
	SecretDifferent SecretMatch = "different"
	SecretNone      SecretMatch = "none"    // no secret is stored
	SecretRetired   SecretMatch = "retired" // it was stored once, and has been replaced or removed
)

// The settings that hold a signing secret.
const (
	CheckSecret  = "check.secret"
	TargetSecret = "target.secret"
)

// HeaderSetting returns the name of the setting that holds one secret header, such as "target.secret_headers.Authorization".
func HeaderSetting(parent, header string) string { return parent + ".secret_headers." + header }

// CutHeaderSetting is the inverse of HeaderSetting. It reports false for any other setting.
func CutHeaderSetting(setting string) (parent, header string, ok bool) {
	return strings.Cut(setting, ".secret_headers.")
}

// Secrets returns the signing secrets and the secret headers by setting. A signing secret that is not set is empty.
func (all Endpoints) Secrets() map[string]string {
	secrets := map[string]string{}
	for parent, e := range all {
		secrets[parent+".secret"] = e.Secret
		for name, value := range e.SecretHeaders {
			secrets[HeaderSetting(parent, name)] = value
		}
	}
	return secrets
}

// StandardSecrets returns, by setting, those that the reply to a declaration has.
func (all Endpoints) StandardSecrets() map[string]string {
	secrets := map[string]string{}
	for parent, e := range all {
		if e.StandardSecret != "" {
			secrets[parent+".secret"] = e.StandardSecret
		}
	}
	return secrets
}

// standardPrefix starts a secret in the form of Standard Webhooks. The rest is the key in base64.
const standardPrefix = "whsec_"

// NewSigningSecret returns a random secret in the form of Standard Webhooks.
func NewSigningSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return standardPrefix + base64.StdEncoding.EncodeToString(key)
}

// StandardSecret returns a signing secret in the form of Standard Webhooks. Both forms are the same key.
func StandardSecret(secret string) string {
	if secret == "" || strings.HasPrefix(secret, standardPrefix) {
		return secret
	}
	return standardPrefix + base64.StdEncoding.EncodeToString([]byte(secret))
}

// SameSecret reports whether two signing secrets are one key, in either of its forms. An empty one is no key.
func SameSecret(a, b string) bool {
	return a != "" && subtle.ConstantTimeCompare([]byte(StandardSecret(a)), []byte(StandardSecret(b))) == 1
}

// SigningSecrets returns those with which a request is signed, the current one first.
func (e Endpoint) SigningSecrets() []string {
	return slices.DeleteFunc([]string{e.Secret, e.PreviousSecret}, func(secret string) bool { return secret == "" })
}

// SigningKey returns the bytes of a secret in either form.
func SigningKey(secret string) ([]byte, error) {
	if encoded, ok := strings.CutPrefix(secret, standardPrefix); ok {
		return base64.StdEncoding.DecodeString(encoded)
	}
	return []byte(secret), nil
}

// resolveSecret returns the signing secret that e gives or asks for, or the stored one if that stays.
func (e Endpoint) resolveSecret(parent string, stored Endpoint) (string, error) {
	switch {
	case e.GenerateSecret && (e.Secret != "" || e.RemoveSecret):
		return "", Invalid.Fieldf(parent+".generate_secret", "cannot go with a secret, or with its removal")
	case e.GenerateSecret:
		return NewSigningSecret(), nil
	case e.Secret != "":
		return e.Secret, validateSecret(parent+".secret", e.Secret)
	case e.RemoveSecret || e.URL == "":
		return "", nil
	}
	return stored.Secret, nil
}

// resolvePrevious returns the secret that overlaps with next. It needs no expiry: a further signature lets nobody in.
func (e Endpoint) resolvePrevious(next string, stored Endpoint) string {
	switch {
	case next == "" || e.RemovePreviousSecret:
		return ""
	case SameSecret(next, stored.Secret):
		return stored.PreviousSecret
	}
	return stored.Secret
}

// keepRotation lets a program that still has the previous secret repeat its declaration, without undoing the rotation.
func (p *EndpointPatch) keepRotation(stored Endpoint, restores bool) {
	if !restores && !p.RemovePreviousSecret && SameSecret(p.Secret, stored.PreviousSecret) {
		p.Secret = stored.Secret
	}
}

func validateSecret(field, secret string) error {
	limit := MaxShortText
	if strings.HasPrefix(secret, standardPrefix) {
		limit = len(standardPrefix) + base64.StdEncoding.EncodedLen(limit) // so that each plain secret has this form too
	}
	if err := ValidateLine(field, secret, limit); err != nil {
		return err
	}
	if key, err := SigningKey(secret); err != nil || len(key) == 0 {
		return Invalid.Fieldf(field, `starts with "whsec_", so the rest must be base64`)
	}
	return nil
}
