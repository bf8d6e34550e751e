package rmq

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Handler handles one delivery. Nil acknowledges the message. An error or a panic is a failure, and the
// message comes again after the queue's next wait; see [Permanent] and [RetryAfter].
// A message can arrive more than once: an [Inbox] makes that harmless.
type Handler func(ctx context.Context, d *Delivery) error

// BatchHandler handles several deliveries. It returns nil if it has handled them all, and else a result for each,
// in their order, which counts as that of a [Handler].
type BatchHandler func(ctx context.Context, batch []*Delivery) []error

// Delivery is one copy of a message.
type Delivery struct {
	// ID is the same in every copy. It is empty for a direct message.
	ID string
	// OriginID is the id that the producer has. It is ID, unless the message came through a topic, which gives each queue an id of its own.
	OriginID    string
	Queue       string
	Body        []byte
	ContentType string
	Key         string
	// Topic is set if the message came through one.
	Topic      string
	RoutingKey string
	Headers    map[string]string
	Properties
	// Attempt counts from 1, and starts again when an operator replays the message.
	Attempt int
	// Number is the delivery number. It counts from 1 and never starts again.
	Number int64
	// Run is 0, and rises each time that an operator redelivers the message to have its effect again.
	// An [Inbox] lets each run through once. If you deduplicate by yourself, do so by ID and Run together.
	Run int
	// Redelivered says that a consumer has had this message before and gave no answer. It need not have started it.
	Redelivered bool
}

func pulledDelivery(m *rmqpb.Delivery) *Delivery {
	return &Delivery{
		ID: m.MessageId, OriginID: cmp.Or(m.OriginId, m.MessageId), Queue: m.ConsumerQueue, Body: m.MessageBody, ContentType: m.ContentType,
		Key: m.Key, Topic: m.Topic, RoutingKey: m.RoutingKey, Headers: m.Headers, Properties: wire.DecodeProperties(m.Properties),
		Attempt: int(m.Attempt), Number: m.Delivery, Run: int(m.Run), Redelivered: m.Redelivered,
	}
}

// brokerDelivery converts a copy from RabbitMQ. It also reports whether RMQ waits for an answer, and resends without one.
func brokerDelivery(queue string, m *amqp.Delivery) (d *Delivery, tracked bool) {
	text := func(name string) string { value, _ := m.Headers[name].(string); return value }
	number := func(name string) int64 { value, _ := m.Headers[name].(int64); return value }
	d = &Delivery{
		ID: m.MessageId, OriginID: cmp.Or(text(spec.HeaderOriginID), m.MessageId), Queue: queue, Body: m.Body, ContentType: m.ContentType,
		Key: text(spec.HeaderKey), Topic: text(spec.HeaderTopic), RoutingKey: text(spec.HeaderRoutingKey),
		Attempt: int(max(1, number(spec.HeaderAttempt))), Number: number(spec.HeaderDelivery),
		Run: int(max(0, number(spec.HeaderRun))), Redelivered: m.Redelivered,
		Properties: Properties{
			Priority: int(m.Priority), CorrelationID: m.CorrelationId, ReplyTo: m.ReplyTo, Type: m.Type, ContentEncoding: m.ContentEncoding,
		},
	}
	for name, value := range m.Headers {
		if strings.HasPrefix(name, spec.HeaderPrefix) || name == "x-delivery-count" || name == "x-acquired-count" {
			continue
		}
		if d.Headers == nil {
			d.Headers = map[string]string{}
		}
		d.Headers[name] = fmt.Sprint(value)
	}
	return d, d.ID != "" && d.Number > 0 && text(spec.HeaderDoneOn) == ""
}
