package service_test

import (
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// heldQueue returns a queue whose messages wait in the broker, unanswered for longer than they may be.
func (w *world) heldQueue(settings rmq.Queue, count int) (queue string, ids []string) {
	w.Helper()
	queue = w.queue(settings)
	ids = w.commitMany(count, rmq.Message{Queue: queue})
	w.awaitHeld(1, ids...)
	return queue, ids
}

// awaitHeld waits until each message is held on the given attempt.
func (w *world) awaitHeld(attempt int32, ids ...string) {
	w.Helper()
	for _, id := range ids {
		for deadline := time.Now().Add(harness.Patience); w.awaitReason(id, "held: it is probably still waiting").Attempts != attempt; time.Sleep(glance) {
			require.True(w, time.Now().Before(deadline), "not held on attempt %d: %v", attempt, w.message(id))
		}
	}
}

func absentConsumersCauseNoCopyAndNoDeath(w *world) {
	// With no resend at all, the first silence would be death.
	ladder, ladderIDs := w.heldQueue(rmq.Queue{Resend: []rmq.Duration{moment, moment}, AckTimeout: 10 * moment}, 10)
	single, singleIDs := w.heldQueue(rmq.Queue{Resend: []rmq.Duration{}, AckTimeout: 10 * moment}, 10)
	behind := w.broker.Queue(nil)
	target := rmq.Target{Exchange: w.broker.Exchange(map[string]string{"": behind}), Queue: behind}
	exchange, exchangeIDs := w.heldQueue(rmq.Queue{Target: target, DoneOn: rmq.DoneOnConsumer, Resend: []rmq.Duration{}, AckTimeout: 10 * moment}, 10)
	time.Sleep(3 * time.Second) // twice the whole ladder

	w.requireState(rmq.Sent, exchangeIDs...)
	w.consume(exchange, nil)
	w.await(rmq.Done, exchangeIDs...)

	for queue, ids := range map[string][]string{ladder: ladderIDs, single: singleIDs} {
		w.requireState(rmq.Sent, ids...)
		for _, id := range ids {
			assert.EqualValues(w, 1, w.message(id).Summary.Attempts)
		}
		assert.ElementsMatch(w, ids, w.takeIDs(queue))
		w.ack(ids...)
	}
}

func purgedOrDeletedQueueIsRefilled(w *world) {
	queue, ids := w.heldQueue(rmq.Queue{Resend: []rmq.Duration{moment, moment}, AckTimeout: 4 * moment}, 10)
	w.broker.Do(func(channel *amqp.Channel) error {
		_, err := channel.QueuePurge(queue, false)
		return err
	})
	w.awaitHeld(2, ids...)
	w.broker.Delete(queue)
	w.awaitHeld(3, ids...)
	assert.ElementsMatch(w, ids, w.takeIDs(queue))
}

func overtakenMessageIsResentDespiteABacklog(w *world) {
	queue := w.queue(rmq.Queue{Resend: []rmq.Duration{moment}, AckTimeout: 4 * moment})
	var ids []string
	for range 3 {
		ids = append(ids, w.commit(rmq.Message{Queue: queue}))
		w.await(rmq.Sent, ids...)
	}
	lost, answered, waiting := ids[0], ids[1], ids[2]
	w.broker.Do(func(channel *amqp.Channel) error {
		for _, id := range []string{lost, answered} {
			got, _, err := channel.Get(queue, true)
			require.NoError(w, err)
			require.Equal(w, id, got.MessageId)
		}
		return nil
	})
	w.ack(answered)

	w.awaitHeld(2, lost)
	w.awaitHeld(1, waiting)
	assert.Equal(w, []string{waiting, lost}, w.takeIDs(queue))
}
