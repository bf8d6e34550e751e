package amqpbroker

import (
	"context"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// Broker is a Publisher, or what stands in for it in a service that has none.
type Broker interface {
	Publish(message *Publishing)
	Status() error
	Version() string
	Ensure(ctx context.Context, queue string, settings *spec.Target) error
	Compare(ctx context.Context, queue string, settings *spec.Target) (string, error)
	Inspect(ctx context.Context, queue string) (Depth, error)
	Close(ctx context.Context) error
}

// Base is what the targets on one broker have in common. They share its limits.
type Base struct {
	Broker Broker
	seal   SealFunc
	limits target.Limits
}

// SealFunc is dal.Store.Seal.
type SealFunc func(m *spec.Message, amqpMessageID string) string

// NewBase returns a Base. The publisher is nil when the service has no broker.
func NewBase(publisher *Publisher, seal SealFunc) *Base {
	b := &Base{Broker: absent{}, seal: seal, limits: target.Limits{
		Total:    dal.Capacity{Count: 32768, Bytes: 64 << 20},
		PerQueue: dal.Capacity{Count: 4096, Bytes: 16 << 20},
		Reserved: dal.Capacity{Count: 256, Bytes: 1 << 20},

		PrefersBatches: true, // a quorum queue writes and flushes once for all that have arrived
	}}
	if publisher != nil {
		b.Broker = publisher
	}
	return b
}

// Status implements target.Target.
func (b *Base) Status() error { return b.Broker.Status() }

// Close implements target.Target. Each target on the broker may call it.
func (b *Base) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = b.Broker.Close(ctx) // no copy is under way that it could cut off
}

// Limits implements target.Sender.
func (b *Base) Limits() *target.Limits { return &b.limits }

// Publishing lays out a copy for AMQP. The caller adds its destination.
func (b *Base) Publishing(c *target.Copy) *Publishing {
	m := &c.Message
	p := &Publishing{
		ContentType: spec.ContentTypeOf(m.ContentType, m.Properties, m.Body), Properties: m.Properties,
		Body: m.Body, Headers: make(amqp.Table, len(m.Headers)+4), Done: c.Done,
	}
	for name, value := range m.Headers {
		p.Headers[name] = value
	}
	target.Describe(m, func(name, value string) { p.Headers[name] = value })
	if c.OriginID != "" {
		p.Headers[spec.HeaderOriginID] = c.OriginID
	}
	if c.Run > 0 {
		p.Headers[spec.HeaderRun] = c.Run
	}
	if c.Direct {
		p.Headers[spec.HeaderDirectID] = m.ID
	} else {
		p.MessageID = m.ID
		p.Headers[spec.HeaderAttempt], p.Headers[spec.HeaderDelivery], p.Headers[spec.HeaderDiscardCount] = c.Attempt, c.Delivery, c.DiscardCount
	}
	doneOnBroker := c.Queue.DoneOn == spec.DoneOnBroker
	if doneOnBroker {
		p.Headers[spec.HeaderDoneOn] = string(spec.DoneOnBroker)
	}
	if c.Direct || doneOnBroker {
		// RMQ will not resend this copy. The seal covers it as a consumer would hand it over.
		p.Headers[spec.HeaderSeal] = b.seal(&spec.Message{
			ID: m.ID, Queue: c.Queue.Name, Topic: m.Topic, RoutingKey: m.RoutingKey, Key: m.Key,
			ContentType: p.ContentType, Headers: m.Headers, Properties: m.Properties, Body: m.Body,
		}, p.MessageID)
	}
	return p
}

// absent is the broker of a service that has none. Its database may still hold queues that need one.
type absent struct{}

func (absent) Publish(message *Publishing)                        { message.Done(unreachable(target.ErrNoBroker)) }
func (absent) Status() error                                      { return target.ErrNoBroker }
func (absent) Version() string                                    { return "" }
func (absent) Ensure(context.Context, string, *spec.Target) error { return target.ErrNoBroker }
func (absent) Inspect(context.Context, string) (Depth, error)     { return Depth{}, target.ErrNoBroker }
func (absent) Close(context.Context) error                        { return nil }

func (absent) Compare(context.Context, string, *spec.Target) (string, error) {
	return "", target.ErrNoBroker
}
