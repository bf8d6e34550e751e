package dal

import "github.com/reliable-message/rmq/rmq-api/spec"

// A consumer's message can be taken by its id. Unlike Store.Pull, that shares a commit with other calls and reads nothing.

// ErrNotTakeable is the result of a Take whose message has moved on, or must go through Store.Pull.
var ErrNotTakeable = spec.Conflict.Errorf("the message cannot be taken by its id")

// TakeOp returns the op that does to one message of a queue what Store.Pull does. The lease may be nil.
func TakeOp(id, queue string, lease *Lease) Op {
	return Op{Verb: Take, ID: id, Lease: lease, Allow: func(m *Message) error {
		if m.Queue != queue { // the id was purged and has been used again
			return ErrNotTakeable
		}
		return nil
	}}
}

// ExpectTake keeps in memory a message that a commit has just left takeable, so that its Take needs no read.
func (s *Store) ExpectTake(m *Message) { s.recent.keep(m) }

// KnownDiscardCount returns the discard count as it was last read. Copies that are taken afterwards may carry it.
func (s *Store) KnownDiscardCount() int64 { return s.discards.Load() }

func (p *plan) take(m *Message, op *Op) error {
	if !p.takeable(m) {
		return ErrNotTakeable
	}
	if p.lease(m, p.catalog.queue(m.Queue)); op.Lease != nil {
		p.hold(m, *op.Lease)
	}
	return nil
}

// takeable reports whether m is due for any consumer that pulls its queue. It leaves two cases to Store.Pull: a rate,
// which is charged under a lock, and a message whose last copy was never answered, which may have to come alone.
func (p *plan) takeable(m *Message) bool {
	if m.Step != StepDeliver || m.Is(Leased|Unanswered) || m.DueAt > p.now || m.Partition != m.Queue {
		return false
	}
	q := p.catalog.Queues[m.Queue]
	return q != nil && !q.IsPaused() && q.Rate == 0 && p.target(q).Pulled
}
