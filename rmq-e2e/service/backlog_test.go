package service_test

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// heldQueue returns a queue whose messages wait in the broker, unanswered for longer than they may be.
func heldQueue(f *harness.Fixture, settings rmq.Queue, count int) (queue string, ids []string) {
	f.Helper()
	if queue = f.Declare(settings); settings.Target.Exchange == "" {
		f.AwaitBrokerQueue(queue)
	}
	ids = f.CommitMany(count, rmq.Message{Queue: queue})
	awaitHeld(f, 1, ids...)
	return queue, ids
}

// awaitHeld waits until each message is held on the given attempt.
func awaitHeld(f *harness.Fixture, attempt int32, ids ...string) {
	f.Helper()
	for _, id := range ids {
		f.Until(fmt.Sprint("the message is held on attempt ", attempt), func() bool {
			return f.AwaitReason(id, "held: it is probably still waiting").Attempts == attempt
		})
	}
}

func TestAbsentConsumersCauseNoCopyAndNoDeath(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		// With no resend at all, the first acknowledgement timeout would be death.
		schedule := rmq.Queue{Resend: []rmq.Duration{moment, moment}, AckTimeout: 10 * moment}
		retried, retriedIDs := heldQueue(f, schedule, 10)
		single, singleIDs := heldQueue(f, rmq.Queue{Resend: []rmq.Duration{}, AckTimeout: 10 * moment}, 10)
		behind := f.Broker.Queue(nil)
		target := rmq.Target{Exchange: f.Broker.Exchange(map[string]string{"": behind}), Queue: behind}
		exchange, exchangeIDs := heldQueue(f, rmq.Queue{Target: target, DoneOn: rmq.DoneOnConsumer, Resend: []rmq.Duration{}, AckTimeout: 10 * moment}, 10)

		// Meanwhile the sweeps take a later message that is not held through the whole retry schedule.
		schedule.Target = harness.PullTarget
		unheld := f.Declare(schedule)
		marker := f.Commit(rmq.Message{Queue: unheld})
		f.Pull(unheld, 3)
		f.Await(rmq.Dead, marker)

		f.RequireState(rmq.Sent, exchangeIDs...)
		f.Consume(exchange, nil)
		f.Await(rmq.Done, exchangeIDs...)

		for queue, ids := range map[string][]string{retried: retriedIDs, single: singleIDs} {
			f.RequireState(rmq.Sent, ids...)
			for _, id := range ids {
				assert.EqualValues(t, 1, f.Message(id).Summary.Attempts)
			}
			assert.ElementsMatch(t, ids, takeIDs(f, queue))
			f.Ack(ids...)
		}
	})
}

func TestPurgedOrDeletedQueueIsRefilled(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue, ids := heldQueue(f, rmq.Queue{Resend: []rmq.Duration{moment, moment}, AckTimeout: 4 * moment}, 10)
		f.Broker.Do(func(channel *amqp.Channel) error {
			_, err := channel.QueuePurge(queue, false)
			return err
		})
		awaitHeld(f, 2, ids...)
		f.Broker.Delete(queue)
		awaitHeld(f, 3, ids...)
		assert.ElementsMatch(t, ids, takeIDs(f, queue))
	})
}

func TestOvertakenMessageIsResentDespiteABacklog(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{Resend: []rmq.Duration{moment}, AckTimeout: 4 * moment})
		var ids []string
		for range 3 {
			ids = append(ids, f.Commit(rmq.Message{Queue: queue}))
			f.Await(rmq.Sent, ids...)
		}
		lost, answered, waiting := ids[0], ids[1], ids[2]
		f.Broker.Do(func(channel *amqp.Channel) error {
			for _, id := range []string{lost, answered} {
				got, _, err := channel.Get(queue, true)
				require.NoError(t, err)
				require.Equal(t, id, got.MessageId)
			}
			return nil
		})
		f.Ack(answered)

		awaitHeld(f, 2, lost)
		awaitHeld(f, 1, waiting)
		assert.Equal(t, []string{waiting, lost}, takeIDs(f, queue))
	})
}
