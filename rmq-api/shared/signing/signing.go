// Package signing writes and checks the Standard Webhooks headers of check-backs and webhooks.
package signing

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// headerEncoding marks an id that is percent-encoded, because it would not arrive as it is.
const headerEncoding = spec.HeaderPrefix + "id-encoding"

// Headers returns the id and timestamp headers of a check-back, and a signature for each secret.
// The id is encoded only if HTTP would trim it: a handler that looks up an encoded one would answer no.
func Headers(secrets []string, id string, now time.Time, body []byte) (map[string]string, error) {
	return sign(secrets, id, hasOuterSpace(id), now, body)
}

// WebhookHeaders is Headers for a delivery, whose id is also encoded if it is not ASCII. Servers in Python, Node and Java
// read a header as Latin-1, so their libraries would check the signature against other bytes.
func WebhookHeaders(secrets []string, id string, now time.Time, body []byte) (map[string]string, error) {
	return sign(secrets, id, hasOuterSpace(id) || strings.ContainsFunc(id, func(r rune) bool { return r > unicode.MaxASCII }), now, body)
}

func hasOuterSpace(id string) bool { return strings.Trim(id, " ") != id }

func sign(secrets []string, id string, encode bool, now time.Time, body []byte) (map[string]string, error) {
	headers := map[string]string{webhooks.HeaderWebhookTimestamp: strconv.FormatInt(now.Unix(), 10)}
	if encode {
		id = url.PathEscape(id)
		headers[headerEncoding] = "percent"
	}
	headers[webhooks.HeaderWebhookID] = id
	signatures := make([]string, len(secrets))
	for i, secret := range secrets {
		signer, err := newSigner(secret)
		if err == nil {
			signatures[i], err = signer.Sign(id, now, body)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(signatures) > 0 {
		headers[webhooks.HeaderWebhookSignature] = strings.Join(signatures, " ")
	}
	return headers, nil
}

// Verify checks that a request was signed with secret within the last five minutes.
func Verify(secret string, header http.Header, body []byte) error {
	signer, err := newSigner(secret)
	if err != nil {
		return err
	}
	return signer.Verify(body, header)
}

// MessageID returns the id of the message that a request is about.
func MessageID(header http.Header) (string, error) {
	id := header.Get(webhooks.HeaderWebhookID)
	if header.Get(headerEncoding) == "" {
		return id, nil
	}
	return url.PathUnescape(id)
}

func newSigner(secret string) (*webhooks.Webhook, error) {
	key, err := spec.SigningKey(secret)
	if err != nil {
		return nil, err
	}
	return webhooks.NewWebhookRaw(key)
}
