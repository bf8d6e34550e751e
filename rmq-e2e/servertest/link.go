package servertest

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Direction is one half of a link.
type Direction string

// The directions of a link.
const (
	ToServer Direction = "upstream"
	ToClient Direction = "downstream"
)

// Link is a way to a server that a test can break.
type Link struct {
	// URL is the server's URL, through the link.
	URL string

	t     testing.TB
	proxy *toxiproxy.Proxy
}

// NewLink puts a proxy on loopback in front of the server at serverURL.
func NewLink(t testing.TB, serverURL string) *Link {
	t.Helper()
	target, err := url.Parse(serverURL)
	require.NoError(t, err)
	l := &Link{t: t, proxy: newProxy(FreeAddr(t), target.Host)}
	require.NoError(t, l.proxy.Start())
	t.Cleanup(l.Cut)
	target.Host = l.proxy.Listen
	l.URL = target.String()
	return l
}

func newProxy(listen, upstream string) *toxiproxy.Proxy {
	return toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "link", listen, upstream)
}

// Cut closes every connection and refuses new ones.
func (l *Link) Cut() { l.proxy.Stop() }

// Silence swallows all that is sent in one direction, and keeps the connections open.
func (l *Link) Silence(direction Direction) {
	l.t.Helper()
	l.addToxic("timeout", direction, "{}")
}

// Delay holds back all that is sent in one direction.
func (l *Link) Delay(direction Direction, by time.Duration) {
	l.t.Helper()
	l.addToxic("latency", direction, fmt.Sprintf(`{"latency": %d}`, by.Milliseconds()))
}

func (l *Link) addToxic(kind string, direction Direction, attributes string) {
	l.t.Helper()
	toxic := fmt.Sprintf(`{"type": %q, "stream": %q, "attributes": %s}`, kind, direction, attributes)
	_, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
	require.NoError(l.t, err)
}

// Restore lets new connections through. Silenced ones are closed.
func (l *Link) Restore() {
	l.t.Helper()
	l.Cut()
	// Taking a toxic off can block for ever on a connection that was cut with data under way.
	l.proxy = newProxy(l.proxy.Listen, l.proxy.Upstream)
	// A child that was forked just now holds the old listener until its exec.
	require.EventuallyWithT(l.t, func(c *assert.CollectT) { assert.NoError(c, l.proxy.Start()) }, time.Minute, 10*time.Millisecond)
}
