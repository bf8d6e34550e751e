// Package signing writes and checks the Standard Webhooks headers of check-backs and webhooks.
package signing

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// headerEncoding marks an id that is percent-encoded, because HTTP would trim its outer spaces.
const headerEncoding = spec.HeaderPrefix + "id-encoding"

// Headers returns the id and timestamp headers, and the signature if there is a secret.
func Headers(secret, id string, now time.Time, body []byte) (map[string]string, error) {
	headers := map[string]string{webhooks.HeaderWebhookTimestamp: strconv.FormatInt(now.Unix(), 10)}
	if strings.Trim(id, " ") != id {
		id = url.PathEscape(id)
		headers[headerEncoding] = "percent"
	}
	headers[webhooks.HeaderWebhookID] = id
	if secret == "" {
		return headers, nil
	}
	signer, err := newSigner(secret)
	if err != nil {
		return nil, err
	}
	headers[webhooks.HeaderWebhookSignature], err = signer.Sign(id, now, body)
	return headers, err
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
