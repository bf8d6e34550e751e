package service_test

import (
	"encoding/hex"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// The stubs validate nothing, so every answer here is the service's.
func TestBadInputGetsItsCodeWithTheFieldAndTheLimit(t *testing.T) {
	t.Parallel()
	f := harness.Own(t, harness.Config{Services: 1})
	token, queue := f.Token, f.Declare(rmq.Queue{})
	type request = rmqpb.SendRequest
	send := func(change func(*request)) error {
		r := &request{Token: token, ConsumerQueue: queue, MessageBody: []byte("body")}
		change(r)
		return errorOf(harness.Call(t, f.RMQ.SaveAndSendMessage, r))
	}
	declare := func(q *rmqpb.Queue) error {
		return errorOf(harness.Call(t, f.RMQ.DeclareQueue, &rmqpb.DeclareQueueRequest{Token: token, Queue: q}))
	}
	batch := func(count, size int) error {
		item := &rmqpb.BatchItem{SaveAndSendMessage: &request{ConsumerQueue: queue, MessageBody: make([]byte, size)}}
		return errorOf(harness.Call(t, f.RMQ.Batch, &rmqpb.BatchRequest{Token: token, Items: slices.Repeat([]*rmqpb.BatchItem{item}, count)}))
	}
	bind := func(count int, queue string) error {
		topic := &rmqpb.Topic{Name: "t", Type: "fanout", Bindings: slices.Repeat([]*rmqpb.Binding{{Queue: queue}}, count)}
		return errorOf(harness.Call(t, f.RMQ.DeclareTopic, &rmqpb.DeclareTopicRequest{Token: token, Topic: topic}))
	}
	manyHeaders := map[string]string{}
	for i := range 65 {
		manyHeaders[strconv.Itoa(i)] = ""
	}
	x := func(count int) string { return strings.Repeat("x", count) }

	for _, test := range []struct {
		err         error
		code        spec.Code
		field, says string
	}{
		{send(func(r *request) { r.Token = "" }), spec.Unauthenticated, "", "token"},
		{send(func(r *request) { r.Token = f.SchedulerToken }), spec.Forbidden, "", "produce"},
		{send(func(r *request) { r.ConsumerQueue = "undeclared" }), spec.NotFound, "", "declare"},
		{send(func(r *request) { r.ConsumerQueue = "" }), spec.Invalid, "queue", "required"},
		{send(func(r *request) { r.ConsumerQueue = x(121) }), spec.TooLarge, "queue", "120"},
		{send(func(r *request) { r.Topic = "too" }), spec.Invalid, "topic", "queue"},
		{send(func(r *request) { r.MessageBody = nil }), spec.Invalid, "body", "1 to 4194304"},
		{send(func(r *request) { r.MessageBody = make([]byte, spec.MaxBody+1) }), spec.TooLarge, "body", "4 MiB"},
		{send(func(r *request) { r.MessageId = x(129) }), spec.TooLarge, "id", "128"},
		{send(func(r *request) { r.MessageId = "a\x00" }), spec.Invalid, "id", "control"},
		{send(func(r *request) { r.Key = "\xff" }), spec.Invalid, "key", "UTF-8"},
		{send(func(r *request) { r.RoutingKey = x(256) }), spec.TooLarge, "routing_key", "255"},
		{send(func(r *request) { r.Headers = manyHeaders }), spec.TooLarge, "headers", "64"},
		{send(func(r *request) { r.Headers = map[string]string{"a": x(32 << 10)} }), spec.TooLarge, "headers", "32 KiB"},
		{send(func(r *request) { r.Headers = map[string]string{"CC": "other"} }), spec.Invalid, "headers", "CC"},
		{send(func(r *request) { r.Delay = -1 }), spec.Invalid, "delay", "between"},
		{send(func(r *request) { r.Delay = 1 << 62 }), spec.Invalid, "delay", "between"},
		{send(func(r *request) { r.DeliverAt = 1<<63 - 1 }), spec.Invalid, "deliver_at", "one year"},
		{batch(1001, 1), spec.TooLarge, "items", "1000"},
		{batch(5, spec.MaxBody), spec.TooLarge, "", "16777216"},
		{errorOf(harness.Call(t, f.RMQ.ConfirmAndSendMessage, &rmqpb.MessageRequest{Token: token, MessageId: "unknown"})), spec.NotFound, "", "unknown"},
		{errorOf(harness.Call(t, f.RMQ.ReceiveMessages, &rmqpb.ReceiveRequest{Token: token, ConsumerQueue: queue, Limit: 1001})), spec.Invalid, "limit", "1000"},
		{errorOf(harness.Call(t, f.RMQ.FailMessage, &rmqpb.FailRequest{Token: token, MessageId: "a", Release: true})), spec.Invalid, "delivery", "release"},
		{errorOf(harness.Call(t, f.RMQ.FailMessage, &rmqpb.FailRequest{Token: token, MessageId: "a", Delivery: 1, Release: true, Permanent: true})), spec.Invalid, "release", "permanent"},
		{errorOf(harness.Call(t, f.RMQ.DirectSendMessage, &request{Token: token, ConsumerQueue: queue, MessageBody: []byte("body")})), spec.Invalid, "queue", "broker"},
		{declare(&rmqpb.Queue{Name: "q", Target: &rmqpb.Target{Kind: "rabbitmq"}}), spec.Invalid, "target.kind", "--amqp"},
		{declare(&rmqpb.Queue{Name: "q", Check: &rmqpb.Check{Url: new("ftp://127.0.0.1")}}), spec.Invalid, "check.url", "http://"},
		{declare(&rmqpb.Queue{Name: "q", Rate: new(-1.0)}), spec.Invalid, "rate", "between"},
		{bind(257, queue), spec.TooLarge, "bindings", "256"},
		{bind(1, "undeclared"), spec.NotFound, "bindings[0].queue", "declare"},
	} {
		var got *rmq.Error
		if assert.ErrorAs(t, dial.Error(test.err), &got, test.says) {
			assert.Equal(t, test.code, got.Code, got.Message)
			assert.Contains(t, got.Message, test.says)
			if test.field != "" {
				assert.Equal(t, test.field, got.Field, got.Message)
				assert.Contains(t, got.Message, test.field)
			}
		}
	}
	f.RequireNothingToPull(queue)

	// The limits themselves are allowed.
	require.NoError(t, send(func(r *request) { r.MessageId, r.Key, r.MessageBody = x(128), x(128), make([]byte, spec.MaxBody) }))
	assert.Len(t, f.Pull(queue, 1)[0].Body, spec.MaxBody)
}

func errorOf[Reply any](_ Reply, err error) error { return err }

func TestErrorsAndLogsHoldNoSQLSecretOrBody(t *testing.T) {
	t.Parallel()
	const body, urlSecret = "card-4111111111111111", "key-in-url"
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		f := harness.Own(t, harness.Config{Database: kind, Broker: harness.UsualBroker, Env: append(quickTicks(), "RMQ_LOG_LEVEL=debug")})
		var shown []string

		// Nothing listens at the endpoint.
		down := rmq.Endpoint{URL: "http://" + servertest.FreeAddr(t) + "/?key=" + urlSecret, Secret: signingSecret}
		queue := f.Declare(rmq.Queue{
			Check:  rmq.Check{Endpoint: down, After: moment, MaxAttempts: 1, Timeout: rmq.Duration(time.Minute)},
			Target: rmq.Target{Endpoint: down}, Resend: []rmq.Duration{},
		})
		m := rmq.Message{Queue: queue, Body: []byte(body)}
		for _, id := range []string{f.Prepare(m), f.Send(m)} {
			f.AwaitReason(id, "connection refused")
			for _, event := range f.Message(id).Timeline {
				shown = append(shown, event.Detail)
			}
		}

		f.Tables(t).RefuseBodies()
		refuse := func(token string) {
			_, err := f.RMQ.SaveAndSendMessage(t.Context(), &rmqpb.SendRequest{Token: token, ConsumerQueue: queue, MessageBody: m.Body})
			require.Error(t, err)
			shown = append(shown, err.Error())
		}
		f.Until("the database's refusal is logged", func() bool { // a busy service may turn a call away before that
			refuse(f.Token)
			return strings.Contains(f.Logs(), `"level":"ERROR"`)
		})
		refuse("wrong-" + urlSecret)
		f.Services[0].Stop()

		private := []string{
			body, hex.EncodeToString(m.Body), urlSecret, signingSecret, f.Token, f.SchedulerToken,
			"INSERT ", "SELECT ", "UPDATE ",
		}
		for _, server := range []string{f.Broker.URL, f.DB} {
			parsed, err := url.Parse(server)
			require.NoError(t, err)
			if password, ok := parsed.User.Password(); ok {
				private = append(private, password)
			}
		}
		everything := strings.Join(shown, "\n") + f.Logs()
		for _, text := range private {
			assert.NotContains(t, everything, text)
		}
	})
}
