package bench

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// trade is a shop and a bank, each with a database of its own. RMQ's is PostgreSQL.
type trade struct {
	*fixture
	shop, bank *business
}

func newTrade(b *testing.B, kind daltest.Kind) *trade {
	return &trade{newFixture(b, harness.Config{}), newBusiness(b, kind), newBusiness(b, kind)}
}

// BenchmarkExactlyOnce is the whole job on PostgreSQL.
func BenchmarkExactlyOnce(b *testing.B) {
	t := newTrade(b, daltest.Postgres)
	shopPool, bankPool := t.shop.pgxPool(poolSize), t.bank.pgxPool(poolSize)
	inbox, batches := t.bank.inboxes(t.consumer)
	pgxInbox, pgxBatches := t.bank.pgxInboxes(t.consumer, bankPool)
	outbox, pgxOutbox := t.shop.outbox(t.producer), t.shop.pgxOutbox(t.producer, shopPool)
	s := interleave(b, 5,
		riverTransactions(b),
		t.alone("alone", func(ctx context.Context) error {
			return errors.Join(
				pgx.BeginFunc(ctx, shopPool, func(tx pgx.Tx) error { return insertByPgx(ctx, tx, insertOrder) }),
				pgx.BeginFunc(ctx, bankPool, func(tx pgx.Tx) error { return insertByPgx(ctx, tx, insertCredit) }))
		}),
		t.whole("pgx_outbox", pgxOutbox, pgxInbox),
		t.whole("pgx_outbox_batch", pgxOutbox, pgxBatches),
		t.whole("pgx_barrier", t.shop.barrier(t.producer, shopPool), pgxInbox),
		t.whole("sql_outbox", outbox, inbox),
		t.whole("sql_outbox_batch", outbox, batches),
		t.whole("sql_barrier", t.shop.barrier(t.producer, nil), inbox),
	)
	for _, c := range []struct {
		name   string
		target float64
	}{{"alone", 0}, {"pgx_outbox", 2}, {"pgx_outbox_batch", 2.7}, {"pgx_barrier", 0}, {"sql_outbox", 1.7}, {"sql_outbox_batch", 0}, {"sql_barrier", 1.4}} {
		s.ratio(c.name+"_vs_river", c.name, "river", c.target)
	}
}

// BenchmarkExactlyOnceDatabases is the whole job through database/sql, against its two transactions alone.
func BenchmarkExactlyOnceDatabases(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, kind daltest.Kind, prefix string) {
		t := newTrade(b, kind)
		inbox, batches := t.bank.inboxes(t.consumer)
		outbox := t.shop.outbox(t.producer)
		againstFirst(b,
			t.alone(prefix+"alone", func(ctx context.Context) error {
				return errors.Join(t.shop.alone(ctx, insertOrder), t.bank.alone(ctx, insertCredit))
			}),
			t.whole(prefix+"outbox", outbox, inbox),
			t.whole(prefix+"outbox_batch", outbox, batches),
			t.whole(prefix+"barrier", t.shop.barrier(t.producer, nil), inbox),
		)
	})
}

func (t *trade) whole(name string, p producer, c consumer) contender {
	return t.checked(t.contender(name, work{step: p.step, beside: p.relay, consume: func(ctx context.Context, tally *tally, queue string) error {
		return c(ctx, queue, func(d *rmq.Delivery) { tally.arrive(d.ID, madeAt(d.Body)) })
	}}))
}

func (t *trade) alone(name string, both func(context.Context) error) contender {
	return t.checked(contender{name, func(b *testing.B) sample {
		tally := newTally(b)
		tally.call(64, *period, func(ctx context.Context, _, _ int) (int, error) {
			defer tally.arrive("", time.Now())
			return 1, both(ctx)
		})
		return tally.finish(func() {})
	}})
}

// checked demands that each order of a round has one credit.
func (t *trade) checked(c contender) contender {
	return contender{c.name, func(b *testing.B) sample {
		measured := c.round(b)
		require.Equal(b, []int{measured.Messages, measured.Messages}, []int{t.shop.count("orders"), t.bank.count("credits")})
		t.shop.clear()
		t.bank.clear()
		return measured
	}}
}

// BenchmarkExactlyOnceLatency finds each form's capacity, and then starts orders at half that rate.
func BenchmarkExactlyOnceLatency(b *testing.B) {
	t := newTrade(b, daltest.Postgres)
	shopPool := t.shop.pgxPool(poolSize)
	inbox, _ := t.bank.inboxes(t.consumer)
	pgxInbox, pgxBatches := t.bank.pgxInboxes(t.consumer, t.bank.pgxPool(poolSize))
	pgxOutbox := t.shop.pgxOutbox(t.producer, shopPool)
	t.latency("pgx_outbox", pgxOutbox, pgxInbox)
	t.latency("pgx_outbox_batch", pgxOutbox, pgxBatches)
	t.latency("sql_outbox", t.shop.outbox(t.producer), inbox)
	// As with rmq relay, nothing tells this relay of a commit.
	t.latency("pgx_outbox_other_relay", producer{t.shop.pgxOutbox(nil, shopPool).step, pgxOutbox.relay}, pgxInbox)
}

// latency counts from the return of the commit. A handler that starts before that counts as 0.
// The first tenth of a round is left out: there the relay wakes from its idle polling.
func (t *trade) latency(name string, p producer, c consumer) {
	if !regexp.MustCompile(*only).MatchString(name) {
		return
	}
	closed, queues := t.whole(name, p, c), []string{t.Declare(rmq.Queue{})}
	var rates, p50s, p99s []float64
	for range cmp.Or(*rounds, 3) {
		rate, counted := closed.round(t.b).Rate/2, newTally(t.b)
		var committed sync.Map
		stop := t.consume(counted, work{beside: p.relay, consume: func(ctx context.Context, _ *tally, queue string) error {
			return c(ctx, queue, func(d *rmq.Delivery) {
				at, _ := committed.LoadOrStore(d.Key, time.Now())
				counted.arrive(d.ID, at.(time.Time))
			})
		}}, queues)
		require.NoError(t.b, counted.callAt(rate, 2**period, func() error {
			m := rmq.Message{Queue: queues[0], Key: randomKey(), Body: payload(smallBody)}
			_, err := p.step(t.b.Context(), m)
			committed.Store(m.Key, time.Now())
			return err
		}))
		measured := counted.finish(func() { t.awaitDone(queues) })
		stop()
		t.tidy()
		t.shop.clear()
		t.bank.clear()
		steady := counted.latencies[len(counted.latencies)/10:]
		rates, p50s, p99s = append(rates, measured.Rate), append(p50s, median(steady)), append(p99s, quantile(steady, 0.99))
	}
	figure(name+"_open_loop_per_second", median(rates), 0)
	figure(name+"_commit_to_handler_p50_ms", median(p50s), 0)
	figure(name+"_commit_to_handler_p99_ms", median(p99s), 20)
}
