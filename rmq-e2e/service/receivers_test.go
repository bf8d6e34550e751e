package service_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/signing"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

const signingSecret = "signing-secret-4f9c"

// arrival is one copy at a consumer, or one request at an endpoint.
type arrival struct {
	rmq.Delivery
	at time.Time
}

// record lists what has arrived, in order.
type record struct {
	w        *world
	mu       sync.Mutex
	arrivals []arrival
}

func (r *record) add(d rmq.Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.arrivals = append(r.arrivals, arrival{d, time.Now()})
}

func (r *record) all() []arrival {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.arrivals)
}

func (r *record) ids() []string { return each(r.all(), func(a arrival) string { return a.ID }) }

func (r *record) of(id string) []arrival {
	return slices.DeleteFunc(r.all(), func(a arrival) bool { return a.ID != id })
}

// await returns all arrivals, once there are at least count.
func (r *record) await(count int) []arrival {
	r.w.Helper()
	require.Eventually(r.w, func() bool { return len(r.all()) >= count }, harness.Patience, harness.Poll, "waiting for %d arrivals", count)
	return r.all()
}

// consume runs an SDK consumer until the test ends. A nil handler accepts everything.
func (w *world) consume(queue string, handler rmq.Handler) *record {
	r := &record{w: w}
	var running sync.WaitGroup
	running.Go(func() {
		assert.NoError(w, w.client.Consume(w.Context(), rmq.ConsumerConfig{Queue: queue}, func(ctx context.Context, d *rmq.Delivery) error {
			r.add(*d)
			if handler == nil {
				return nil
			}
			return handler(ctx, d)
		}))
	})
	w.Cleanup(running.Wait)
	return r
}

// endpoint serves check-backs or webhooks, and demands that each is signed. A nil handler answers 200.
func (w *world) endpoint(handler func(http.ResponseWriter, *rmq.Delivery)) (rmq.Endpoint, *record) {
	r := &record{w: w}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return // the caller was killed
		}
		assert.Equal(w, "POST /rmq", request.Method+" "+request.URL.Path)
		assert.NoError(w, signing.Verify(signingSecret, request.Header, body))
		d := rmq.Delivery{
			ID: request.Header.Get("Webhook-Id"), Body: body, ContentType: request.Header.Get("Content-Type"),
			Queue: request.Header.Get("X-Rmq-Queue"), Key: request.Header.Get("X-Rmq-Key"),
			Headers: map[string]string{"producer": request.Header.Get("X-Rmq-Producer")},
		}
		d.Attempt, _ = strconv.Atoi(request.Header.Get("X-Rmq-Attempt")) // a check-back has none
		r.add(d)
		if handler != nil {
			handler(reply, &d)
		}
	}))
	w.Cleanup(server.Close)
	return rmq.Endpoint{URL: server.URL + "/rmq", Secret: signingSecret}, r
}

// answering returns check settings whose endpoint always gives that reply.
func (w *world) answering(body string) (rmq.Check, *record) {
	endpoint, asked := w.endpoint(func(reply http.ResponseWriter, _ *rmq.Delivery) { _, _ = io.WriteString(reply, body) })
	return rmq.Check{Endpoint: endpoint, After: moment, Timeout: rmq.Duration(time.Minute)}, asked
}

// hanging returns an endpoint that answers nothing until release is called, and then gives that reply.
func (w *world) hanging(body string) (endpoint rmq.Endpoint, asked *record, release func()) {
	ctx, release := context.WithCancel(w.Context())
	endpoint, asked = w.endpoint(func(reply http.ResponseWriter, _ *rmq.Delivery) {
		<-ctx.Done()
		_, _ = io.WriteString(reply, body)
	})
	return endpoint, asked, release
}

// everyTarget declares a queue like q for RabbitMQ, pull and a webhook, each with a receiver that accepts everything.
func (w *world) everyTarget(q rmq.Queue) map[string]*record {
	w.Helper()
	pushed, pulled := w.queue(q), w.pullQueue(q)
	var posted *record
	q.Target.Endpoint, posted = w.endpoint(nil)
	return map[string]*record{pushed: w.consume(pushed, nil), pulled: w.consume(pulled, nil), w.queue(q): posted}
}

// takeIDs empties a RabbitMQ queue, as a consumer would that never reports to RMQ.
func (w *world) takeIDs(queue string) []string {
	w.Helper()
	return each(w.broker.Take(queue), func(d amqp.Delivery) string { return d.MessageId })
}
