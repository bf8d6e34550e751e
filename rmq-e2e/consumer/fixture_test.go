package consumer_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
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
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
)

const second = rmq.Duration(time.Second)

var errNotNow = errors.New("not now")

func TestMain(m *testing.M) {
	if settings := os.Getenv(workerVariable); settings != "" {
		log.Panic(work(settings))
	}
	servertest.AllowParallel(64) // most of these tests wait for a lease
	m.Run()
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

// TestConsumer shares two brokers, and a system beside each, among all promises.
func TestConsumer(t *testing.T) {
	promises := []struct {
		name string
		test func(*fixture)
		ways []way
	}{
		{"HandlerSeesTheMessageAndItsOutcomesCount", handlerSeesTheMessageAndItsOutcomesCount, []way{acknowledged, pulled, doneOnBroker, direct, exchange}},
		{"HungHandlerCostsOnePlaceAndEndsAtItsTimeout", hungHandlerCostsOnePlaceAndEndsAtItsTimeout, []way{acknowledged, pulled, doneOnBroker}},
		{"HeldWorkIsNotResent", heldWorkIsNotResent, []way{acknowledged, pulled}},
		{"HeldWorkOutlastsTheBrokersConsumerTimeout", heldWorkOutlastsTheBrokersConsumerTimeout, []way{acknowledged, doneOnBroker}},
		{"LostBrokerRepeatsNoRunningHandler", lostBrokerRepeatsNoRunningHandler, []way{acknowledged}},
		{"RestartCostsNoAttemptAndNoConcurrency", restartCostsNoAttemptAndNoConcurrency, []way{acknowledged, pulled, doneOnBroker}},
		{"KillCostsNoAttemptAndNoConcurrency", killCostsNoAttemptAndNoConcurrency, []way{acknowledged, pulled, doneOnBroker}},
		{"OnlyTheMessageThatCrashesItsProcessDies", onlyTheMessageThatCrashesItsProcessDies, []way{acknowledged, pulled, doneOnBroker, direct}},
		{"AnotherQueuesCrashesLoseAndMultiplyNothing", anotherQueuesCrashesLoseAndMultiplyNothing, []way{doneOnBroker, direct}},
		{"HandedOverMessageFollowsANewTarget", handedOverMessageFollowsANewTarget, []way{doneOnBroker}},
		{"MadeUpMessageReturnsOnlyToItsMaker", madeUpMessageReturnsOnlyToItsMaker, []way{direct}},
		{"DiscardedMessageDoesNotStart", discardedMessageDoesNotStart, []way{acknowledged, pulled}},
		{"BusyConsumerLeavesWorkToAnother", busyConsumerLeavesWorkToAnother, []way{acknowledged, pulled, doneOnBroker}},
		{"LargeBodiesStayInTheBroker", largeBodiesStayInTheBroker, []way{acknowledged}},
		{"NewQueueKeepsWhatAnyClientRequeues", newQueueKeepsWhatAnyClientRequeues, []way{doneOnBroker}},
		{"AnotherPublishersMessagesAreKeptApart", anotherPublishersMessagesAreKeptApart, []way{doneOnBroker}},
	}
	for _, name := range []string{"usual", "rabbitmq4"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			broker := servertest.SharedBroker
			if name == "rabbitmq4" {
				private := servertest.NewRabbitMQ4(t)
				private.Start()
				private.Control("eval", "application:set_env(rabbit, channel_tick_interval, 500).") // how often it looks for timeouts
				broker = private.Broker
			}
			system := harness.Start(t, harness.Config{AMQP: []string{broker(t).URL}, Env: []string{"RMQ_TICK=200ms"}})
			for _, promise := range promises {
				for _, w := range promise.ways {
					if w == pulled && name != "usual" {
						continue
					}
					t.Run(promise.name+"/"+string(w), func(t *testing.T) {
						t.Parallel()
						promise.test(&fixture{T: t, system: system, client: system.Client(t), admin: system.AdminStub(t), broker: broker(t), way: w})
					})
				}
			}
		})
	}
}

type fixture struct {
	*testing.T
	system *harness.System
	client *rmq.Client
	admin  adminservice.Client
	broker *servertest.Broker
	way    way
	// bystander is another queue behind the exchange, and brokerQueue the one that is consumed.
	brokerQueue, bystander string
}

// declare returns a new queue's name. A message has one attempt unless q says otherwise, so any that is spent shows.
func (f *fixture) declare(q rmq.Queue) string {
	f.Helper()
	q.Name = cmp.Or(q.Name, f.broker.Name())
	if q.Resend == nil {
		q.Resend = []rmq.Duration{}
	}
	switch f.way {
	case acknowledged, direct:
	case pulled:
		q.Target.Kind = rmq.TargetPull
	case doneOnBroker:
		q.DoneOn = rmq.DoneOnBroker
	case exchange:
		f.brokerQueue, f.bystander = f.broker.Queue(nil), f.broker.Queue(nil)
		q.Target.Exchange = f.broker.Exchange(map[string]string{"": f.brokerQueue})
		f.broker.Do(func(channel *amqp.Channel) error {
			return channel.QueueBind(f.bystander, "", q.Target.Exchange, false, nil)
		})
	}
	_, err := f.client.DeclareQueue(f.Context(), q)
	require.NoError(f, err)
	return q.Name
}

// existingQueue makes a quorum queue as someone else would have: on RabbitMQ 4, it drops a message after 20 deliveries.
func (f *fixture) existingQueue(arguments amqp.Table) string {
	arguments[amqp.QueueTypeArg] = amqp.QueueTypeQuorum
	return f.broker.Queue(arguments)
}

func (f *fixture) op(m rmq.Message) rmq.Op {
	if f.way == direct {
		return rmq.SendDirectOp(m)
	}
	return rmq.SendOp(m)
}

func (f *fixture) send(queue string, bodies ...string) (ids []string) {
	f.Helper()
	results, err := f.client.Batch(f.Context(), slice.Map(bodies, func(body string) rmq.Op {
		return f.op(rmq.Message{Queue: queue, Body: []byte(body)})
	})...)
	require.NoError(f, err)
	return slice.Map(results, func(r rmq.Result) string { return r.ID })
}

func numbered(count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, fmt.Sprintf("message-%03d", i))
	}
	return bodies
}

// consume runs a consumer until stop is called or the test ends. It must then return nil.
func (f *fixture) consume(cfg rmq.ConsumerConfig, handler rmq.Handler) (stop func()) {
	return f.consumeWith(f.client, cfg, handler)
}

func (f *fixture) consumeWith(client *rmq.Client, cfg rmq.ConsumerConfig, handler rmq.Handler) (stop func()) {
	ctx, cancel := context.WithCancel(f.Context())
	result := make(chan error, 1)
	cfg.BrokerQueue = f.brokerQueue
	go func() { result <- client.Consume(ctx, cfg, handler) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(f, <-result)
	})
	f.Cleanup(stop)
	return stop
}

func (f *fixture) clientWith(change func(*rmq.Config)) *rmq.Client {
	cfg := f.system.ClientConfig()
	change(&cfg)
	client, err := rmq.New(cfg)
	require.NoError(f, err)
	f.Cleanup(func() { require.NoError(f, client.Close()) })
	return client
}

func (f *fixture) until(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(harness.Patience); !holds(); time.Sleep(4 * harness.Poll) {
		require.True(f, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}

func (f *fixture) message(id string) admin.Message {
	f.Helper()
	reply, err := f.admin.GetMessage(f.Context(), &rmqpb.MessageRequest{Token: f.system.Token, MessageId: id})
	require.NoError(f, err)
	return admin.DecodeMessage(reply)
}

func (f *fixture) inState(queue string, states ...rmq.State) []admin.Summary {
	f.Helper()
	page, err := f.admin.SearchMessages(f.Context(), &adminpb.SearchRequest{Token: f.system.Token, Filter: &adminpb.Filter{Queue: queue}, Limit: 1000})
	require.NoError(f, err)
	return slices.DeleteFunc(slice.Map(page.Items, admin.DecodeSummary), func(m admin.Summary) bool { return !slices.Contains(states, m.State) })
}

// awaitSettled waits until none of a queue's messages is on its way, and returns the dead ones.
func (f *fixture) awaitSettled(queue string) []admin.Summary {
	f.Helper()
	f.until("no message is on its way", func() bool { return len(f.inState(queue, rmq.Ready, rmq.Sent)) == 0 })
	return f.inState(queue, rmq.Dead)
}

func (f *fixture) operate(action, id string) {
	f.Helper()
	_, err := f.admin.ActOnMessage(f.Context(), &adminpb.ActionRequest{Token: f.system.Token, MessageId: id, Action: action})
	require.NoError(f, err)
}

// runs counts a handler's starts by body.
type runs struct {
	mu     sync.Mutex
	bodies []string
}

func (r *runs) note(d *rmq.Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bodies = append(r.bodies, string(d.Body))
}

func (r *runs) handle(_ context.Context, d *rmq.Delivery) error {
	r.note(d)
	return nil
}

func (r *runs) all() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.bodies)
}

func (f *fixture) awaitRuns(r *runs, count int) {
	f.Helper()
	f.until(fmt.Sprint(count, " handlers have started"), func() bool { return len(r.all()) >= count })
}

// gate holds handlers until it is opened, or the test ends.
type gate struct {
	context.Context
	open context.CancelFunc
}

func (f *fixture) gate() gate {
	ctx, open := context.WithCancel(f.Context())
	f.Cleanup(open)
	return gate{ctx, open}
}

func (g gate) holding(r *runs) rmq.Handler {
	return func(_ context.Context, d *rmq.Delivery) error {
		r.note(d)
		<-g.Done()
		return nil
	}
}
