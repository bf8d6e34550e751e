package service_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
	"github.com/reliable-message/rmq/rmq-runtime/tlstest"
)

const gatewayKey = "key-of-the-gateway"

// partner receives webhooks and check-backs as another company would: behind a login and an API key, with the stock library.
type partner struct {
	*httptest.Server
	verifier atomic.Pointer[webhooks.Webhook]
	// proxied counts the requests that say that they came through a proxy. One in a tunnel cannot.
	proxied atomic.Int32
}

// newPartner serves plain HTTP if config is nil.
func newPartner(t *testing.T, config *tls.Config) *partner {
	p := &partner{}
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		assert.Equal(t, []string{"rmq", gatewayKey, gatewayKey}, []string{user, password, r.Header.Get("X-Api-Key")})
		assert.NoError(t, p.verifier.Load().Verify(body, r.Header))
		assert.Empty(t, r.Header.Get("Proxy-Authorization"))
		if r.Header.Get("Via") != "" {
			p.proxied.Add(1)
		}
		_, _ = io.WriteString(w, `{"code":0,"data":1}`)
	}))
	p.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	if config != nil {
		p.Listener = tls.NewListener(p.Listener, config)
	}
	p.Start()
	t.Cleanup(p.Close)
	if config != nil {
		p.URL = strings.Replace(p.URL, "http", "https", 1)
	}
	return p
}

// declare makes the partner both the check URL and the webhook of a new queue, and gives it the secret that the reply shows.
func (p *partner) declare(f *harness.Fixture, host string) rmq.Message {
	endpoint := rmq.Endpoint{
		URL: strings.Replace(p.URL, "127.0.0.1", host, 1), Secret: signingSecret,
		SecretHeaders: map[string]string{"Authorization": "Basic rmq:" + gatewayKey, "x-api-key": gatewayKey},
	}
	q, err := f.Client.DeclareQueue(f.Context(), rmq.Queue{
		Name: rmq.NewID(), Target: rmq.Target{Endpoint: endpoint, Timeout: rmq.Duration(time.Minute)},
		Check: rmq.Check{Endpoint: endpoint, After: moment, MaxAttempts: 1, Timeout: rmq.Duration(time.Minute)},
	})
	require.NoError(f, err)
	verifier, err := webhooks.NewWebhook(q.Target.StandardSecret)
	require.NoError(f, err)
	p.verifier.Store(verifier)
	return rmq.Message{Queue: q.Name, Headers: map[string]string{"X-API-Key": "the producer's"}}
}

func TestReceiversAreReachedThroughAProxyAndAPrivateAuthority(t *testing.T) {
	t.Parallel()
	proxy := servertest.NewPrivate(t, "tinyproxy")
	proxy.Start()
	private, public, stranger := tlstest.New(t), tlstest.New(t), tlstest.New(t)
	serving := func(files tlstest.Files, clientCA string) *partner {
		config, err := settings.ServerTLS{Cert: files.Cert, Key: files.Key, ClientCA: clientCA}.Config("")
		require.NoError(t, err)
		return newPartner(t, config)
	}
	env := append(quickTicks(), "RMQ_LOG_LEVEL=debug", "SSL_CERT_FILE="+public.CA)
	for _, calls := range []string{"RMQ_WEBHOOK_", "RMQ_CHECK_"} {
		env = append(env, calls+"PROXY="+proxy.URL, calls+"NO_PROXY=localhost",
			calls+"TLS_CA="+private.CA, calls+"TLS_CERT="+private.Cert, calls+"TLS_KEY="+private.Key)
	}
	together := harness.Own(t, harness.Config{Database: daltest.SQLite, Env: env})
	apart := harness.Own(t, harness.Config{Database: daltest.SQLite, Env: env, Services: 1, Schedulers: 1})
	// Each message needs a check-back and then a webhook, unless it is sent.
	fails := func(f *harness.Fixture, m rmq.Message, reason string) {
		f.AwaitReason(f.Prepare(m), reason)
		f.AwaitReason(f.Send(m), reason)
	}

	for _, f := range []*harness.Fixture{together, apart} {
		plain := newPartner(t, nil)
		for _, p := range []*partner{plain, serving(private, private.CA), serving(public, "")} {
			f.Await(rmq.Done, f.Prepare(p.declare(f, "127.0.0.1")))
		}
		assert.EqualValues(t, 2, plain.proxied.Load())
		fails(f, serving(stranger, "").declare(f, "127.0.0.1"), "unknown authority")
	}

	proxy.Stop()
	secure := serving(private, "")
	fails(together, secure.declare(together, "127.0.0.1"), "cannot reach the proxy")
	together.Await(rmq.Done, together.Prepare(secure.declare(together, "localhost")))

	proxy.Config = "ConnectPort 443"
	proxy.Start()
	fails(together, secure.declare(together, "127.0.0.1"), "the proxy answered HTTP 403")

	login, err := url.Parse(proxy.URL)
	require.NoError(t, err)
	password, _ := login.User.Password()
	assert.NotRegexp(t, password+"|"+gatewayKey, together.Logs()+apart.Logs())
}

func TestAReceiverThatEchoesItsSecretHeadersGivesNothingAway(t *testing.T) {
	t.Parallel()
	f := harness.Own(t, harness.Config{Database: daltest.SQLite, Env: append(quickTicks(), "RMQ_LOG_LEVEL=debug")})
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	t.Cleanup(elsewhere.Close)
	var shown string
	for reply, reason := range map[string]string{
		"HTTP/1.1 401 %[1]s\r\nWarning: %[1]s\r\n\r\n%[1]s":                     "HTTP 401",
		"HTTP/1.1 307 \r\nLocation: " + elsewhere.URL + "/%s\r\n\r\n":           "HTTP 307",
		"HTTP/1.1 500 \r\nContent-Length: 1\r\n\r\n-more than it announced: %s": "HTTP 500",
		"%s\r\n\r\n": "not valid HTTP",
	} {
		echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if conn, _, err := http.NewResponseController(w).Hijack(); assert.NoError(t, err) {
				_, _ = fmt.Fprintf(conn, reply, r.Header.Get("X-Api-Key"))
				_ = conn.Close()
			}
		}))
		t.Cleanup(echo.Close)
		m := (&partner{Server: echo}).declare(f, "127.0.0.1")
		for _, id := range []string{f.Prepare(m), f.Send(m)} {
			f.AwaitReason(id, reason)
			shown += f.Message(id).String()
		}
	}
	f.Until("the bytes after a reply are noticed", func() bool { return strings.Contains(f.Logs(), "sent more than its reply") })
	assert.NotContains(t, shown+f.Logs(), gatewayKey)
}
