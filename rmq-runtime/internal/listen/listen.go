// Package listen is the TCP listener under the RPC and HTTP servers. It bounds the number of
// connections, outlives accept errors, and knows which connections are idle.
//
// No library does this. At its limit, netutil.LimitListener stops accepting, so idle or stalled peers could lock
// everyone else out. Kitex's gonet server stops at the first accept error, and leaves idle connections open at a shutdown.
package listen

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const acceptPause = 50 * time.Millisecond

// Limits bounds what peers can hold.
type Limits struct {
	// Conns is the most open connections. One more replaces the connection that has waited longest
	// for its peer, idle or receiving, so that such peers lock nobody out. If none waits, the new one is closed.
	Conns int
	// Write is how long a peer may take to read each part of a reply.
	Write time.Duration
}

// Listener is a net.Listener whose connections are of type *Conn.
type Listener struct {
	net.Listener

	limits   Limits
	log      *slog.Logger
	draining atomic.Bool

	mu      sync.Mutex
	conns   map[*Conn]struct{}
	drained chan struct{} // closed once draining has begun and conns is empty
}

// TCP binds addr.
func TCP(addr string, limits Limits, log *slog.Logger) (*Listener, error) {
	if addr == "" {
		return nil, errors.New("the address to listen on is empty")
	}
	socket, err := new(net.ListenConfig).Listen(context.Background(), "tcp", addr)
	if err != nil {
		return nil, err
	}
	return wrap(socket, limits, log), nil
}

func wrap(socket net.Listener, limits Limits, log *slog.Logger) *Listener {
	return &Listener{Listener: socket, limits: limits, log: log, conns: map[*Conn]struct{}{}, drained: make(chan struct{})}
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	conn, err := l.Next()
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// Next returns the next connection, which starts idle. It fails only once the listener is closed:
// other errors, such as running out of file descriptors, pass.
func (l *Listener) Next() (*Conn, error) {
	for failing := false; ; {
		socket, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		}
		if err != nil {
			if !failing {
				l.log.Warn("cannot accept connections; still trying", "addr", l.Addr().String(), "error", err)
			}
			failing = true
			time.Sleep(acceptPause)
			continue
		}
		conn := &Conn{Conn: socket, listener: l}
		conn.state.Store(time.Now().UnixNano())
		if l.admit(conn) {
			return conn, nil
		}
		_ = socket.Close()
	}
}

// Len returns the number of open connections.
func (l *Listener) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.conns)
}

// Drain closes the port and the idle connections at once, and waits for the busy ones to finish.
// After the timeout it closes them too, and returns an error.
func (l *Listener) Drain(timeout time.Duration) error {
	_ = l.Close()
	l.mu.Lock()
	if !l.draining.Swap(true) && len(l.conns) == 0 {
		close(l.drained)
	}
	for conn := range l.conns {
		l.closeIfIdle(conn)
	}
	l.mu.Unlock()

	select {
	case <-l.drained:
		return nil
	case <-time.After(timeout):
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.conns {
		_ = l.remove(conn)
	}
	return errors.New("calls were still running " + timeout.String() + " after the shutdown began")
}

func (l *Listener) admit(conn *Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.draining.Load() || (len(l.conns) >= l.limits.Conns && !l.closeLongestWaiting()) {
		return false
	}
	l.conns[conn] = struct{}{}
	return true
}

func (l *Listener) closeLongestWaiting() bool {
	var oldest *Conn
	var oldestSince int64
	for conn := range l.conns {
		if since := max(conn.state.Load(), conn.receivingSince.Load()); since > busy && (oldest == nil || since < oldestSince) {
			oldest, oldestSince = conn, since
		}
	}
	if oldest != nil && oldest.receivingSince.CompareAndSwap(oldestSince, 0) {
		_ = l.remove(oldest)
		return true
	}
	return oldest != nil && l.closeIfIdle(oldest)
}

func (l *Listener) closeIfIdle(conn *Conn) bool {
	since := conn.state.Load()
	if since <= busy || !conn.state.CompareAndSwap(since, closed) {
		return false
	}
	_ = l.remove(conn)
	return true
}

// remove closes conn. The caller holds l.mu.
func (l *Listener) remove(conn *Conn) error {
	if _, open := l.conns[conn]; !open {
		return net.ErrClosed
	}
	delete(l.conns, conn)
	if l.draining.Load() && len(l.conns) == 0 {
		close(l.drained)
	}
	return conn.Conn.Close()
}
