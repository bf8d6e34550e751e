package delivery

import (
	"cmp"
	"context"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/receive"
)

const (
	// The due index is read at least every pollMs, which finds what other replicas left, and at most every pollFloor.
	pollMs    = int64(receive.PollInterval / time.Millisecond)
	pollFloor = 20 * time.Millisecond
	// refreshMs is how often an idle replica reads its settings again.
	refreshMs = 1000
)

// pollLoop finds the queues that have due messages.
func (d *Deliverer) pollLoop(ctx context.Context) {
	var refreshedAt int64
	for ctx.Err() == nil {
		now := d.Store.Now()
		d.mu.Lock()
		d.nextPoll = now + pollMs
		d.mu.Unlock()

		refresh := now-refreshedAt >= refreshMs || now < refreshedAt
		if refresh {
			refreshedAt = now
		}
		if err := d.poll(ctx, refresh); err != nil && ctx.Err() == nil {
			d.Faults.Note("look for due messages", err)
			d.Receiver.PollFailed()
		}
		d.awaitNextPoll(ctx)
	}
}

func (d *Deliverer) awaitNextPoll(ctx context.Context) {
	pause.For(ctx, pollFloor)
	d.mu.Lock()
	wait := min(d.nextPoll-d.Store.Now(), pollMs)
	d.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-d.wake:
	case <-time.After(spec.Millis(wait)):
	}
}

func (d *Deliverer) poll(ctx context.Context, refresh bool) error {
	ctx, cancel := context.WithTimeout(ctx, commit.CallTimeout)
	defer cancel()
	if refresh {
		if err := d.refresh(ctx); err != nil {
			return err
		}
	}
	partitions, err := d.Store.Partitions(ctx, dal.StepDeliver)
	if err != nil {
		return err
	}
	d.Receiver.Poll(partitions)
	d.expectAll(partitions)
	return d.takeBackHandovers(ctx, partitions)
}

// refresh reads what other replicas may have changed, and forgets the queues that are gone.
func (d *Deliverer) refresh(ctx context.Context) error {
	catalog, err := d.Store.Reload(ctx)
	if err != nil {
		return err
	}
	d.mu.Lock()
	for name, state := range d.queues {
		if catalog.Queues[name] == nil && state.out.Count == 0 && !state.fetching {
			delete(d.queues, name)
		}
	}
	sending := d.tracked
	d.tracked = false
	d.mu.Unlock()
	if sending { // an idle replica needs no count
		_, err = d.Store.DiscardCount(ctx)
	}
	return err
}

func (d *Deliverer) expectAll(partitions []dal.Partition) {
	catalog, now := d.Store.Catalog(), d.Store.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range partitions {
		if p.DueAt > now {
			d.nextPoll = min(d.nextPoll, p.DueAt)
		} else if q := catalog.Queues[p.Name]; q != nil {
			d.expect(q, p.DueAt, now)
		}
	}
}

// takeBackHandovers deals with the handed-over messages that no consumer will ask for, since their queue has left the broker.
func (d *Deliverer) takeBackHandovers(ctx context.Context, partitions []dal.Partition) (err error) {
	catalog, now := d.Store.Catalog(), d.Store.Now()
	for _, p := range partitions {
		if q := catalog.Queues[p.Queue()]; q != nil && q.Name != p.Name && p.DueAt <= now && !d.Targets.Traits(q).Buffered {
			err = cmp.Or(err, d.Store.TakeBack(ctx, p))
		}
	}
	return err
}

// expect notes that a queue has a message to claim at dueAt. The caller holds mu.
func (d *Deliverer) expect(q *spec.Queue, dueAt, now int64) {
	if dueAt > now {
		if dueAt < d.nextPoll {
			d.nextPoll = dueAt
			d.Wake()
		}
		return
	}
	if q.IsPaused() || d.outlets[q.Target.Kind] == nil {
		return
	}
	state := d.queue(q.Name)
	state.backlog, state.cameDue, state.dueSeen = true, true, now
	if !state.fetching && d.capacity(q).Count > 0 {
		d.startFetcher(q.Name, state)
	}
}
