package dal

import (
	"cmp"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// The transitions that take a confirmed message to its consumer.

const (
	// leaseMs is how long a replica or a scheduler has for a piece of work before another takes over.
	leaseMs = 10_000
	// releaseMs keeps a released message from spinning between a claim and a broker or consumer that will not take it.
	releaseMs = 250
)

// start sends a confirmed or replayed message on its way, with fresh attempts.
func (p *plan) start(m *Message) error {
	if m.Is(CallsOff) {
		return p.runCallOff(m)
	}
	m.Attempts, m.Repairs.DiedOf, m.Repairs.DiedAt = 0, "", 0
	if m.Key != "" && !m.Is(Chained) {
		m.Seq = p.nextSeq(m)
	}
	if m.Queue == "" {
		return p.route(m)
	}
	return p.enqueue(m, false)
}

// enqueue makes a queue's message ready. A backfilled one takes the place that it would have had at its confirm.
func (p *plan) enqueue(m *Message, backfilled bool) error {
	q := p.catalog.Queues[m.Queue]
	if q == nil {
		p.kill(m, "its queue has been deleted")
		return nil
	}
	// The send refuses this, but bindings and settings can change before a confirm or a replay.
	if q.Ordered && m.NotBefore() > p.now {
		p.kill(m, "it is delayed, and its queue is ordered; replay it once its time has come")
		return nil
	}
	p.enter(m, spec.Ready, "")
	if q.Ordered && m.Key != "" && !m.Is(Chained) {
		if err := p.joinChain(m, backfilled); err != nil {
			return err
		}
	}
	switch {
	case m.PreviousID != "":
		m.waitForPrevious()
	case backfilled:
		p.schedule(m, min(m.ConfirmedAt, p.now), "")
	default:
		p.schedule(m, p.now, "")
	}
	return nil
}

// schedule makes a message ready for an attempt. If that is due and this replica has capacity, it is leased at once.
func (p *plan) schedule(m *Message, at int64, reason string) {
	p.enter(m, spec.Ready, reason)
	m.await(StepDeliver, m.Holder.Handover.Partition(m.Queue), max(at, m.NotBefore()))

	q := p.catalog.queue(m.Queue)
	if m.DueAt > p.now || q.IsPaused() || q.Rate > 0 || p.tx.store.Pulled(m, q) {
		return
	}
	capacity, asked := p.capacity[m.Queue]
	if !asked {
		capacity = p.tx.store.config.Capacity(q)
	}
	if capacity.Count > 0 && capacity.Bytes > p.leasedBytes {
		capacity.Count--
		p.leasedBytes += m.Weight()
		p.lease(m, q)
	}
	p.capacity[m.Queue] = capacity
}

// lease starts an attempt. A pulled message is sent at once, because the reply follows the commit.
func (p *plan) lease(m *Message, q *spec.Queue) {
	if m.Is(Leased) {
		p.record(m, EventRecovered, "", "")
	} else {
		m.Attempts++
	}
	m.Version++
	m.Delivery++
	m.LeasedAt = p.now
	m.Flags = m.Flags&^(Unanswered|Unsent) | Leased
	m.DueAt = p.now + leaseMs + p.target(q).Timeout.Milliseconds()
	if p.tx.store.Pulled(m, q) {
		p.awaitAnswer(m, q)
	}
}

// AttemptTimeout returns the Timeout of the Target for which a leased message got its lease.
func (m *Message) AttemptTimeout() time.Duration { return spec.Millis(m.DueAt - m.LeasedAt - leaseMs) }

func (p *plan) published(m *Message, op *Op) error {
	if !m.Is(Leased) || op.Number != m.Delivery {
		return nil
	}
	q := p.catalog.queue(m.Queue)
	if q.DoneOn == spec.DoneOnBroker {
		return p.finish(m, "")
	}
	p.awaitAnswer(m, q)
	return nil
}

func (p *plan) awaitAnswer(m *Message, q *spec.Queue) {
	p.enter(m, spec.Sent, m.Reason)
	wait, left := nextWait(m, q)
	step := StepGiveUp
	if left {
		step = StepResend
	}
	m.await(step, m.Queue, p.now+max(wait, q.AckTimeout).Milliseconds())
}

func (p *plan) released(m *Message, op *Op) error {
	if m.Is(Leased) && op.Number == m.Delivery {
		m.Attempts--
		m.Flags |= Unsent
		p.schedule(m, p.now+releaseMs, op.Reason)
	}
	return nil
}

func (p *plan) refused(m *Message, op *Op) error {
	if m.Is(Leased) && op.Number == m.Delivery {
		m.Flags |= Unsent
		wait, _ := nextWait(m, p.catalog.queue(m.Queue))
		p.retry(m, EventRefused, "", op.Reason, max(wait, spec.Duration(op.RetryAfter)))
	}
	return nil
}

func (p *plan) ack(m *Message, op *Op) error {
	switch {
	case m.State == spec.Done:
		return nil
	case m.Delivery < m.Repairs.FirstCopy:
		return spec.Conflict.Errorf("message %q waits to be redelivered, so an earlier copy cannot acknowledge it", m.ID)
	case m.State == spec.Discarded && m.Delivery > 0 && !m.Is(AckedLate):
		// A discard cannot call back a copy that is out. Whoever thinks of a replay must know that it was handled.
		p.record(m, EventLateAck, op.Actor, "")
		m.Flags, m.Acknowledger = m.Flags|AckedLate, op.Actor
		m.Reason = spec.CleanReason("a consumer has acknowledged it, so a replay would repeat its effect; " + m.Reason)
		return conflict(m, "acknowledged")
	case m.Queue == "" || (m.State != spec.Ready && m.State != spec.Sent && m.State != spec.Dead):
		return conflict(m, "acknowledged")
	}
	// An acknowledgement does not say which copy it answers, so only a sole copy shows how far consumers have got.
	if m.Delivery == 1 {
		p.rows[m.ID].AnsweredLease = m.LeasedAt
	}
	return p.finish(m, op.Actor)
}

func (p *plan) fail(m *Message, op *Op) error {
	if m.ConfirmedAt == 0 || m.Queue == "" {
		return conflict(m, "reported as failed")
	}
	if out := m.Is(Leased) || m.State == spec.Sent; !out || cmp.Or(op.Number, m.Delivery) != m.Delivery {
		return nil
	}
	if op.Number != 0 || m.Delivery == 1 {
		p.rows[m.ID].AnsweredLease = m.LeasedAt
	}
	if op.Release {
		m.Attempts--
		p.schedule(m, p.now+max(releaseMs, op.RetryAfter.Milliseconds()), cmp.Or(op.Reason, "the consumer handed it back"))
		return nil
	}
	m.Holder.Crashes = 0 // it has run to its end
	reason := cmp.Or(op.Reason, "the consumer reported a failure")
	if op.Permanent {
		p.record(m, EventFailed, op.Actor, reason)
		p.kill(m, reason)
		return nil
	}
	wait, _ := nextWait(m, p.catalog.queue(m.Queue))
	p.retry(m, EventFailed, op.Actor, reason, cmp.Or(spec.Duration(op.RetryAfter), wait))
	return nil
}

// unanswered handles a sent message whose time for an answer has passed.
func (p *plan) unanswered(m *Message, backlog Backlog) {
	q := p.catalog.queue(m.Queue)
	switch hold := backlog.Reason != "" && m.LeasedAt >= backlog.WaitingFrom[m.priority()]; {
	case hold:
		if !m.Is(Held) {
			p.record(m, EventHeld, "", backlog.Reason)
		}
		p.enter(m, spec.Sent, backlog.holdReason())
		m.Flags |= Held
		m.await(StepHeld, m.Queue, m.LeasedAt) // so it is not touched again, however long the backlog lasts
	case m.Is(Held):
		// A consumer may have taken it only just now, so it gets a whole timeout.
		m.Reason = ""
		p.awaitAnswer(m, q)
		p.giveGrace(m, q.AckTimeout.Std())
	case p.target(q).Buffered && !p.tx.store.Pulled(m, q) && !m.Is(Overdue):
		// It may have waited in the broker until just now. A consumer that has it gets the time to take a lease.
		p.giveGrace(m, min(maxGrace, q.AckTimeout.Std()))
	default:
		m.Flags |= Unanswered
		p.retry(m, EventAckTimeout, "", "no acknowledgement from the consumer", 0)
	}
}

// retry ends a failed attempt.
func (p *plan) retry(m *Message, kind EventKind, account, reason string, wait spec.Duration) {
	p.record(m, kind, account, reason)
	if _, left := nextWait(m, p.catalog.queue(m.Queue)); !left {
		p.kill(m, reason)
		return
	}
	p.schedule(m, p.now+wait.Milliseconds(), reason)
}

// nextWait returns the wait after the current attempt, and whether another attempt is left.
func nextWait(m *Message, q *spec.Queue) (wait spec.Duration, left bool) {
	if int(m.Attempts) > len(q.Resend) {
		return 0, false
	}
	return q.Resend[m.Attempts-1], true
}

// kill marks a message dead. It keeps its place in its chain.
func (p *plan) kill(m *Message, reason string) {
	p.enter(m, spec.Dead, reason)
	m.await(StepNone, m.Queue, 0)
	p.record(m, EventDead, "", reason)
}

func (p *plan) finish(m *Message, account string) error {
	m.Acknowledger, m.Repairs.DiedOf, m.Repairs.DiedAt = account, "", 0
	p.enter(m, spec.Done, "")
	m.await(StepPurge, "", p.now)
	return p.leaveChain(m)
}
