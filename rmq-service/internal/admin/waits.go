package admin

import (
	"context"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-dal/stats"
)

// wait is what the messages at the front of a queue show. A delayed message that is not due does not wait.
type wait struct {
	// longest has waited longest, and failing has failed its last attempt. Either may be nil.
	longest, failing *dal.Message
}

func (o *overview) readWaits(ctx context.Context, queues []string) (map[string]wait, error) {
	waits, stored := map[string]wait{}, lists.Of(o.store)
	ids, err := stored.Fronts(ctx, o.groups(queues, spec.Ready, spec.Sent))
	if err == nil {
		err = o.noteWaits(ctx, waits, ids)
	}
	// Delayed messages at the front can hide retries behind them. That search is long, so it needs a sign of failures.
	hidden := slices.DeleteFunc(slices.Clone(queues), func(name string) bool { return waits[name].longest != nil || o.count(name, spec.Ready) == 0 })
	if err != nil || len(hidden) == 0 {
		return waits, err
	}
	failed, err := stats.New(o.store.DB()).QueuesWithFailures(ctx, hidden, o.now-stats.ActivityRetention.Milliseconds())
	for _, name := range failed {
		if ids, err = stored.FirstRetry(ctx, name); err == nil {
			err = o.noteWaits(ctx, waits, ids)
		}
		if err != nil {
			break
		}
	}
	return waits, o.unlessLeftOut(err)
}

func (o *overview) noteWaits(ctx context.Context, waits map[string]wait, ids []string) error {
	for chunk := range slices.Chunk(ids, readAtOnce) {
		messages, err := o.store.Messages(ctx, chunk)
		if err != nil {
			return o.unlessLeftOut(err)
		}
		for _, m := range messages {
			if (m.State != spec.Ready && m.State != spec.Sent) || m.NotBefore() > o.now {
				continue
			}
			w := waits[m.Queue]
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
