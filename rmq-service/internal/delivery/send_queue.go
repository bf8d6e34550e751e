package delivery

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

const (
	// A commit with this many copies shows that calls are queueing up, so that the service is short of time.
	busyCopies = 32
	// While it is, copies for a target that prefers batches go out every sendGap, or as soon as there are fullSend.
	sendGap  = 8 * time.Millisecond
	fullSend = 256
)

// sendQueue holds copies between their commit and their target, in order, so that no caller waits for their encoding.
type sendQueue struct {
	// filled is signalled when it has copies, and hurry when they should not wait for more.
	filled, hurry chan struct{}

	mu     sync.Mutex
	copies []*outgoing
}

// enqueue takes the copies of one commit.
func (d *Deliverer) enqueue(copies []*outgoing) {
	if len(copies) == 0 {
		return
	}
	urgent := len(copies) < busyCopies || slices.ContainsFunc(copies, func(out *outgoing) bool {
		return out.message.Is(dal.Chained) || !d.outlets[out.queue.Target.Kind].budget.PrefersBatches
	})
	q := &d.unsent
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.copies = append(q.copies, copies...); urgent || len(q.copies) >= fullSend {
		signal(q.hurry)
	}
	signal(q.filled)
}

// sendLoop empties the send queue until ctx ends.
func (d *Deliverer) sendLoop(ctx context.Context) {
	q := &d.unsent
	for sentAt := (time.Time{}); ; sentAt = time.Now() {
		select {
		case <-ctx.Done():
			return
		case <-q.filled:
		}
		pause.Unless(q.hurry, sendGap-time.Since(sentAt))
		q.mu.Lock()
		copies := q.copies
		q.copies = nil
		q.mu.Unlock()
		for _, out := range copies {
			d.send(out)
		}
	}
}
