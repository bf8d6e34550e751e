package failure_test

import (
	"context"
	"flag"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

var (
	floodTime  = flag.Duration("flood", time.Second, "the least time that an overload lasts")
	purgedRows = flag.Int("rows", 3000, "how many rows are purged under traffic")
)

func TestMain(m *testing.M) {
	servertest.AllowParallel(12)
	m.Run()
}

const second = rmq.Duration(time.Second)

// fixture is a running system with a client.
type fixture struct {
	*harness.System
	t      *testing.T
	client *rmq.Client
}

func start(t *testing.T, config harness.Config) fixture {
	t.Helper()
	config.Env = append(config.Env, "RMQ_TICK=200ms", "RMQ_PURGE_EVERY=200ms")
	return attach(t, harness.Start(t, config))
}

func attach(t *testing.T, system *harness.System) fixture {
	config := system.ClientConfig()
	config.Timeout = harness.Patience
	client, err := rmq.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return fixture{System: system, t: t, client: client}
}

// declare returns the queue's name, which is new unless q has one.
func (f fixture) declare(q rmq.Queue) string {
	f.t.Helper()
	if q.Name == "" {
		q.Name = servertest.SharedBroker(f.t).Name()
	}
	_, err := f.client.DeclareQueue(f.t.Context(), q)
	require.NoError(f.t, err)
	return q.Name
}

func (f fixture) batch(ops ...rmq.Op) (ids []string) {
	f.t.Helper()
	results, err := f.client.Batch(f.t.Context(), ops...)
	require.NoError(f.t, err)
	for _, result := range results {
		ids = append(ids, result.ID)
	}
	return ids
}

// send stores count small messages.
func (f fixture) send(queue string, count int) (ids []string) {
	f.t.Helper()
	ops := make([]rmq.Op, count)
	for i := range ops {
		ops[i] = rmq.SendOp(rmq.Message{Queue: queue, Body: []byte("good")})
	}
	return f.batch(ops...)
}

// onEach makes one call for each id.
func (f fixture) onEach(op func(id string) rmq.Op, ids []string) {
	f.t.Helper()
	ops := make([]rmq.Op, len(ids))
	for i, id := range ids {
		ops[i] = op(id)
	}
	f.batch(ops...)
}

func (f fixture) states(ids ...string) map[string]rmq.State {
	f.t.Helper()
	states, err := f.client.States(f.t.Context(), ids...)
	require.NoError(f.t, err)
	return states
}

func (f fixture) await(want rmq.State, ids ...string) {
	f.t.Helper()
	for deadline := time.Now().Add(harness.Patience); len(ids) > 0; time.Sleep(4 * harness.Poll) {
		states := f.states(ids...)
		for len(ids) > 0 && states[ids[0]] == want {
			ids = ids[1:]
		}
		if len(ids) > 0 && (states[ids[0]] == rmq.Dead || time.Now().After(deadline)) {
			f.t.Fatalf("%q is %s (%s), and should become %s", ids[0], states[ids[0]], f.reason(ids[0]), want)
		}
	}
}

func (f fixture) reason(id string) string {
	f.t.Helper()
	m, err := f.AdminStub(f.t).GetMessage(f.t.Context(), &rmqpb.MessageRequest{Token: f.Token, MessageId: id})
	require.NoError(f.t, err)
	return m.Summary.Reason
}

// consume acknowledges a queue's messages until the test ends, and returns a way to see the last copy of each.
func (f fixture) consume(queue string) (received func(id string) *rmq.Delivery) {
	var copies sync.Map
	stopped := make(chan error)
	go func() {
		stopped <- f.client.Consume(f.t.Context(), rmq.ConsumerConfig{Queue: queue}, func(_ context.Context, d *rmq.Delivery) error {
			copies.Store(d.ID, d)
			return nil
		})
	}()
	f.t.Cleanup(func() { require.NoError(f.t, <-stopped) })
	return func(id string) *rmq.Delivery {
		f.t.Helper()
		d, ok := copies.Load(id)
		require.True(f.t, ok, "%q was never delivered", id)
		return d.(*rmq.Delivery)
	}
}

// repeat runs a step over and over in several goroutines, each until it returns false or stop is called.
func repeat(t *testing.T, goroutines int, step func() bool) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for range goroutines {
		running.Go(func() {
			for more := true; more && ctx.Err() == nil; {
				more = step()
			}
		})
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
