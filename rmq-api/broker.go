package rmq

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/shared/amqpdial"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	brokerSetUpTimeout = 30 * time.Second
	brokerCloseTimeout = 2 * time.Second
)

// brokerConn is a consumer's connection to RabbitMQ.
type brokerConn struct{ *amqpdial.Conn }

// dialBroker connects to the first node that answers. It tries them in random order, which spreads consumers over the cluster.
func (c *Client) dialBroker(ctx context.Context) (brokerConn, error) {
	nodes := slices.Clone(c.brokerNodes)
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] }) //nolint:gosec // no secret
	dialer := amqpdial.Dialer{Nodes: nodes, TLS: c.cfg.AMQPTLS}
	conn, err := dialer.Dial(ctx, "rmq consumer")
	return brokerConn{conn}, err
}

// open returns a channel on which to consume a queue, which it first creates if that is RMQ's to do, and whether messages wait there.
func (c brokerConn) open(queue string, target spec.Target) (channel *amqp.Channel, backlog bool, err error) {
	defer time.AfterFunc(brokerSetUpTimeout, c.Cut).Stop()
	if channel, err = c.Channel(); err != nil {
		return nil, false, err
	}
	// Only a missing queue is declared: one that exists may have other arguments, and is used as it is.
	found, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	if err == nil {
		return channel, found.Messages > 0, nil
	}
	if e, ok := errors.AsType[*amqp.Error](err); ok && e.Code == amqp.NotFound && target.Kind.OwnsQueue() {
		if err := c.create(queue, target.QueueArguments()); err != nil {
			return nil, false, fmt.Errorf("cannot create RabbitMQ queue %q: %w", queue, err)
		}
	}
	channel, err = c.Channel() // any other refusal comes again when it consumes
	return channel, false, err
}

func (c brokerConn) create(queue string, arguments amqp.Table) error {
	channel, err := c.Channel()
	if err != nil {
		return err
	}
	if _, err := channel.QueueDeclare(queue, true, false, false, false, arguments); err != nil {
		return err
	}
	return channel.Close()
}

func (c brokerConn) close() { c.HangUp(brokerCloseTimeout) }
