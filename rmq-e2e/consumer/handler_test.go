package consumer_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func TestHandlerSeesTheMessageAndItsOutcomesCount(t *testing.T) {
	inEachWay(t, []way{acknowledged, pulled, doneOnBroker, direct, exchange}, func(t *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{Resend: []rmq.Duration{0, 0, 0, 0}})
		seen := make(chan rmq.Delivery, 10)
		var replayed atomic.Bool
		config, bystander := rmq.ConsumerConfig{Queue: queue}, ""
		if w == exchange {
			config.BrokerQueue, bystander = bindTwoQueues(f, queue)
		}
		f.ConsumeWith(f.Client, config, func(_ context.Context, d *rmq.Delivery) error {
			kept := *d
			kept.Body, kept.Headers = bytes.Clone(d.Body), maps.Clone(d.Headers)
			d.Body[0], d.Headers["h"] = '!', "changed" // a later attempt must not see this
			switch seen <- kept; {
			case replayed.Load():
				return nil
			case d.Attempt == 1:
				return errNotNow
			case d.Attempt == 2:
				panic("bug")
			}
			return rmq.Permanent(errors.New("never"))
		})
		m := rmq.Message{Queue: queue, Key: "k", Body: []byte(`{}`), Headers: map[string]string{"h": "v"}}
		id := f.Batch(w.op(m))[0]
		expect := func(attempt int) {
			d := harness.Receive(t, seen)
			require.Equal(t, rmq.Delivery{
				ID: id, OriginID: id, Queue: queue, Key: "k", Body: m.Body, ContentType: "application/json", Headers: m.Headers, Attempt: attempt,
				Number: d.Number, Redelivered: d.Redelivered,
			}, d)
		}
		for attempt := 1; attempt <= 3; attempt++ {
			expect(attempt)
		}
		dead := awaitSettled(f, queue)
		require.Len(t, dead, 1)
		require.Equal(t, "never", dead[0].Reason)

		replayed.Store(true)
		f.Operate(admin.ActionResend, dead[0].Id)
		expect(1)
		require.Empty(t, awaitSettled(f, queue))
		if w == exchange {
			require.Len(t, f.Broker.Take(bystander), 1, "one queue's retries do not reach another")
		}
	})
}

func TestHungHandlerCostsOnePlaceAndEndsAtItsTimeout(t *testing.T) {
	inEachWay(t, []way{acknowledged, pulled, doneOnBroker}, func(t *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{Resend: []rmq.Duration{0}})
		gate := newGate(f)
		config := rmq.ConsumerConfig{Queue: queue, Concurrency: 2, HandlerTimeout: 2 * time.Second}
		started := f.ConsumeWith(f.Client, config, func(ctx context.Context, d *rmq.Delivery) error {
			if string(d.Body) == "hangs" {
				return cmp.Or(gate.hold(ctx, d), errNotNow)
			}
			return nil
		})
		id := w.send(f, queue, "hangs")[0]
		started.Await(1)
		w.send(f, queue, numbered(100)...)
		started.Await(102)
		f.Await(rmq.Dead, id)
		assert.Contains(t, f.Message(id).Summary.Reason, "timed out after 2s")
		assert.Len(t, slices.DeleteFunc(started.Bodies(), func(body string) bool { return body != "hangs" }), 2)
	})
}

func TestHeldWorkIsNotResent(t *testing.T) {
	inEachWay(t, []way{acknowledged, pulled}, func(t *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{AckTimeout: 3 * second})
		gate := newGate(f)
		started := f.ConsumeWith(f.Client, rmq.ConsumerConfig{Queue: queue, Name: "till#7"}, gate.hold)
		ids := w.send(f, queue, numbered(40)...)
		started.Await(rmq.DefaultConcurrency)

		awaitAckTimeout(f, 9*second)
		running := slices.DeleteFunc(slice.Map(ids, f.Message), func(m *adminpb.MessageDetail) bool { return m.Next.Code != admin.NextRunning })
		require.Len(t, running, rmq.DefaultConcurrency)
		assert.Equal(t, "till#7", running[0].Next.Consumer)
		gate.open()
		require.Empty(t, awaitSettled(f, queue))
		assert.ElementsMatch(t, numbered(40), started.Bodies())
	})
}

func TestHeldWorkOutlastsTheBrokersConsumerTimeout(t *testing.T) {
	inEachWay(t, []way{acknowledged, doneOnBroker}, func(t *testing.T, f *harness.Fixture, w way) {
		arguments := amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum, "x-consumer-timeout": int32(14_000)}
		queue := w.declare(f, rmq.Queue{Name: f.Broker.Queue(arguments)})
		var warnings atomic.Int32
		client := f.ClientWith(func(cfg *rmq.Config) {
			cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
				if a.Key == slog.MessageKey {
					warnings.Add(1)
				}
				return a
			}}))
		})
		gate := newGate(f)
		started := f.ConsumeWith(client, rmq.ConsumerConfig{Queue: queue, Concurrency: 2}, gate.hold)
		w.send(f, queue, numbered(5)...)
		started.Await(2)
		if f.AMQP[0] != servertest.SharedBroker(t).URL {
			awaitConsumerTimeout(f, f.Broker.Queue(arguments))
		} else { // it may be too old to know the queue's argument
			awaitAckTimeout(f, 14*second)
		}

		overview := harness.Must(t, f.Admin.GetOverview, &adminpb.OverviewRequest{Token: f.Token, Queue: queue})
		if broker := overview.Queues[0].Broker; broker != nil {
			assert.Equal(t, &adminpb.BrokerQueue{Depth: 3, Consumers: 1}, broker)
		}
		gate.open()
		started.Await(5)
		require.Empty(t, awaitSettled(f, queue))
		assert.ElementsMatch(t, numbered(5), started.Bodies())
		assert.Zero(t, warnings.Load(), "the consumer logged something")
	})
}

func TestLostBrokerRepeatsNoRunningHandler(t *testing.T) {
	inEachWay(t, []way{acknowledged}, func(t *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{})
		link := servertest.NewLink(t, f.Broker.URL)
		gate := newGate(f)
		started := f.ConsumeWith(f.ClientWith(func(cfg *rmq.Config) { cfg.AMQP = []string{link.URL} }), rmq.ConsumerConfig{Queue: queue}, gate.hold)
		for _, id := range w.send(f, queue, numbered(4)...) {
			f.Until("it is leased", func() bool { return f.Message(id).Next.Code == admin.NextRunning })
		}
		link.Restore() // it closes the connection
		w.send(f, queue, "later")
		started.Await(5)
		gate.open()
		require.Empty(t, awaitSettled(f, queue))
		assert.ElementsMatch(t, append(numbered(4), "later"), started.Bodies())
	})
}

func TestDiscardedMessageDoesNotStart(t *testing.T) {
	inEachWay(t, []way{acknowledged, pulled}, func(t *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{})
		gate := newGate(f)
		started := f.ConsumeWith(f.Client, rmq.ConsumerConfig{Queue: queue, Concurrency: 1}, func(ctx context.Context, d *rmq.Delivery) error {
			if string(d.Body) == "slow" {
				return gate.hold(ctx, d)
			}
			return nil
		})
		w.send(f, queue, "quick") // so that the consumer fetches ahead
		started.Await(1)
		ids := w.send(f, queue, append([]string{"slow"}, numbered(40)...)...)
		f.Until("the slow one runs", func() bool { return slices.Contains(started.Bodies(), "slow") })
		early := started.Bodies()
		for _, id := range ids[1:] { // some wait in the consumer, and the others where it would fetch them
			if f.State(id) != rmq.Done {
				f.Operate(admin.ActionDiscard, id)
			}
		}
		w.send(f, queue, "last")
		time.Sleep(time.Second) // the promise holds from one second after the discard
		gate.open()
		require.Empty(t, awaitSettled(f, queue))
		assert.Equal(t, append(early, "last"), started.Bodies())
	})
}

func TestBusyConsumerLeavesWorkToAnother(t *testing.T) {
	inEachWay(t, []way{acknowledged, pulled, doneOnBroker}, func(t *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{})
		busy := f.ConsumeWith(f.Client, rmq.ConsumerConfig{Queue: queue, Concurrency: 2}, newGate(f).holdAllBut("quick"))
		w.send(f, queue, slices.Repeat([]string{"quick"}, 100)...)
		busy.Await(100)
		w.send(f, queue, numbered(30)...)
		busy.Await(102)
		other := f.Consume(queue, nil)
		other.Await(28)
		assert.ElementsMatch(t, numbered(30), append(busy.Bodies()[100:], other.Bodies()...))
	})
}

func TestLargeBodiesStayInTheBroker(t *testing.T) {
	inEachWay(t, []way{acknowledged}, func(_ *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{Name: f.Broker.Queue(nil)})
		var small, large atomic.Int32
		gate := newGate(f)
		f.ConsumeWith(f.Client, rmq.ConsumerConfig{Queue: queue, Concurrency: 4, Prefetch: 256}, func(_ context.Context, d *rmq.Delivery) error {
			if len(d.Body) < 100 {
				small.Add(1)
				return nil
			}
			<-gate.Done()
			large.Add(1)
			return nil
		})
		w.send(f, queue, numbered(200)...)
		f.Until("the prefetch has grown", func() bool { return small.Load() == 200 })
		f.Broker.Do(func(channel *amqp.Channel) (err error) {
			for i := 0; i < 24 && err == nil; i++ {
				err = channel.Publish("", queue, false, false, amqp.Publishing{Body: make([]byte, 4<<20)})
			}
			f.Until("most wait in the broker", func() bool {
				found, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
				return err == nil && found.Messages >= 24-4-8
			})
			return err
		})
		gate.open()
		f.Until("all are handled", func() bool { return large.Load() == 24 })
	})
}

func TestNewQueueKeepsWhatAnyClientRequeues(t *testing.T) {
	inEachWay(t, []way{doneOnBroker}, func(_ *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{})
		w.send(f, queue, "x")
		for range 25 {
			f.Broker.Do(func(channel *amqp.Channel) error {
				f.Until("the message is there", func() bool {
					_, found, err := channel.Get(queue, false)
					return found && err == nil
				})
				return nil // closing the channel requeues it
			})
		}
	})
}

func TestAnotherPublishersMessagesAreKeptApart(t *testing.T) {
	inEachWay(t, []way{doneOnBroker}, func(t *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{Name: existingQueue(f, amqp.Table{}), Resend: []rmq.Duration{0}})
		retried := f.NewArrivals()
		var refused atomic.Int32
		consumer := f.Consume(queue, func(_ context.Context, d *rmq.Delivery) error {
			switch {
			case len(d.Body) == 0 && refused.Add(1) == 1, len(d.Body) > 0 && d.Attempt == 1:
				return errNotNow
			case d.ID != "same":
				return errors.New("another id")
			}
			retried.Add(d)
			return nil
		})
		f.Broker.Do(func(channel *amqp.Channel) (err error) {
			for _, body := range []string{"one", "two", ""} { // RMQ cannot store an empty body
				err = cmp.Or(err, channel.Publish("", queue, false, false, amqp.Publishing{MessageId: "same", CorrelationId: "\x00\xff", Body: []byte(body)}))
			}
			return err
		})
		retried.Await(3)
		consumer.Stop()
		assert.ElementsMatch(t, []string{"one", "two", ""}, retried.Bodies())
		assert.Empty(t, f.Broker.Take(queue))
	})
}

func TestHandedOverMessageFollowsANewTarget(t *testing.T) {
	inEachWay(t, []way{doneOnBroker}, func(t *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{Resend: []rmq.Duration{3 * second}})
		failed := f.Consume(queue, func(context.Context, *rmq.Delivery) error {
			_, err := f.Client.PatchQueue(t.Context(), rmq.QueuePatch{Name: queue, Paused: new(true)})
			return cmp.Or(err, errNotNow)
		})
		id := w.send(f, queue, "x")[0]
		failed.Await(1)
		failed.Stop()
		f.Declare(rmq.Queue{Name: queue, Target: harness.PullTarget, DoneOn: rmq.DoneOnConsumer, Paused: new(false)})
		f.Consume(queue, nil).Await(1)
		require.Empty(t, awaitSettled(f, queue))
		assert.EqualValues(t, 2, f.Message(id).Summary.Attempts)
	})
}

func TestMadeUpMessageReturnsOnlyToItsMaker(t *testing.T) {
	inEachWay(t, []way{direct}, func(t *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{})
		w.send(f, queue, "pay 1")
		sent := f.Broker.Take(queue)[0]
		maker := f.NewToken(rmq.NewID(), "consumer")
		for _, body := range []string{"pay 9", "pay 1"} {
			id := sent.Headers["x-rmq-direct-id"].(string)
			if body != "pay 1" {
				id += "-other"
			}
			held := harness.Must(t, f.RMQ.HandOverMessage, &rmqpb.HandOverRequest{
				Token: maker, BrokerQueue: queue, Seal: sent.Headers["x-rmq-seal"].(string),
				Message: &rmqpb.SendRequest{MessageId: id, ConsumerQueue: queue, ContentType: sent.ContentType, MessageBody: []byte(body)},
			})
			harness.Must(t, f.RMQ.FailMessage, &rmqpb.FailRequest{Token: maker, MessageId: held.MessageId, Delivery: held.Delivery, Release: true})
		}
		started := f.Consume(queue, nil)
		f.Until("the real one is done", func() bool { return len(inState(f, queue, rmq.Done)) > 0 })
		assert.Equal(t, []string{"pay 1"}, started.Bodies())
		assert.Equal(t, admin.NextHandedOver, f.Message(inState(f, queue, rmq.Ready)[0].Id).Next.Code)
	})
}

// bindTwoQueues binds the RabbitMQ queue that a test consumes, and another, to a queue's exchange.
func bindTwoQueues(f *harness.Fixture, queue string) (consumed, bystander string) {
	q, err := f.Client.GetQueue(f.Context(), queue)
	require.NoError(f, err)
	consumed, bystander = f.Broker.Queue(nil), f.Broker.Queue(nil)
	f.Broker.Do(func(channel *amqp.Channel) error {
		return cmp.Or(channel.QueueBind(consumed, "", q.Target.Exchange, false, nil), channel.QueueBind(bystander, "", q.Target.Exchange, false, nil))
	})
	return consumed, bystander
}

// awaitAckTimeout returns once RMQ has given up on a message that goes out now and that nobody answers.
func awaitAckTimeout(f *harness.Fixture, timeout rmq.Duration) {
	f.Helper()
	queue := f.Declare(rmq.Queue{Target: harness.PullTarget, Resend: []rmq.Duration{}, AckTimeout: timeout})
	marker := f.Send(rmq.Message{Queue: queue})
	f.Pull(queue, 1)
	f.Await(rmq.Dead, marker)
}

// awaitConsumerTimeout returns once the broker has dropped a consumer that begins to hold a message now.
func awaitConsumerTimeout(f *harness.Fixture, brokerQueue string) {
	f.Helper()
	f.Declare(rmq.Queue{Name: brokerQueue, DoneOn: rmq.DoneOnBroker})
	f.Send(rmq.Message{Queue: brokerQueue})
	f.Broker.Do(func(channel *amqp.Channel) error {
		deliveries, err := channel.Consume(brokerQueue, "", false, false, false, false, nil)
		require.NoError(f, err)
		require.NotEmpty(f, harness.Receive(f, deliveries).Body)
		harness.Receive(f, deliveries) // the channel closes, or the message comes again
		return nil
	})
}
