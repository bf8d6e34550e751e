package delivery

import (
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// Observe acts on a commit: it sends what was leased, and notes what will need a claim.
func (d *Deliverer) Observe(changes []dal.Change) {
	d.Receiver.Observe(changes)
	var whole, withoutContent []*outgoing
	for _, out := range d.sortOut(changes) {
		if len(out.message.Body) > 0 {
			whole = append(whole, out)
		} else {
			withoutContent = append(withoutContent, out)
		}
	}
	d.enqueue(whole)
	if len(withoutContent) > 0 {
		d.tasks.Go(func() { d.completeAndSend(withoutContent) })
	}
}

// sortOut takes note of each change, and returns the copies to send.
func (d *Deliverer) sortOut(changes []dal.Change) (copies []*outgoing) {
	catalog, now := d.Store.Catalog(), d.Store.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	for i := range changes {
		c := &changes[i]
		m := c.After
		d.noteEndedLease(m)
		q := catalog.Queues[m.Queue]
		if q == nil || m.Step != dal.StepDeliver || m.Partition != q.Name || d.isStopped() {
			continue
		}
		if !m.Is(dal.Leased) {
			d.expect(q, m.DueAt, now)
		} else if c.NewCopy() && d.admit(q, m) {
			copies = append(copies, d.track(q, c))
		}
	}
	return copies
}

// noteEndedLease spares the write of a copy's outcome, if a commit has overtaken it. The caller holds mu.
func (d *Deliverer) noteEndedLease(m *dal.Message) {
	if out := d.copies[m.ID]; out != nil && !m.Is(dal.Leased) && m.Delivery >= out.delivery {
		out.overtaken = true
	}
}

// admit reports whether a leased message can go out. The caller holds mu.
func (d *Deliverer) admit(q *spec.Queue, m *dal.Message) bool {
	o := d.outlets[q.Target.Kind]
	if o == nil {
		return false // the queue's target has just changed, and the lease runs out
	}
	if o.budget.Strict && d.queue(q.Name).out.Count >= o.budget.PerQueue.Count {
		// Commits that run together are each offered the same capacity.
		d.queueOutcome(&outgoing{id: m.ID, delivery: m.Delivery}, dal.Op{Verb: dal.Released}, 0)
		return false
	}
	return true
}
