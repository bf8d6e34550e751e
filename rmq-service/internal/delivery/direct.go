package delivery

import (
	"cmp"
	"errors"

	"go.opentelemetry.io/otel/trace"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/routing"
	"github.com/reliable-message/rmq/rmq-runtime/tracing"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// Direct starts to send a valid message without storing it. Calling confirmed waits for its targets.
// No commit checks the catalog, so it must be a fresh one.
func (d *Deliverer) Direct(catalog *dal.Catalog, m *spec.Message) (confirmed func() error, err error) {
	queues, err := d.directQueues(catalog, m)
	if err != nil {
		return nil, err
	}
	for _, q := range queues {
		if err := d.Targets.Of(q).Status(); err != nil {
			return nil, spec.Unavailable.Errorf("a direct message needs the broker: %v", err)
		}
	}
	size := m.Size()
	if !d.reserve(queues, size) {
		return nil, spec.Unavailable.Errorf("too many messages are waiting for the broker; try again")
	}
	span := tracing.Start(m.Headers, tracing.Step{Operation: "deliver", Destination: cmp.Or(m.Queue, m.Topic), Kind: trace.SpanKindProducer})
	content, outcomes := *m, make(chan target.Outcome, len(queues))
	content.ID = spec.NewID()
	for _, q := range queues {
		content.Queue = q.Name
		d.outlets[q.Target.Kind].Send(&target.Copy{Queue: q, Message: content, Direct: true, Done: func(o target.Outcome) {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.charge(q, -1, -size)
			outcomes <- o
		}})
	}
	return func() (err error) {
		var reason string
		for range queues {
			o := <-outcomes
			reason, err = cmp.Or(reason, o.Reason), cmp.Or(err, directError(o))
		}
		span.End(reason)
		return err
	}, nil
}

func directError(o target.Outcome) error {
	switch o.Kind {
	case target.Refused:
		return spec.Unavailable.Errorf("the broker refused the message: %s", o.Reason)
	case target.Unreachable:
		return spec.Unavailable.Errorf("the broker did not confirm, and the message may still arrive: %s", o.Reason)
	default:
		return nil
	}
}

func (d *Deliverer) reserve(queues []*spec.Queue, size int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, q := range queues {
		if d.capacity(q).Count == 0 {
			return false
		}
	}
	for _, q := range queues {
		d.charge(q, 1, size)
	}
	return true
}

// directQueues returns where m goes. Nothing can hold a direct message back, so settings that would are refused.
func (d *Deliverer) directQueues(catalog *dal.Catalog, m *spec.Message) (queues []*spec.Queue, err error) {
	if m.Delayed() {
		return nil, spec.Invalid.Fieldf("delay", "cannot be used with a direct message, which is not stored")
	}
	names := []string{m.Queue}
	if m.Topic != "" {
		if catalog.Topics[m.Topic] == nil {
			return nil, dal.Undeclared(dal.KindTopic, m.Topic)
		}
		if names = routing.Match(catalog.Topics[m.Topic], m.RoutingKey, m.Headers); len(names) == 0 {
			return nil, spec.NotFound.Errorf("no binding of topic %q matches the message", m.Topic)
		}
	}
	for _, name := range names {
		switch q := catalog.Queues[name]; {
		case q == nil:
			return nil, dal.Undeclared(dal.KindQueue, name)
		case !d.Targets.Traits(q).Direct || errors.Is(d.Targets.Of(q).Status(), target.ErrNoBroker):
			return nil, spec.Invalid.Fieldf("queue", "%q does not publish to a broker, so it takes no direct messages; use saveAndSendMessage", name)
		case q.Rate > 0 || (q.Ordered && m.Key != ""):
			return nil, spec.Invalid.Fieldf("queue", "%q has a rate or an order, which a direct message would break; use saveAndSendMessage", name)
		case q.IsPaused():
			return nil, spec.Conflict.Errorf("queue %q is paused, and a direct message cannot wait; use saveAndSendMessage", name)
		default:
			queues = append(queues, q)
		}
	}
	return queues, nil
}
