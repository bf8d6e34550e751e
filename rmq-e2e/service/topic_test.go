package service_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestTopicsRouteByTheirType(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		a, b, c := f.Declare(rmq.Queue{Target: harness.PullTarget}), f.Declare(rmq.Queue{Target: harness.PullTarget}), f.Declare(rmq.Queue{Target: harness.PullTarget})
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
			m := harness.WithBody(rmq.Message{Topic: f.DeclareTopic(test.topic), RoutingKey: "order.eu.paid", Headers: map[string]string{"region": "eu"}})
			id := f.Prepare(m)
			assert.Empty(t, f.Deliveries(id))
			f.Confirm(id)
			f.RequireState(rmq.Routed, id)

			deliveries := f.Deliveries(id)
			require.ElementsMatch(t, test.want, slices.Collect(maps.Keys(deliveries)), test.topic.Type)
			for queue, deliveryID := range deliveries {
				got := f.Pull(queue, 1)[0]
				assert.Equal(t, deliveryID, got.ID)
				arrived := rmq.Message{Topic: got.Topic, RoutingKey: got.RoutingKey, Headers: got.Headers, Body: got.Body}
				assert.Equal(t, m, arrived)
			}
		}
		for _, queue := range []string{a, b, c} {
			f.RequireNothingToPull(queue)
		}
	})
}

func TestEachSubscriberHasItsOwnAttempts(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		healthy := everyTarget(f, rmq.Queue{})
		failing := f.Declare(rmq.Queue{Resend: []rmq.Duration{moment}})
		var fixed atomic.Bool
		f.Consume(failing, func(context.Context, *rmq.Delivery) error {
			if !fixed.Load() {
				return errors.New("not yet")
			}
			return nil
		})
		topic := rmq.Topic{Type: rmq.TypeFanout, Bindings: []rmq.Binding{{Queue: failing}}}
		for queue := range healthy {
			topic.Bindings = append(topic.Bindings, rmq.Binding{Queue: queue})
		}
		topic.Check, _ = serveCheck(f, yes)
		id := f.Prepare(rmq.Message{Topic: f.DeclareTopic(topic)}) // its producer dies here

		f.Await(rmq.Routed, id)
		deliveries := f.Deliveries(id)
		f.Await(rmq.Dead, deliveries[failing])
		assert.EqualValues(t, 2, f.Message(deliveries[failing]).Summary.Attempts)
		fixed.Store(true)
		f.Operate("resend", deliveries[failing])
		f.Await(rmq.Done, slices.Collect(maps.Values(deliveries))...)
		for queue, received := range healthy {
			assert.Equal(t, []string{deliveries[queue]}, received.IDs())
		}
	})
}

func TestUnmatchedMessageIsDeadUntilABindingAndAReplay(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{Target: harness.PullTarget})
		topic := rmq.Topic{Type: rmq.TypeDirect, Bindings: []rmq.Binding{{Queue: queue, Key: "paid"}}}
		topic.Name = f.DeclareTopic(topic)
		m := rmq.Message{Topic: topic.Name, RoutingKey: "refunded"}
		id := f.Commit(m)
		f.RequireState(rmq.Dead, id)
		assert.Contains(t, f.Message(id).Summary.Reason, "no binding")

		topic.Bindings = append(topic.Bindings, rmq.Binding{Queue: queue, Key: "refunded"})
		f.DeclareTopic(topic)
		f.RequireState(rmq.Routed, f.CommitMany(2, m)...) // on every replica at once
		f.Operate("resend", id)
		f.RequireState(rmq.Routed, id)
		var pulled []string // in no order: the three can come due in one millisecond
		for _, d := range f.Pull(queue, 3) {
			pulled = append(pulled, d.ID)
		}
		assert.Contains(t, pulled, f.Deliveries(id)[queue])
	})
}
