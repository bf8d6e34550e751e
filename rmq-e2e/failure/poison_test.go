package failure_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// Every message here has one attempt, so neither the wait nor the bad neighbour may cost it any.
func TestLateBrokerThatRefusesOneMessageGetsAllTheOthers(t *testing.T) {
	t.Parallel()
	broker := servertest.NewPrivate(t, "rabbitmq")
	broker.Config = "max_message_size = 65536" // a larger one closes the channel, with all that is in flight on it
	f := start(t, harness.Config{AMQP: []string{broker.URL}, Race: true})
	queue := f.Declare(rmq.Queue{Name: "orders", Resend: []rmq.Duration{}})
	f.Consume(queue, nil)
	sendAll := func() []string {
		ops := []rmq.Op{rmq.SendOp(rmq.Message{Queue: queue, Body: noise(100_000)})}
		for range 1000 {
			ops = append(ops, rmq.SendOp(rmq.Message{Queue: queue, Body: []byte("good")}))
		}
		return f.Batch(ops...)
	}
	check := func(ids []string) {
		f.Await(rmq.Done, ids[1:]...)
		f.Await(rmq.Dead, ids[0])
		assert.Contains(t, f.Message(ids[0]).Summary.Reason, "size")
	}

	early := sendAll()
	broker.Start()
	check(early)
	check(sendAll()) // these go out from memory
}
