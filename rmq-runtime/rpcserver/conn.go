package rpcserver

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"runtime/debug"
	"slices"
	"time"

	"github.com/cloudwego/gopkg/bufiox"
	"github.com/cloudwego/kitex/pkg/remote"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/budget"
	"github.com/reliable-message/rmq/rmq-runtime/internal/listen"
)

const (
	// smallFrame is the size of a connection's read buffer. A frame that fits is decoded in place.
	smallFrame = 8 << 10
	// mergedFrame holds the 1 MiB into which the SDK merges concurrent calls, with the token and the framing.
	mergedFrame = 1<<20 + 64<<10
	// growth is how many times what has arrived of a larger frame may be allocated for it.
	growth = 4
	// byteTime is the time that a sender earns with each byte: it must keep up 128 KiB/s.
	byteTime = time.Second / (128 << 10)
	// replyGrace is how many times longer than a request a reply may take before it is slow. A request
	// that is cut is only repeated, but the messages in a reply wait for their next attempt.
	replyGrace = 8
	// replyPart is how often a long reply's progress is noted.
	replyPart = 256 << 10
)

// conn serves one connection, one request at a time.
type conn struct {
	net.Conn // the socket, or TLS over it

	server *Server
	socket *listen.Conn
	in     *bufio.Reader
	out    *bufiox.DefaultWriter

	timeLeft       time.Duration // how long more of the current request may take to arrive; zero between requests
	request, reply *budget.Share
	token          string // the latest request's, which the next is likely to repeat
	frame          []byte // on its way from the guard to the decoder
}

func newConn(server *Server, socket *listen.Conn) *conn {
	c := &conn{Conn: socket, server: server, socket: socket, request: server.budget.NewShare(), reply: server.budget.NewShare()}
	if server.config.TLS != nil {
		c.Conn = tls.Server(socket, server.config.TLS)
	}
	c.in = bufio.NewReaderSize(c, smallFrame)
	c.out = bufiox.NewDefaultWriter(c)
	return c
}

// Writer is where gonet writes replies.
func (c *conn) Writer() *bufiox.DefaultWriter { return c.out }

// Reader completes the interface that gonet asks of a connection. checkedReads never calls it.
func (*conn) Reader() *bufiox.DefaultReader { return nil }

// Read gives up on an idle or slow sender. Time earned is capped, so a burst buys no long stall.
// Only time spent waiting here counts, so that a busy server does not blame its callers.
func (c *conn) Read(p []byte) (int, error) {
	began := time.Now()
	if c.timeLeft == 0 {
		_ = c.SetReadDeadline(began.Add(c.server.config.IdleTimeout))
		return c.Conn.Read(p)
	}
	_ = c.SetReadDeadline(began.Add(c.timeLeft))
	if c.request.Cut() { // after the deadline is set, which would undo an interruption
		return 0, errTooSlow
	}
	n, err := c.Conn.Read(p)
	c.request.Moved(n)
	left := max(c.timeLeft-time.Since(began), 1)
	c.timeLeft = min(left+time.Duration(n)*byteTime, c.server.config.StallTimeout)
	return n, err
}

// Write counts a reply against the budget until the caller has taken it. It is too late to refuse.
func (c *conn) Write(p []byte) (int, error) {
	if len(p) > smallFrame {
		c.reply.Begin(replyGrace*c.server.config.SlowAfter, func() { _ = c.socket.Close() })
		defer c.reply.End()
	}
	c.reply.Add(int64(len(p)))
	defer c.reply.Release()
	written := 0
	for part := range slices.Chunk(p, replyPart) {
		n, err := c.Conn.Write(part)
		if written += n; err != nil {
			return written, err
		}
		c.reply.Moved(n)
	}
	return written, nil
}

func (c *conn) serve(ctx context.Context, handler remote.ServerTransHandler) {
	log := c.server.config.Logger
	defer func() {
		if cause := recover(); cause != nil {
			log.Error("RPC connection panicked", "panic", cause, "stack", string(debug.Stack()))
		}
		_ = c.Close()
	}()
	ctx, err := handler.OnActive(ctx, c)
	if err == nil {
		defer handler.OnInactive(ctx, c)
		err = c.serveRequests(ctx, handler)
	}
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
		log.Debug("RPC connection closed", "peer", c.RemoteAddr().String(), "error", err)
	}
}

func (c *conn) serveRequests(ctx context.Context, handler remote.ServerTransHandler) error {
	if secure, ok := c.Conn.(*tls.Conn); ok {
		_ = c.SetReadDeadline(time.Now().Add(c.server.config.StallTimeout))
		if err := secure.HandshakeContext(ctx); err != nil {
			return err
		}
	}
	for {
		c.timeLeft = 0
		if _, err := c.in.Peek(1); err != nil || !c.socket.Busy() {
			return err
		}
		c.timeLeft = c.server.config.StallTimeout
		if err := c.serveRequest(ctx, handler); err != nil || !c.socket.Idle() {
			return err
		}
	}
}

// serveRequest answers one request. An error ends the connection.
func (c *conn) serveRequest(ctx context.Context, handler remote.ServerTransHandler) error {
	defer c.request.Release()
	c.socket.Receiving()
	request, err := readEnvelope(c.in)
	if err != nil {
		return err
	}
	method := c.server.methods[string(request.name)]
	if method == nil {
		return c.refuse(&request, "UNKNOWN_METHOD", request.unknownMethodReply())
	}
	if err = request.validateFraming(); err == nil {
		err = c.admit(ctx, &request, method)
	}
	if err == nil {
		c.socket.Received()
		if err := handler.OnRead(ctx, c); err != nil {
			return errCallFailed
		}
		return c.skip(&request)
	}
	if refusal, ok := errors.AsType[*spec.Error](err); ok {
		return c.refuse(&request, string(refusal.Code), request.errorReply(method, refusal))
	}
	return err
}

// errCallFailed stands in for Kitex's error, whose text may quote the request.
var errCallFailed = errors.New("the request's header is malformed, or the reply could not be sent")

// refuse replies, and then reads the rest of the request: most clients look for a reply only when
// they have sent everything. The connection stays usable.
func (c *conn) refuse(request *envelope, code string, reply []byte) error {
	c.request.Release()
	c.server.metrics.refused.WithLabelValues(code).Inc()
	if _, err := c.Write(reply); err != nil {
		return err
	}
	return c.skip(request)
}

func (c *conn) skip(request *envelope) error {
	_, err := c.in.Discard(request.unread)
	return err
}
