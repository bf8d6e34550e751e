package brokers_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// pikaDeclares declares queues as most consumers do. It returns "ok" or the refusal's code for each.
func pikaDeclares(f *harness.Fixture, queues ...string) []string {
	f.Helper()
	const script = `
import os, sys, pika
connection = pika.BlockingConnection(pika.URLParameters(os.environ["URL"]))
for queue in sys.argv[1:]:
    try:
        connection.channel().queue_declare(queue, durable=True)
        print("ok")
    except pika.exceptions.ChannelClosedByBroker as refusal:
        print(refusal.reply_code)
connection.close()
`
	// Debian's python3-pika serves the system's Python only.
	python := exec.CommandContext(f.Context(), "/usr/bin/python3", append([]string{"-c", script}, queues...)...)
	python.Env = []string{"URL=" + f.AMQP[0]}
	out, err := python.CombinedOutput()
	require.NoError(f, err, "%s", out)
	return strings.Fields(string(out))
}

// inspect returns the zero value for a queue that is missing.
func inspect(f *harness.Fixture, queue string) (found amqp.Queue) {
	f.Broker.Do(func(channel *amqp.Channel) error {
		found, _ = channel.QueueDeclarePassive(queue, true, false, false, false, nil)
		return nil
	})
	return found
}

func awaitConsumer(f *harness.Fixture, queue string) {
	f.Helper()
	f.Until("the queue has a consumer", func() bool { return inspect(f, queue).Consumers > 0 })
}

// awaitHeld waits until a message is held for a backlog, on the given attempt.
func awaitHeld(f *harness.Fixture, attempt int32, id string) {
	f.Helper()
	f.Until(fmt.Sprint("the message is held on attempt ", attempt), func() bool {
		return f.AwaitReason(id, "held: it is probably still waiting").Attempts == attempt
	})
}

func TestAPlainDeclarationFitsAClassicQueueWhoeverMakesIt(t *testing.T) {
	onEachBroker(t, func(t *testing.T, f *harness.Fixture) {
		classic := rmq.Queue{Target: rmq.Target{QueueType: rmq.QueueClassic}, AckTimeout: moment, Resend: []rmq.Duration{moment}}
		byDeclaration, byPublish, byConsumer, bySweep := f.Declare(classic), f.Declare(classic), f.Declare(classic), f.Declare(classic)
		swept := f.Send(rmq.Message{Queue: bySweep})
		f.Await(rmq.Sent, swept)
		for _, queue := range []string{byPublish, byConsumer, bySweep} {
			f.Broker.Delete(queue)
		}
		f.Await(rmq.Sent, f.Send(rmq.Message{Queue: byPublish}))
		f.Consume(byConsumer, nil)
		awaitConsumer(f, byConsumer)
		awaitHeld(f, 2, swept)
		quorum := f.Declare(rmq.Queue{})
		f.AwaitBrokerQueue(quorum)
		require.NotZero(t, inspect(f, byDeclaration))

		byPika := f.Broker.Name()
		require.Equal(t, []string{"ok", "ok", "ok", "ok", "406", "ok"}, pikaDeclares(f, byDeclaration, byPublish, byConsumer, bySweep, quorum, byPika))
		classic.Name = byPika
		f.Consume(f.Declare(classic), nil)
		f.Await(rmq.Done, f.Send(rmq.Message{Queue: byPika}))
		assert.Nil(t, warning(f, admin.WarnQueueMismatch, byPika))
	})
}

func TestAVirtualHostsDefaultTypeAppliesOnlyIfTheSettingSaysSo(t *testing.T) {
	owner := onRabbitMQ4(t)
	owner.PrivateBroker.Control("add_vhost", "replicated", "--default-queue-type", "quorum")
	owner.PrivateBroker.Control("set_permissions", "--vhost", "replicated", "rmq", ".*", ".*", ".*")
	f := through(t, owner, owner.PrivateBroker.URL+"replicated")
	var queues []string
	for _, target := range []rmq.Target{{QueueType: rmq.QueueVhostDefault}, {QueueType: rmq.QueueClassic}, {}} {
		queue := f.Declare(rmq.Queue{Target: target})
		f.Await(rmq.Sent, f.Send(rmq.Message{Queue: queue}))
		queues = append(queues, queue)
	}
	// Here a plain declaration asks for a quorum queue, and one with the default delivery limit.
	require.Equal(t, []string{"ok", "406", "406", "ok"}, pikaDeclares(f, append(queues, "by-pika")...))
	assert.Contains(t, mismatch(f, "by-pika", rmq.Target{QueueType: rmq.QueueClassic}), "type is quorum")
}

// mismatch declares a queue until the overview warns of it, and returns the cause. A busy broker may not answer in time.
func mismatch(f *harness.Fixture, queue string, target rmq.Target) string {
	f.Helper()
	f.Until("the overview warns", func() bool {
		return warning(f, admin.WarnQueueMismatch, f.Declare(rmq.Queue{Name: queue, Target: target})) != nil
	})
	return warning(f, admin.WarnQueueMismatch, queue).Reason
}

func TestAQueueThatDiffersFromItsSettingsIsUsedAndReported(t *testing.T) {
	onEachBroker(t, func(t *testing.T, f *harness.Fixture) {
		classic := rmq.Target{QueueType: rmq.QueueClassic}
		// The broker names only the first argument that differs.
		tuned := func() string {
			return f.Broker.Queue(amqp.Table{"x-message-ttl": int32(3_600_000), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "7", "x-single-active-consumer": true})
		}
		assert.Equal(t, "target.queue_type is quorum, and the RabbitMQ queue's type is classic", mismatch(f, tuned(), rmq.Target{QueueType: rmq.QueueQuorum}))
		assert.Equal(t, "target.max_priority is 5, and the RabbitMQ queue's is not set", mismatch(f, tuned(), rmq.Target{QueueType: rmq.QueueClassic, MaxPriority: 5}))
		for _, q := range []rmq.Queue{{Name: tuned(), Target: classic}, {Name: tuned()}, {Name: f.Broker.Queue(amqp.Table{"x-max-priority": 3}), Target: classic}} {
			assert.Nil(t, warning(f, admin.WarnQueueMismatch, f.Declare(q)))
		}

		queue := f.Declare(rmq.Queue{AckTimeout: moment, Resend: []rmq.Duration{moment}})
		id := f.Send(rmq.Message{Queue: queue})
		f.Await(rmq.Sent, id)
		const cause = "target.queue_type is classic, and the RabbitMQ queue's type is quorum"
		assert.Equal(t, cause, mismatch(f, queue, classic))
		assert.Regexp(t, "WARNING: .*"+cause, command(f, "queue", "declare", queue, "--target-queue-type", "classic"))
		f.Until("the metric is there", func() bool {
			return strings.Contains(metrics(f), `rmq_queue_fault{fault="queue_mismatch",queue="`+queue+`"} 1`)
		})

		f.Broker.Delete(queue)
		awaitHeld(f, 2, id)
		f.Until("the warning is gone", func() bool { return warning(f, admin.WarnQueueMismatch, queue) == nil })
		assert.Equal(t, []string{"ok"}, pikaDeclares(f, queue))
	})
}

func TestALowPriorityWaitsWithoutAResendAndALostHighOneIsResent(t *testing.T) {
	onEachBroker(t, func(t *testing.T, f *harness.Fixture) {
		targets := []rmq.Target{{QueueType: rmq.QueueClassic, MaxPriority: 5}}
		if f.PrivateBroker != nil { // on RabbitMQ 4, a quorum queue has priorities too
			targets = append(targets, rmq.Target{})
		}
		for _, target := range targets {
			queue := f.Declare(rmq.Queue{Target: target, AckTimeout: moment, Resend: []rmq.Duration{moment}})
			send := func(priority int) string {
				id := f.Send(rmq.Message{Queue: queue, Properties: rmq.Properties{Priority: priority}})
				f.Await(rmq.Sent, id)
				return id
			}
			low, lost, answered, waiting := send(0), send(5), send(5), send(5)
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
			assert.ElementsMatch(t, []string{low, waiting, lost}, slice.Map(f.Broker.Take(queue), func(d amqp.Delivery) string { return d.MessageId }))
			f.Ack(low, waiting, lost)
		}
	})
}
