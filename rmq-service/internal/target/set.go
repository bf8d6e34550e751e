package target

import (
	"errors"
	"fmt"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// Set holds a service's targets. It never changes once it is in use.
type Set map[spec.TargetKind]Target

// Of returns a queue's target. It is never nil.
func (s Set) Of(q *spec.Queue) Target {
	if t := s[q.Target.Kind]; t != nil {
		return t
	}
	return unknown(q.Target.Kind)
}

// Traits returns those of a queue's target.
func (s Set) Traits(q *spec.Queue) Traits { return s.Of(q).Traits(q) }

// ForStore is the store's Config.Target.
func (s Set) ForStore(q *spec.Queue) dal.Target { return s.Traits(q).Target }

// IsDown reports whether a queue's messages wait for its target to come back.
func (s Set) IsDown(q *spec.Queue) bool {
	err := s.Of(q).Status()
	return s[q.Target.Kind] != nil && err != nil && !errors.Is(err, ErrNoBroker)
}

// BrokerStatus returns the status of the targets that use the broker.
func (s Set) BrokerStatus() error {
	for kind, t := range s {
		if kind.UsesBroker() {
			return t.Status()
		}
	}
	return ErrNoBroker
}

// HasBroker reports whether the service has a broker, be it up or down.
func (s Set) HasBroker() bool { return !errors.Is(s.BrokerStatus(), ErrNoBroker) }

// Close closes each target.
func (s Set) Close() {
	for _, t := range s {
		t.Close()
	}
}

// unknown stands for the target of a deleted queue, or for one that only a later release has. It takes no message.
type unknown spec.TargetKind

func (unknown) Traits(*spec.Queue) Traits { return Traits{} }
func (u unknown) Status() error           { return fmt.Errorf("this release has no target %q", string(u)) }
func (unknown) Close()                    {}
