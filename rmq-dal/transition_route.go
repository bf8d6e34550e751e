package dal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// routedRows is the size at which a commit takes no more topic messages. One full request could
// otherwise need 256,000 rows, which would never fit into the time that a commit has.
const routedRows = 5000

// route turns a topic's message into one delivery per matching queue, in the commit that confirms or replays it.
func (p *plan) route(parent *Message) error {
	if p.routed >= routedRows {
		return errBusy
	}
	queues := p.match(parent)
	p.routed += len(queues)
	if len(queues) == 0 {
		p.kill(parent, fmt.Sprintf("no binding of topic %q matches (routing key %q)", parent.Topic, parent.RoutingKey))
		return nil
	}
	for _, queue := range queues {
		// A caller may choose any id, even the one that a delivery needs.
		if other, _ := p.get(DeliveryID(parent.ID, queue), guessAbsent); other != nil && other.ParentID != parent.ID {
			p.kill(parent, fmt.Sprintf("message %q has the id of its delivery to queue %q", other.ID, queue))
			return nil
		}
	}
	// A replay keeps the deliveries of earlier routings on the list, because they need the parent's body.
	routes := parent.RoutedQueues()
	var retention spec.Duration
	var err error
	for _, queue := range queues {
		if !slices.Contains(routes, queue) {
			routes = append(routes, queue)
		}
		retention = max(retention, p.catalog.queue(queue).Retention)
		// All are tried, so that one read fetches every row that is missing.
		err = cmp.Or(p.deliverTo(parent, queue), err)
	}
	p.enter(parent, spec.Routed, "")
	parent.Routes = strings.Join(routes, "\n")
	parent.await(StepExpire, "", max(p.now, parent.NotBefore())+retention.Milliseconds())
	return err
}

func (p *plan) deliverTo(parent *Message, queue string) error {
	id := DeliveryID(parent.ID, queue)
	existing, err := p.get(id, guessAbsent)
	switch {
	case err != nil:
		return err
	case existing != nil && existing.State == spec.Discarded:
		p.record(existing, EventReplayed, "", "its topic message was replayed")
		return p.replay(existing)
	case existing != nil:
		return nil
	case parent.Is(Backfilled) && slices.Contains(parent.RoutedQueues(), queue): // its delivery has been purged
		return nil
	}
	return p.start(p.newDelivery(parent, queue))
}

// newDelivery creates a delivery that get has found absent.
func (p *plan) newDelivery(parent *Message, queue string) *Message {
	m := &Message{
		ID: DeliveryID(parent.ID, queue), Queue: queue, Topic: parent.Topic, ParentID: parent.ID,
		RoutingKey: parent.RoutingKey, Key: parent.Key, Producer: parent.Producer, ContentType: parent.ContentType,
		Size: parent.Size, DelayMs: parent.DelayMs, DeliverAt: parent.DeliverAt, ConfirmedAt: parent.ConfirmedAt,
		Sender: parent.Sender, Decider: parent.Decider, Flags: priorityFlags(parent.priority()),
	}
	if parent.Headers == nil {
		m.Body = parent.Body // in memory only: it saves reading the content back
	} else if len(parent.Headers) > smallHeaders {
		m.Flags |= LargeHeaders
	}
	p.create(m)
	return m
}

func (p *plan) match(m *Message) []string { return p.tx.store.match(p.catalog, m) }

// match returns the queues that the bindings of a topic pick for one of its messages.
func (s *Store) match(c *Catalog, m *Message) []string {
	topic := c.Topics[m.Topic]
	if topic == nil {
		return nil
	}
	var headers map[string]string
	if topic.Type == spec.TypeHeaders {
		headers = m.HeaderMap()
	}
	return s.config.Route(topic, m.RoutingKey, headers)
}

// withDeliveries returns a message and those of its deliveries that still exist.
func (p *plan) withDeliveries(m *Message) ([]*Message, error) {
	family := []*Message{m}
	var firstErr error
	for _, id := range m.DeliveryIDs() {
		delivery, err := p.get(id, guessNothing)
		firstErr = cmp.Or(firstErr, err)
		if delivery != nil {
			family = append(family, delivery)
		}
	}
	return family, firstErr
}
