package outbound

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func post(t *testing.T, request Request) (Reply, error) {
	t.Helper()
	client := New(Config{})
	defer client.Close()
	return client.Post(t.Context(), request)
}

func TestPostSendsBodyAndHeadersAndReturnsTheReply(t *testing.T) {
	t.Parallel()
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, http.MethodPost, r.Method)
		assert.NotContains(t, r.Header, "X-Idempotency-Key")
		w.Header().Set("Retry-After", r.Header.Get("Webhook-Id"))
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.Copy(w, r.Body)
	})
	reply, err := post(t, Request{URL: url, Header: map[string]string{"webhook-id": "7"}, Body: []byte("\x00body")})
	require.NoError(t, err)
	assert.Equal(t, http.StatusTooManyRequests, reply.Status)
	assert.Equal(t, "7", reply.Header.Get("Retry-After"))
	assert.Equal(t, "\x00body", string(reply.Body))
	assert.False(t, reply.OK() || reply.Truncated)
}

func TestRedirectIsNotFollowed(t *testing.T) {
	t.Parallel()
	target := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
		reply, err := post(t, Request{URL: serve(t, http.RedirectHandler(target, status).ServeHTTP)})
		require.NoError(t, err)
		assert.Equal(t, status, reply.Status)
	}
}

func TestEndlessOrBrokenReplyIsTruncated(t *testing.T) {
	t.Parallel()
	reply, err := post(t, Request{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})})
	require.NoError(t, err)
	assert.True(t, reply.Truncated)
	assert.Len(t, reply.Body, MaxReply)

	reply, err = post(t, Request{URL: serve(t, raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{}"))})
	require.NoError(t, err)
	assert.True(t, reply.Truncated)
}

func raw(reply string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, reply)
			_ = conn.Close()
		}
	}
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func TestErrorsNameTheCauseAndNothingPrivate(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	for says, request := range map[string]Request{
		"no reply within 20ms":   {URL: serve(t, hang), Timeout: 20 * time.Millisecond},
		"closed before a reply":  {URL: serve(t, raw(""))},
		"not valid HTTP":         {URL: serve(t, raw("private words\r\n\r\n"))},
		"unknown authority":      {URL: untrusted.URL},
		"HTTP response to HTTPS": {URL: strings.Replace(serve(t, hang), "http", "https", 1)},
		"URL is not valid":       {URL: "http://bad host"},
	} {
		request.URL = strings.Replace(request.URL, "://", "://user:private@", 1) + "/private?key=private"
		_, err := post(t, request)
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "private")
	}
}

func TestCancelledRequestReturnsTheContextsError(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	_, err := New(Config{}).Post(ctx, Request{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		cancel()
		hang(w, r)
	})})
	assert.Equal(t, context.Canceled, err)
}

func TestPooledConnectionThatThePeerDropsCostsNoAttempt(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 2 {
			raw("")(w, r)
		}
	})
	client := New(Config{})
	defer client.Close()
	for range 2 {
		reply, err := client.Post(t.Context(), Request{URL: url, Body: []byte("body")})
		require.NoError(t, err)
		assert.True(t, reply.OK())
	}
}
