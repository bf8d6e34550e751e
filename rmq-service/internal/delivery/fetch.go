package delivery

import (
	"context"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
)

const (
	// ratePause is the gap between claims on a queue with a rate.
	ratePause = dal.RateBurstMs * time.Millisecond / 5
	// claimCount bounds one claim.
	claimCount = 1000
)

// startFetcher claims a queue's due messages for as long as that is worth it. The caller holds mu.
func (d *Deliverer) startFetcher(name string, state *queueState) {
	if d.isStopped() {
		return
	}
	state.fetching = true
	d.tasks.Go(func() {
		for d.fetch(name, state) {
		}
	})
}

// fetch makes one claim, whose messages reach Observe, and reports whether to make another.
func (d *Deliverer) fetch(name string, state *queueState) bool {
	d.claimSlots <- struct{}{}
	q, capacity := d.beginClaim(name, state)
	if capacity.Count == 0 {
		<-d.claimSlots
		return false
	}
	claimed, err := d.claim(name, capacity)
	<-d.claimSlots
	if q.Rate > 0 && claimed < capacity.Count {
		pause.Unless(d.stopped, ratePause)
	}
	return d.endClaim(q, state, claimed, err)
}

// beginClaim returns how much to claim. If that is nothing, the fetcher has ended.
func (d *Deliverer) beginClaim(name string, state *queueState) (q *spec.Queue, capacity dal.Capacity) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if q = d.Store.Catalog().Queues[name]; q != nil && !q.IsPaused() {
		capacity = d.capacity(q)
		capacity.Count = min(capacity.Count, claimCount)
	}
	state.cameDue, state.fetching = false, capacity.Count > 0
	return q, capacity
}

func (d *Deliverer) claim(name string, capacity dal.Capacity) (claimed int, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), commit.CallTimeout)
	defer cancel()
	changes, err := d.Store.Claim(ctx, name, capacity)
	d.Faults.Note("claim due messages", err)
	return len(changes), err
}

// endClaim reports whether the fetcher goes on.
func (d *Deliverer) endClaim(q *spec.Queue, state *queueState, claimed int, err error) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	// With a rate, an empty claim does not mean an empty table.
	heldByRate := q.Rate > 0 && d.Store.Now() < state.dueSeen+2*pollMs
	state.backlog = claimed > 0 || state.cameDue || heldByRate
	state.fetching = state.backlog && err == nil && d.outlets[q.Target.Kind].budget.halfFree(state)
	return state.fetching
}
