package brokers_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func allProperties() rmq.Properties {
	return rmq.Properties{Priority: 255, CorrelationID: strings.Repeat("字", 85), ReplyTo: "replies", Type: "order.paid", ContentEncoding: "gzip"}
}

func TestPropertiesArriveAsThoseOfAMQP(t *testing.T) {
	onEachBroker(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{})
		f.AwaitBrokerQueue(queue)
		exchange := f.Declare(rmq.Queue{Target: rmq.Target{Exchange: f.Broker.Exchange(map[string]string{"": queue})}})
		m := harness.WithBody(rmq.Message{Queue: queue, Properties: allProperties()})
		toTopic, toExchange := m, m
		toTopic.Queue, toTopic.Topic, toExchange.Queue = "", f.DeclareFanout(queue), exchange

		// The service refuses what would close its connection, also from a client that checks nothing.
		assert.Equal(t, "type", harness.Refused(t, spec.TooLarge, f.RMQ.DirectSendMessage, &rmqpb.SendRequest{
			Token: f.Token, ConsumerQueue: queue, MessageBody: m.Body, Properties: &rmqpb.Properties{Type: strings.Repeat("t", 256)},
		}))

		replayed := f.Commit(m)
		f.Await(rmq.Sent, replayed)
		f.Operate(admin.ActionDiscard, replayed)
		f.Operate(admin.ActionResend, replayed)
		f.Batch(rmq.SendOp(m), rmq.SendOp(toTopic), rmq.SendOp(toExchange), rmq.SendDirectOp(m), rmq.SendDirectOp(toTopic))
		var copies []amqp.Delivery
		f.Until("all copies have come", func() bool {
			copies = append(copies, f.Broker.Take(queue)...)
			return len(copies) >= 7
		})
		for _, c := range copies {
			got := rmq.Properties{
				Priority: int(c.Priority), CorrelationID: c.CorrelationId, ReplyTo: c.ReplyTo, Type: c.Type, ContentEncoding: c.ContentEncoding,
			}
			assert.Equal(t, allProperties(), got)
			assert.Equal(t, "application/octet-stream", c.ContentType, "an encoded body's type is not guessed")
			assert.NotContains(t, c.Headers, spec.HeaderPriority)
		}
	})
}

func TestPropertiesSurviveAHandoverUnderItsSeal(t *testing.T) {
	onEachBroker(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{Resend: []rmq.Duration{moment}})
		f.AwaitBrokerQueue(queue)
		consumerOnly := func() *rmq.Client {
			token := f.NewToken(rmq.NewID(), "consumer")
			return f.ClientWith(func(c *rmq.Config) { c.Token = token })
		}
		f.Batch(rmq.SendDirectOp(harness.WithBody(rmq.Message{Queue: queue, Properties: allProperties()})))
		stopping := make(chan struct{})
		first := f.ConsumeWith(consumerOnly(), rmq.ConsumerConfig{Queue: queue}, func(context.Context, *rmq.Delivery) error {
			<-stopping
			return errors.New("not now")
		})
		assert.Equal(t, allProperties(), first.Await(1)[0].Properties)
		f.SetPaused(queue, true)
		close(stopping)
		first.Stop()
		f.SetPaused(queue, false)

		// Another token gets it only if the seal was right.
		again := f.ConsumeWith(consumerOnly(), rmq.ConsumerConfig{Queue: queue}, nil).Await(1)[0]
		assert.Equal(t, 2, again.Attempt)
		assert.Equal(t, allProperties(), again.Properties)
	})
}

func TestPropertiesArriveAtWebhooksAndCheckBacksAsHeaders(t *testing.T) {
	t.Parallel()
	f := harness.Shared(t, config(harness.UsualBroker))
	requests := make(chan http.Header, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.Header
		_, _ = io.WriteString(w, `{"code":0,"data":1}`)
	}))
	defer server.Close()
	endpoint := rmq.Endpoint{URL: server.URL}
	queue := f.Declare(rmq.Queue{Target: rmq.Target{Endpoint: endpoint}, Check: rmq.Check{Endpoint: endpoint, After: moment}})

	f.Await(rmq.Done, f.Prepare(rmq.Message{Queue: queue, Properties: allProperties()}))
	require.GreaterOrEqual(t, len(requests), 2)
	for len(requests) > 0 {
		got := <-requests
		for name, want := range map[string]string{
			"X-Rmq-Priority": "255", "X-Rmq-Correlation-Id": allProperties().CorrelationID, "X-Rmq-Reply-To": "replies", "X-Rmq-Type": "order.paid",
			"X-Rmq-Content-Encoding": "gzip", "Content-Encoding": "gzip", "Content-Type": "application/octet-stream",
		} {
			assert.Equal(t, want, got.Get(name), name)
		}
	}

	f.Send(rmq.Message{Queue: queue, Properties: rmq.Properties{ContentEncoding: "UTF-8", CorrelationID: " 7 "}})
	got := harness.Receive(t, requests)
	assert.Equal(t, []string{"UTF-8", "", "application/json"}, []string{got.Get("X-Rmq-Content-Encoding"), got.Get("Content-Encoding"), got.Get("Content-Type")})
	others, err := url.ParseQuery(got.Get("X-Rmq-Headers"))
	require.NoError(t, err)
	assert.Equal(t, " 7 ", others.Get(spec.HeaderCorrelationID), "HTTP drops outer spaces")
}
