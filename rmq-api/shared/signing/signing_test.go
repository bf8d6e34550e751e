package signing_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/signing"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// received signs a request, and trims its headers as HTTP does.
func received(t *testing.T, secret, id string, body []byte) http.Header {
	t.Helper()
	headers, err := signing.Headers(spec.Endpoint{Secret: secret}.SigningSecrets(), id, time.Now(), body)
	require.NoError(t, err)
	header := http.Header{}
	for name, value := range headers {
		header.Set(name, strings.TrimSpace(value))
	}
	return header
}

func TestEveryIDSurvivesHTTPAndVerifies(t *testing.T) {
	body := []byte("body")
	for _, id := range []string{"plain", "a%20b", "trailing ", " 100% ", "订单"} {
		header := received(t, "secret", id, body)
		require.NoError(t, signing.Verify("secret", header, body))
		require.Error(t, signing.Verify("other", header, body))
		require.Error(t, signing.Verify("secret", header, []byte("other")))
		got, err := signing.MessageID(header)
		require.NoError(t, err)
		require.Equal(t, id, got)
	}
}

func TestStandardWebhooksLibraryAcceptsTheSignature(t *testing.T) {
	const secret = "whsec_c2lnbmluZy1rZXk="
	verifier, err := webhooks.NewWebhook(secret)
	require.NoError(t, err)
	require.NoError(t, verifier.Verify([]byte("body"), received(t, secret, "id", []byte("body"))))
	require.Error(t, verifier.Verify([]byte("body"), received(t, "", "id", []byte("body"))))
}

// The library reads any secret as base64, so the text of a plain one is either refused or another key.
func TestBothFormsOfAPlainSecretAreOneKey(t *testing.T) {
	body := []byte("body")
	for _, plain := range []string{"a plain secret", "looksLikeBase64x", "密钥"} {
		standard := spec.StandardSecret(plain)
		verifier, err := webhooks.NewWebhook(standard)
		require.NoError(t, err)
		require.NoError(t, verifier.Verify(body, received(t, plain, "id", body)))

		withRawKey, err := webhooks.NewWebhookRaw([]byte(plain))
		require.NoError(t, err)
		for _, stored := range []string{plain, standard} {
			require.NoError(t, withRawKey.Verify(body, received(t, stored, "id", body)))
		}
	}
}

func TestOnlyAWebhookEncodesAnIDThatIsNotASCII(t *testing.T) {
	for id, want := range map[string]string{"订单": "%E8%AE%A2%E5%8D%95", "a b/100%": "a b/100%"} {
		headers, err := signing.WebhookHeaders([]string{"secret"}, id, time.Now(), nil)
		require.NoError(t, err)
		require.Equal(t, want, headers["webhook-id"])
		require.Equal(t, id, received(t, "secret", id, nil).Get("webhook-id"))
	}
}
