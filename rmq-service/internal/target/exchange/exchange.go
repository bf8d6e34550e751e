// Package exchange is the target that publishes to an existing RabbitMQ exchange.
package exchange

import (
	"context"
	"errors"
	"fmt"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
	"github.com/reliable-message/rmq/rmq-service/internal/target/amqpbroker"
)

// Target publishes to each queue's target.exchange, with the message's routing key.
type Target struct{ *amqpbroker.Base }

var _ interface {
	target.Sender
	target.Buffer
} = Target{}

// Traits implements target.Target.
func (Target) Traits(*spec.Queue) target.Traits {
	return target.Traits{Target: dal.Target{Buffered: true, FansOut: true}, Direct: true}
}

// Send implements target.Sender.
func (t Target) Send(c *target.Copy) {
	p := t.Publishing(c)
	p.Exchange, p.RoutingKey, p.Headers[spec.HeaderQueue] = c.Queue.Target.Exchange, c.Message.RoutingKey, c.Queue.Name
	t.Broker.Publish(p)
}

// Backlog counts the copies in target.queue.
func (t Target) Backlog(ctx context.Context, q *spec.Queue) (int, error) {
	if q.Target.Queue == "" {
		return 0, errors.ErrUnsupported
	}
	return t.ReadyCount(ctx, q.Target.Queue, func(context.Context) error {
		// It is not RMQ's to create, and with a mistyped name the copies are piling up in another queue.
		return fmt.Errorf("target.queue %q does not exist", q.Target.Queue)
	})
}
