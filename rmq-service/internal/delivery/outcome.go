package delivery

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

const (
	// lazySent is how long the sent mark waits. Most messages are acknowledged by then, and it is dropped.
	lazySent = time.Second
	// reportEvery is how often waiting outcomes are looked at.
	reportEvery = 100 * time.Millisecond
	// lockTimeout is how long an outcome whose row is locked may keep later ones waiting.
	lockTimeout = 50 * time.Millisecond
	// reportFor is how long a write is retried. After that, the lease has run out and covers the message.
	reportFor = 30 * time.Second
)

// outcome is how a copy's journey ended. Losing one costs only a duplicate, so nobody waits for its write.
type outcome struct {
	out   *outgoing
	op    *dal.Op
	dueAt time.Time
}

// conclude gives back a copy's capacity, and queues its outcome.
func (d *Deliverer) conclude(out *outgoing, op dal.Op) {
	defer d.tasks.Done()
	var wait time.Duration
	if op.Verb == dal.Published && out.queue.DoneOn == spec.DoneOnConsumer {
		wait = min(lazySent, out.queue.AckTimeout.Std()/4)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.charge(out.queue, -1, -out.weight)
	out.message = nil
	if out.overtaken && op.Verb != dal.Ack {
		d.forget(out)
		return
	}
	d.queueOutcome(out, op, wait)
}

// queueOutcome has op written after wait. The caller holds mu.
func (d *Deliverer) queueOutcome(out *outgoing, op dal.Op, wait time.Duration) {
	op.ID, op.Number = out.id, out.delivery
	d.outcomes = append(d.outcomes, outcome{out: out, op: new(op), dueAt: time.Now().Add(wait)})
	if wait == 0 || len(d.outcomes) == 1 {
		signal(d.reportNow)
	}
}

func (d *Deliverer) forget(out *outgoing) {
	if d.copies[out.id] == out {
		delete(d.copies, out.id)
	}
}

// reportLoop writes outcomes until ctx ends, and then all that are left.
func (d *Deliverer) reportLoop(ctx context.Context) {
	lasting := context.WithoutCancel(ctx)
	for ctx.Err() == nil {
		waiting, failed := d.report(lasting, time.Now())
		if failed {
			pause.For(ctx, reportEvery)
		}
		var tick <-chan time.Time
		if waiting {
			tick = time.After(reportEvery)
		}
		select {
		case <-ctx.Done():
		case <-d.reportNow:
		case <-tick:
		}
	}
	d.report(lasting, time.Now().Add(lazySent))
}

// report writes the outcomes that are due by now, and says whether others wait and whether the database failed.
func (d *Deliverer) report(ctx context.Context, now time.Time) (waiting, failed bool) {
	var due, retry []outcome
	d.mu.Lock()
	d.outcomes = slices.DeleteFunc(d.outcomes, func(o outcome) bool {
		switch {
		case (o.out.overtaken && o.op.Verb != dal.Ack) || now.Sub(o.dueAt) > reportFor:
			d.forget(o.out)
		case o.dueAt.After(now):
			return false
		default:
			due = append(due, o)
		}
		return true
	})
	d.mu.Unlock()

	for chunk := range slices.Chunk(due, spec.MaxItems) {
		if failed {
			retry = append(retry, chunk...)
			continue
		}
		ops := slice.Map(chunk, func(o outcome) dal.Op { return *o.op })
		results := d.Committer.DoWithLockTimeout(ctx, lockTimeout, ops...)
		d.mu.Lock()
		for i, result := range results {
			d.Faults.Note("record the outcome of a delivery", result.Err)
			if errors.Is(result.Err, spec.Unavailable) {
				retry = append(retry, chunk[i])
				failed = failed || !errors.Is(result.Err, database.ErrContended) && !database.ShardIsDown(result.Err)
			} else {
				d.forget(chunk[i].out)
			}
		}
		d.mu.Unlock()
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	d.outcomes = append(d.outcomes, retry...)
	return len(d.outcomes) > 0, failed
}
