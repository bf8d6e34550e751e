package dal

import (
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Verb is what an Op does to a message.
type Verb int

// The verbs. Each is a method of plan, of the same name.
const (
	// A producer's.
	Prepare Verb = iota + 1
	Send
	Confirm
	Cancel
	CallOff // see CallOffOp

	// A consumer's.
	Ack
	Fail
	Extend
	HandOver
	Take // see TakeOp

	// A deliverer's, about the copy whose number is Op.Number.
	Published // the broker confirmed it
	Refused   // the broker or the webhook said no, which costs an attempt
	Released  // it could not go out, which costs none

	// A scheduler's, about the check whose number is Op.Number.
	Checked

	// An operator's.
	DecideYes // confirm an undecided message
	DecideNo  // cancel an undecided message
	Recheck
	Resend // replay a dead or discarded message; retry a ready or sent one now
	Discard
	Restore   // take a discard back
	Redeliver // deliver a done message again
	Backfill  // give a topic's message to Op.Queue
)

// Op asks for one transition. Its verb decides which fields count.
type Op struct {
	Verb Verb
	ID   string
	// Allow, if set, is asked about the stored message first. Its error is the op's.
	Allow func(m *Message) error
	// UnchangedSince, if set, makes the op a CONFLICT when the message's ChangedAt is later.
	UnchangedSince int64

	// Number is the delivery or the check that a report is about. With Fail, 0 means the delivery that is out.
	Number    int64
	Answer    spec.Answer
	Reason    string
	Permanent bool
	// Release makes a Fail cost no attempt. It needs a Number, or a repeat could release the next copy too.
	Release bool
	// RetryAfter replaces the queue's wait with Fail, and can only lengthen it with Refused.
	RetryAfter time.Duration
	// KeepFirst makes a Discard return ErrFirstInChain, if it would let the next message of the key go out.
	KeepFirst bool
	// Lease is required with Extend and HandOver, and Handover with HandOver.
	Lease    *Lease
	Handover *Handover
	// Run is the run of a handed-over copy.
	Run int32
	// RunAgain makes an inbox handle a Redeliver, even if it has had the message.
	RunAgain bool
	// Queue is the subscriber of a Backfill.
	Queue string
	// ResolvesDead lets a Backfill end the death of a message that no binding had matched.
	ResolvesDead bool
	// Actor is the account that asks, if any.
	Actor string
	// Job is the id of the bulk job that asks, if any.
	Job string
	// Forwarded marks a Send by an outbox's relay, to which a message that was called off is no error.
	Forwarded bool
	// Previous, if set, is another Send. Unless its message is stored, as are those before it, this one fails with ErrPreviousNotStored.
	// A delayed message has no order, so it only passes that condition on to the next.
	Previous *Op

	message *Message
	// stamp, if set, is the Seq of a message that the op confirms.
	stamp int64
}

// StoreOp returns the op that stores m, which must be valid and have an id. The verb is Prepare, Send or HandOver.
func StoreOp(verb Verb, m *spec.Message) Op {
	return Op{Verb: verb, ID: m.ID, message: newMessage(m, verb == Prepare)}
}

// Weight is the bytes of content that the op adds to a commit.
func (op *Op) Weight() int {
	if op.message == nil {
		return len(op.Reason)
	}
	return op.message.Weight()
}

// Result is the outcome of an Op.
type Result struct {
	// State is the message's state after the op.
	State spec.State
	// Held is the message after Extend, HandOver or Take.
	Held *Message
	// Err is a *spec.Error, or wraps ErrContended if another transaction held a row and the op can be repeated.
	Err error
}

// Change is what one commit did to one message.
type Change struct {
	// Before is nil for a new message.
	Before, After *Message
	Events        []EventKind
	// AnsweredLease is when the copy that a consumer just answered went out, or 0.
	AnsweredLease int64
	// DiscardCount is a count from before the commit, for a new copy to carry.
	DiscardCount int64
	// Takeable is set if the message now waits for a consumer, who can get it with TakeOp.
	Takeable bool
}

// NewCopy reports whether the commit raised the delivery number.
func (c *Change) NewCopy() bool {
	if c.Before == nil {
		return c.After.Delivery > 0
	}
	return c.After.Delivery > c.Before.Delivery
}

// Confirmed reports whether the commit confirmed the message.
func (c *Change) Confirmed() bool {
	return c.After.ConfirmedAt != 0 && (c.Before == nil || c.Before.ConfirmedAt == 0)
}

// Entered reports whether the commit moved the message into a state.
func (c *Change) Entered(state spec.State) bool {
	return c.After.State == state && (c.Before == nil || c.Before.State != state)
}
