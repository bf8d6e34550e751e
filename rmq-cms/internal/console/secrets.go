package console

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// No page holds a secret, so the input of one is empty again when its form is refused, and empty means "keep the stored one".
// The form therefore carries what was typed in a hidden field, sealed with a key that only the session's cookie gives.
const (
	sealedSuffix = ".sealed"
	forgetSuffix = ".forget"
)

// sealer seals the secrets of one form in one session. A form that was not posted has none.
type sealer struct {
	aead cipher.AEAD
	path string
}

func newSealer(s session, path string) *sealer {
	block, _ := aes.NewCipher(s.key("seal"))       // The key has 32 bytes.
	aead, _ := cipher.NewGCMWithRandomNonce(block) // It takes any AES cipher.
	return &sealer{aead, path}
}

// seal returns what was typed into a field of a refused form, encrypted.
func (s *sealer) seal(name, typed string) string {
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nil, nil, []byte(typed), s.scope(name))) //nolint:gosec // the AEAD draws a random nonce
}

// unseal puts the secrets that a form carried back into their fields, unless the viewer replaced or dropped them.
func (s *sealer) unseal(f *form) error {
	for field := range f.Values {
		name, isSealed := strings.CutSuffix(field, sealedSuffix)
		if !isSealed || f.Get(name) != "" || f.ticked(name+forgetSuffix) {
			continue
		}
		sealed, _ := base64.RawURLEncoding.DecodeString(f.Get(field)) // What does not decode does not open.
		typed, err := s.aead.Open(nil, nil, sealed, s.scope(name))
		if err != nil {
			return spec.Invalid.Errorf("%s", f.T("error.unreadable"))
		}
		f.Set(name, string(typed))
	}
	return nil
}

// scope ties a secret to its field and its form, so that it cannot be posted to a field that shows its value.
func (s *sealer) scope(name string) []byte { return []byte(s.path + " " + name) }
