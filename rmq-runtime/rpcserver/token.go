package rpcserver

import (
	"context"

	"github.com/cloudwego/gopkg/protocol/thrift"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

var errLateToken = spec.Unauthenticated.Errorf("a token is required, as field 1 of the request and within its first %d bytes", smallFrame)

// authenticate checks a request's token while no more of it has been read than the connection's buffer holds.
func (c *conn) authenticate(ctx context.Context, request *envelope) error {
	if c.server.config.Authenticate == nil {
		return nil
	}
	head, _ := c.in.Peek(min(request.unread, c.in.Buffered())) // it is there already
	token, found := findToken(head[request.argsAt:])
	if !found {
		head, err := c.in.Peek(min(request.unread, smallFrame))
		if err != nil {
			return err
		}
		if token, found = findToken(head[request.argsAt:]); !found && request.unread > smallFrame {
			return errLateToken
		}
	}
	if c.token != string(token) {
		c.token = string(token)
	}
	return c.server.config.Authenticate(ctx, c.token)
}

// findToken returns field 1 of a call's first argument. The arguments may be cut short.
func findToken(args []byte) (token []byte, found bool) {
	w := walker{rest: args}
	if !w.seekFirst(thrift.STRUCT) || !w.seekFirst(thrift.STRING) {
		return nil, false
	}
	length, err := w.length()
	if err != nil || length > len(w.rest) {
		return nil, false
	}
	return w.rest[:length], true
}

// seekFirst moves to the value of a struct's field 1. Other fields may precede it: Kitex writes those of fixed size first.
func (w *walker) seekFirst(want thrift.TType) bool {
	for w.atField() {
		wire, id := w.fieldHeader()
		if id == 1 {
			return wire == want
		}
		if w.unknown(wire, 0) != nil {
			return false
		}
	}
	return false
}
