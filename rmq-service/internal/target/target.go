// Package target says what a target must do. A target is one way in which a queue's messages leave RMQ.
//
// To add one, write a package below this one, register it in the service's targets.go, and give its settings
// a row in spec's table of targets. No other code asks which kind of target a queue has.
//
// Every target implements Target. It implements each further interface of this package that applies to it.
package target

import (
	"context"
	"errors"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// ErrNoBroker is the status of a target that needs a broker, in a service that has none.
var ErrNoBroker = errors.New("the service was started without --amqp")

// Target serves all queues of one kind. It is safe for concurrent use.
type Target interface {
	// Traits and Status are called for each message, so they must not wait.
	Traits(q *spec.Queue) Traits
	// Status returns nil, or why no message can go out now. Messages then wait, which costs them no attempt.
	Status() error
	// Close is called when no copy is under way any more.
	Close()
}

// Traits are the facts about a queue's target on which other code depends.
type Traits struct {
	dal.Target
	// Direct is set if it takes messages that are not stored. It must then be a Sender.
	Direct bool
	// Acknowledges is set if its own answer finishes a message, so that no consumer reports to RMQ.
	Acknowledges bool
}

// Sender is a target to which RMQ sends copies. A target that is no Sender must have the trait Pulled.
type Sender interface {
	Target
	// Limits always returns the same value. Senders that return the same pointer share those limits.
	Limits() *Limits
	// Send must not wait. It sees to it that c.Done is called.
	Send(c *Copy)
}

// Limits bound the copies that one replica has under way.
type Limits struct {
	// Total is for all queues together, and PerQueue for each.
	Total, PerQueue dal.Capacity
	// Reserved is what a queue may have even when stuck queues have taken all of Total.
	Reserved dal.Capacity
	// Strict is set if receivers rely on PerQueue.Count. Without it, commits that run together can exceed that.
	Strict bool
	// PrefersBatches is set if copies cost it less when many come together. Under load, they then wait a few milliseconds.
	PrefersBatches bool
}

// Interrupter is a Sender whose attempts can take longer than a shutdown may.
type Interrupter interface {
	// Interrupt ends the attempts under way, and any later ones, as Unreachable.
	Interrupt()
}

// Preparer is a target with something to set up when a queue is declared.
type Preparer interface {
	// Prepare may fail, so Send must work without it.
	Prepare(ctx context.Context, q *spec.Queue)
}

// Buffer is a target in which copies wait for their consumers. A copy that may still wait there is not resent.
type Buffer interface {
	// Backlog counts the copies that wait. It may take seconds, and returns 0 only when it is sure.
	// Its error is errors.ErrUnsupported for a queue whose settings give it nothing to count.
	Backlog(ctx context.Context, q *spec.Queue) (int, error)
	// Priorities says in which order copies leave it.
	Priorities(q *spec.Queue) dal.Priorities
}

// Inspector is a target that has figures about a queue to show to operators.
type Inspector interface {
	Inspect(ctx context.Context, q *spec.Queue) (Depth, error)
}

// Depth is one quick reading of a queue at its target.
type Depth struct {
	// Ready counts the copies that no consumer holds.
	Ready     int
	Consumers int
}
