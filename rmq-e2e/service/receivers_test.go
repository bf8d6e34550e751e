package service_test

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/signing"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

const signingSecret = "signing-secret-4f9c"

// serve serves check-backs or webhooks, and demands that each is signed. A nil handler answers 200.
func serve(f *harness.Fixture, handler func(http.ResponseWriter, *rmq.Delivery)) (rmq.Endpoint, *harness.Arrivals) {
	r := f.NewArrivals()
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return // the caller was killed
		}
		assert.Equal(f, "POST /rmq", request.Method+" "+request.URL.Path)
		assert.NoError(f, signing.Verify(signingSecret, request.Header, body))
		d := rmq.Delivery{
			ID: request.Header.Get("Webhook-Id"), Body: body, ContentType: request.Header.Get("Content-Type"),
			Queue: request.Header.Get("X-Rmq-Queue"), Key: request.Header.Get("X-Rmq-Key"),
			Headers: map[string]string{"producer": request.Header.Get("X-Rmq-Producer")},
		}
		d.Attempt, _ = strconv.Atoi(request.Header.Get("X-Rmq-Attempt")) // a check-back has none
		d.OriginID, err = url.PathUnescape(cmp.Or(request.Header.Get("X-Rmq-Origin-Id"), url.PathEscape(d.ID)))
		assert.NoError(f, err)
		r.Add(&d)
		if handler != nil {
			handler(reply, &d)
		}
	}))
	f.Cleanup(server.Close)
	return rmq.Endpoint{URL: server.URL + "/rmq", Secret: signingSecret}, r
}

// serveCheck returns check settings whose endpoint always gives that reply.
func serveCheck(f *harness.Fixture, body string) (rmq.Check, *harness.Arrivals) {
	endpoint, asked := serve(f, func(reply http.ResponseWriter, _ *rmq.Delivery) { _, _ = io.WriteString(reply, body) })
	return rmq.Check{Endpoint: endpoint, After: moment, Timeout: rmq.Duration(time.Minute)}, asked
}

// serveHanging returns an endpoint that answers nothing until release is called, and then gives that reply.
func serveHanging(f *harness.Fixture, body string) (endpoint rmq.Endpoint, asked *harness.Arrivals, release func()) {
	ctx, release := context.WithCancel(f.Context())
	endpoint, asked = serve(f, func(reply http.ResponseWriter, _ *rmq.Delivery) {
		<-ctx.Done()
		_, _ = io.WriteString(reply, body)
	})
	return endpoint, asked, release
}

// everyTarget declares a queue like q for RabbitMQ, pull and a webhook, each with a receiver that accepts everything.
func everyTarget(f *harness.Fixture, q rmq.Queue) map[string]*harness.Arrivals {
	f.Helper()
	pushed := f.Declare(q)
	q.Target = harness.PullTarget
	pulled := f.Declare(q)
	q.Target = rmq.Target{}
	var posted *harness.Arrivals
	q.Target.Endpoint, posted = serve(f, nil)
	return map[string]*harness.Arrivals{pushed: f.Consume(pushed, nil).Arrivals, pulled: f.Consume(pulled, nil).Arrivals, f.Declare(q): posted}
}

// takeIDs empties a RabbitMQ queue, as a consumer would that never reports to RMQ.
func takeIDs(f *harness.Fixture, queue string) []string {
	f.Helper()
	return slice.Map(f.Broker.Take(queue), func(d amqp.Delivery) string { return d.MessageId })
}
