package delivery

import (
	"cmp"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/rabbit"
	"github.com/reliable-message/rmq/rmq-service/internal/routing"
)

// Direct starts to publish a valid message without storing it. Calling confirmed waits for the broker.
// No commit checks the catalog, so it must be a fresh one.
func (d *Deliverer) Direct(catalog *dal.Catalog, m *spec.Message) (confirmed func() error, err error) {
	queues, err := d.directQueues(catalog, m)
	if err != nil {
		return nil, err
	}
	if err := d.Broker.Status(); err != nil {
		return nil, spec.Unavailable.Errorf("a direct message needs the broker: %v", err)
	}
	size := m.Size()
	if !d.reserve(queues, size) {
		return nil, spec.Unavailable.Errorf("too many messages are waiting for the broker; try again")
	}
	span := traceDirect(cmp.Or(m.Queue, m.Topic), m.Headers)
	id, outcomes := spec.NewID(), make(chan rabbit.Outcome, len(queues))
	for _, q := range queues {
		p := publishing(q, m)
		p.Headers[spec.HeaderDirectID] = id
		d.seal(&p, q, m, id)
		p.Done = func(o rabbit.Outcome) {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.charge(q, -1, -size)
			outcomes <- o
		}
		d.Broker.Publish(&p)
	}
	return func() error {
		var err error
		var reason string
		for range queues {
			o := <-outcomes
			reason = cmp.Or(reason, o.Reason)
			switch o.Kind {
			case rabbit.Confirmed:
			case rabbit.Refused:
				err = cmp.Or(err, spec.Unavailable.Errorf("the broker refused the message: %s", o.Reason))
			case rabbit.Unreachable:
				err = cmp.Or(err, spec.Unavailable.Errorf("the broker did not confirm, and the message may still arrive: %s", o.Reason))
			}
		}
		span.End(reason)
		return err
	}, nil
}

func (d *Deliverer) reserve(queues []*spec.Queue, size int) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, q := range queues {
		if d.room(q).Count == 0 {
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
		case !q.Target.Kind.UsesBroker() || d.Broker == nil:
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
