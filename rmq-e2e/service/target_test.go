package service_test

import (
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// webhooksPerQueue is how many requests one replica makes at once for one queue.
const webhooksPerQueue = 32

func exchangeGetsKeyAndHeadersAndOnlyBadMessagesPay(w *world) {
	bound, full := w.broker.Queue(nil), w.broker.Queue(amqp.Table{"x-max-length": int32(0), "x-overflow": "reject-publish"})
	toExchange := func(exchange string) string {
		return w.queue(rmq.Queue{Target: rmq.Target{Exchange: exchange}, Resend: []rmq.Duration{moment}})
	}
	queue := toExchange(w.broker.Exchange(map[string]string{"paid": bound, "full": full}))
	unroutable := withBody(rmq.Message{Queue: queue, RoutingKey: "nobody"})
	bad := map[string]string{
		"NO_ROUTE":                w.commit(unroutable),
		"basic.nack":              w.commit(rmq.Message{Queue: queue, RoutingKey: "full"}),
		"NOT_FOUND - no exchange": w.commit(rmq.Message{Queue: toExchange(w.broker.Name())}),
	}
	good := w.commitMany(50, rmq.Message{Queue: queue, RoutingKey: "paid", Headers: map[string]string{"tenant": "a"}})

	w.await(rmq.Done, good...) // with no consumer's word
	copies := w.broker.Take(bound)
	assert.Len(w, copies, len(good))
	for _, got := range copies {
		assert.Equal(w, "paid", got.RoutingKey)
		assert.Equal(w, "a", got.Headers["tenant"])
		assert.EqualValues(w, 1, got.Headers["x-rmq-attempt"])
	}
	for reason, id := range bad {
		w.await(rmq.Dead, id)
		assert.Contains(w, w.message(id).Summary.Reason, reason)
		assert.Equal(w, 2, w.events(id, "refused"))
		assert.Zero(w, w.events(id, admin.EventSent), "%s counted as sent", reason)
	}
	assert.ErrorContains(w, w.client.SendDirect(w.Context(), unroutable), "NO_ROUTE")
}

func webhookIsSignedAndRetriedAsItAsks(w *world) {
	endpoint, posted := w.endpoint(func(reply http.ResponseWriter, d *rmq.Delivery) {
		switch {
		case d.Key == "moved":
			reply.Header().Set("Location", "/elsewhere")
			reply.WriteHeader(http.StatusTemporaryRedirect)
		case d.Attempt == 1:
			reply.Header().Set("Retry-After", "1")
			reply.WriteHeader(http.StatusTooManyRequests)
		default:
			reply.WriteHeader(http.StatusNoContent)
		}
	})
	queue := w.queue(rmq.Queue{Target: rmq.Target{Endpoint: endpoint}, Resend: []rmq.Duration{moment, moment}})
	throttled, moved := w.commit(rmq.Message{Queue: queue}), w.commit(rmq.Message{Queue: queue, Key: "moved"})

	w.await(rmq.Done, throttled)
	requests := posted.of(throttled)
	require.Len(w, requests, 2)
	assert.GreaterOrEqual(w, requests[1].at.Sub(requests[0].at), time.Second-time.Millisecond)

	w.await(rmq.Dead, moved)
	assert.Len(w, posted.of(moved), 3)
	assert.Contains(w, w.message(moved).Summary.Reason, "HTTP 307")
}

func hangingWebhookIsBoundedAndDelaysNobodyElse(w *world) {
	endpoint, stuck, release := w.hanging("")
	other, _ := w.endpoint(nil)
	hanging := w.queue(rmq.Queue{Target: rmq.Target{Endpoint: endpoint}, Resend: []rmq.Duration{moment, moment}})
	healthy := w.queue(rmq.Queue{Target: rmq.Target{Endpoint: other}})
	began := time.Now()
	waiting := w.commitMany(150, rmq.Message{Queue: hanging})
	stuck.await(webhooksPerQueue)

	w.await(rmq.Done, w.commitMany(50, rmq.Message{Queue: healthy})...)
	// A request gives up its place after 10 s.
	requests, rounds := len(stuck.all()), 1+int(time.Since(began)/(10*time.Second))
	assert.LessOrEqual(w, requests, rounds*webhooksPerQueue*len(w.replicas))
	release()
	w.await(rmq.Done, waiting...)
}

func directMessageMeetsAnotherReplicasSettingsAtOnce(w *world) {
	queue := w.queue(rmq.Queue{})
	m := withBody(rmq.Message{Queue: queue})
	for _, want := range []error{nil, rmq.ErrConflict, nil, rmq.ErrConflict} {
		_, err := w.replica(0).DeclareQueue(w.Context(), rmq.Queue{Name: queue, Paused: new(want != nil)})
		require.NoError(w, err)
		require.ErrorIs(w, w.replica(1).SendDirect(w.Context(), m), want)
	}
	assert.Len(w, w.broker.Take(queue), 2)
}
