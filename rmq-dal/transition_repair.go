package dal

import (
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// The transitions with which operators repair a mistake: each brings back a message that was finished.

// restore puts a discarded message where it would be without the discard. On an ordered queue that is the back of its key chain.
func (p *plan) restore(m *Message, op *Op) error {
	switch {
	case m.State != spec.Discarded:
		return conflict(m, "restored")
	case m.Is(Withdrawn):
		return spec.Conflict.Errorf("message %q was called off by its producer, so it cannot be restored", m.ID)
	case m.Queue != "" && p.catalog.Queues[m.Queue] == nil:
		return Undeclared(KindQueue, m.Queue)
	}
	p.operated(m, EventRestored, op)
	switch {
	case m.Is(AckedLate):
		m.Flags &^= AckedLate
		return p.finish(m, m.Acknowledger)
	case m.Repairs.DiedOf == "":
		m.Repairs.RestartedAt = p.now
		return p.start(m)
	}
	p.enter(m, spec.Dead, m.Repairs.DiedOf)
	m.await(StepNone, m.Queue, m.Repairs.DiedAt)
	if m.Repairs.DiedOf, m.Repairs.DiedAt = "", 0; m.Queue == "" || m.Key == "" || m.delayed() || !p.catalog.queue(m.Queue).Ordered {
		return nil
	}
	m.Seq = p.nextSeq(m)
	return p.joinChain(m, false) // it holds up its key again
}

func (p *plan) redeliver(m *Message, op *Op) error {
	switch {
	case m.State == spec.Routed:
		return spec.Conflict.Errorf("message %q belongs to a topic; redeliver one of its deliveries, or filter by its id and a queue", m.ID)
	case m.State != spec.Done:
		return spec.Conflict.Errorf("message %q is %s, and only a done one can be redelivered", m.ID, m.State)
	case m.Is(CallsOff):
		return spec.Conflict.Errorf("message %q is a call-off, which is never delivered", m.ID)
	case p.catalog.Queues[m.Queue] == nil:
		return Undeclared(KindQueue, m.Queue)
	}
	p.keepFinish(m)
	kind := EventRedelivered
	if m.Repairs.FirstCopy = m.Delivery + 1; op.RunAgain {
		kind = EventRunAgain
		m.Repairs.Run++
	}
	p.reroute(m)
	p.operated(m, kind, op)
	return p.start(m)
}

// InboxText words the choice of a redelivery for the audit log.
func InboxText(runAgain bool) string {
	if runAgain {
		return "an inbox runs it again"
	}
	return "an inbox skips what it has had"
}

// keepFinish moves the time and the account of a done message's finish into its timeline, as it starts again.
func (p *plan) keepFinish(m *Message) {
	m.Repairs.RestartedAt = p.now
	p.record(m, earlierFinish, m.Acknowledger, string(spec.Done))
	p.events[len(p.events)-1].CreatedAt, m.Acknowledger = m.ChangedAt, ""
}

// Backfills reports whether a queue's bindings pick a topic's message that it has never been given.
func (s *Store) Backfills(c *Catalog, m *Message, queue string) bool {
	return m.Queue == "" && (m.State == spec.Routed || m.State == spec.Dead) && !m.Is(CallsOff) &&
		!slices.Contains(m.RoutedQueues(), queue) && slices.Contains(s.match(c, m), queue)
}

// ErrDeliveryIDTaken is the result of a Backfill whose delivery needs an id that a producer has chosen for another message.
var ErrDeliveryIDTaken = spec.Conflict.Errorf("another message has the id that a delivery needs")

// backfill adds the delivery that the queue would have got, had it been bound at the confirm. The topic's message
// lists its queues for as long as it is stored, so none gets it twice.
func (p *plan) backfill(parent *Message, op *Op) error {
	if !p.tx.store.Backfills(p.catalog, parent, op.Queue) {
		return spec.Conflict.Errorf("queue %q has had message %q, or no longer binds it", op.Queue, parent.ID)
	}
	switch existing, err := p.get(DeliveryID(parent.ID, op.Queue), guessAbsent); {
	case err != nil:
		return err
	case existing != nil:
		return ErrDeliveryIDTaken
	}
	routes := append(parent.RoutedQueues(), op.Queue)
	parent.Version++
	parent.Routes, parent.Flags = strings.Join(routes, "\n"), parent.Flags|Backfilled
	// One that no binding matched stays dead while another queue still lacks it.
	lacks := func(queue string) bool { return !slices.Contains(routes, queue) }
	if op.ResolvesDead && parent.State == spec.Dead && !slices.ContainsFunc(p.match(parent), lacks) {
		p.enter(parent, spec.Routed, "")
		parent.await(StepExpire, "", max(p.now, parent.NotBefore())+p.catalog.queue(op.Queue).Retention.Milliseconds())
	}
	m := p.newDelivery(parent, op.Queue)
	if m.CreatedAt = parent.ConfirmedAt; m.Key != "" {
		m.Seq = max(parent.ConfirmOrder(), m.CreatedAt*1000)
	}
	m.Repairs.RestartedAt = p.now
	p.operated(m, EventBackfilled, op)
	return p.enqueue(m, true)
}
