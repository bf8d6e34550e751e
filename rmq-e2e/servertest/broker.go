package servertest

import (
	"os"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Broker is a test's own view of a RabbitMQ. Each call connects anew, so it outlasts restarts.
type Broker struct {
	URL string

	t testing.TB
	// private brokers need no cleaning up, and may be down when the test ends.
	private bool
}

// SharedBroker returns the RabbitMQ that all tests share. Never stop it or raise an alarm on it.
func SharedBroker(t testing.TB) *Broker {
	t.Helper()
	url := os.Getenv("RMQ_TEST_AMQP")
	require.NotEmpty(t, url, "RMQ_TEST_AMQP is not set; run make test")
	return &Broker{URL: url, t: t}
}

// Broker returns a view of this RabbitMQ for t, which may be a subtest.
func (p *Private) Broker(t testing.TB) *Broker { return &Broker{URL: p.URL, t: t, private: true} }

// Do runs calls on a channel of their own, and fails the test on an error.
func (b *Broker) Do(calls func(*amqp.Channel) error) {
	b.t.Helper()
	conn, err := amqp.Dial(b.URL)
	require.NoError(b.t, err)
	defer func() { _ = conn.Close() }()
	channel, err := conn.Channel()
	require.NoError(b.t, err)
	require.NoError(b.t, calls(channel))
}

// Name returns an unused name. A queue or an exchange of that name is deleted when the test ends.
func (b *Broker) Name() string {
	name := "test-" + spec.NewID()
	if !b.private {
		b.t.Cleanup(func() { b.Delete(name) })
	}
	return name
}

// Queue creates a durable queue, which is classic unless arguments say otherwise.
func (b *Broker) Queue(arguments amqp.Table) string {
	b.t.Helper()
	name := b.Name()
	b.Do(func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(name, true, false, false, false, arguments)
		return err
	})
	return name
}

// Exchange creates a direct exchange, and binds each queue under its routing key.
func (b *Broker) Exchange(queueByKey map[string]string) string {
	b.t.Helper()
	name := b.Name()
	b.Do(func(channel *amqp.Channel) error {
		err := channel.ExchangeDeclare(name, amqp.ExchangeDirect, true, false, false, false, nil)
		for key, queue := range queueByKey {
			if err == nil {
				err = channel.QueueBind(queue, key, name, false, nil)
			}
		}
		return err
	})
	return name
}

// Delete removes the queue and the exchange of that name, if there are any.
func (b *Broker) Delete(name string) {
	b.t.Helper()
	b.Do(func(channel *amqp.Channel) error {
		if _, err := channel.QueueDelete(name, false, false, false); err != nil {
			return err
		}
		return channel.ExchangeDelete(name, false, false)
	})
}

// Take removes and returns all that a queue holds now.
func (b *Broker) Take(queue string) (taken []amqp.Delivery) {
	b.t.Helper()
	b.Do(func(channel *amqp.Channel) error {
		for {
			delivery, found, err := channel.Get(queue, true)
			if !found {
				return err
			}
			taken = append(taken, delivery)
		}
	})
	return taken
}
