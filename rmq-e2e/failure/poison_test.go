package failure_test

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-service/servertest"
)

// Every message here has one attempt, so neither the wait nor the bad neighbour may cost it any.
func TestLateBrokerThatRefusesOneMessageGetsAllTheOthers(t *testing.T) {
	t.Parallel()
	broker := servertest.NewPrivate(t, "rabbitmq")
	broker.Config = "max_message_size = 65536" // a larger one closes the channel, with all that is in flight on it
	f := start(t, harness.Config{AMQP: []string{broker.URL}})
	queue := f.declare(rmq.Queue{Name: "orders", Resend: []rmq.Duration{}})
	f.consume(queue)
	sendAll := func() []string {
		ops := []rmq.Op{rmq.SendOp(rmq.Message{Queue: queue, Body: noise(100_000)})}
		for range 1000 {
			ops = append(ops, rmq.SendOp(rmq.Message{Queue: queue, Body: []byte("good")}))
		}
		return f.batch(ops...)
	}
	check := func(ids []string) {
		f.await(rmq.Done, ids[1:]...)
		f.await(rmq.Dead, ids[0])
		assert.Contains(t, f.reason(ids[0]), "size")
	}

	early := sendAll()
	broker.Start()
	check(early)
	check(sendAll()) // these go out from memory
}

// crasherVariable turns the test binary into a consumer that the body poison ends.
const (
	crasherVariable = "FAILURE_CRASHER"
	poison          = "poison"
	lastWords       = "crashing now"
)

type crasher struct {
	Queue, Token string
	Addrs, AMQP  []string
}

func consumeAndCrash(settings string) error {
	var c crasher
	if err := json.Unmarshal([]byte(settings), &c); err != nil {
		return err
	}
	client, err := rmq.New(rmq.Config{Addrs: c.Addrs, AMQP: c.AMQP, Token: c.Token})
	if err != nil {
		return err
	}
	return client.Consume(context.Background(), rmq.ConsumerConfig{Queue: c.Queue}, func(_ context.Context, d *rmq.Delivery) error {
		if string(d.Body) == poison {
			os.Stdout.WriteString(lastWords + "\n")
			os.Exit(1)
		}
		time.Sleep(10 * time.Millisecond) // so that the crash takes neighbours with it
		return nil
	})
}

func TestMessageThatCrashesItsConsumerEndsDeadAndItsNeighboursDoNot(t *testing.T) {
	t.Parallel()
	system := start(t, harness.Config{AMQP: []string{servertest.SharedBroker(t).URL}}).System
	for _, target := range []rmq.Target{{Kind: rmq.TargetRabbitMQ}, {Kind: rmq.TargetPull}} {
		t.Run(string(target.Kind), func(t *testing.T) {
			t.Parallel()
			f := attach(t, system)
			queue := f.declare(rmq.Queue{Target: target, Resend: []rmq.Duration{0, 0, 0}, AckTimeout: 3 * second})
			before := f.send(queue, 10)
			bad := f.batch(rmq.SendOp(rmq.Message{Queue: queue, Body: []byte(poison)}))[0]
			neighbours := slices.Concat(before, f.send(queue, 20))

			self, err := os.Executable()
			require.NoError(t, err)
			settings, err := json.Marshal(crasher{Queue: queue, Token: f.Token, Addrs: f.Addrs(), AMQP: f.AMQP})
			require.NoError(t, err)
			consumer := harness.NewProcess(t, self)
			consumer.Env = []string{crasherVariable + "=" + string(settings)}
			for deadline := time.Now().Add(harness.Patience); f.states(bad)[bad] != rmq.Dead || !consumer.Running(); time.Sleep(harness.Poll) {
				require.True(t, time.Now().Before(deadline), "the message is never given up")
				if !consumer.Running() {
					consumer.Launch()
				}
			}
			f.await(rmq.Done, neighbours...)
			assert.Contains(t, f.reason(bad), "no acknowledgement")
			assert.GreaterOrEqual(t, strings.Count(consumer.Log(), lastWords), 2)
		})
	}
}
