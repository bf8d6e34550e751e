package admin

import (
	"context"
	"slices"
	"sync"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-dal/stats"
)

// wait is what the messages at the front of a queue show. A delayed message that is not due does not wait.
type wait struct {
	// longest has waited longest, and failing has failed its last attempt. Either may be nil.
	longest, failing *dal.Message
	// hidden is set if a delayed message is at the front, so that older waits may lie behind it.
	hidden bool
}

const (
	// retrySearchRows is how many rows one overview reads in search of retries behind delayed messages.
	retrySearchRows = 100_000
	// longestLeaseMs is a little more than a replica has to deliver a message, which is not due during that time.
	longestLeaseMs = 6 * minuteMs
)

// pastFailures remembers for a minute which queues have had a failure within the retention of the charts. That takes long to read.
type pastFailures struct {
	mu     sync.Mutex
	readAt int64
	queues []string
}

// readFailures returns the test for a queue that may hold a retry.
func (o *overview) readFailures(ctx context.Context) (func(name string) bool, error) {
	past := &o.pastFailures
	past.mu.Lock()
	defer past.mu.Unlock()
	if o.now-past.readAt >= minuteMs {
		queues, err := stats.New(o.store.DB()).QueuesWithFailures(ctx, o.now-stats.ActivityRetention.Milliseconds())
		if err == nil {
			past.readAt, past.queues = o.now, queues
		} else if o.unlessLeftOut(err) != nil {
			return nil, err
		}
	}
	queues := past.queues
	return func(name string) bool { return o.lately[name].Failed > 0 || slices.Contains(queues, name) }, nil
}

// standsStill reports whether a queue is paused, or has finished nothing lately.
func (o *overview) standsStill(name string) bool {
	return o.lately[name].Done == 0 || o.catalog.Queues[name].IsPaused()
}

// mayWait leaves out the queues that hold only delayed messages, which one query shows for all of them.
func (o *overview) mayWait(ctx context.Context, queues []string) ([]string, error) {
	partitions, err := o.store.Partitions(ctx, dal.StepDeliver)
	due := map[string]bool{}
	for _, p := range partitions {
		due[p.Queue()] = due[p.Queue()] || p.DueAt <= o.now+longestLeaseMs
	}
	return slices.DeleteFunc(queues, func(name string) bool {
		return !due[name] && o.count(name, spec.Sent) == 0 && !o.catalog.Queues[name].Ordered && !o.hasFailed(name)
	}), err
}

func (o *overview) readWaits(ctx context.Context, queues []string) (map[string]wait, error) {
	waits, stored := make(map[string]wait, len(queues)), lists.Of(o.store)
	for _, name := range queues {
		waits[name] = wait{}
	}
	ids, err := stored.Fronts(ctx, o.groups(queues, spec.Ready, spec.Sent))
	if err == nil {
		err = o.noteWaits(ctx, waits, ids)
	}
	// The search for retries is long, so it needs a queue that has had failures, and is paused or finishes nothing.
	suspects := slices.DeleteFunc(slices.Clone(queues), func(name string) bool {
		return waits[name].failing != nil || !o.standsStill(name) || !o.hasFailed(name) || (!waits[name].hidden && o.lately[name].Failed == 0)
	})
	if err != nil || len(suspects) == 0 {
		return waits, err
	}
	if ids, err = stored.FirstRetries(ctx, suspects, max(1, retrySearchRows/len(suspects))); err != nil {
		return nil, err
	}
	return waits, o.noteWaits(ctx, waits, ids)
}

func (o *overview) noteWaits(ctx context.Context, waits map[string]wait, ids []string) error {
	for chunk := range slices.Chunk(ids, readAtOnce) {
		messages, err := o.store.Messages(ctx, chunk)
		if err != nil {
			return o.unlessLeftOut(err)
		}
		for _, m := range messages {
			w := waits[m.Queue]
			if delayed := m.NotBefore() > o.now; delayed || (m.State != spec.Ready && m.State != spec.Sent) {
				w.hidden = w.hidden || delayed
				waits[m.Queue] = w
				continue
			}
			if o.waitedLonger(m, w.longest) {
				w.longest = m
			}
			if m.Attempts > 0 && m.Reason != "" && !m.Is(dal.Held) && o.waitedLonger(m, w.failing) {
				w.failing = m
			}
			waits[m.Queue] = w
		}
	}
	return nil
}

func (o *overview) waitedLonger(m, than *dal.Message) bool {
	if than == nil {
		return true
	}
	a, b := o.catalog.WaitingSince(m), o.catalog.WaitingSince(than)
	return a < b || (a == b && m.CreatedAt < than.CreatedAt)
}
