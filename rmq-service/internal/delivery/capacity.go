package delivery

import (
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// maxOutcomes stops new leases while the database is behind with outcomes, so that old ones do not run out.
const maxOutcomes = 65536

// outlet is a target that copies are sent to, with the budget that they count against.
type outlet struct {
	target.Sender
	budget *budget
}

// budget is a target's limits, and how much of their total is in use. Deliverer.mu guards that.
type budget struct {
	*target.Limits
	used dal.Capacity
}

func newOutlets(targets target.Set) map[spec.TargetKind]*outlet {
	outlets, budgets := map[spec.TargetKind]*outlet{}, map[*target.Limits]*budget{}
	for kind, t := range targets {
		if sender, ok := t.(target.Sender); ok {
			limits := sender.Limits()
			if budgets[limits] == nil {
				budgets[limits] = &budget{Limits: limits}
			}
			outlets[kind] = &outlet{sender, budgets[limits]}
		}
	}
	return outlets
}

// queueState is this replica's view of one queue. Deliverer.mu guards it.
type queueState struct {
	// out is what the queue has under way.
	out dal.Capacity
	// backlog is set while the table may hold due messages, and dueSeen is when some were last seen there.
	backlog  bool
	dueSeen  int64
	fetching bool
	// cameDue tells the fetcher that messages came due during its claim.
	cameDue bool
}

func (d *Deliverer) queue(name string) *queueState {
	state := d.queues[name]
	if state == nil {
		state = &queueState{}
		d.queues[name] = state
	}
	return state
}

// Capacity says how much a commit may lease for a queue.
func (d *Deliverer) Capacity(q *spec.Queue) dal.Capacity {
	d.mu.Lock()
	defer d.mu.Unlock()
	free := d.capacity(q)
	if free.Count > 0 && d.queue(q.Name).backlog {
		// New messages leave half to those that have been waiting.
		most := d.outlets[q.Target.Kind].budget.PerQueue
		free.Count -= most.Count / 2
		free.Bytes -= most.Bytes / 2
	}
	return free
}

// capacity returns how much more a queue may have under way. The caller holds mu.
func (d *Deliverer) capacity(q *spec.Queue) dal.Capacity {
	o := d.outlets[q.Target.Kind]
	if o == nil || d.isStopped() || len(d.outcomes) > maxOutcomes || o.Status() != nil {
		return dal.Capacity{}
	}
	b, out := o.budget, d.queue(q.Name).out
	free := dal.Capacity{
		Count: min(b.PerQueue.Count-out.Count, max(b.Total.Count-b.used.Count, b.Reserved.Count-out.Count)),
		Bytes: min(b.PerQueue.Bytes-out.Bytes, max(b.Total.Bytes-b.used.Bytes, b.Reserved.Bytes-out.Bytes)),
	}
	if free.Count <= 0 || free.Bytes <= 0 {
		return dal.Capacity{}
	}
	return free
}

// charge counts copies against a queue's capacity. Negative numbers give it back. The caller holds mu.
func (d *Deliverer) charge(q *spec.Queue, count, bytes int) {
	b, state := d.outlets[q.Target.Kind].budget, d.queue(q.Name)
	b.used.Count, b.used.Bytes = b.used.Count+count, b.used.Bytes+bytes
	state.out.Count, state.out.Bytes = state.out.Count+count, state.out.Bytes+bytes
	if count < 0 && state.backlog && !state.fetching && b.halfFree(state) {
		d.startFetcher(q.Name, state)
	}
}

// halfFree reports whether a claim would be worth its transaction.
func (b *budget) halfFree(state *queueState) bool {
	return state.out.Count <= b.PerQueue.Count/2 && state.out.Bytes <= b.PerQueue.Bytes/2
}
