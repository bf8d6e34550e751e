package dal

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
)

// The transitions that store a message and decide whether its transaction committed.

func (p *plan) store(op *Op) (*Message, error) {
	m, err := p.get(op.ID, guessAbsent)
	switch {
	case err != nil:
		return nil, err
	case m != nil && op.Forwarded && m.isCalledOff(op.message):
		return m, nil
	case m != nil && m.isPlaceholder():
		return nil, spec.Conflict.Errorf("message %q was called off before it came, so it cannot be stored; use a new id", m.ID)
	case m != nil && !bytes.Equal(m.Digest, op.message.Digest):
		return nil, spec.Conflict.Errorf("message %q already exists with another mode, destination, body, key, headers or delay", m.ID)
	case m != nil && m.State == spec.Cancelled:
		return nil, conflict(m, "stored again; use a new id")
	case m != nil && m.Is(Withdrawn):
		return nil, spec.Conflict.Errorf("message %q was called off by its producer, so it cannot be stored again; use a new id", m.ID)
	case m != nil:
		return m, nil
	}
	m = new(*op.message)
	m.Sender = op.Actor
	if !m.delayed() {
		err = p.checkPrevious(op.Previous)
	}
	if err := cmp.Or(err, p.admit(m, op.Verb)); err != nil {
		return nil, err
	}
	if m.Is(CallsOff) {
		if _, err := p.findToCallOff(m.toCallOff(), op.Allow); err != nil {
			return nil, err
		}
	}
	p.create(m)
	if op.Verb == Send {
		err = p.accept(m, op.Actor)
	} else {
		p.awaitCheck(m, p.catalog.check(m.checkPartition()).After.Milliseconds())
	}
	return m, err
}

// ErrPreviousNotStored is the result of a Send that Op.Previous has stopped.
var ErrPreviousNotStored = spec.Unavailable.Errorf("the previous message with this key was not stored")

// checkPrevious asks the rows, and not the other ops' results, so that it holds however the ops are split into commits.
func (p *plan) checkPrevious(op *Op) error {
	for ; op != nil; op = op.Previous {
		if err := p.putOff[op.ID]; err != nil {
			return err
		}
		m, err := p.get(op.ID, guessAbsent)
		if err != nil {
			return err
		}
		same := m != nil && bytes.Equal(m.Digest, op.message.Digest)
		if same && p.rows[op.ID].Before == nil && !op.message.delayed() {
			break // this plan has stored it, and checked those before it
		}
		if !same && (m == nil || !m.isCalledOff(op.message)) {
			return ErrPreviousNotStored
		}
	}
	return nil
}

// admit checks a new message against the catalog.
func (p *plan) admit(m *Message, verb Verb) error {
	if verb == Prepare && m.Producer != "" && p.catalog.Producers[m.Producer] == nil {
		return Undeclared(KindProducer, m.Producer)
	}
	var queues []string
	switch delayed := m.delayed(); {
	case m.Queue != "" && p.catalog.Queues[m.Queue] == nil:
		return Undeclared(KindQueue, m.Queue)
	case m.Queue == "" && p.catalog.Topics[m.Topic] == nil:
		return Undeclared(KindTopic, m.Topic)
	case delayed && m.Queue != "":
		queues = []string{m.Queue}
	case delayed:
		queues = p.match(m)
	}
	for _, name := range queues {
		if p.catalog.queue(name).Ordered {
			return spec.Invalid.Fieldf("delay", "cannot be used with queue %q, which is ordered", name)
		}
	}
	return nil
}

func (p *plan) confirm(m *Message, op *Op) error {
	switch {
	case m.Is(Withdrawn):
		return spec.Conflict.Errorf("message %q was cancelled by its producer, so it cannot be confirmed", m.ID)
	case m.State == spec.Cancelled:
		// Only the producer knows for sure, and it says that the transaction committed.
		p.record(m, EventLateConfirm, op.Actor, "")
		return p.accept(m, op.Actor)
	case m.State.Undecided():
		return p.accept(m, op.Actor)
	}
	return nil
}

func (p *plan) cancel(m *Message, op *Op) error {
	switch {
	case m.Is(Withdrawn):
		return nil
	case m.State.Undecided() || m.State == spec.Cancelled:
		m.Flags |= Withdrawn
		p.reject(m, op.Actor, "cancelled by its producer")
		return nil
	}
	family, err := p.withDeliveries(m)
	if err != nil {
		return err
	}
	for _, member := range family {
		if p.now >= member.NotBefore() || member.Delivery > 0 || member.State == spec.Done {
			return conflict(m, "cancelled; that needs an undecided message, or a delayed one before its time")
		}
	}
	return p.withdraw(family, op.Actor)
}

// startCheck takes a due check-back. The message stays prepared if there is a request to make.
func (p *plan) startCheck(m *Message) {
	check := p.catalog.check(m.Partition)
	switch {
	case check.URL == "":
		p.doubt(m, "not confirmed, and "+partitionText(m.Partition)+" has no check URL to ask")
		return
	case int(m.Checks) >= check.MaxAttempts:
		p.doubt(m, fmt.Sprintf("no answer after %d checks", m.Checks))
		return
	}
	m.Checks++
	m.Flags |= Checking
	// If the scheduler dies with this check, the row comes due again.
	p.awaitCheck(m, check.Timeout.Milliseconds()+leaseMs)
}

func (p *plan) checked(m *Message, op *Op) error {
	current := m.Is(Checking) && op.Number == int64(m.Checks)
	decides := m.State.Undecided() && op.Answer != spec.Unknown
	if !current && !decides {
		return nil
	}
	m.Flags &^= Checking
	p.record(m, EventKind("check_"+op.Answer), "", op.Reason)
	switch check := p.catalog.check(m.checkPartition()); {
	case decides && op.Answer == spec.Yes:
		return p.accept(m, audit.SystemActor)
	case decides:
		p.reject(m, audit.SystemActor, "the check-back said that the transaction rolled back")
	case m.State != spec.Prepared:
	case int(m.Checks) >= check.MaxAttempts:
		p.doubt(m, fmt.Sprintf("no answer after %d checks: %s", m.Checks, op.Reason))
	default:
		p.awaitCheck(m, check.Gap(int(m.Checks)).Milliseconds())
		m.Reason = spec.CleanReason("the last check gave no answer: " + op.Reason)
	}
	return nil
}

func (p *plan) awaitCheck(m *Message, waitMs int64) {
	p.enter(m, spec.Prepared, m.Reason)
	m.await(StepCheck, m.checkPartition(), p.now+waitMs)
}

func (p *plan) doubt(m *Message, reason string) {
	m.Flags &^= Checking
	p.enter(m, spec.InDoubt, reason)
	m.await(StepNone, m.checkPartition(), 0)
	p.record(m, EventInDoubt, "", reason)
}

// accept confirms a message.
func (p *plan) accept(m *Message, account string) error {
	m.ConfirmedAt = p.opTime()
	m.setDecider(account)
	return p.start(m)
}

// reject cancels a message that was never confirmed.
func (p *plan) reject(m *Message, account, reason string) {
	m.setDecider(account)
	p.abandon(m, spec.Cancelled, reason)
}

// abandon ends a message as cancelled or discarded.
func (p *plan) abandon(m *Message, state spec.State, reason string) {
	if m.State == spec.Dead {
		m.Repairs.DiedOf = cmp.Or(m.Reason, "an unknown cause")
	}
	p.enter(m, state, reason)
	m.await(StepExpire, "", p.now+p.catalog.abandonedRetention(m).Milliseconds())
}
