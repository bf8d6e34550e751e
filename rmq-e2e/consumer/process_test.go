package consumer_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// workerVariable turns the test binary into a consumer with the default settings.
const workerVariable = "CONSUMER_TEST_WORKER"

// What a worker's handler does depends on the body.
const (
	crashes = "crashes"
	// A slow message takes a second, so that a crash meets it running.
	slow = "slow"
	// A message that waits never returns.
	waits = "waits"
	// padding makes a body large, and is not printed.
	padding = "~"
)

type worker struct {
	Queues, Addrs, AMQP []string
	Token               string
}

func work(settings string) error {
	var w worker
	if err := json.Unmarshal([]byte(settings), &w); err != nil {
		return err
	}
	client, err := rmq.New(rmq.Config{Addrs: w.Addrs, AMQP: w.AMQP, Token: w.Token})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(context.Background())
	for _, queue := range w.Queues {
		group.Go(func() error {
			return client.Consume(ctx, rmq.ConsumerConfig{Queue: queue}, func(ctx context.Context, d *rmq.Delivery) error {
				d.Body = bytes.TrimRight(d.Body, padding)
				fmt.Printf("started %s\n", d.Body)
				switch kind, _, _ := strings.Cut(string(d.Body), " "); kind {
				case crashes:
					os.Exit(1)
				case slow:
					time.Sleep(time.Second)
				case waits:
					<-ctx.Done()
				}
				fmt.Printf("finished %s\n", d.Body)
				return nil
			})
		})
	}
	return group.Wait()
}

func (f *fixture) consumerToken() string {
	token, err := f.admin.CreateToken(f.Context(), &adminpb.ApiTokenRequest{Token: f.system.Token, Name: rmq.NewID(), Roles: []string{"consumer"}})
	require.NoError(f, err)
	return token.Secret
}

// worker prepares a process with a token of its own, which may only consume.
func (f *fixture) worker(queues ...string) *harness.Process {
	settings, err := json.Marshal(worker{Queues: queues, Token: f.consumerToken(), Addrs: f.system.Addrs(), AMQP: f.system.AMQP})
	require.NoError(f, err)
	self, err := os.Executable()
	require.NoError(f, err)
	p := harness.NewProcess(f.T, self)
	p.Env = []string{workerVariable + "=" + string(settings)}
	return p
}

// handleAtFullConcurrency consumes what is left of a queue. Its handlers return only once all of them run at once.
func (f *fixture) handleAtFullConcurrency(queue string, count int) []string {
	var started runs
	gate := f.gate()
	f.consume(rmq.ConsumerConfig{Queue: queue}, gate.holding(&started))
	f.awaitRuns(&started, rmq.DefaultConcurrency)
	gate.open()
	f.awaitRuns(&started, count)
	return started.all()
}

func restartCostsNoAttemptAndNoConcurrency(f *fixture) {
	queue := f.declare(rmq.Queue{})
	var quick, before runs
	gate := f.gate()
	hold := gate.holding(&before)
	ctx, stop := context.WithCancel(f.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() {
		stopped <- f.client.Consume(ctx, rmq.ConsumerConfig{Queue: queue}, func(ctx context.Context, d *rmq.Delivery) error {
			if string(d.Body) == "quick" {
				return quick.handle(ctx, d)
			}
			return hold(ctx, d)
		})
	}()
	f.send(queue, slices.Repeat([]string{"quick"}, 50)...) // so that it fetches ahead
	f.awaitRuns(&quick, 50)
	f.send(queue, numbered(80)...)
	f.awaitRuns(&before, rmq.DefaultConcurrency)
	stop()

	// Its successor gets what it had not started, while it still drains.
	after := f.handleAtFullConcurrency(queue, 80-rmq.DefaultConcurrency)
	assert.ElementsMatch(f, numbered(80), append(before.all(), after...))
	gate.open()
	require.NoError(f, <-stopped)
	require.Empty(f, f.awaitSettled(queue))
}

func killCostsNoAttemptAndNoConcurrency(f *fixture) {
	queue := f.declare(rmq.Queue{AckTimeout: 3 * second})
	bodies := slice.Map(numbered(rmq.DefaultConcurrency), func(body string) string { return waits + " " + body })
	ids := f.send(queue, bodies...)
	p := f.worker(queue)
	p.Launch()
	f.until("all have started", func() bool { return strings.Count(p.Log(), "started") == len(bodies) })
	if f.way != doneOnBroker {
		f.until("one is leased", func() bool { return f.message(ids[0]).Next.Code == admin.NextRunning })
	}
	p.Kill()
	assert.ElementsMatch(f, bodies, f.handleAtFullConcurrency(queue, len(bodies)))
	require.Empty(f, f.awaitSettled(queue))
}

func onlyTheMessageThatCrashesItsProcessDies(f *fixture) {
	// This is the default limit of RabbitMQ 4, and holds on earlier ones too.
	queue := f.declare(rmq.Queue{Name: f.existingQueue(amqp.Table{"x-delivery-limit": int32(20)}), AckTimeout: 2 * second})
	other := f.declare(rmq.Queue{AckTimeout: 2 * second})
	good := append(numbered(100), slow+" one", slow+" two")
	f.send(queue, append([]string{crashes}, good[:100]...)...)
	f.send(other, good[100:]...)
	p := f.worker(queue, other)
	f.until("the culprit is dead and the others have finished", func() bool {
		if !p.Running() {
			p.Launch()
		}
		log := p.Log()
		return len(f.inState(queue, rmq.Dead)) > 0 && len(f.inState(queue, rmq.Ready, rmq.Sent))+len(f.inState(other, rmq.Ready, rmq.Sent)) == 0 &&
			!slices.ContainsFunc(good, func(body string) bool { return !strings.Contains(log, "finished "+body) })
	})
	require.Empty(f, f.inState(other, rmq.Dead))
	dead := f.inState(queue, rmq.Dead)
	require.Len(f, dead, 1)
	assert.Equal(f, crashes, f.message(dead[0].ID).Body)
	assert.Contains(f, dead[0].Reason, "may have crashed it")
}

func anotherQueuesCrashesLoseAndMultiplyNothing(f *fixture) {
	const limit = 3
	queue := f.declare(rmq.Queue{Name: f.existingQueue(amqp.Table{"x-delivery-limit": int32(limit)}), AckTimeout: 2 * second})
	crashing := f.declare(rmq.Queue{})
	f.send(crashing, slices.Repeat([]string{crashes}, 200)...)
	good := slice.Map(numbered(8), func(body string) string { return slow + " " + body })
	f.send(queue, slice.Map(good, func(body string) string { return body + strings.Repeat(padding, 256<<10) })...)
	crasher := f.worker(queue, crashing)
	for range 2 * limit {
		crasher.Launch()
		require.Error(f, crasher.Wait())
	}
	p := f.worker(queue)
	p.Launch()
	f.until("all have finished", func() bool {
		log := crasher.Log() + p.Log()
		return !slices.ContainsFunc(good, func(body string) bool { return !strings.Contains(log, "finished "+body) })
	})
	require.Empty(f, f.awaitSettled(queue))
	assert.LessOrEqual(f, len(f.inState(queue, rmq.Done)), len(good))
}
