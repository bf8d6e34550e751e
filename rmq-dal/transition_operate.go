package dal

import (
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-dal/jobs"
)

// The transitions that operators ask for. Asking for what already holds changes nothing.

var auditActions = [len(transitions)]string{
	DecideYes: "message.confirm", DecideNo: "message.cancel", Recheck: "message.recheck", Resend: "message.resend", Discard: audit.BulkAction,
	Redeliver: "message.redeliver",
}

// audit records an op that has changed a message, if it is an operator's. A job has one entry of its own, and
// records only its discards: they are the one change after which a message may never arrive.
func (p *plan) audit(m *Message, op *Op) {
	action := auditActions[op.Verb]
	if action == "" || op.Job != "" && op.Verb != Discard {
		return
	}
	detail := op.Reason
	if op.Verb == Redeliver {
		detail = strings.TrimSuffix(InboxText(op.RunAgain)+": "+detail, ": ")
	}
	entry := audit.NewEntry(p.now, op.Actor, action, m.ID, detail).In(m.Destination())
	if entry.Origin = m.OriginID(); op.Job != "" {
		p.auditedInBulk = append(p.auditedInBulk, entry)
	} else {
		p.audited = append(p.audited, entry)
	}
}

// operated records an operator's deed in the timeline, and in the list of the job that did it.
func (p *plan) operated(m *Message, kind EventKind, op *Op) {
	m.ChangedAt = p.now
	if p.record(m, kind, op.Actor, op.Reason); op.Job != "" {
		p.byJobs = append(p.byJobs, jobs.Change{JobID: op.Job, MessageID: m.ID, CreatedAt: m.CreatedAt, ChangedAt: m.ChangedAt})
	}
}

func (p *plan) decideYes(m *Message, op *Op) error {
	switch {
	case m.State == spec.Cancelled:
		return conflict(m, "confirmed by anyone but its producer")
	case !m.State.Undecided():
		return nil
	}
	p.operated(m, EventConfirmed, op)
	return p.accept(m, op.Actor)
}

func (p *plan) decideNo(m *Message, op *Op) error {
	switch {
	case m.State == spec.Cancelled:
		return nil
	case !m.State.Undecided():
		return conflict(m, "cancelled")
	}
	p.operated(m, EventCancelled, op)
	p.reject(m, op.Actor, byOperator("cancelled", op))
	return nil
}

func (p *plan) recheck(m *Message, op *Op) error {
	if !m.State.Undecided() {
		return conflict(m, "checked again")
	}
	if partition := m.checkPartition(); p.catalog.check(partition).URL == "" {
		return spec.Conflict.Errorf("message %q cannot be checked: %s has no check.url", m.ID, partitionText(partition))
	}
	p.operated(m, EventRechecked, op)
	m.Checks, m.Reason = 0, ""
	m.Flags &^= Checking
	p.awaitCheck(m, 0)
	return nil
}

func (p *plan) resend(m *Message, op *Op) error {
	switch {
	case m.State == spec.Dead || m.State == spec.Discarded:
		if m.Queue != "" && p.catalog.Queues[m.Queue] == nil {
			return Undeclared(KindQueue, m.Queue)
		}
		p.reroute(m)
		p.operated(m, EventReplayed, op)
		return p.replay(m)
	case m.State != spec.Ready && m.State != spec.Sent:
		return conflict(m, "resent")
	case m.PreviousID != "":
		return spec.Conflict.Errorf("message %q waits for message %q, which has the same key", m.ID, m.PreviousID)
	case p.now < m.NotBefore():
		return spec.Conflict.Errorf("message %q is delayed, and never goes out early", m.ID)
	case m.Is(Leased) && op.Job != "":
		return spec.Conflict.Errorf("message %q is going out just now", m.ID)
	case m.Is(Leased):
		return nil
	}
	p.reroute(m)
	p.operated(m, EventResent, op)
	p.schedule(m, p.now, "")
	return nil
}

// reroute opens a handed-over message to all of its queue's consumers, since an operator now answers for its content.
func (p *plan) reroute(m *Message) {
	m.Holder.Handover.Account = ""
	if m.Queue != "" && !p.target(p.catalog.queue(m.Queue)).Buffered {
		m.Holder.Handover = Handover{OriginID: m.Holder.Handover.OriginID}
	}
}

func (p *plan) replay(m *Message) error {
	m.Flags, m.Acknowledger, m.Repairs.RestartedAt = m.Flags&^(Withdrawn|AckedLate), "", p.now
	return p.start(m)
}

// ErrFirstInChain is the result of a Discard that Op.KeepFirst has stopped.
var ErrFirstInChain = spec.Conflict.Errorf("other messages wait behind this one")

func (p *plan) discard(m *Message, op *Op) error {
	switch m.State {
	case spec.Discarded:
		return nil
	case spec.Ready, spec.Sent, spec.Dead:
		if op.KeepFirst && m.PreviousID == "" && m.NextID != "" {
			return ErrFirstInChain
		}
		p.discardsACopy = p.discardsACopy || m.Delivery > 0
		if m.State == spec.Dead {
			m.Repairs.DiedAt = StateTime(m.State, m.ChangedAt, m.DueAt)
		}
		p.operated(m, EventDiscarded, op)
		p.abandon(m, spec.Discarded, byOperator("discarded", op))
		return p.leaveChain(m)
	default:
		return conflict(m, "discarded")
	}
}

func byOperator(action string, op *Op) string {
	reason := action + " by " + op.Actor
	if op.Reason != "" {
		reason += ": " + op.Reason
	}
	return reason
}
