package service_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

func topicsRouteByTheirType(w *world) {
	a, b, c := w.pullQueue(rmq.Queue{}), w.pullQueue(rmq.Queue{}), w.pullQueue(rmq.Queue{})
	wanted := map[string]string{"region": "eu", "tier": "gold"}
	for _, test := range []struct {
		topic rmq.Topic
		want  []string
	}{
		{rmq.Topic{Type: rmq.TypeFanout, Bindings: []rmq.Binding{{Queue: a}, {Queue: b, Key: "ignored"}}}, []string{a, b}},
		{rmq.Topic{Type: rmq.TypeDirect, Bindings: []rmq.Binding{{Queue: a, Key: "order.#"}, {Queue: b, Key: "order.eu.paid"}}}, []string{b}},
		{rmq.Topic{Type: rmq.TypeTopic, Bindings: []rmq.Binding{
			{Queue: a, Key: "order.#"}, {Queue: a, Key: "#.paid"}, {Queue: b, Key: "order.*"}, {Queue: c, Key: "*.eu.*"},
		}}, []string{a, c}},
		{rmq.Topic{Type: rmq.TypeHeaders, Bindings: []rmq.Binding{
			{Queue: a, Headers: wanted, Match: rmq.MatchAll}, {Queue: b, Headers: wanted, Match: rmq.MatchAny},
		}}, []string{b}},
	} {
		m := withBody(rmq.Message{Topic: w.topic(test.topic), RoutingKey: "order.eu.paid", Headers: map[string]string{"region": "eu"}})
		id := w.prepare(m)
		assert.Empty(w, w.deliveries(id))
		w.confirm(id)
		w.requireState(rmq.Routed, id)

		deliveries := w.deliveries(id)
		require.ElementsMatch(w, test.want, slices.Collect(maps.Keys(deliveries)), test.topic.Type)
		for queue, deliveryID := range deliveries {
			got := w.pull(queue, 1)[0]
			assert.Equal(w, deliveryID, got.ID)
			arrived := rmq.Message{Topic: got.Topic, RoutingKey: got.RoutingKey, Headers: got.Headers, Body: got.Body}
			assert.Equal(w, m, arrived)
		}
	}
	for _, queue := range []string{a, b, c} {
		w.requireNothingToPull(queue)
	}
}

func eachSubscriberHasItsOwnAttempts(w *world) {
	healthy := w.everyTarget(rmq.Queue{})
	failing := w.queue(rmq.Queue{Resend: []rmq.Duration{moment}})
	var mended atomic.Bool
	w.consume(failing, func(context.Context, *rmq.Delivery) error {
		if !mended.Load() {
			return errors.New("not yet")
		}
		return nil
	})
	topic := rmq.Topic{Type: rmq.TypeFanout, Bindings: []rmq.Binding{{Queue: failing}}}
	for queue := range healthy {
		topic.Bindings = append(topic.Bindings, rmq.Binding{Queue: queue})
	}
	topic.Check, _ = w.answering(yes)
	id := w.prepare(rmq.Message{Topic: w.topic(topic)}) // its producer dies here

	w.await(rmq.Routed, id)
	deliveries := w.deliveries(id)
	w.await(rmq.Dead, deliveries[failing])
	assert.EqualValues(w, 2, w.message(deliveries[failing]).Summary.Attempts)
	mended.Store(true)
	w.operate("resend", deliveries[failing])
	w.await(rmq.Done, slices.Collect(maps.Values(deliveries))...)
	for queue, received := range healthy {
		assert.Equal(w, []string{deliveries[queue]}, received.ids())
	}
}

func unmatchedMessageIsDeadUntilABindingAndAReplay(w *world) {
	queue := w.pullQueue(rmq.Queue{})
	topic := rmq.Topic{Type: rmq.TypeDirect, Bindings: []rmq.Binding{{Queue: queue, Key: "paid"}}}
	topic.Name = w.topic(topic)
	m := rmq.Message{Topic: topic.Name, RoutingKey: "refunded"}
	id := w.commit(m)
	w.requireState(rmq.Dead, id)
	assert.Contains(w, w.message(id).Summary.Reason, "no binding")

	topic.Bindings = append(topic.Bindings, rmq.Binding{Queue: queue, Key: "refunded"})
	w.topic(topic)
	w.requireState(rmq.Routed, w.commitMany(2, m)...) // on every replica at once
	w.operate("resend", id)
	w.requireState(rmq.Routed, id)
	var pulled []string // in no order: the three can come due in one millisecond
	for _, d := range w.pull(queue, 3) {
		pulled = append(pulled, d.ID)
	}
	assert.Contains(w, pulled, w.deliveries(id)[queue])
}
