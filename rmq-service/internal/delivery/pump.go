package delivery

import (
	"cmp"
	"context"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
)

const (
	// The agenda is read at least this often, which finds what other replicas left, and at most that often.
	agendaMs      = 250
	agendaFloorMs = 20
	// catalogMs is how often an idle replica refreshes its settings.
	catalogMs = 1000
	// ratePause is the gap between claims on a queue with a rate.
	ratePause = dal.RateBurstMs * time.Millisecond / 5
	// claimCount bounds one claim.
	claimCount = 1000
)

// agendaLoop finds the queues that have due messages.
func (d *Deliverer) agendaLoop(ctx context.Context) {
	var catalogRead int64
	for ctx.Err() == nil {
		now := d.Store.Now()
		d.mu.Lock()
		d.nextLook = now + agendaMs
		d.mu.Unlock()

		reload := now-catalogRead >= catalogMs || now < catalogRead
		if reload {
			catalogRead = now
		}
		if err := d.readAgenda(ctx, reload); ctx.Err() == nil {
			d.Faults.Note("look for due messages", err)
		}
		sleep(ctx.Done(), agendaFloorMs*time.Millisecond)

		d.mu.Lock()
		wait := min(d.nextLook-d.Store.Now(), agendaMs)
		d.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-d.wake:
		case <-time.After(spec.Millis(wait)):
		}
	}
}

func (d *Deliverer) readAgenda(ctx context.Context, reload bool) error {
	ctx, cancel := context.WithTimeout(ctx, commit.CallTimeout)
	defer cancel()
	if reload {
		if _, err := d.Store.Reload(ctx); err != nil {
			return err
		}
	}
	if reload && d.takeTracked() { // an idle replica needs no count
		if _, err := d.Store.DiscardCount(ctx); err != nil {
			return err
		}
	}
	lanes, err := d.Store.Partitions(ctx, dal.StepDeliver)
	catalog, now := d.Store.Catalog(), d.Store.Now()
	for _, lane := range lanes {
		if q := catalog.Queues[lane.Queue()]; q != nil && q.Name != lane.Name && !q.Target.Kind.UsesBroker() && lane.DueAt <= now {
			err = cmp.Or(err, d.Store.TakeBack(ctx, lane))
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	clear(d.dueHandovers)
	for _, lane := range lanes {
		if lane.DueAt > now {
			d.nextLook = min(d.nextLook, lane.DueAt)
		} else if q := catalog.Queues[lane.Name]; q != nil {
			d.expect(q, lane.DueAt, now)
		} else {
			d.dueHandovers[lane.Name] = true
		}
	}
	if reload {
		for name, f := range d.flows {
			if catalog.Queues[name] == nil && f.out.Count == 0 && !f.pumping {
				delete(d.flows, name)
			}
		}
	}
	return err
}

// expect notes that a queue has a message to claim at dueAt. The caller holds mu.
func (d *Deliverer) expect(q *spec.Queue, dueAt, now int64) {
	if dueAt > now {
		if dueAt < d.nextLook {
			d.nextLook = dueAt
			d.Wake()
		}
		return
	}
	f := d.flow(q.Name)
	switch {
	case q.IsPaused():
	case q.Target.Kind == spec.Pull:
		if f.arrival != nil {
			close(f.arrival)
			f.arrival = nil
		}
	default:
		f.backlog, f.again, f.dueSeen = true, true, now
		if !f.pumping && d.room(q).Count > 0 {
			d.startPump(q.Name, f)
		}
	}
}

func (d *Deliverer) startPump(queue string, f *flow) {
	if d.isStopped() {
		return
	}
	f.pumping = true
	d.tasks.Go(func() {
		for d.pump(queue, f) {
		}
	})
}

// pump makes one claim, whose messages reach Observe, and reports whether to make another.
func (d *Deliverer) pump(queue string, f *flow) bool {
	d.claimSlots <- struct{}{}
	d.mu.Lock()
	var room dal.Capacity
	q := d.Store.Catalog().Queues[queue]
	if q != nil && !q.IsPaused() {
		room = d.room(q)
	}
	f.again, f.pumping = false, room.Count > 0
	d.mu.Unlock()
	if room.Count == 0 {
		<-d.claimSlots
		return false
	}

	room.Count = min(room.Count, claimCount)
	ctx, cancel := context.WithTimeout(context.Background(), commit.CallTimeout)
	claimed, err := d.Store.Claim(ctx, queue, room)
	cancel()
	<-d.claimSlots
	d.Faults.Note("claim due messages", err)
	if q.Rate > 0 && len(claimed) < room.Count {
		sleep(d.stopped, ratePause)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	// With a rate, an empty claim does not mean an empty table.
	f.backlog = len(claimed) > 0 || f.again || (q.Rate > 0 && d.Store.Now() < f.dueSeen+2*agendaMs)
	f.pumping = f.backlog && err == nil && d.budgetOf(q).halfFree(f)
	return f.pumping
}

func sleep(cancel <-chan struct{}, d time.Duration) {
	select {
	case <-cancel:
	case <-time.After(d):
	}
}
