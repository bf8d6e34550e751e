package listen

import (
	"io"
	"net"
	"slices"
	"sync/atomic"
	"time"
)

// A connection's state is one of these, or the Unix time in nanoseconds since which it is idle.
const (
	closed = -1
	busy   = 0
)

// writePart is how much a peer must read within Limits.Write.
const writePart = 256 << 10

// lingerBytes is the most that a lingering connection reads: more than any request that could have been accepted.
const lingerBytes = 32 << 20

// Conn is a connection that its server marks as busy or idle. The listener may close an idle one.
type Conn struct {
	net.Conn

	listener *Listener
	state    atomic.Int64
	// receivingSince is 0 unless the connection is busy with a request that has yet to arrive whole.
	receivingSince atomic.Int64
	lingers        atomic.Bool
}

// Busy marks the start of a request. It returns false if the listener closed the connection first.
func (c *Conn) Busy() bool {
	return c.state.Swap(busy) != closed
}

// Receiving marks a busy connection as waiting for the rest of its request. A shutdown waits for it,
// but a surplus connection may replace it, so that stalled senders lock nobody out.
func (c *Conn) Receiving() { c.receivingSince.Store(time.Now().UnixNano()) }

// Received ends Receiving.
func (c *Conn) Received() { c.receivingSince.Store(0) }

// Linger makes Close read on until the peer stops sending. Closing on unread bytes resets the
// connection, and a peer that sends its whole request before it reads would never see the refusal.
func (c *Conn) Linger() { c.lingers.Store(true) }

// Idle marks the end of a request. It returns false if the listener is draining, and the server
// must then close the connection.
func (c *Conn) Idle() bool {
	c.Received()
	c.state.Store(time.Now().UnixNano())
	return !c.listener.draining.Load()
}

// Write fails if the peer stops reading. A long reply may take any time while it keeps moving.
func (c *Conn) Write(p []byte) (int, error) {
	written := 0
	for part := range slices.Chunk(p, writePart) {
		if err := c.SetWriteDeadline(time.Now().Add(c.listener.limits.Write)); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(part)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// CloseWrite ends the sending side. net/http uses it so that an early reply, such as a 413, is not
// lost to a reset.
func (c *Conn) CloseWrite() error {
	if socket, ok := c.Conn.(*net.TCPConn); ok {
		return socket.CloseWrite()
	}
	return nil
}

// Close closes the connection and frees its place.
func (c *Conn) Close() error {
	if c.lingers.Swap(false) && c.Idle() {
		_ = c.CloseWrite()
		_ = c.SetReadDeadline(time.Now().Add(c.listener.limits.Write))
		_, _ = io.CopyN(io.Discard, c.Conn, lingerBytes)
	}
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	return c.listener.remove(c)
}
