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
	// reportGap spaces the requests that hold only a consumer's reports. Nobody waits for those, and each request costs a
	// commit in the service and then another in RabbitMQ.
	reportGap = 20 * time.Millisecond
)

// merger turns concurrent calls into batches. A batch is whatever arrived during the previous
// request. No call waits for company, unless its item says that it can.
type merger struct {
	client *Client

	mu      sync.Mutex
	waiting []*call
	running bool // some goroutine is in run, and will see what is waiting
	// urgent is set if a call waits whose item cannot. sentAt is when the last request began, and timer ends the gap after it.
	urgent bool
	sentAt time.Time
	timer  *time.Timer
}

type call struct {
	item
	outcome
	done      chan struct{}
	abandoned atomic.Bool
	// caller is done when the caller has its outcome, or has left.
	caller sync.WaitGroup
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
	c.caller.Add(1)
	defer c.caller.Done()
	m.mu.Lock()
	m.waiting = append(m.waiting, c)
	m.urgent = m.urgent || !it.canWait
	idle := !m.running && m.isDue()
	m.running = m.running || idle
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
		m.awaitCallers(calls)
	}
}

// awaitCallers lets the callers that were just woken run first. They are about to call again, and then share one batch.
func (m *merger) awaitCallers(calls []*call) {
	if m.client.life.Err() != nil {
		return // on a closed client, run is on one of their goroutines
	}
	for _, c := range calls {
		c.caller.Wait()
	}
	runtime.Gosched()
}

// take returns the calls whose callers still wait. If there are none, the run is over.
func (m *merger) take() []*call {
	m.mu.Lock()
	defer m.mu.Unlock()
	calls := slices.DeleteFunc(m.waiting, func(c *call) bool { return c.abandoned.Load() })
	if m.running = len(calls) > 0 && m.isDue(); !m.running {
		m.waiting = calls
		return nil
	}
	m.waiting, m.urgent, m.sentAt = make([]*call, 0, len(calls)), false, time.Now()
	return calls
}

// isDue reports whether the calls that wait should go now. If not, it sees to it that they go later. The caller holds mu.
func (m *merger) isDue() bool {
	if m.urgent || len(m.waiting) >= maxMergedItems {
		return true
	}
	if m.timer != nil {
		return false
	}
	wait := reportGap - time.Since(m.sentAt)
	if wait > 0 {
		m.timer = time.AfterFunc(wait, m.endGap)
	}
	return wait <= 0
}

func (m *merger) endGap() {
	m.mu.Lock()
	idle := !m.running
	m.timer, m.running = nil, true
	m.mu.Unlock()
	if idle {
		m.client.spawn(m.run)
	}
}

func (m *merger) send(calls []*call) {
	items := slice.Map(calls, func(c *call) *rmqpb.BatchItem { return &c.BatchItem })
	reply := m.client.exchange(m.client.life, items)
	for i, c := range calls {
		c.outcome = reply.outcome(i)
		close(c.done)
	}
}
