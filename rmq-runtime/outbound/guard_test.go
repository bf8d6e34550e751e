package outbound

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// resolver answers from memory. A name for which lookup gives no address does not exist.
func resolver(lookup func(name string) netip.Addr) *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			var m dnsmessage.Message
			query := make([]byte, 1024)
			if n, err := server.Read(query); err != nil || m.Unpack(query[2:n]) != nil {
				return
			}
			m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
				if ip := lookup(q.Name.String()); ip.IsValid() {
					m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: ip.As4()}}}
				}
			}
			reply, _ := m.Pack()
			_, _ = server.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
		}()
		return client, nil
	}}
}

// standIn is the loopback address that these tests forbid.
var standIn = netip.MustParseAddr("127.0.0.2")

// guarded returns a client for which forbidden.test has that address, and other names have none.
func guarded(t *testing.T, config Config) (client *Client, lookups *atomic.Int32) {
	lookups = new(atomic.Int32)
	client = newClient(config, &guard{
		forbidden: func(ip netip.Addr) bool { return ip.Unmap() == standIn },
		resolver: resolver(func(name string) netip.Addr {
			if name != "forbidden.test." {
				return netip.Addr{}
			}
			lookups.Add(1)
			return standIn
		}),
	})
	t.Cleanup(client.Close)
	return client, lookups
}

// The guard is given only text here: no connection is made.
func TestGuardRefusesLinkLocalAndMetadataAddresses(t *testing.T) {
	t.Parallel()
	permit := New(Config{}).guard.permit
	for _, address := range []string{
		"169.254.169.254:80", "169.254.0.1:443", "[fe80::1]:80", "[fe80::1%eth0]:80", "[febf::1]:80", "224.0.0.1:80", "[ff02::1]:80",
		"[::ffff:169.254.169.254]:80", "[64:ff9b::a9fe:a9fe]:80", "[fd00:ec2::254]:80", "100.100.100.200:80", "not an address",
	} {
		assert.ErrorIs(t, permit(address), ErrForbiddenAddress, address)
	}
	for _, address := range []string{"127.0.0.1:80", "[::1]:80", "10.1.2.3:80", "169.253.255.255:80", "192.0.2.1:443", "[fd00::1]:80", "[64:ff9b::c000:201]:80"} {
		assert.NoError(t, permit(address), address)
	}
}

func TestGuardSeesTheResolvedAddressAndStopsTheDial(t *testing.T) {
	t.Parallel()
	client, _ := guarded(t, Config{})
	_, err := client.Post(t.Context(), Request{URL: "http://forbidden.test:1"})
	require.ErrorIs(t, err, ErrForbiddenAddress)
}

func TestGuardHoldsThroughAProxy(t *testing.T) {
	t.Parallel()
	proxy, asked := fakeProxy(t, http.StatusNoContent)
	client, lookups := guarded(t, Config{Proxy: proxy})
	for url, says := range map[string]string{
		"http://127.0.0.2": "not called", "https://[::ffff:127.0.0.2]": "not called", "http://１２７.０.０.２": "not called",
		"http://forbidden.test": "not called", "https://forbidden.test:8443": "not called",
		"http://2130706434": "IPv4", "http://0x7f.2": "IPv4",
	} {
		_, err := client.Post(t.Context(), Request{URL: url, Timeout: 1})
		assert.ErrorContains(t, err, says, url)
	}
	assert.Empty(t, asked)
	assert.EqualValues(t, 1, lookups.Load())

	reply, err := client.Post(t.Context(), Request{URL: "http://known-to-the-proxy.test/hook"})
	require.NoError(t, err)
	assert.True(t, reply.OK())
}

// Every connection here goes to the test's own server. The URL's address is only checked, as a dial would check it.
func FuzzAnAcceptedURLCanBeRequested(f *testing.F) {
	for _, seed := range []string{
		"http://shop/a?b=c#d", "HTTPS://Shop.example.:65535", "http://my_app:/订单?城市=北京", "http://bücher.example", "http://[::1]:080", "http://web.1//a",
		"http://shop/?a b", "http://shop:99999", "http://shop:0", "http://a..b", "http://a-", "http://1.2.3.256", "http://a%25b", "http://::1:80",
		"http://shop/%zz", "http://shop?%zz", "http://a!b", "http://\u00ad", "http://" + strings.Repeat("a.", 127) + "a",
	} {
		f.Add(seed)
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	f.Cleanup(server.Close)
	names, client := resolver(func(string) netip.Addr { return standIn }), New(Config{})
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		host, service, splitErr := net.SplitHostPort(address)
		port, portErr := names.LookupPort(ctx, network, service)
		ips, err := names.LookupNetIP(ctx, "ip", host)
		if errors.Join(splitErr, portErr, err) != nil || port == 0 || spec.ForbiddenAddress(ips[0]) {
			return nil, &net.OpError{Op: "dial", Err: errors.Join(errors.New(address), splitErr, portErr, err)}
		}
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}
	client.http.Transport = &http.Transport{DialContext: dial, DialTLSContext: dial, DisableKeepAlives: true}

	f.Fuzz(func(t *testing.T, url string) {
		if _, err := (spec.Producer{Name: "p", Check: spec.Check{Endpoint: spec.Endpoint{URL: url}}}).Resolve(nil); err != nil || url == "" {
			return
		}
		reply, err := client.Post(t.Context(), Request{URL: url})
		require.NoError(t, err, "%q", url)
		require.Equal(t, http.StatusOK, reply.Status, "%q", url)
	})
}
