package rmq

import (
	"context"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
)

const (
	// A handler must not start a second after a discard. So a count is trusted for less than that, from when it was asked for.
	trustCountFor     = 700 * time.Millisecond
	refreshCountAfter = trustCountFor / 2
	// maxCountReads ends the wait on a link whose every answer is too old by the time that it arrives.
	maxCountReads = 3
)

// discardWatch follows the service's count of discards, while consumers are starting messages.
// A copy that carries the current count has not been discarded.
type discardWatch struct {
	mu      sync.Mutex
	count   int64
	askedAt time.Time
	reading *countRead
}

type countRead struct {
	done chan struct{}
	err  error
}

// discardCount returns a recent count. It waits for the service only if it has none.
func (c *Client) discardCount(ctx context.Context) (int64, error) {
	w := &c.discards
	for reads := 0; ; reads++ {
		w.mu.Lock()
		count, age := w.count, time.Since(w.askedAt)
		if age > refreshCountAfter && w.reading == nil {
			read := &countRead{done: make(chan struct{})}
			if c.start(func() { c.readDiscardCount(read) }) {
				w.reading = read
			}
		}
		read := w.reading
		w.mu.Unlock()
		switch {
		case age < trustCountFor || reads == maxCountReads:
			return count, nil
		case read == nil:
			return 0, ErrClosed
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-read.done:
		}
		if read.err != nil {
			return 0, read.err
		}
	}
}

func (c *Client) readDiscardCount(read *countRead) {
	askedAt := time.Now()
	reply, err := c.stub.GetDiscardCount(c.life, &rmqpb.DiscardCountRequest{Token: c.cfg.Token})
	if read.err = c.callError(c.life, err); err == nil && reply == nil {
		read.err = errMalformedReply()
	}
	w := &c.discards
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reading = nil; read.err == nil {
		w.count, w.askedAt = reply.Count, askedAt
	}
	close(read.done)
}
