package sdk_test

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// batchOf returns a copy of each numbered message, which credits its number.
func batchOf(numbers ...int) []*rmq.Delivery {
	return slice.Map(numbers, func(n int) *rmq.Delivery { return &rmq.Delivery{ID: strconv.Itoa(n), Body: fmt.Append(nil, n, ", 0")} })
}

func (a *app) credited() string {
	return strings.Join(a.column("SELECT id FROM credits ORDER BY id"), " ")
}

func TestBatchSharesATransactionAndSkipsRepeats(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		var calls []string
		handle := a.inbox(rmq.InboxConfig{}).BatchHandler(func(ctx context.Context, tx transaction, batch []*rmq.Delivery) error {
			calls = append(calls, strings.Join(slice.Map(batch, func(d *rmq.Delivery) string { return d.ID }), " "))
			return oneByOne(credit)(ctx, tx, batch)
		})
		keyed := batchOf(1, 2, 3, 4)
		keyed[0].Key, keyed[1].Key, keyed[2].Key, keyed[3].Key = "b", "a", "b", "a"
		require.NoError(t, cmp.Or(handle(t.Context(), keyed)...))
		require.Equal(t, []string{"2 4 1 3"}, calls, "sorted by key, and within a key as they came")

		mixed := batchOf(5, 2, 6, 5, 5, 7, 7, 8)
		mixed[5].ID, mixed[6].ID, mixed[7].ID = "", "", "a\x00b" // two direct messages, and an id that no table holds
		results := handle(t.Context(), mixed)
		require.NoError(t, cmp.Or(results[:7]...))
		require.ErrorIs(t, results[7], rmq.ErrInvalid)
		require.Equal(t, "1 2 3 4 5 6 7 7", a.credited())
	})
}

func TestBatchMessageAtFaultFailsAlone(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		atCommit := "INSERT INTO missing VALUES (1)" // MySQL defers no constraint
		if a.dialect == rmq.Postgres {
			a.exec("CREATE TABLE refunds (payment BIGINT REFERENCES payments DEFERRABLE INITIALLY DEFERRED)")
			atCommit = "INSERT INTO refunds VALUES (1)"
		}
		inbox := a.inbox(rmq.InboxConfig{})
		results := inbox.BatchHandler(oneByOne(func(ctx context.Context, tx transaction, d *rmq.Delivery) error {
			require.NoError(t, credit(ctx, tx, d))
			switch d.ID {
			case "2":
				return errChangedMind
			case "5":
				panic("bug")
			case "8":
				return tx.exec(ctx, atCommit)
			}
			return nil
		}))(t.Context(), batchOf(1, 2, 3, 4, 5, 6, 7, 8, 9))
		require.Equal(t, []bool{false, true, false, false, true, false, false, true, false}, slice.Map(results, func(err error) bool { return err != nil }))
		require.Equal(t, errChangedMind, results[1])
		require.EqualError(t, results[4], "panic: bug")
		require.Equal(t, "1 3 4 6 7 9", a.credited())

		require.NoError(t, cmp.Or(inbox.BatchHandler(oneByOne(credit))(t.Context(), batchOf(1, 2, 5, 8))...))
		require.Equal(t, "1 2 3 4 5 6 7 8 9", a.credited())
	})
}

func TestBatchWhoseCommitReplyIsLostHasOneEffect(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		a.migrate(a.dialect.DDL())
		faulty, faults := a.faulty()
		handle := faulty.inbox(rmq.InboxConfig{}).BatchHandler(oneByOne(credit))
		for i, end := range []func(driver.Tx) error{driver.Tx.Commit, driver.Tx.Rollback} {
			faults.loseReply(end)
			require.NoError(t, cmp.Or(handle(t.Context(), batchOf(2*i+1, 2*i+2))...))
			require.Nil(t, faults.nextCommit.Load())
		}
		require.Equal(t, "1 2 3 4", a.credited())
	})
}

func TestBatchesWithCopiesOfTheSameMessagesHaveOneEffect(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		inbox := a.inbox(rmq.InboxConfig{})
		others := [][]*rmq.Delivery{batchOf(4, 3, 2), batchOf(2, 5, 4)}
		results := make(chan error, len(others))
		require.NoError(t, cmp.Or(inbox.BatchHandler(func(ctx context.Context, tx transaction, batch []*rmq.Delivery) error {
			for _, other := range others {
				go func() { results <- cmp.Or(inbox.BatchHandler(oneByOne(credit))(ctx, other)...) }()
			}
			awaitBlocked(a, len(others), results)
			return oneByOne(credit)(ctx, tx, batch)
		})(t.Context(), batchOf(1, 2, 3))...))
		for range others {
			require.NoError(t, harness.Receive(a, results))
		}
		require.Equal(t, "1 2 3 4 5", a.credited())
	})
}

// fromEachSource runs a test on each of some variants with a queue in RabbitMQ, and with one that is pulled.
func fromEachSource(t *testing.T, variants []variant, q rmq.Queue, test func(*testing.T, *app)) {
	t.Parallel()
	for _, kind := range []rmq.Target{{Kind: rmq.TargetRabbitMQ}, harness.PullTarget} {
		t.Run(string(kind.Kind), func(t *testing.T) {
			t.Parallel()
			eachVariant(t, variants, func(t *testing.T, v variant) {
				a, q := newApp(shared(t), v), q
				q.Target = kind
				if a.queue = a.Declare(q); kind.Kind == rmq.TargetRabbitMQ {
					a.AwaitBrokerQueue(a.queue)
				}
				test(t, a)
			})
		})
	}
}

func (a *app) consumeBatches(cfg rmq.ConsumerConfig, handler rmq.BatchHandler) {
	cfg.Queue, cfg.Concurrency = a.queue, cmp.Or(cfg.Concurrency, 1)
	a.Background(func(ctx context.Context) error { return a.Client.ConsumeBatches(ctx, cfg, handler) })
}

// culprit is the middle one of the first batch with three or more messages.
type culprit struct{ id atomic.Pointer[string] }

func (c *culprit) isIn(batch []*rmq.Delivery) bool {
	if len(batch) >= 3 {
		c.id.CompareAndSwap(nil, &batch[len(batch)/2].ID)
	}
	id := c.id.Load()
	return id != nil && slices.ContainsFunc(batch, func(d *rmq.Delivery) bool { return d.ID == *id })
}

// requireDeadAlone sends messages until there is a culprit. Only that may end dead. It returns the number of the others.
func (a *app) requireDeadAlone(c *culprit, reason string) int {
	var ids []string
	tables := a.Tables(a.TB)
	a.Until("three messages have shared a batch", func() bool {
		ids = append(ids, a.SendMany(20, rmq.Message{Queue: a.queue, Body: []byte("1, 100")})...)
		a.Until("all have ended", func() bool { return tables.CountInState(a.queue, rmq.Done, rmq.Dead) == len(ids) })
		return c.id.Load() != nil
	})
	dead := *c.id.Load()
	a.RequireState(rmq.Dead, dead)
	a.AwaitReason(dead, reason)
	a.RequireState(rmq.Done, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == dead })...)
	return len(ids) - 1
}

// oneAttempt makes a message dead as soon as it spends an attempt.
var oneAttempt = rmq.Queue{Resend: []rmq.Duration{}}

func TestBatchFailureCostsTheOthersNoAttempt(t *testing.T) {
	fromEachSource(t, allVariants, oneAttempt, func(t *testing.T, a *app) {
		var c culprit
		a.consumeBatches(rmq.ConsumerConfig{}, a.inbox(rmq.InboxConfig{}).BatchHandler(func(ctx context.Context, tx transaction, batch []*rmq.Delivery) error {
			if err := oneByOne(credit)(ctx, tx, batch); err != nil || !c.isIn(batch) {
				return err
			}
			return rmq.Permanent(errChangedMind)
		}))
		require.Equal(t, a.requireDeadAlone(&c, errChangedMind.Error()), a.count("credits"))
	})
}

func TestBatchOfDirectMessagesRetriesOnlyTheOneAtFault(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		a.queue = a.Declare(rmq.Queue{Target: rmq.Target{Kind: rmq.TargetRabbitMQ}, Resend: quickly()})
		a.AwaitBrokerQueue(a.queue)
		ops := make([]rmq.Op, 30)
		for i := range ops {
			ops[i] = rmq.SendDirectOp(rmq.Message{Queue: a.queue, Body: fmt.Append(nil, i, ", 0")})
		}
		a.Batch(ops...)
		a.consumeBatches(rmq.ConsumerConfig{}, a.inbox(rmq.InboxConfig{}).BatchHandler(oneByOne(func(ctx context.Context, tx transaction, d *rmq.Delivery) error {
			if string(d.Body) == "20, 0" && d.Attempt == 1 {
				return errChangedMind
			}
			return credit(ctx, tx, d)
		})))
		a.Until("all are credited", func() bool { return len(a.column("SELECT DISTINCT id FROM credits")) == len(ops) })
		require.Equal(t, len(ops), a.count("credits"))
	})
}

// Its handler has no database, in which an innocent message could use up so short a timeout.
func TestBatchThatHangsCostsTheOthersNoAttempt(t *testing.T) {
	fromEachSource(t, []variant{onSQLite}, oneAttempt, func(_ *testing.T, a *app) {
		var c culprit
		a.consumeBatches(rmq.ConsumerConfig{HandlerTimeout: moment}, func(ctx context.Context, batch []*rmq.Delivery) []error {
			if !c.isIn(batch) {
				return nil
			}
			<-ctx.Done()
			return slices.Repeat([]error{ctx.Err()}, len(batch))
		})
		a.requireDeadAlone(&c, "timed out")
	})
}

func TestBatchThatCrashesItsProcessCostsTheOthersNoAttempt(t *testing.T) {
	t.Parallel()
	a, q := newApp(shared(t), onPgx), oneAttempt
	q.Target.Kind, q.AckTimeout = rmq.TargetRabbitMQ, rmq.Duration(3*time.Second)
	a.queue = a.Declare(q)
	a.AwaitBrokerQueue(a.queue)
	ids := a.SendMany(20, rmq.Message{Queue: a.queue, Body: []byte("1, 100")})
	poison := a.Send(rmq.Message{Queue: a.queue, Body: []byte("1, 100"), Key: poisonKey})
	ids = append(ids, a.SendMany(5, rmq.Message{Queue: a.queue, Body: []byte("1, 100")})...)
	worker, tables := a.worker(job{Role: dieOfPoison, Queue: a.queue}), a.Tables(t)
	worker.Launch()
	a.Until("all have ended", func() bool {
		if !worker.Running() {
			requireKilled(a, worker)
			worker.Launch()
		}
		return tables.CountInState(a.queue, rmq.Done, rmq.Dead) == len(ids)+1
	})
	a.RequireState(rmq.Dead, poison)
	a.RequireState(rmq.Done, ids...)
	require.Equal(t, len(ids), a.count("credits"))
}

func TestBatchesKeepEachKeysOrderThroughFailures(t *testing.T) {
	fromEachSource(t, allVariants, rmq.Queue{Ordered: true, Resend: quickly()}, func(t *testing.T, a *app) {
		const keys, perKey = 8, 4
		var ops []rmq.Op
		for i := range keys * perKey {
			key := strconv.Itoa(i % keys)
			ops = append(ops, rmq.SendOp(rmq.Message{Queue: a.queue, Key: key, Body: fmt.Append(nil, key, ", ", i/keys)}))
		}
		ids := a.Batch(ops...)
		a.consumeBatches(rmq.ConsumerConfig{Concurrency: 2}, a.inbox(rmq.InboxConfig{}).BatchHandler(oneByOne(func(ctx context.Context, tx transaction, d *rmq.Delivery) error {
			if slices.Index(ids, d.ID)%5 == 0 && d.Attempt == 1 {
				return errChangedMind
			}
			// Each credit notes how many of its key's came before it.
			var before int
			if err := tx.scan(ctx, "SELECT COUNT(*) FROM credits WHERE id = "+d.Key, &before); err != nil {
				return err
			}
			return tx.exec(ctx, fmt.Sprintf("INSERT INTO credits VALUES (%s - %d)", d.Body, before))
		})))
		a.Await(rmq.Done, ids...)
		require.Equal(t, []int{len(ids), 0}, []int{a.count("credits"), a.count("credits WHERE amount <> 0")})
	})
}
