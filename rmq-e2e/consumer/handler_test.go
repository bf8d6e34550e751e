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
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func handlerSeesTheMessageAndItsOutcomesCount(f *fixture) {
	queue := f.declare(rmq.Queue{Resend: []rmq.Duration{0, 0, 0, 0}})
	seen := make(chan rmq.Delivery, 10)
	var replayed atomic.Bool
	f.consume(rmq.ConsumerConfig{Queue: queue}, func(_ context.Context, d *rmq.Delivery) error {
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
	results, err := f.client.Batch(f.Context(), f.op(m))
	require.NoError(f, err)
	expect := func(attempt int) {
		f.until("the handler runs", func() bool { return len(seen) > 0 })
		d := <-seen
		require.Equal(f, rmq.Delivery{
			ID: results[0].ID, Queue: queue, Key: "k", Body: m.Body, ContentType: "application/json", Headers: m.Headers, Attempt: attempt,
			Number: d.Number, Redelivered: d.Redelivered,
		}, d)
	}
	for attempt := 1; attempt <= 3; attempt++ {
		expect(attempt)
	}
	dead := f.awaitSettled(queue)
	require.Len(f, dead, 1)
	require.Equal(f, "never", dead[0].Reason)

	replayed.Store(true)
	f.operate(admin.ActionResend, dead[0].ID)
	expect(1)
	require.Empty(f, f.awaitSettled(queue))
	if f.way == exchange {
		require.Len(f, f.broker.Take(f.bystander), 1, "one queue's retries do not reach another")
	}
}

func hungHandlerCostsOnePlaceAndEndsAtItsTimeout(f *fixture) {
	queue := f.declare(rmq.Queue{Resend: []rmq.Duration{0}})
	var good, hung runs
	hang := f.gate().holding(&hung)
	f.consume(rmq.ConsumerConfig{Queue: queue, Concurrency: 2, HandlerTimeout: 2 * time.Second}, func(ctx context.Context, d *rmq.Delivery) error {
		if string(d.Body) == "hangs" {
			return cmp.Or(hang(ctx, d), errNotNow)
		}
		return good.handle(ctx, d)
	})
	id := f.send(queue, "hangs")[0]
	f.awaitRuns(&hung, 1)
	f.send(queue, numbered(100)...)
	f.awaitRuns(&good, 100)
	f.until("the message is dead", func() bool { return f.message(id).State == rmq.Dead })
	assert.Contains(f, f.message(id).Reason, "timed out after 2s")
	assert.Len(f, hung.all(), 2)
}

func heldWorkIsNotResent(f *fixture) {
	queue := f.declare(rmq.Queue{AckTimeout: 3 * second})
	var started runs
	gate := f.gate()
	f.consume(rmq.ConsumerConfig{Queue: queue, Name: "till#7"}, gate.holding(&started))
	ids := f.send(queue, numbered(40)...)
	f.awaitRuns(&started, rmq.DefaultConcurrency)

	// A message that nobody answers shows when RMQ gives up on one that went out later still.
	abandoned := f.broker.Name()
	_, err := f.client.DeclareQueue(f.Context(), rmq.Queue{Name: abandoned, Target: rmq.Target{Kind: rmq.TargetPull}, Resend: []rmq.Duration{}, AckTimeout: 9 * second})
	require.NoError(f, err)
	f.send(abandoned, "x")
	_, err = f.client.Receive(f.Context(), abandoned, 1, time.Second)
	require.NoError(f, err)
	require.Len(f, f.awaitSettled(abandoned), 1)

	running := slices.DeleteFunc(slice.Map(ids, f.message), func(m admin.Message) bool { return m.Next.Code != admin.NextRunning })
	require.Len(f, running, rmq.DefaultConcurrency)
	assert.Equal(f, "till#7", running[0].Next.Consumer)
	gate.open()
	require.Empty(f, f.awaitSettled(queue))
	assert.ElementsMatch(f, numbered(40), started.all())
}

func heldWorkOutlastsTheBrokersConsumerTimeout(f *fixture) {
	queue := f.declare(rmq.Queue{Name: f.existingQueue(amqp.Table{"x-consumer-timeout": int32(14_000)})})
	var trouble atomic.Int32
	client := f.clientWith(func(cfg *rmq.Config) {
		cfg.Logger = slog.New(slog.NewTextHandler(f.Output(), &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.MessageKey {
				trouble.Add(1)
			}
			return a
		}}))
	})
	var started runs
	gate := f.gate()
	f.consumeWith(client, rmq.ConsumerConfig{Queue: queue, Concurrency: 2}, gate.holding(&started))
	f.send(queue, numbered(5)...)
	f.awaitRuns(&started, 2)
	time.Sleep(16 * time.Second) // the broker's own clock decides

	overview, err := f.admin.GetOverview(f.Context(), &adminpb.OverviewRequest{Token: f.system.Token, Queue: queue})
	require.NoError(f, err)
	if broker := overview.Queues[0].Broker; broker != nil {
		assert.Equal(f, &adminpb.BrokerQueue{Depth: 3, Consumers: 1}, broker)
	}
	gate.open()
	f.awaitRuns(&started, 5)
	require.Empty(f, f.awaitSettled(queue))
	assert.ElementsMatch(f, numbered(5), started.all())
	assert.Zero(f, trouble.Load(), "the consumer logged something")
}

func lostBrokerRepeatsNoRunningHandler(f *fixture) {
	queue := f.declare(rmq.Queue{})
	link := servertest.NewLink(f.T, f.broker.URL)
	var started runs
	gate := f.gate()
	f.consumeWith(f.clientWith(func(cfg *rmq.Config) { cfg.AMQP = []string{link.URL} }), rmq.ConsumerConfig{Queue: queue}, gate.holding(&started))
	for _, id := range f.send(queue, numbered(4)...) {
		f.until("it is leased", func() bool { return f.message(id).Next.Code == admin.NextRunning })
	}
	link.Mend() // it closes the connection
	f.send(queue, "later")
	f.awaitRuns(&started, 5)
	gate.open()
	require.Empty(f, f.awaitSettled(queue))
	assert.ElementsMatch(f, append(numbered(4), "later"), started.all())
}

func discardedMessageDoesNotStart(f *fixture) {
	queue := f.declare(rmq.Queue{})
	var started runs
	gate := f.gate()
	hold := gate.holding(&started)
	f.consume(rmq.ConsumerConfig{Queue: queue, Concurrency: 1}, func(ctx context.Context, d *rmq.Delivery) error {
		if string(d.Body) == "slow" {
			return hold(ctx, d)
		}
		return started.handle(ctx, d)
	})
	f.send(queue, "quick") // so that the consumer fetches ahead
	f.awaitRuns(&started, 1)
	ids := f.send(queue, append([]string{"slow"}, numbered(40)...)...)
	f.until("the slow one runs", func() bool { return slices.Contains(started.all(), "slow") })
	early := started.all()
	for _, id := range ids[1:] { // some wait in the consumer, and the others where it would fetch them
		if f.message(id).State != rmq.Done {
			f.operate(admin.ActionDiscard, id)
		}
	}
	f.send(queue, "last")
	time.Sleep(time.Second) // the promise
	gate.open()
	require.Empty(f, f.awaitSettled(queue))
	assert.Equal(f, append(early, "last"), started.all())
}

func busyConsumerLeavesWorkToAnother(f *fixture) {
	queue := f.declare(rmq.Queue{})
	var quick, slow, other runs
	hold := f.gate().holding(&slow)
	f.consume(rmq.ConsumerConfig{Queue: queue, Concurrency: 2}, func(ctx context.Context, d *rmq.Delivery) error {
		if string(d.Body) == "quick" {
			return quick.handle(ctx, d)
		}
		return hold(ctx, d)
	})
	f.send(queue, slices.Repeat([]string{"quick"}, 100)...)
	f.awaitRuns(&quick, 100)
	f.send(queue, numbered(30)...)
	f.awaitRuns(&slow, 2)
	f.consume(rmq.ConsumerConfig{Queue: queue}, other.handle)
	f.awaitRuns(&other, 28)
	assert.ElementsMatch(f, numbered(30), append(slow.all(), other.all()...))
}

func largeBodiesStayInTheBroker(f *fixture) {
	queue := f.declare(rmq.Queue{Name: f.broker.Queue(nil)})
	var small, large atomic.Int32
	gate := f.gate()
	f.consume(rmq.ConsumerConfig{Queue: queue, Concurrency: 4, Prefetch: 256}, func(_ context.Context, d *rmq.Delivery) error {
		if len(d.Body) < 100 {
			small.Add(1)
			return nil
		}
		<-gate.Done()
		large.Add(1)
		return nil
	})
	f.send(queue, numbered(200)...)
	f.until("the prefetch has grown", func() bool { return small.Load() == 200 })
	f.broker.Do(func(channel *amqp.Channel) (err error) {
		for i := 0; i < 24 && err == nil; i++ {
			err = channel.Publish("", queue, false, false, amqp.Publishing{Body: make([]byte, 4<<20)})
		}
		f.until("most wait in the broker", func() bool {
			found, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
			return err == nil && found.Messages >= 24-4-8
		})
		return err
	})
	gate.open()
	f.until("all are handled", func() bool { return large.Load() == 24 })
}

func newQueueKeepsWhatAnyClientRequeues(f *fixture) {
	queue := f.declare(rmq.Queue{})
	f.send(queue, "x")
	for range 25 {
		f.broker.Do(func(channel *amqp.Channel) error {
			f.until("the message is there", func() bool {
				_, found, err := channel.Get(queue, false)
				return found && err == nil
			})
			return nil // closing the channel requeues it
		})
	}
}

func anotherPublishersMessagesAreKeptApart(f *fixture) {
	queue := f.declare(rmq.Queue{Name: f.existingQueue(amqp.Table{}), Resend: []rmq.Duration{0}})
	var retried runs
	var refused atomic.Int32
	stop := f.consume(rmq.ConsumerConfig{Queue: queue}, func(ctx context.Context, d *rmq.Delivery) error {
		switch {
		case len(d.Body) == 0 && refused.Add(1) == 1, len(d.Body) > 0 && d.Attempt == 1:
			return errNotNow
		case d.ID != "same":
			return errors.New("another id")
		}
		return retried.handle(ctx, d)
	})
	f.broker.Do(func(channel *amqp.Channel) (err error) {
		for _, body := range []string{"one", "two", ""} { // RMQ cannot store an empty body
			err = cmp.Or(err, channel.Publish("", queue, false, false, amqp.Publishing{MessageId: "same", Body: []byte(body)}))
		}
		return err
	})
	f.awaitRuns(&retried, 3)
	stop()
	assert.ElementsMatch(f, []string{"one", "two", ""}, retried.all())
	assert.Empty(f, f.broker.Take(queue))
}

func handedOverMessageFollowsANewTarget(f *fixture) {
	queue := f.declare(rmq.Queue{Resend: []rmq.Duration{3 * second}})
	var failed, after runs
	stop := f.consume(rmq.ConsumerConfig{Queue: queue}, func(_ context.Context, d *rmq.Delivery) error {
		failed.note(d)
		_, err := f.client.PatchQueue(f.Context(), rmq.QueuePatch{Name: queue, Paused: new(true)})
		return cmp.Or(err, errNotNow)
	})
	id := f.send(queue, "x")[0]
	f.awaitRuns(&failed, 1)
	stop()
	_, err := f.client.DeclareQueue(f.Context(), rmq.Queue{Name: queue, Target: rmq.Target{Kind: rmq.TargetPull}, DoneOn: rmq.DoneOnConsumer, Paused: new(false)})
	require.NoError(f, err)
	f.consume(rmq.ConsumerConfig{Queue: queue}, after.handle)
	f.awaitRuns(&after, 1)
	require.Empty(f, f.awaitSettled(queue))
	assert.Equal(f, 2, f.message(id).Attempts)
}

func madeUpMessageReturnsOnlyToItsMaker(f *fixture) {
	queue := f.declare(rmq.Queue{})
	f.send(queue, "pay 1")
	sent := f.broker.Take(queue)[0]
	stub, maker := f.system.Stub(f), f.consumerToken()
	for _, body := range []string{"pay 9", "pay 1"} {
		id := sent.Headers["x-rmq-direct-id"].(string)
		if body != "pay 1" {
			id += "-other"
		}
		held, err := stub.HandOverMessage(f.Context(), &rmqpb.HandOverRequest{
			Token: maker, BrokerQueue: queue, Seal: sent.Headers["x-rmq-seal"].(string),
			Message: &rmqpb.SendRequest{MessageId: id, ConsumerQueue: queue, ContentType: sent.ContentType, MessageBody: []byte(body)},
		})
		require.NoError(f, err)
		_, err = stub.FailMessage(f.Context(), &rmqpb.FailRequest{Token: maker, MessageId: held.MessageId, Delivery: held.Delivery, Release: true})
		require.NoError(f, err)
	}
	var started runs
	f.consume(rmq.ConsumerConfig{Queue: queue}, started.handle)
	f.until("the real one is done", func() bool { return len(f.inState(queue, rmq.Done)) > 0 })
	assert.Equal(f, []string{"pay 1"}, started.all())
	assert.Equal(f, admin.NextHandedOver, f.message(f.inState(queue, rmq.Ready)[0].ID).Next.Code)
}
