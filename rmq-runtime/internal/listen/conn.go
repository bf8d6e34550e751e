package listen

import (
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

// Conn is a connection that its server marks as busy or idle. The listener may close an idle one.
type Conn struct {
	net.Conn

	listener *Listener
	state    atomic.Int64
}

// Busy marks the start of a request. It returns false if the listener closed the connection first.
func (c *Conn) Busy() bool {
	return c.state.Swap(busy) != closed
}

// Idle marks the end of a request. It returns false if the listener is draining, and the server
// must then close the connection.
func (c *Conn) Idle() bool {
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
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	return c.listener.remove(c)
}
