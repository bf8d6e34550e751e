package dal

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// The transitions of a consumer's lease.

const (
	// maxFreeCrashes ends the benefit of the doubt for a message whose consumer never runs it alone.
	maxFreeCrashes = 10
	// maxGrace is how long an overdue message still waits for word from a consumer. The SDK speaks at least every 2 s.
	maxGrace  = 3 * time.Second
	maxSpread = 5 * time.Second
)

// extend grants the lease to whichever copy asks first. An older copy is as good as the latest, and
// refusing it would send the message to the back of a backlog each time that it was resent.
func (p *plan) extend(m *Message, op *Op) error {
	switch holder := m.Holder.Consumer; {
	case m.State == spec.Ready && !m.Is(Leased):
		return spec.Conflict.Errorf("message %q waits for its next copy to go out, so this one should not start", m.ID)
	case m.State != spec.Ready && m.State != spec.Sent:
		return conflict(m, "held by a consumer")
	case holder != "" && holder != op.Lease.Consumer:
		return spec.Conflict.Errorf("message %q is held by another consumer", m.ID)
	}
	p.hold(m, *op.Lease)
	return nil
}

func (p *plan) hold(m *Message, lease Lease) {
	since := m.Holder.Since
	if m.Holder.Consumer == "" || (m.Holder.Status == spec.LeaseWaiting) != (lease.Status == spec.LeaseWaiting) {
		since = p.now
	}
	reason := m.Reason
	if m.Is(Held) {
		reason = ""
	}
	p.enter(m, spec.Sent, reason)
	m.Holder.Lease, m.Holder.Since = Lease{Consumer: lease.Consumer, Status: lease.Status}, since
	length := cmp.Or(lease.Length, p.catalog.queue(m.Queue).AckTimeout.Std())
	m.await(StepLease, m.Queue, p.now+spec.CeilMillis(length))
}

// expire handles a message whose consumer has not renewed its lease.
func (p *plan) expire(m *Message) {
	if !m.Is(Overdue) {
		// The service may have been out of reach, or its clock may be ahead of the one that granted the lease.
		p.giveGrace(m, min(max(p.catalog.queue(m.Queue).AckTimeout.Std(), time.Second), maxGrace))
		return
	}
	m.Flags |= Unanswered
	consumer := fmt.Sprintf("consumer %q", m.Holder.ConsumerName())
	reason := consumer + " stopped answering before it started the message"
	switch status := m.Holder.Status; {
	case status == spec.LeaseRunning, status == spec.LeaseShared && m.Holder.Crashes >= maxFreeCrashes:
		wait, _ := nextWait(m, p.catalog.queue(m.Queue))
		p.retry(m, EventAckTimeout, "", consumer+" stopped answering while it was running the message, which may have crashed it", wait)
		return
	case status == spec.LeaseShared:
		m.Holder.Crashes++
		reason = consumer + " stopped answering while it was running this and other messages"
	}
	m.Attempts--
	p.record(m, EventLeaseExpired, "", reason)
	var wait int64
	if m.Holder.Crashes > 1 {
		// Messages that crashed together would start together again. Spread out, most are cleared without running alone.
		spread := min(p.catalog.queue(m.Queue).AckTimeout.Std(), maxSpread).Milliseconds()
		wait = int64(crc32.ChecksumIEEE([]byte(m.ID))) % spread
	}
	p.schedule(m, p.now+wait, reason)
}

// giveGrace lets an overdue message wait once more.
func (p *plan) giveGrace(m *Message, grace time.Duration) {
	m.Version++
	m.Flags |= Overdue
	m.DueAt = p.now + grace.Milliseconds()
}

// handOver makes RMQ answer for a copy that it had left to RabbitMQ.
func (p *plan) handOver(op *Op) (*Message, error) {
	m, err := p.handedOver(op)
	switch {
	case err != nil:
		return nil, err
	case m.State == spec.Done && m.Holder.Handover.Delivery != 0 && op.Handover.Delivery > m.Holder.Handover.Delivery:
		// The message that it was a copy of has been redelivered.
		p.keepFinish(m)
		m.Holder.Handover.Delivery, m.Repairs.Run, m.Attempts = op.Handover.Delivery, op.Run, 1
		p.record(m, EventHandedOver, op.Actor, "")
		p.hold(m, *op.Lease)
		return m, nil
	case m.Holder.Handover.BrokerQueue != "":
		return m, p.extend(m, op)
	case m.State != "" && m.State != spec.Done && !m.Is(Leased):
		return m, conflict(m, "handed over")
	}
	m.Holder.Handover = *op.Handover
	if m.State != "" {
		m.Holder.Handover = Handover{BrokerQueue: op.Handover.BrokerQueue, MessageID: m.ID} // its id and content stay the producer's
	}
	m.Attempts, m.Delivery = max(m.Attempts, 1), max(m.Delivery, 1)
	m.ChangedAt = p.now
	p.record(m, EventHandedOver, op.Actor, "")
	p.hold(m, *op.Lease)
	return m, nil
}

// handedOver returns the message that a copy stands for. It has no state if it is new.
func (p *plan) handedOver(op *Op) (*Message, error) {
	queue, from := op.message.Queue, op.Handover.BrokerQueue
	q := p.catalog.Queues[queue]
	if q == nil {
		return nil, Undeclared(KindQueue, queue)
	}
	// Behind an exchange, each RabbitMQ queue has a copy of its own, and one message cannot follow them all.
	if target := p.target(q); from == queue && target.Buffered && !target.FansOut && q.DoneOn == spec.DoneOnBroker {
		if m, err := p.get(op.ID, guessNothing); err != nil || (m != nil && m.Queue == queue && m.Delivery > 0) {
			return m, err
		}
	}
	id := HandedOverID(queue, from, op.ID)
	m, err := p.get(id, guessNothing)
	switch {
	case err != nil:
		return nil, err
	case m != nil && m.Holder.Handover.BrokerQueue != from:
		return nil, spec.Invalid.Fieldf("id", "leads to that of message %q, which is another message", id)
	case m == nil:
		m = new(*op.message)
		m.ID, m.ConfirmedAt, m.LeasedAt, m.Repairs.Run = id, p.now, p.now, op.Run
		p.create(m)
	}
	return m, nil
}

// HandedOverID returns the id under which a copy from a RabbitMQ queue is stored, if it cannot have that of its message.
// It is a hash, so that no consumer can take an id that a producer will need.
func HandedOverID(queue, brokerQueue, id string) string { return hashID(queue+"\n"+brokerQueue, id) }

// takeBack handles a handed-over message whose queue no longer delivers through RabbitMQ, so that nobody asks for it.
func (p *plan) takeBack(m *Message) {
	if account := m.Holder.Handover.Account; account != "" {
		p.kill(m, "its queue's target has changed since "+account+" handed it over; a replay sends it to the new target")
		return
	}
	m.Holder.Handover = Handover{OriginID: m.Holder.Handover.OriginID}
	p.schedule(m, p.now, m.Reason)
}
