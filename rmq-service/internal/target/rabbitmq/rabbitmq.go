// Package rabbitmq is the target that publishes to the RabbitMQ queue of the same name, which it creates if it must.
package rabbitmq

import (
	"context"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
	"github.com/reliable-message/rmq/rmq-service/internal/target/amqpbroker"
)

// prepareTimeout is how long a declaration waits for the broker.
const prepareTimeout = 2 * time.Second

// Target publishes through the broker's default exchange.
type Target struct{ *amqpbroker.Base }

var _ interface {
	target.Sender
	target.Preparer
	target.Comparer
	target.Buffer
	target.Inspector
} = Target{}

// Traits implements target.Target.
func (Target) Traits(*spec.Queue) target.Traits {
	return target.Traits{Target: dal.Target{Buffered: true}, Direct: true}
}

// Send implements target.Sender.
func (t Target) Send(c *target.Copy) {
	p := t.Publishing(c)
	p.Queue, p.Settings = c.Queue.Name, &c.Queue.Target
	t.Broker.Publish(p)
}

// Prepare creates the queue, so that consumers can attach at once. If that fails, the first publish creates it.
func (t Target) Prepare(ctx context.Context, q *spec.Queue) {
	if t.Status() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	_ = t.Broker.Ensure(ctx, q.Name, &q.Target)
}

// Compare implements target.Comparer. A queue that names no type takes whichever there is.
func (t Target) Compare(ctx context.Context, q *spec.Queue) (string, error) {
	if q.Target.QueueType == "" {
		return "", nil
	}
	if err := t.Status(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
	defer cancel()
	return t.Broker.Compare(ctx, q.Name, &q.Target)
}

// Backlog implements target.Buffer.
func (t Target) Backlog(ctx context.Context, q *spec.Queue) (int, error) {
	return t.ReadyCount(ctx, q.Name, func(ctx context.Context) error {
		// Resends may be waiting for the queue to be created, and must get the time to show up in it.
		// If it cannot be created, they are refused with the broker's reason.
		_ = t.Broker.Ensure(ctx, q.Name, &q.Target)
		return nil
	})
}

// Inspect implements target.Inspector.
func (t Target) Inspect(ctx context.Context, q *spec.Queue) (target.Depth, error) {
	depth, err := t.Broker.Inspect(ctx, q.Name)
	if depth.Missing {
		err = spec.NotFound.Errorf("the broker has no queue %q", q.Name)
	}
	return target.Depth{Ready: depth.Ready, Consumers: depth.Consumers}, err
}
