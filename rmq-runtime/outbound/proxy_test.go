package outbound

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fakeProxy answers every request itself. The tests in rmq-e2e use a real one.
func fakeProxy(t *testing.T, status int) (proxy *url.URL, asked chan *http.Request) {
	t.Helper()
	asked = make(chan *http.Request, 16)
	proxy, err := ParseProxy(serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- r
		w.WriteHeader(status)
	}))
	require.NoError(t, err)
	proxy.User = url.UserPassword("rmq", "private")
	return proxy, asked
}

func TestTheStandardVariablesAreIgnored(t *testing.T) {
	proxy, asked := fakeProxy(t, http.StatusOK)
	for _, variable := range []string{"HTTP_PROXY", "http_proxy", "ALL_PROXY"} {
		t.Setenv(variable, proxy.String())
	}
	client, _ := guarded(t, Config{})
	_, err := client.Post(t.Context(), Request{URL: "http://receiver.test"})
	require.ErrorContains(t, err, "cannot resolve receiver.test")
	assert.Empty(t, asked)
}

func TestAProxysURLIsReadAsPeopleWriteItAndNeverQuoted(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"proxy:3128": "http://proxy:3128", "https://proxy/": "https://proxy/", "rmq:p@ss#1@proxy:3128": "http://rmq:p%40ss%231@proxy:3128",
	} {
		proxy, err := ParseProxy(text)
		require.NoError(t, err)
		assert.Equal(t, want, proxy.String())
	}
	for _, text := range []string{"socks4://a:private@proxy", "a:private@proxy:99999", "http://a:private", "a:priv/ate@proxy", "a:100%private@proxy", "proxy/private.pac"} {
		_, err := ParseProxy(text)
		require.Error(t, err, text)
		assert.NotContains(t, err.Error(), "priv")
	}
}

func TestOnlyTheListedHostsBypassTheProxy(t *testing.T) {
	t.Parallel()
	hosts, err := ParseHosts([]string{"Shop.example", " .svc", "*.bücher.example", "10.0.0.0/8", "192.0.2.1", "[fd00::1]", ""})
	require.NoError(t, err)
	for host, bypasses := range map[string]bool{
		"shop.example": true, "api.SHOP.example.:8443": true, "pay.svc": true, "a.xn--bcher-kva.example": true, "10.1.2.3:80": true, "192.0.2.1": true, "[fd00::1]": true,
		"myshop.example": false, "shop.example.org": false, "192.0.2.2": false, "localhost": false, "127.0.0.1": false,
	} {
		assert.Equal(t, bypasses, Config{Proxy: &url.URL{}, NoProxy: hosts}.proxyFor(&url.URL{Host: host}) == nil, host)
	}
	for _, entry := range []string{"shop:8080", "http://shop", "10.0.0.0/33", "10.*", "*", "a b"} {
		_, err := ParseHosts([]string{"shop", entry})
		assert.ErrorContains(t, err, "entry 2", entry)
	}
}

func TestAFailureOfTheProxyIsNamedAsSuch(t *testing.T) {
	t.Parallel()
	proxy, asked := fakeProxy(t, http.StatusForbidden)
	client, _ := guarded(t, Config{Proxy: proxy})
	_, err := client.Post(t.Context(), Request{URL: "https://receiver.test", Header: map[string]string{"Authorization": "private"}})
	require.EqualError(t, err, "the proxy answered HTTP 403 Forbidden")
	assert.NotContains(t, (<-asked).Header, "Authorization")

	client, _ = guarded(t, Config{Proxy: &url.URL{Scheme: "http", User: proxy.User, Host: "absent.test"}})
	_, err = client.Post(t.Context(), Request{URL: "http://receiver.test"})
	require.EqualError(t, err, "cannot reach the proxy: cannot resolve absent.test: no such host")
}

func TestAProxyCanBeReachedOverTLS(t *testing.T) {
	t.Parallel()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Asked", r.RequestURI) }))
	t.Cleanup(server.Close)
	proxy, err := ParseProxy(server.URL)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	client, _ := guarded(t, Config{Proxy: proxy, TLS: &tls.Config{RootCAs: roots}})
	reply, err := client.Post(t.Context(), Request{URL: "http://receiver.test/hook"})
	require.NoError(t, err)
	assert.Equal(t, "http://receiver.test/hook", reply.Header.Get("Asked"))
}
