package integration_test

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
	"github.com/reliable-message/rmq/rmq-service/internal/target/amqpbroker"
)

func shared(t *testing.T) (*servertest.Broker, *publisher) {
	t.Helper()
	t.Parallel()
	broker := servertest.SharedBroker(t)
	return broker, connect(t, broker.URL)
}

func TestBadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{
		"", "127.0.0.1:5672", "amqp:///vhost", "http://user:s3cret@127.0.0.1", "amqp://user:s3cret@127.0.0.1:port",
		"amqp://user:s3cret%zz@127.0.0.1", "amqp://user:s3cret/x@127.0.0.1", "amqp://user:123/s3cret@127.0.0.1",
		"amqp://user:s3cret @127.0.0.1",
	} {
		_, err := amqpbroker.New(amqpbroker.Config{URLs: []string{"amqp://127.0.0.1", url}})
		require.ErrorContains(t, err, "broker URL 2 must look like", url)
		assert.NotContains(t, err.Error(), "s3cret")
	}
	_, err := amqpbroker.New(amqpbroker.Config{})
	require.ErrorContains(t, err, "no broker URL")
	_, err = amqpbroker.New(amqpbroker.Config{URLs: []string{"amqp://127.0.0.1"}, TLS: &tls.Config{}})
	require.ErrorContains(t, err, "must start with amqps://")
}

func TestWrongPasswordShowsInTheStatusWithoutThePassword(t *testing.T) {
	t.Parallel()
	_, address, _ := strings.Cut(servertest.SharedBroker(t).URL, "@")
	p := start(t, amqpbroker.Config{URLs: []string{"amqp://nobody:s3cret@" + address}})
	p.awaitStatus("username or password not allowed")
	assert.NotContains(t, p.Status().Error(), "s3cret")
}

func TestMissingQueueBecomesAQuorumQueueWithThePersistentMessage(t *testing.T) {
	broker, p := shared(t)
	queue := broker.Name()
	assert.Equal(t, amqpbroker.Depth{Missing: true}, p.depth(queue))

	p.confirm(amqpbroker.Publishing{
		Queue: queue, MessageID: "id-1", ContentType: "text/plain", Body: []byte("\x00\xff"),
		Headers: amqp.Table{"name": "值", "number": int64(1) << 40},
	})

	// The broker refuses this unless every property and argument is the same.
	broker.Do(func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(queue, true, false, false, false, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 2147483647})
		return err
	})
	got := broker.Take(queue)[0]
	assert.Equal(t, "id-1", got.MessageId)
	assert.Equal(t, "text/plain", got.ContentType)
	assert.Equal(t, []byte("\x00\xff"), got.Body)
	assert.Equal(t, amqp.Persistent, got.DeliveryMode)
	assert.Equal(t, "值", got.Headers["name"])
	assert.Equal(t, int64(1)<<40, got.Headers["number"])
}

func TestExistingQueueIsUsedAsItIsAndKeepsTheOrder(t *testing.T) {
	broker, p := shared(t)
	queue := broker.Queue(amqp.Table{"x-message-ttl": int32(3_600_000)})
	require.NoError(t, p.Ensure(t.Context(), queue, nil))
	p.confirm(toQueue(queue, 1500)...)

	next := 0
	for _, delivery := range broker.Take(queue) {
		id, err := strconv.Atoi(delivery.MessageId)
		require.NoError(t, err)
		require.LessOrEqual(t, id, next, "a message overtook another")
		next = max(next, id+1)
	}
	assert.Equal(t, 1500, next)
}

func TestDeletedQueueIsCreatedAgainAtNoCost(t *testing.T) {
	broker, p := shared(t)
	queue := broker.Name()
	for range 3 {
		broker.Delete(queue)
		p.confirm(toQueue(queue, 200)...)
		assert.Len(t, takeIDs(broker, queue), 200)
	}
}

func TestInspectCountsReadyMessagesAndConsumers(t *testing.T) {
	broker, p := shared(t)
	queue := broker.Queue(nil)
	broker.Do(func(channel *amqp.Channel) error {
		require.NoError(t, channel.Qos(1, 0, false))
		deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
		require.NoError(t, err)
		p.confirm(toQueue(queue, 3)...)
		<-deliveries
		assert.Equal(t, amqpbroker.Depth{Ready: 2, Consumers: 1}, p.depth(queue))
		return nil
	})
	for _, name := range []string{"", strings.Repeat("q", 256)} {
		_, err := p.Inspect(t.Context(), name)
		require.ErrorContains(t, err, "1 to 255 bytes")
	}
}

func TestReplicasCanEnsureOneQueueAtOnce(t *testing.T) {
	broker, p := shared(t)
	queue := broker.Name()
	var callers sync.WaitGroup
	for _, replica := range slices.Repeat([]*publisher{p, connect(t, broker.URL), connect(t, broker.URL)}, 10) {
		callers.Go(func() {
			err := context.DeadlineExceeded
			for errors.Is(err, context.DeadlineExceeded) {
				err = replica.Ensure(t.Context(), queue, nil)
			}
			assert.NoError(t, err)
		})
	}
	callers.Wait()
	assert.False(t, p.depth(queue).Missing)
}

func TestQueueThatCannotBeCreatedRefusesItsMessages(t *testing.T) {
	_, p := shared(t)
	requireAll(t, p.answers(toQueue("amq.reserved", 100)...), target.Refused, "ACCESS_REFUSED")
}

func TestOnlyTheUnroutableMessageIsRefusedEvenWithoutAnID(t *testing.T) {
	broker, p := shared(t)
	queue, exchange := broker.Queue(nil), broker.Name()
	broker.Do(func(channel *amqp.Channel) error {
		require.NoError(t, channel.ExchangeDeclare(exchange, amqp.ExchangeHeaders, false, false, false, false, nil))
		return channel.QueueBind(queue, "", exchange, false, amqp.Table{"route": "1"})
	})
	for _, id := range []string{"", "shared"} {
		messages := make([]amqpbroker.Publishing, 600)
		for i := range messages {
			headers := amqp.Table{"route": strconv.Itoa(i % 3), "attempt": 1}
			messages[i] = amqpbroker.Publishing{Exchange: exchange, MessageID: id, Headers: headers, Body: []byte("same")}
		}
		for i, outcome := range p.answers(messages...) {
			if i%3 == 1 {
				require.Equal(t, target.Outcome{Kind: target.Confirmed}, outcome)
			} else {
				requireAll(t, []target.Outcome{outcome}, target.Refused, "NO_ROUTE")
			}
		}
	}
}

func TestMissingExchangeRefusesAThousandMessagesAndNoOther(t *testing.T) {
	broker, p := shared(t)
	queue := broker.Queue(nil)
	exchange := broker.Exchange(map[string]string{"key": queue})
	messages := copies(1000, amqpbroker.Publishing{Exchange: exchange, RoutingKey: "key"})
	p.confirm(messages...)

	broker.Delete(exchange)
	others := p.begin(toQueue(queue, 100)...)
	requireAll(t, p.answers(messages...), target.Refused, "NOT_FOUND - no exchange")
	for _, outcome := range others() {
		require.NotEqual(t, target.Refused, outcome.Kind, outcome.Reason)
	}

	broker.Do(func(channel *amqp.Channel) error {
		require.NoError(t, channel.ExchangeDeclare(exchange, amqp.ExchangeFanout, false, false, false, false, nil))
		return channel.QueueBind(queue, "", exchange, false, nil)
	})
	p.confirm(messages...)
	assert.EqualValues(t, 1, p.readies.Load())
}

func TestFullQueueRefusesOnlyItsOwnMessages(t *testing.T) {
	broker, p := shared(t)
	full := broker.Queue(amqp.Table{"x-max-length": int32(0), "x-overflow": "reject-publish"})
	exchange := broker.Exchange(map[string]string{"0": full, "1": broker.Queue(amqp.Table{"x-queue-type": "quorum"})})
	messages := copies(600, amqpbroker.Publishing{Exchange: exchange})
	for i := range messages {
		messages[i].RoutingKey = strconv.Itoa(i % 2)
	}
	for i, outcome := range p.answers(messages...) {
		require.Equal(t, []target.OutcomeKind{target.Refused, target.Confirmed}[i%2], outcome.Kind, "message %d: %s", i, outcome.Reason)
	}
}

func TestFullQueueRefusesWhetherOrNotItEverTookAMessage(t *testing.T) {
	broker, p := shared(t)
	for _, length := range []int{0, 2} {
		queue := broker.Queue(amqp.Table{"x-max-length": int32(length), "x-overflow": "reject-publish"})
		if length > 0 {
			p.confirm(toQueue(queue, length)...)
		}
		requireAll(t, p.answers(toQueue(queue, 20)...), target.Refused, "basic.nack")
	}
}

func TestMessageThatAMQPCannotCarryLeavesTheConnectionAlone(t *testing.T) {
	broker, p := shared(t)
	queue, long := broker.Queue(nil), strings.Repeat("x", 256)
	for reason, message := range map[string]amqpbroker.Publishing{
		"either a queue or an exchange": {},
		"is 256 bytes":                  {Queue: queue, MessageID: long},
		"is 257 bytes":                  {Queue: queue, Headers: amqp.Table{long + "x": "value"}},
		"unsupported type uint":         {Queue: queue, Headers: amqp.Table{"name": uint(1)}},
		"frame_max":                     {Queue: queue, Headers: amqp.Table{"name": strings.Repeat(long, 1000)}},
	} {
		requireAll(t, p.once(message), target.Refused, reason)
	}
	p.confirm(toQueue(queue, 1)...)
	assert.EqualValues(t, 1, p.readies.Load())
}

func TestCloseWaitsForOutstandingConfirms(t *testing.T) {
	broker, p := shared(t)
	messages := toQueue(broker.Queue(nil), 50)
	outcomes := p.begin(messages...)
	require.NoError(t, p.Close(t.Context()))
	requireAll(t, outcomes(), target.Confirmed, "")

	assert.False(t, p.Ready())
	requireAll(t, p.once(messages...), target.Unreachable, "closed")
	require.ErrorContains(t, p.Ensure(t.Context(), "any", nil), "closed")
}
