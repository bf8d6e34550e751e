package rmq

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

const (
	maxMergedItems = 500
	maxMergedBytes = 1 << 20
	// A larger item gains nothing from company and would slow it down, so it travels alone.
	maxMergedItemBytes = 128 << 10
	// stallAfter is how long a request may keep the next one waiting.
	stallAfter = 50 * time.Millisecond
)

// merger turns concurrent calls into batches. No call waits for company: a batch is whatever
// arrived during the previous request.
type merger struct {
	client *Client

	mu      sync.Mutex
	waiting []*call
	running bool // some goroutine is in run, and will see what is waiting
}

type call struct {
	item
	outcome
	done      chan struct{}
	abandoned atomic.Bool
}

// do makes one attempt at it.
func (m *merger) do(ctx context.Context, it item) outcome {
	if err := ctx.Err(); err != nil {
		return outcome{err: err}
	}
	c := &call{item: it, done: make(chan struct{})}
	if it.size > maxMergedItemBytes {
		reply := m.client.exchange(ctx, []*rmqpb.BatchItem{&c.BatchItem})
		return reply.outcome(0)
	}
	m.mu.Lock()
	m.waiting = append(m.waiting, c)
	idle := !m.running
	m.running = true
	m.mu.Unlock()
	if idle {
		m.client.spawn(m.run)
	}
	select {
	case <-c.done:
		return c.outcome
	case <-ctx.Done():
		c.abandoned.Store(true)
		return outcome{err: ctx.Err()}
	}
}

// run sends what is waiting until nothing is. When a request stalls, another run takes over.
func (m *merger) run() {
	for {
		calls := m.take()
		if len(calls) == 0 {
			return
		}
		for {
			n := fit(len(calls), maxMergedItems, maxMergedBytes, func(i int) int { return calls[i].size })
			if n == len(calls) {
				break
			}
			full := calls[:n]
			m.client.spawn(func() { m.send(full) })
			calls = calls[n:]
		}
		takeOver := time.AfterFunc(stallAfter, func() { m.client.spawn(m.run) })
		m.send(calls)
		if !takeOver.Stop() {
			return
		}
		// The callers that were just woken are about to call again. Letting them run first puts them in one batch.
		runtime.Gosched()
	}
}

// take returns the calls whose callers still wait. If there are none, the run is over.
func (m *merger) take() []*call {
	m.mu.Lock()
	defer m.mu.Unlock()
	calls := slices.DeleteFunc(m.waiting, func(c *call) bool { return c.abandoned.Load() })
	if m.running = len(calls) > 0; !m.running {
		m.waiting = calls
		return nil
	}
	m.waiting = make([]*call, 0, len(calls))
	return calls
}

func (m *merger) send(calls []*call) {
	items := slice.Map(calls, func(c *call) *rmqpb.BatchItem { return &c.BatchItem })
	reply := m.client.exchange(m.client.life, items)
	for i, c := range calls {
		c.outcome = reply.outcome(i)
		close(c.done)
	}
}
