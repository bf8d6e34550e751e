package delivery

import (
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// maxOutcomes stops new leases while the database is behind with outcomes, so that old ones do not run out.
const maxOutcomes = 65536

// budget bounds the copies under way to one kind of target.
type budget struct {
	// own is what a queue may have under way even when stuck queues have taken all that is shared.
	own dal.Capacity
	// perQueue is the most for one queue, and left is what remains for all.
	perQueue, left dal.Capacity
}

// flow is this replica's view of one queue. Deliverer.mu guards it.
type flow struct {
	out dal.Capacity
	// backlog is set while the table may hold due messages, and dueSeen is when some were last seen there.
	backlog bool
	dueSeen int64
	pumping bool
	// again tells the pump that messages came due during its claim.
	again bool
	// arrival is closed to wake the callers that wait to pull.
	arrival chan struct{}
}

func (d *Deliverer) flow(queue string) *flow {
	f := d.flows[queue]
	if f == nil {
		f = &flow{}
		d.flows[queue] = f
	}
	return f
}

// Room says how much a commit may lease for a queue.
func (d *Deliverer) Room(q *spec.Queue) dal.Capacity {
	d.mu.Lock()
	defer d.mu.Unlock()
	room := d.room(q)
	if b := d.budgetOf(q); b != nil && d.flow(q.Name).backlog {
		// New messages leave half to those that have been waiting.
		room.Count -= b.perQueue.Count / 2
		room.Bytes -= b.perQueue.Bytes / 2
	}
	return room
}

func (d *Deliverer) room(q *spec.Queue) dal.Capacity {
	b := d.budgetOf(q)
	if b == nil || d.isStopped() || len(d.outcomes) > maxOutcomes || (b == &d.broker && !d.Broker.Ready()) {
		return dal.Capacity{}
	}
	out := d.flow(q.Name).out
	room := dal.Capacity{
		Count: min(b.perQueue.Count-out.Count, max(b.left.Count, b.own.Count-out.Count)),
		Bytes: min(b.perQueue.Bytes-out.Bytes, max(b.left.Bytes, b.own.Bytes-out.Bytes)),
	}
	if room.Count <= 0 || room.Bytes <= 0 {
		return dal.Capacity{}
	}
	return room
}

// charge counts copies against a queue's room. Negative numbers give it back. The caller holds mu.
func (d *Deliverer) charge(q *spec.Queue, count, bytes int) {
	b, f := d.budgetOf(q), d.flow(q.Name)
	b.left.Count, b.left.Bytes = b.left.Count-count, b.left.Bytes-bytes
	f.out.Count, f.out.Bytes = f.out.Count+count, f.out.Bytes+bytes
	if count < 0 && f.backlog && !f.pumping && b.halfFree(f) {
		d.startPump(q.Name, f)
	}
}

// halfFree reports whether a claim would be worth its transaction.
func (b *budget) halfFree(f *flow) bool {
	return f.out.Count <= b.perQueue.Count/2 && f.out.Bytes <= b.perQueue.Bytes/2
}
