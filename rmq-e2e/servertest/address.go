package servertest

import (
	"bytes"
	"context"
	"io"
	"math"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Address is like a DNS name or a virtual IP address. When it moves to another server, its connections stay where they are.
type Address struct {
	// URL is that of the first server, at this address.
	URL string

	t     testing.TB
	route atomic.Pointer[route]
	// turns counts the requests that followed an answer, and limit bounds what one connection carries to its server.
	turns, limit, open, visits atomic.Int64
}

// route is where an address leads for a time.
type route struct {
	addr     string
	vanished atomic.Bool
	// atRollback has it vanish when it meets that statement.
	atRollback atomic.Bool
	stalled    sync.RWMutex
}

// NewAddress returns an address on loopback that leads to the server at serverURL.
func NewAddress(t testing.TB, serverURL string) *Address {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	a := &Address{t: t, URL: WithHosts(t, serverURL, "//"+listener.Addr().String())}
	a.limit.Store(math.MaxInt64)
	a.MoveTo(serverURL)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go a.carry(client, a.route.Load())
		}
	}()
	return a
}

// WithHosts returns a URL with the hosts of some others in place of its own.
func WithHosts(t testing.TB, rawURL string, others ...string) string {
	t.Helper()
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	u.Host = ""
	for _, other := range others {
		u.Host += "," + hostOf(t, other)
	}
	u.Host = u.Host[1:]
	return u.String()
}

func hostOf(t testing.TB, rawURL string) string {
	t.Helper()
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	return u.Host
}

// MoveTo sends new connections to the server at serverURL.
func (a *Address) MoveTo(serverURL string) { a.route.Store(&route{addr: hostOf(a.t, serverURL)}) }

// Vanish is the loss of the server's machine: its connections stay open and silent for good, and so do new ones until MoveTo.
func (a *Address) Vanish() { a.route.Load().vanished.Store(true) }

// VanishAtRollback is Vanish at the next ROLLBACK, whose error a client usually ignores. It returns whether that has happened.
func (a *Address) VanishAtRollback() (vanished func() bool) {
	r := a.route.Load()
	r.atRollback.Store(true)
	return r.vanished.Load
}

// Stall holds back all traffic until resume, as if the server were very slow.
func (a *Address) Stall() (resume func()) {
	r := a.route.Load()
	r.stalled.Lock()
	return sync.OnceFunc(r.stalled.Unlock)
}

// Visits counts all connections so far.
func (a *Address) Visits() int64 { return a.visits.Load() }

// StallAfter lets each new connection carry only so many bytes to the server, as if its client froze then.
func (a *Address) StallAfter(bytes int64) { a.limit.Store(bytes) }

// RoundTrips counts the times that a client has spoken after its server.
func (a *Address) RoundTrips() int64 { return a.turns.Load() }

// Connections counts those that are open.
func (a *Address) Connections() int64 { return a.open.Load() }

func (a *Address) carry(client net.Conn, r *route) {
	a.visits.Add(1)
	a.open.Add(1)
	defer a.open.Add(-1)
	defer client.Close()
	server, err := net.Dial("tcp", r.addr) //nolint:noctx // on loopback it never waits
	if err != nil {
		if r.vanished.Load() {
			_, _ = io.Copy(io.Discard, client)
		}
		return
	}
	// A transaction that was cut off would keep its locks, and so the test's database from being dropped.
	defer context.AfterFunc(a.t.Context(), func() {
		if r.vanished.Load() {
			_ = server.Close()
		}
	})()
	var answered atomic.Bool
	var answers sync.WaitGroup
	answers.Go(func() {
		_, _ = io.Copy(gate{client, r, func() { answered.Store(true) }}, server)
		if !r.vanished.Load() {
			_ = client.Close()
		}
	})
	_, _ = io.CopyN(gate{server, r, func() {
		if answered.Swap(false) {
			a.turns.Add(1)
		}
	}}, client, a.limit.Load())
	_, _ = io.Copy(io.Discard, client)
	_ = server.Close()
	answers.Wait()
}

// gate passes on what is written, until its route has vanished.
type gate struct {
	to     io.Writer
	route  *route
	before func()
}

func (g gate) Write(data []byte) (int, error) {
	g.route.stalled.RLock()
	defer g.route.stalled.RUnlock()
	if g.route.atRollback.Load() && bytes.Contains(bytes.ToUpper(data), []byte("ROLLBACK")) {
		g.route.vanished.Store(true)
	}
	if g.route.vanished.Load() {
		return len(data), nil
	}
	g.before()
	return g.to.Write(data)
}
