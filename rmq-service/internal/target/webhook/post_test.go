package webhook_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/signing"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/outbound"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
	"github.com/reliable-message/rmq/rmq-service/internal/target/webhook"
)

const secret = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"

func post(t *testing.T, request webhook.Request, handler http.HandlerFunc) target.Outcome {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	client := outbound.New(outbound.Config{})
	defer client.Close()
	request.URL = server.URL + "/hook?key=url-secret"
	return webhook.Post(t.Context(), client, request)
}

func TestRequestIsSignedAndCarriesTheMessageUnchanged(t *testing.T) {
	request := webhook.Request{
		Secrets: []string{secret}, MessageID: "订单 1 ", ContentType: "text/csv", Body: []byte("a,\x00\xff"),
		Headers: map[string]string{"x-rmq-attempt": "2", "x-rmq-key": "北京"},
	}
	result := post(t, request, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		assert.Equal(t, request.Body, body)
		assert.NoError(t, signing.Verify(secret, r.Header, body))
		id, err := signing.MessageID(r.Header)
		assert.NoError(t, err)
		assert.Equal(t, request.MessageID, id)
		assert.Equal(t, "text/csv", r.Header.Get("Content-Type"))
		assert.Equal(t, "2", r.Header.Get("X-Rmq-Attempt"))
		assert.Equal(t, "北京", r.Header.Get("X-Rmq-Key"))
		w.WriteHeader(http.StatusAccepted)
	})
	assert.Equal(t, target.Outcome{Kind: target.Acknowledged}, result)
}

func TestFailureGivesTheStatusAndNothingOfTheReply(t *testing.T) {
	for status, reason := range map[int]string{
		http.StatusTemporaryRedirect:  "webhook: HTTP 307 Temporary Redirect",
		http.StatusServiceUnavailable: "webhook: HTTP 503 Service Unavailable",
		599:                           "webhook: HTTP 599",
	} {
		result := post(t, webhook.Request{MessageID: "id", Body: []byte("body")}, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "/hook", r.URL.Path)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "private reply")
		})
		assert.Equal(t, target.Outcome{Kind: target.Refused, Reason: reason}, result)
	}
}

func TestSilentReceiverTimesOutWithoutShowingTheURL(t *testing.T) {
	result := post(t, webhook.Request{MessageID: "id", Timeout: 50 * time.Millisecond}, func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
	})
	assert.Equal(t, target.Outcome{Kind: target.Refused, Reason: "webhook: no reply within 50ms"}, result)
}

func TestRetryAfterIsSecondsOrADateAndIsCapped(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"120":                           2 * time.Minute,
		"0":                             0,
		"-5":                            0,
		"soon":                          0,
		"86401":                         24 * time.Hour,
		"99999999999999999999999":       24 * time.Hour,
		"Mon, 01 Jan 2001 00:01:30 GMT": 90 * time.Second,
		"Sun, 31 Dec 2000 00:00:00 GMT": 0,
		"Fri, 31 Dec 9999 00:00:00 GMT": 24 * time.Hour,
	} {
		result := post(t, webhook.Request{MessageID: "id"}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Mon, 01 Jan 2001 00:00:00 GMT")
			w.Header().Set("Retry-After", value)
			w.WriteHeader(http.StatusTooManyRequests)
		})
		require.Equal(t, target.Refused, result.Kind)
		assert.Equal(t, want, result.RetryAfter, value)
	}
}

func TestEveryHeaderOfTheProducerArrivesAndNoneSteersTheRequest(t *testing.T) {
	plain := map[string]string{"tenant": "Köln", "X-Request-Id": "7", "empty": "", "order_id": "a, b"}
	others := map[string]string{
		"Host": "elsewhere", "content-length": "1", "Content_Type": "text/html", "Authorization": "Bearer x", "webhook-id": "forged",
		"X-Forwarded-For": "10.0.0.1", "x_rmq_attempt": "9", "Twice": "1", "twice": "2", "城市": "北京", "a b": "c", "lines": "a\r\nb: c", "padded": " x",
	}
	request := webhook.Request{MessageID: "real", ContentType: "text/csv", Body: []byte("body"), ProducerHeaders: maps.Clone(plain)}
	maps.Copy(request.ProducerHeaders, others)
	result := post(t, request, func(_ http.ResponseWriter, r *http.Request) {
		for name, value := range plain {
			assert.Equal(t, []string{value}, r.Header.Values(name))
		}
		encoded, err := url.ParseQuery(r.Header.Get("x-rmq-headers"))
		assert.NoError(t, err)
		assert.Len(t, encoded, len(others))
		for name, value := range others {
			assert.Equal(t, value, encoded.Get(name))
			assert.NotEqual(t, value, r.Header.Get(name))
		}
		assert.Equal(t, "real", r.Header.Get("webhook-id"))
	})
	assert.Equal(t, target.Outcome{Kind: target.Acknowledged}, result)
}

func TestNoHeaderOfTheProducerIsTakenForASecretOne(t *testing.T) {
	forged := map[string]string{"x-api-key": "forged", "X_Tenant_Key": "forged", "Authorization": "forged"}
	request := webhook.Request{
		MessageID: "id", ProducerHeaders: forged,
		SecretHeaders: spec.SecretHeaders{"Authorization": "Bearer real", "X-Api-Key": "real", "X-Tenant-Key": "real"},
	}
	result := post(t, request, func(_ http.ResponseWriter, r *http.Request) {
		for name, value := range request.SecretHeaders {
			assert.Equal(t, []string{value}, r.Header.Values(name))
		}
		assert.Empty(t, r.Header.Values("X_Tenant_Key"))
		assert.Equal(t, "Authorization=forged&X_Tenant_Key=forged&x-api-key=forged", r.Header.Get("x-rmq-headers"))
	})
	assert.Equal(t, target.Outcome{Kind: target.Acknowledged}, result)
}
