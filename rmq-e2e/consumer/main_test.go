package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const second = rmq.Duration(time.Second)

var errNotNow = errors.New("not now")

func TestMain(m *testing.M) {
	if settings := os.Getenv(workerVariable); settings != "" {
		log.Panic(work(settings))
	}
	harness.Main(m)
}

// A way is how a queue's messages reach a consumer.
type way string

const (
	acknowledged way = "acknowledged"
	pulled       way = "pulled"
	doneOnBroker way = "done-on-broker"
	direct       way = "direct"
	exchange     way = "exchange"
)

// inEachWay runs a test for each of the ways, on both brokers. The tests share a system for each broker.
func inEachWay(t *testing.T, ways []way, test func(*testing.T, *harness.Fixture, way)) {
	t.Parallel()
	for _, broker := range []harness.Broker{harness.UsualBroker, harness.RabbitMQ4} {
		for _, w := range ways {
			if w == pulled && broker != harness.UsualBroker {
				continue
			}
			t.Run(string(broker)+"/"+string(w), func(t *testing.T) {
				t.Parallel()
				test(t, harness.Shared(t, harness.Config{Broker: broker, Env: []string{"RMQ_TICK=200ms"}, Race: true}), w)
			})
		}
	}
}

// declare sets q up for this way. A message has one attempt unless q says otherwise, so any that is spent shows.
func (w way) declare(f *harness.Fixture, q rmq.Queue) string {
	f.Helper()
	if q.Resend == nil {
		q.Resend = []rmq.Duration{}
	}
	switch w {
	case pulled:
		q.Target = harness.PullTarget
	case exchange:
		q.Target.Exchange = f.Broker.Exchange(nil)
	case doneOnBroker:
		q.DoneOn = rmq.DoneOnBroker
	}
	queue := f.Declare(q)
	if w != pulled && w != exchange {
		f.AwaitBrokerQueue(queue)
	}
	return queue
}

func (w way) op(m rmq.Message) rmq.Op {
	if w == direct {
		return rmq.SendDirectOp(m)
	}
	return rmq.SendOp(m)
}

func (w way) send(f *harness.Fixture, queue string, bodies ...string) (ids []string) {
	f.Helper()
	return f.Batch(slice.Map(bodies, func(body string) rmq.Op { return w.op(rmq.Message{Queue: queue, Body: []byte(body)}) })...)
}

// existingQueue makes a quorum queue as someone else would have: on RabbitMQ 4, it drops a message after 20 deliveries.
func existingQueue(f *harness.Fixture, arguments amqp.Table) string {
	arguments[amqp.QueueTypeArg] = amqp.QueueTypeQuorum
	return f.Broker.Queue(arguments)
}

func numbered(count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, fmt.Sprintf("message-%03d", i))
	}
	return bodies
}

func inState(f *harness.Fixture, queue string, states ...rmq.State) []*adminpb.MessageSummary {
	f.Helper()
	page := harness.Must(f, f.Admin.SearchMessages, &adminpb.SearchRequest{Token: f.Token, Filter: &adminpb.Filter{Queue: queue}, Limit: 1000})
	return slices.DeleteFunc(page.Items, func(m *adminpb.MessageSummary) bool { return !slices.Contains(states, rmq.State(m.State)) })
}

// awaitSettled waits until none of a queue's messages is on its way, and returns the dead ones.
func awaitSettled(f *harness.Fixture, queue string) []*adminpb.MessageSummary {
	f.Helper()
	f.Until("no message is on its way", func() bool { return len(inState(f, queue, rmq.Ready, rmq.Sent)) == 0 })
	return inState(f, queue, rmq.Dead)
}

// gate holds handlers until it is opened, or the test ends.
type gate struct {
	context.Context
	open context.CancelFunc
}

func newGate(f *harness.Fixture) gate {
	ctx, open := context.WithCancel(f.Context())
	f.Cleanup(open)
	return gate{ctx, open}
}

func (g gate) hold(context.Context, *rmq.Delivery) error {
	<-g.Done()
	return nil
}

func (g gate) holdAllBut(body string) rmq.Handler {
	return func(ctx context.Context, d *rmq.Delivery) error {
		if string(d.Body) == body {
			return nil
		}
		return g.hold(ctx, d)
	}
}
