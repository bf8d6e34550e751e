package bench

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// fixture adds the clients of a producing and a consuming program, which have default settings, and the cases to measure.
type fixture struct {
	*harness.Fixture
	b                  *testing.B
	db                 *sql.DB
	tables             *harness.Tables
	producer, consumer *rmq.Client
}

func newFixture(b *testing.B, config harness.Config) *fixture {
	direct := []string{servertest.SharedBroker(b).URL}
	if config.AMQP == nil {
		config.AMQP = direct
	}
	config.Env = append(config.Env, "RMQ_PPROF=true", "RMQ_LOG_LEVEL=error")
	system := harness.Start(b, config)
	system.AMQP = direct // consumers go straight to the broker, whatever lies on the service's way
	return &fixture{
		Fixture: system.Fixture(b), b: b, db: daltest.Connect(b, system.DB), tables: system.Tables(b),
		producer: system.Client(b), consumer: system.Client(b),
	}
}

// step sends a message, or some like it, and returns how many.
type step func(ctx context.Context, m rmq.Message) (int, error)

// work describes a case. The zero value is the reference: pre-send and confirm through the SDK, from 64
// callers, with 256 bytes and a random key, to one quorum queue. Queues and consumers have default settings.
type work struct {
	callers, size, queues int
	queue                 rmq.Queue
	step                  step
	// keyed gives each caller's messages one of a few keys of its own.
	keyed bool
	// fanOut sends through a topic to all the queues.
	fanOut bool
	period time.Duration
	// handle wraps the consumer's handler.
	handle func(rmq.Handler) rmq.Handler
	// consume replaces the SDK's consumer, and beside runs during each round.
	consume func(ctx context.Context, t *tally, queue string) error
	beside  func(context.Context) error
}

func (f *fixture) contender(name string, w work) contender {
	if w.step == nil {
		w.step = f.twoPhase
	}
	queues := make([]string, max(w.queues, 1))
	for i := range queues {
		queues[i] = f.Declare(w.queue)
	}
	var topic string
	if w.fanOut {
		topic = f.DeclareFanout(queues...)
	}
	var firstRound sync.Once
	return contender{name, func(b *testing.B) sample {
		t := newTally(b)
		stop := f.consume(t, w, queues)
		if *profile != "" {
			firstRound.Do(func() { go f.profile(name) })
		}
		t.call(cmp.Or(w.callers, 64), cmp.Or(w.period, *period), func(ctx context.Context, caller, turn int) (int, error) {
			m := rmq.Message{Queue: queues[(caller*31+turn)%len(queues)], Key: randomKey(), Body: payload(cmp.Or(w.size, smallBody))}
			if w.keyed {
				m.Key = fmt.Sprint(caller, "-", turn%16)
			}
			if !w.fanOut {
				return w.step(ctx, m)
			}
			m.Queue, m.Topic = "", topic
			count, err := w.step(ctx, m)
			return count * len(queues), err
		})
		measured := t.finish(func() { f.awaitDone(queues) })
		stop()
		f.tidy()
		return measured
	}}
}

// consume starts a consumer for each queue, and gives them time to attach.
func (f *fixture) consume(t *tally, w work, queues []string) (stop func()) {
	handler := rmq.Handler(func(_ context.Context, d *rmq.Delivery) error {
		t.arrive(d.ID, madeAt(d.Body))
		return nil
	})
	if w.handle != nil {
		handler = w.handle(handler)
	}
	var loops []func(context.Context) error
	for _, queue := range queues {
		loops = append(loops, func(ctx context.Context) error {
			if w.consume != nil {
				return w.consume(ctx, t, queue)
			}
			return f.consumer.Consume(ctx, rmq.ConsumerConfig{Queue: queue}, handler)
		})
	}
	if w.beside != nil {
		loops = append(loops, w.beside)
	}
	stop = background(f.b, loops...)
	time.Sleep(200*time.Millisecond + time.Duration(len(queues))*5*time.Millisecond)
	return stop
}

// awaitDone waits until the database holds the acknowledgement of every message.
func (f *fixture) awaitDone(queues []string) {
	await(f.b, "the last acknowledgement", func() bool { return !f.tables.HasUnfinished(queues...) })
}

// tidy leaves no work that the next case would pay for.
func (f *fixture) tidy() {
	if strings.HasPrefix(f.DB, "postgres") {
		_, err := f.db.ExecContext(f.b.Context(), "VACUUM (ANALYZE, TRUNCATE false)")
		require.NoError(f.b, err)
	}
}

func (f *fixture) number(query string) (n float64) {
	require.NoError(f.b, f.db.QueryRowContext(f.b.Context(), query).Scan(&n))
	return n
}

func (f *fixture) profile(name string) {
	_, body := f.Services[0].Get(fmt.Sprint("/debug/pprof/profile?seconds=", min(8, int(period.Seconds()))))
	if err := os.WriteFile(filepath.Join(*profile, name+".prof"), []byte(body), 0o600); err != nil {
		f.b.Error(err)
	}
}

func (f *fixture) twoPhase(ctx context.Context, m rmq.Message) (int, error) {
	receipt, err := f.producer.Prepare(ctx, m)
	if err == nil {
		_, err = f.producer.Confirm(ctx, receipt.ID)
	}
	return 1, err
}

func (f *fixture) send(ctx context.Context, m rmq.Message) (int, error) {
	_, err := f.producer.Send(ctx, m)
	return 1, err
}

// batches is pre-send and confirm, a hundred at a time.
func (f *fixture) batches(ctx context.Context, m rmq.Message) (int, error) {
	ops := make([]rmq.Op, 100)
	for i := range ops {
		m.Key = randomKey()
		ops[i] = rmq.PrepareOp(m)
	}
	if _, err := f.producer.Batch(ctx, ops...); err != nil {
		return 0, err
	}
	for i := range ops {
		ops[i] = rmq.ConfirmOp(ops[i].ID())
	}
	_, err := f.producer.Batch(ctx, ops...)
	return len(ops), err
}

// fill stores count messages, each by the ops that store returns.
func (f *fixture) fill(count int, store func(n int) []rmq.Op) {
	const callers, chunk = 4, 500
	var loops []func(context.Context) error
	for caller := range callers {
		loops = append(loops, func(context.Context) error {
			for first := caller * chunk; first < count; first += callers * chunk {
				var ops []rmq.Op
				for n := first; n < min(first+chunk, count); n++ {
					ops = append(ops, store(n)...)
				}
				if _, err := f.producer.Batch(f.b.Context(), ops...); err != nil {
					return err
				}
			}
			return nil
		})
	}
	background(f.b, loops...)()
}

// finished and delayed store a message that stays as it is for the rest of the run.
func finished(m rmq.Message) []rmq.Op {
	send := rmq.SendOp(m)
	return []rmq.Op{send, rmq.AckOp(send.ID())}
}

func delayed(m rmq.Message) []rmq.Op {
	m.Delay = 24 * time.Hour
	return []rmq.Op{rmq.SendOp(m)}
}
