package failure_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// awkwardMessages have ids that some collation equates, and text that some SQL dialect alters.
func awkwardMessages(queue string) (messages []rmq.Message) {
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	bodies := []string{string(everyByte), "\x00", "a\x00b\x00", "\xff\xfe\xc3(", "支付 💸", `\x00 \\ \' '' ? ?0 $1 %s`, " ", "\r\n", `{"a": 1.0, "a": "\u0000"}`}
	for i, text := range []string{
		"order", "Order", "ORDER", "order ", "order  ", " order", "ordér", "orde\u0301r", "ss", "ß", "💸", "💰", "订单", "1", "01", "1.0",
		`a\`, `a\\`, `a'`, `a''`, `a"`, "a?", "a?0", "a%", "a_", "NULL", "{a,b}",
	} {
		messages = append(messages, rmq.Message{
			ID: queue + text, Queue: queue, Key: text, RoutingKey: text, ContentType: text, Body: []byte(bodies[i%len(bodies)]),
			Headers: map[string]string{text: text, "nul": "a\x00b", "empty": "", "place": fmt.Sprint(i)},
		})
	}
	return messages
}

func TestDataComesBackExactly(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		f := start(t, harness.Config{Database: kind, Broker: harness.UsualBroker})
		brokered, pulled := f.Declare(rmq.Queue{Ordered: true}), f.Declare(rmq.Queue{Target: harness.PullTarget})
		messages := append(awkwardMessages(brokered), awkwardMessages(pulled)...)
		// Three are the most that fit into one request with their ids, and more than a MariaDB statement takes.
		for _, queue := range []string{brokered, pulled, pulled} {
			messages = append(messages, rmq.Message{ID: rmq.NewID(), Queue: queue, Body: noise(spec.MaxBody)})
		}
		ids := f.Batch(slice.Map(messages, rmq.PrepareOp)...)

		f.Services[0].Crash() // from here on, everything comes from the database
		assert.Len(t, f.States(ids...), len(messages))
		f.Confirm(ids...)
		received := map[string]harness.Consumer{brokered: f.Consume(brokered, nil), pulled: f.Consume(pulled, nil)}
		f.Await(rmq.Done, ids...)
		for _, m := range messages {
			d := lastCopy(t, received[m.Queue], m.ID)
			assert.True(t, bytes.Equal(m.Body, d.Body), "the body of %q", m.ID)
			assert.Equal(t, []string{m.Key, m.RoutingKey, spec.ContentTypeOf(m.ContentType, m.Properties, m.Body)}, []string{d.Key, d.RoutingKey, d.ContentType})
			assert.Equal(t, m.Headers, d.Headers)
		}

		// No database keeps these apart from other ids, so they are refused.
		for _, id := range []string{"order\x00", "order\xff"} {
			harness.Refused(t, spec.Invalid, f.RMQ.SaveAndSendMessage, &rmqpb.SendRequest{Token: f.Token, ConsumerQueue: pulled, MessageId: id, MessageBody: []byte("x")})
		}
	})
}
