package consumer_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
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

// newWorker prepares a process with a token of its own, which may only consume.
func newWorker(f *harness.Fixture, queues ...string) *harness.Process {
	return harness.NewWorker(f.TB, workerVariable, worker{Queues: queues, Token: f.NewToken(rmq.NewID(), "consumer"), Addrs: f.Addrs(), AMQP: f.AMQP})
}

// handleAtFullConcurrency consumes what is left of a queue. Its handlers return only once all of them run at once.
func handleAtFullConcurrency(f *harness.Fixture, queue string, count int) []string {
	gate := newGate(f)
	started := f.Consume(queue, gate.hold)
	started.Await(rmq.DefaultConcurrency)
	gate.open()
	started.Await(count)
	return started.Bodies()
}

func TestRestartCostsNoAttemptAndNoConcurrency(t *testing.T) {
	inEachWay(t, []way{acknowledged, pulled, doneOnBroker}, func(t *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{})
		gate := newGate(f)
		first := f.Consume(queue, gate.holdAllBut("quick"))
		w.send(f, queue, slices.Repeat([]string{"quick"}, 50)...) // so that it fetches ahead
		first.Await(50)
		w.send(f, queue, numbered(80)...)
		first.Await(50 + rmq.DefaultConcurrency)
		var draining sync.WaitGroup
		draining.Go(first.Stop)

		// Its successor gets what it had not started, while it still drains.
		after := handleAtFullConcurrency(f, queue, 80-rmq.DefaultConcurrency)
		assert.ElementsMatch(t, numbered(80), append(first.Bodies()[50:], after...))
		gate.open()
		draining.Wait()
		require.Empty(t, awaitSettled(f, queue))
	})
}

func TestKillCostsNoAttemptAndNoConcurrency(t *testing.T) {
	inEachWay(t, []way{acknowledged, pulled, doneOnBroker}, func(t *testing.T, f *harness.Fixture, w way) {
		queue := w.declare(f, rmq.Queue{AckTimeout: 3 * second})
		bodies := slice.Map(numbered(rmq.DefaultConcurrency), func(body string) string { return waits + " " + body })
		ids := w.send(f, queue, bodies...)
		p := newWorker(f, queue)
		p.Launch()
		f.Until("all have started", func() bool { return strings.Count(p.Log(), "started") == len(bodies) })
		if w != doneOnBroker {
			f.Until("one is leased", func() bool { return f.Message(ids[0]).Next.Code == admin.NextRunning })
		}
		p.Kill()
		assert.ElementsMatch(t, bodies, handleAtFullConcurrency(f, queue, len(bodies)))
		require.Empty(t, awaitSettled(f, queue))
	})
}

func TestOnlyTheMessageThatCrashesItsProcessDies(t *testing.T) {
	inEachWay(t, []way{acknowledged, pulled, doneOnBroker, direct}, func(t *testing.T, f *harness.Fixture, w way) {
		// This is the default limit of RabbitMQ 4, and holds on earlier ones too.
		queue := w.declare(f, rmq.Queue{Name: existingQueue(f, amqp.Table{"x-delivery-limit": int32(20)}), AckTimeout: 2 * second})
		other := w.declare(f, rmq.Queue{AckTimeout: 2 * second})
		good := append(numbered(100), slow+" one", slow+" two")
		w.send(f, queue, append([]string{crashes}, good[:100]...)...)
		w.send(f, other, good[100:]...)
		p := newWorker(f, queue, other)
		f.Until("the culprit is dead and the others have finished", func() bool {
			if !p.Running() {
				p.Launch()
			}
			log := p.Log()
			return len(inState(f, queue, rmq.Dead)) > 0 && len(inState(f, queue, rmq.Ready, rmq.Sent))+len(inState(f, other, rmq.Ready, rmq.Sent)) == 0 &&
				!slices.ContainsFunc(good, func(body string) bool { return !strings.Contains(log, "finished "+body) })
		})
		require.Empty(t, inState(f, other, rmq.Dead))
		dead := inState(f, queue, rmq.Dead)
		require.Len(t, dead, 1)
		assert.Equal(t, crashes, string(f.Message(dead[0].Id).Content.Body))
		assert.Contains(t, dead[0].Reason, "may have crashed it")
	})
}

func TestAnotherQueuesCrashesLoseAndMultiplyNothing(t *testing.T) {
	inEachWay(t, []way{doneOnBroker, direct}, func(t *testing.T, f *harness.Fixture, w way) {
		const limit = 3
		queue := w.declare(f, rmq.Queue{Name: existingQueue(f, amqp.Table{"x-delivery-limit": int32(limit)}), AckTimeout: 2 * second})
		crashing := w.declare(f, rmq.Queue{})
		w.send(f, crashing, slices.Repeat([]string{crashes}, 200)...)
		good := slice.Map(numbered(8), func(body string) string { return slow + " " + body })
		w.send(f, queue, slice.Map(good, func(body string) string { return body + strings.Repeat(padding, 256<<10) })...)
		crasher := newWorker(f, queue, crashing)
		for range 2 * limit {
			crasher.Launch()
			require.Error(t, crasher.Wait())
		}
		p := newWorker(f, queue)
		p.Launch()
		f.Until("all have finished", func() bool {
			log := crasher.Log() + p.Log()
			return !slices.ContainsFunc(good, func(body string) bool { return !strings.Contains(log, "finished "+body) })
		})
		require.Empty(t, awaitSettled(f, queue))
		assert.LessOrEqual(t, len(inState(f, queue, rmq.Done)), len(good))
	})
}
