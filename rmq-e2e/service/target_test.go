package service_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// webhooksPerQueue is how many requests one replica makes at once for one queue.
const webhooksPerQueue = 32

func TestExchangeGetsKeyAndHeadersAndOnlyBadMessagesPay(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		bound, full := f.Broker.Queue(nil), f.Broker.Queue(amqp.Table{"x-max-length": int32(0), "x-overflow": "reject-publish"})
		toExchange := func(exchange string) string {
			return f.Declare(rmq.Queue{Target: rmq.Target{Exchange: exchange}, Resend: []rmq.Duration{moment}})
		}
		queue := toExchange(f.Broker.Exchange(map[string]string{"paid": bound, "full": full}))
		unroutable := harness.WithBody(rmq.Message{Queue: queue, RoutingKey: "nobody"})
		bad := map[string]string{
			"NO_ROUTE":                f.Commit(unroutable),
			"basic.nack":              f.Commit(rmq.Message{Queue: queue, RoutingKey: "full"}),
			"NOT_FOUND - no exchange": f.Commit(rmq.Message{Queue: toExchange(f.Broker.Name())}),
		}
		good := f.CommitMany(50, rmq.Message{Queue: queue, RoutingKey: "paid", Headers: map[string]string{"tenant": "a"}})

		f.Await(rmq.Done, good...) // with no consumer's word
		copies := f.Broker.Take(bound)
		assert.Len(t, copies, len(good))
		for _, got := range copies {
			assert.Equal(t, "paid", got.RoutingKey)
			assert.Equal(t, "a", got.Headers["tenant"])
			assert.EqualValues(t, 1, got.Headers["x-rmq-attempt"])
		}
		for reason, id := range bad {
			f.Await(rmq.Dead, id)
			assert.Contains(t, f.Message(id).Summary.Reason, reason)
			assert.Len(t, f.Events(id, "refused"), 2)
			assert.Empty(t, f.Events(id, admin.EventSent), "%s counted as sent", reason)
		}
		assert.ErrorContains(t, f.Client.SendDirect(t.Context(), unroutable), "NO_ROUTE")
	})
}

func TestWebhookIsSignedAndRetriedAsItAsks(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		endpoint, posted := serve(f, func(reply http.ResponseWriter, d *rmq.Delivery) {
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
		queue := f.Declare(rmq.Queue{Target: rmq.Target{Endpoint: endpoint}, Resend: []rmq.Duration{moment, moment}})
		throttled, moved := f.Commit(rmq.Message{Queue: queue}), f.Commit(rmq.Message{Queue: queue, Key: "moved"})

		f.Await(rmq.Done, throttled)
		requests := posted.Of(throttled)
		require.Len(t, requests, 2)
		assert.GreaterOrEqual(t, requests[1].At.Sub(requests[0].At), time.Second-time.Millisecond)

		f.Await(rmq.Dead, moved)
		assert.Len(t, posted.Of(moved), 3)
		assert.Contains(t, f.Message(moved).Summary.Reason, "HTTP 307")
	})
}

func TestHangingWebhookIsBoundedAndDelaysNobodyElse(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		endpoint, stuck, release := serveHanging(f, "")
		other, _ := serve(f, nil)
		hanging := f.Declare(rmq.Queue{Target: rmq.Target{Endpoint: endpoint}, Resend: slices.Repeat([]rmq.Duration{moment}, 20)})
		healthy := f.Declare(rmq.Queue{Target: rmq.Target{Endpoint: other}})
		began := time.Now()
		waiting := f.CommitMany(150, rmq.Message{Queue: hanging})
		stuck.Await(webhooksPerQueue)

		f.Await(rmq.Done, f.CommitMany(50, rmq.Message{Queue: healthy})...)
		// A request gives up its place after 10 s.
		requests, rounds := len(stuck.All()), 1+int(time.Since(began)/(10*time.Second))
		assert.LessOrEqual(t, requests, rounds*webhooksPerQueue*len(f.Services))
		release()
		f.Await(rmq.Done, waiting...)
	})
}

func TestDirectMessageMeetsAnotherReplicasSettingsAtOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{})
		f.AwaitBrokerQueue(queue)
		m := harness.WithBody(rmq.Message{Queue: queue})
		for _, want := range []error{nil, rmq.ErrConflict, nil, rmq.ErrConflict} {
			_, err := f.Replica(0).DeclareQueue(t.Context(), rmq.Queue{Name: queue, Paused: new(want != nil)})
			require.NoError(t, err)
			require.ErrorIs(t, f.Replica(1).SendDirect(t.Context(), m), want)
		}
		assert.Len(t, f.Broker.Take(queue), 2)
	})
}
