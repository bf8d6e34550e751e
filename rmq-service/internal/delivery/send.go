package delivery

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/rabbit"
)

// outgoing is a leased copy of a message.
type outgoing struct {
	queue        *spec.Queue
	id           string
	delivery     int64
	weight       int
	discardCount int64
	// message is dropped once the copy has been sent, so that an outcome which waits holds no body.
	message *dal.Message
	// overtaken is set when a commit has ended the lease, so that the outcome need not be written.
	overtaken bool
}

// track takes room for a leased message. The caller holds mu.
func (d *Deliverer) track(q *spec.Queue, c *dal.Change) *outgoing {
	m := c.After
	out := &outgoing{queue: q, id: m.ID, delivery: m.Delivery, weight: m.Weight(), discardCount: c.DiscardCount, message: m}
	d.copies[m.ID], d.tracked = out, true
	d.charge(q, 1, out.weight)
	return out
}

// takeTracked reports whether a copy has gone out since the last call.
func (d *Deliverer) takeTracked() (tracked bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	tracked, d.tracked = d.tracked, false
	return tracked
}

// completeAndSend reads the content that the commit did not have, and sends.
func (d *Deliverer) completeAndSend(copies []*outgoing) {
	messages := make([]*dal.Message, len(copies))
	for i, out := range copies {
		messages[i] = out.message
	}
	ctx, cancel := context.WithTimeout(context.Background(), commit.CallTimeout)
	messages, err := d.Store.WithContent(ctx, messages)
	cancel()
	d.Faults.Note("read the bodies of leased messages", err)

	for _, out := range copies {
		if len(messages) == 0 || messages[0].ID != out.id {
			d.conclude(out, dal.Op{Verb: dal.Released, Reason: "its body could not be read"})
			continue
		}
		out.message, messages = messages[0], messages[1:]
		if out.queue.Target.Kind == spec.Webhook {
			d.tasks.Go(func() { d.post(out) })
		} else {
			d.publish(out)
		}
	}
}

func (d *Deliverer) publish(out *outgoing) {
	m := out.message
	headers := m.HeaderMap()
	span := traceCopy(m, headers)
	content := &spec.Message{Topic: m.Topic, RoutingKey: m.RoutingKey, Key: m.Key, ContentType: m.ContentType, Headers: headers, Body: m.Body}
	p := publishing(out.queue, content)
	p.MessageID = m.ID
	p.Headers[spec.HeaderAttempt], p.Headers[spec.HeaderDelivery] = int64(m.Attempts), m.Delivery
	p.Headers[spec.HeaderDiscardCount] = out.discardCount
	if out.queue.DoneOn == spec.DoneOnBroker {
		d.seal(&p, out.queue, content, m.ID)
	}
	p.Done = func(o rabbit.Outcome) {
		span.End(o.Reason)
		switch o.Kind {
		case rabbit.Confirmed:
			d.conclude(out, dal.Op{Verb: dal.Published})
		case rabbit.Refused:
			d.conclude(out, dal.Op{Verb: dal.Refused, Reason: o.Reason})
		case rabbit.Unreachable:
			d.conclude(out, dal.Op{Verb: dal.Released, Reason: o.Reason})
		}
	}
	d.Broker.Publish(&p)
}

// publishing lays out a message for AMQP, without what only a stored one has.
func publishing(q *spec.Queue, m *spec.Message) rabbit.Publishing {
	p := rabbit.Publishing{
		ContentType: spec.ContentTypeOf(m.ContentType, m.Body), Body: m.Body, Headers: make(amqp.Table, len(m.Headers)+4),
	}
	for name, value := range m.Headers {
		p.Headers[name] = value
	}
	describe(m.Key, m.Topic, m.RoutingKey, func(name, value string) { p.Headers[name] = value })
	if q.DoneOn == spec.DoneOnBroker {
		p.Headers[spec.HeaderDoneOn] = string(spec.DoneOnBroker)
	}
	if q.Target.Kind == spec.Exchange {
		p.Exchange, p.RoutingKey, p.Headers[spec.HeaderQueue] = q.Target.Exchange, m.RoutingKey, q.Name
	} else {
		p.Queue = q.Name
	}
	return p
}

// seal marks a copy that RMQ will not resend, so that a consumer can hand it over under this id.
func (d *Deliverer) seal(p *rabbit.Publishing, q *spec.Queue, m *spec.Message, id string) {
	received := &spec.Message{
		ID: id, Queue: q.Name, Topic: m.Topic, RoutingKey: m.RoutingKey, Key: m.Key, ContentType: p.ContentType, Headers: m.Headers, Body: m.Body,
	}
	p.Headers[spec.HeaderSeal] = d.Store.Seal(received, p.MessageID)
}

// describe sets the headers for those fields that a message has.
func describe(key, topic, routingKey string, set func(name, value string)) {
	for _, h := range [...][2]string{{spec.HeaderKey, key}, {spec.HeaderTopic, topic}, {spec.HeaderRoutingKey, routingKey}} {
		if h[1] != "" {
			set(h[0], h[1])
		}
	}
}
