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

// sealedSecret returns what was typed into a field of a refused form, or nothing.
func (v *visit) sealedSecret(name string) string {
	typed := v.form.Get(name)
	if !v.posted() || typed == "" {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(v.sealer().Seal(nil, nil, []byte(typed), v.sealedFor(name))) //nolint:gosec // the sealer draws a random nonce
}

// unsealSecrets puts the secrets that a form carried back into their fields, unless the viewer replaced or dropped them.
func (v *visit) unsealSecrets() error {
	if !v.posted() {
		return nil
	}
	for field := range v.form.Values {
		name, isSealed := strings.CutSuffix(field, sealedSuffix)
		if !isSealed || v.form.Get(name) != "" || v.form.ticked(name+forgetSuffix) {
			continue
		}
		sealed, _ := base64.RawURLEncoding.DecodeString(v.form.Get(field)) // What does not decode does not open.
		typed, err := v.sealer().Open(nil, nil, sealed, v.sealedFor(name))
		if err != nil {
			return spec.Invalid.Errorf("%s", v.T("error.unreadable"))
		}
		v.form.Set(name, string(typed))
	}
	return nil
}

// sealedFor ties a secret to its field and its form, so that it cannot be posted to a field that shows its value.
func (v *visit) sealedFor(name string) []byte { return []byte(v.r.URL.EscapedPath() + " " + name) }

func (v *visit) sealer() cipher.AEAD {
	block, _ := aes.NewCipher(v.sessionKey("seal"))  // The key has 32 bytes.
	sealer, _ := cipher.NewGCMWithRandomNonce(block) // It takes any AES cipher.
	return sealer
}
