package dial

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/cloudwego/gopkg/bufiox"
	"github.com/cloudwego/kitex/pkg/remote"
	"github.com/cloudwego/kitex/pkg/rpcinfo"
)

const (
	maxIdle     = 1024 // per address; a connection carries one call at a time
	idleTimeout = 45 * time.Second
)

var (
	errClosed    = errors.New("the client is closed")
	errAbandoned = errors.New("the call ended before it was sent")
)

// pool is a Kitex connection pool for the gonet transport. It is ours because Kitex has TLS only for gRPC, and its
// default transport takes only plain sockets. On gonet, which can carry TLS, Kitex's pool sets no deadline for writes, and
// hands out idle connections that the peer has closed. Such a call fails with no proof that it was not sent.
type pool struct {
	tls    *tls.Config
	hostOf func(addr string) string

	mu    sync.Mutex
	idle  map[string][]*conn // oldest first
	open  map[*conn]struct{} // nil once shut down
	swept time.Time
}

// conn has the shape that gonet asks of a connection.
type conn struct {
	net.Conn
	tcp       *net.TCPConn
	addr      string
	reader    *bufiox.DefaultReader
	writer    *bufiox.DefaultWriter
	idleSince time.Time
}

func (c *conn) Reader() *bufiox.DefaultReader { return c.reader }
func (c *conn) Writer() *bufiox.DefaultWriter { return c.writer }

// SetReadDeadline keeps the deadline that Get has set.
func (c *conn) SetReadDeadline(time.Time) error { return nil }

func newPool(tlsConfig *tls.Config, hostOf func(string) string) *pool {
	return &pool{tls: tlsConfig, hostOf: hostOf, idle: map[string][]*conn{}, open: map[*conn]struct{}{}}
}

// Get implements remote.ConnPool.
func (p *pool) Get(ctx context.Context, _, addr string, opt remote.ConnOption) (net.Conn, error) {
	// The socket gives up just before Kitex does, so a hanging replica is avoided by the time the caller tries again.
	var deadline time.Time
	if timeout := rpcinfo.GetRPCInfo(ctx).Config().RPCTimeout(); timeout > 0 {
		deadline = time.Now().Add(timeout - timeout/50)
	}
	c, err := p.take(addr)
	if c == nil && err == nil {
		// Even if the caller leaves, the attempt runs its course: its outcome says whether the replica is alive.
		c, err = p.connect(context.WithoutCancel(ctx), addr, opt.ConnectTimeout)
	}
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, errors.Join(errAbandoned, p.Put(c))
	}
	if err := c.SetDeadline(deadline); err != nil {
		return nil, errors.Join(err, p.Discard(c))
	}
	return c, nil
}

// take returns the live connection that was used last, or nil.
func (p *pool) take(addr string) (*conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		return nil, errClosed
	}
	for idle := p.idle[addr]; len(idle) > 0; idle = p.idle[addr] {
		c := idle[len(idle)-1]
		p.idle[addr] = slices.Delete(idle, len(idle)-1, len(idle))
		if time.Since(c.idleSince) < idleTimeout && quiet(c.tcp) {
			return c, nil
		}
		p.drop(c)
	}
	return nil, nil
}

func (p *pool) connect(ctx context.Context, addr string, timeout time.Duration) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: raw, tcp: raw.(*net.TCPConn), addr: addr}
	if p.tls != nil {
		config := p.tls.Clone()
		if config.ServerName == "" {
			config.ServerName = p.hostOf(addr)
		}
		secure := tls.Client(raw, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = raw.Close()
			return nil, err
		}
		c.Conn = secure
	}
	c.reader, c.writer = bufiox.NewDefaultReader(c.Conn), bufiox.NewDefaultWriter(c.Conn)

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil {
		p.drop(c)
		return nil, errClosed
	}
	p.open[c] = struct{}{}
	return c, nil
}

// Put implements remote.ConnPool.
func (p *pool) Put(used net.Conn) error {
	c := used.(*conn)
	c.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open == nil || len(p.idle[c.addr]) >= maxIdle {
		p.drop(c)
		return nil
	}
	p.idle[c.addr] = append(p.idle[c.addr], c)
	if c.idleSince.Sub(p.swept) > idleTimeout {
		p.sweep(c.idleSince)
	}
	return nil
}

// sweep closes what a burst, or a replica that is no longer used, has left behind.
func (p *pool) sweep(now time.Time) {
	p.swept = now
	for addr, idle := range p.idle {
		old := 0
		for ; old < len(idle) && now.Sub(idle[old].idleSince) > idleTimeout; old++ {
			p.drop(idle[old])
		}
		if p.idle[addr] = slices.Delete(idle, 0, old); old == len(idle) {
			delete(p.idle, addr)
		}
	}
}

// Discard implements remote.ConnPool.
func (p *pool) Discard(used net.Conn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop(used.(*conn))
	return nil
}

// Close does nothing: Kitex calls it when it collects a stub, and other stubs may share the pool.
func (p *pool) Close() error { return nil }

func (p *pool) closeIdle(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle[addr] {
		p.drop(c)
	}
	delete(p.idle, addr)
}

func (p *pool) shutDown() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.open {
		p.drop(c)
	}
	p.open, p.idle = nil, nil
}

// drop closes the socket itself, because a TLS goodbye can block.
func (p *pool) drop(c *conn) {
	delete(p.open, c)
	_ = c.tcp.Close()
}
