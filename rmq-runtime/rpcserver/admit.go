package rpcserver

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// admit reads and checks a frame, and leaves it in c.frame. A *spec.Error is a refusal.
func (c *conn) admit(ctx context.Context, request *envelope, method *method) error {
	public := slices.Contains(c.server.config.Public, method.name)
	if err := c.checkHead(ctx, request, public); err != nil {
		return err
	}
	frame, err := c.readFrame(request)
	if err != nil {
		return err
	}
	cost, err := inspect(frame[request.argsAt:], method.args)
	if err != nil {
		return err
	}
	if !public { // strangers take nothing from the budget; the number of connections bounds their memory
		if err := c.hold(max(cost, len(frame)), len(frame)); err != nil {
			return err
		}
	}
	c.frame = frame
	return nil
}

// checkHead decides whether a request is worth reading.
func (c *conn) checkHead(ctx context.Context, request *envelope, public bool) error {
	if public {
		if request.size > smallFrame {
			return spec.TooLarge.Errorf("the request is %d bytes; the limit of this call is %d", request.size, smallFrame)
		}
		return nil
	}
	if err := c.authenticate(ctx, request); err != nil {
		return err
	}
	if request.size > maxFrame {
		return spec.TooLarge.Errorf("the request is %d bytes; the limit is %d", request.size, spec.MaxRequestBytes)
	}
	return nil
}

func (c *conn) readFrame(request *envelope) ([]byte, error) {
	size := request.unread
	if size <= smallFrame {
		return c.in.Peek(size)
	}
	if !c.server.budget.Admit(int64(size), c.server.limit(size)) {
		return nil, errOverBudget
	}
	c.request.Begin(c.server.config.SlowAfter, func() { _ = c.SetReadDeadline(time.Now()) })
	frame, err := c.readLargeFrame(request)
	if cut := c.request.End(); cut {
		return nil, errTooSlow
	}
	return frame, err
}

// readLargeFrame allocates, and takes from the budget, in step with the bytes that really arrive.
func (c *conn) readLargeFrame(request *envelope) ([]byte, error) {
	size := request.unread
	if _, err := c.in.Peek(smallFrame); err != nil {
		return nil, err
	}
	var frame []byte
	for len(frame) < size {
		next := min(size, growth*max(len(frame), smallFrame))
		if err := c.hold(next, size); err != nil {
			return nil, err
		}
		grown := make([]byte, next)
		n, err := io.ReadFull(c.in, grown[copy(grown, frame):])
		if request.unread -= n; err != nil {
			return nil, err
		}
		frame = grown
	}
	return frame, nil
}

// hold raises this request's share of the budget to total. The whole frame's size sets its limit.
func (c *conn) hold(total, frame int) error {
	if !c.request.Grow(int64(total), c.server.limit(frame)) {
		return errOverBudget
	}
	return nil
}
