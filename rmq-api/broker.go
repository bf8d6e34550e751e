package rmq

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	brokerConnectTimeout = 5 * time.Second
	brokerSetUpTimeout   = 30 * time.Second
	brokerCloseTimeout   = 2 * time.Second
)

// brokerConn is a connection to RabbitMQ. The library's calls take no context, so closing the
// socket is how they are interrupted.
type brokerConn struct {
	amqp   *amqp.Connection
	socket net.Conn
}

// dialBroker connects to the first node that answers, trying them in random order.
func dialBroker(ctx context.Context, urls []string, tlsConfig *tls.Config) (*brokerConn, error) {
	errs := make([]error, len(urls))
	for _, i := range rand.Perm(len(urls)) { //nolint:gosec // no secret
		conn, err := dialNode(ctx, urls[i], tlsConfig)
		if err == nil {
			return conn, nil
		}
		errs[i] = err
	}
	return nil, fmt.Errorf("cannot reach the broker: %w", errors.Join(errs...))
}

func dialNode(ctx context.Context, url string, tlsConfig *tls.Config) (*brokerConn, error) {
	ctx, cancel := context.WithTimeout(ctx, brokerConnectTimeout)
	defer cancel()
	conn := &brokerConn{}
	keep := func() bool { return true }
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName("rmq consumer")
	var err error
	conn.amqp, err = amqp.DialConfig(url, amqp.Config{
		TLSClientConfig: tlsConfig.Clone(), // the library writes the node's name into it
		Properties:      properties,
		Dial: func(network, addr string) (net.Conn, error) {
			socket, err := new(net.Dialer).DialContext(ctx, network, addr)
			if err == nil {
				conn.socket = socket
				keep = context.AfterFunc(ctx, conn.cut)
			}
			return socket, err
		},
	})
	if err != nil {
		return nil, err
	}
	if !keep() {
		return nil, ctx.Err()
	}
	return conn, nil
}

// open returns a channel on which to consume a queue, which it may first create, and whether messages wait there.
func (c *brokerConn) open(queue string, create bool) (channel *amqp.Channel, backlog bool, err error) {
	defer time.AfterFunc(brokerSetUpTimeout, c.cut).Stop()
	if channel, err = c.amqp.Channel(); err != nil {
		return nil, false, err
	}
	// Only a missing queue is declared: one that exists may have other arguments, and is used as it is.
	found, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	if err == nil {
		return channel, found.Messages > 0, nil
	}
	if e, ok := errors.AsType[*amqp.Error](err); ok && e.Code == amqp.NotFound && create {
		if err := c.create(queue); err != nil {
			return nil, false, fmt.Errorf("cannot create RabbitMQ queue %q: %w", queue, err)
		}
	}
	channel, err = c.amqp.Channel() // any other refusal comes again when it consumes
	return channel, false, err
}

func (c *brokerConn) create(queue string) error {
	channel, err := c.amqp.Channel()
	if err != nil {
		return err
	}
	if _, err := channel.QueueDeclare(queue, true, false, false, false, spec.BrokerQueueArguments()); err != nil {
		return err
	}
	return channel.Close()
}

func (c *brokerConn) cut() { _ = c.socket.Close() }

func (c *brokerConn) close() {
	defer time.AfterFunc(brokerCloseTimeout, c.cut).Stop()
	_ = c.amqp.Close() // the broker requeues whatever is unacknowledged, however the connection ends
}
