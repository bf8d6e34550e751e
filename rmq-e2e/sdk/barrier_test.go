package sdk_test

import (
	"context"
	"database/sql/driver"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestBarrierCommitSendsAllAndRollbackNone(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		ctx, p := t.Context(), a.barrier(a.Client, rmq.BarrierConfig{})
		transact := func(first int, outcome error) (ids []string) {
			err := p.Transact(ctx, func(tx *sendingTx) error {
				for payment := first; payment < first+3; payment++ {
					id, err := pay(ctx, tx, a.queue, payment)
					require.NoError(t, err)
					ids = append(ids, id)
				}
				var total string
				require.NoError(t, tx.scan(ctx, "SELECT SUM(amount) FROM payments", &total))
				id, err := tx.Send(ctx, rmq.Message{Queue: a.queue, Body: []byte(total)})
				require.NoError(t, err)
				require.Equal(t, rmq.Prepared, a.State(id))
				a.requireDelivered()
				ids = append(ids, id)
				return outcome
			})
			require.Equal(t, outcome, err)
			return ids
		}
		a.Await(rmq.Cancelled, transact(10, errChangedMind)...)
		a.Await(rmq.Ready, transact(1, nil)...)

		bodies := slice.Map(a.PullExactly(a.queue, 4), func(d *rmq.Delivery) string { return string(d.Body) })
		require.ElementsMatch(t, []string{"1, 101", "2, 102", "3, 103", "306"}, bodies)
		require.Equal(t, 3, a.count("payments"))
	})
}

func TestBarrierFailedSendRollsBackEvenIfIgnored(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		p := a.barrier(a.Client, rmq.BarrierConfig{})
		for _, c := range []struct {
			message rmq.Message
			want    error
		}{
			{rmq.Message{Queue: "undeclared", Body: []byte("x")}, rmq.ErrNotFound},
			{rmq.Message{Queue: a.queue}, rmq.ErrInvalid},
			{rmq.Message{Queue: a.queue, Body: []byte("x"), ID: "mine"}, rmq.ErrInvalid},
			{rmq.Message{Queue: a.queue, Body: []byte("x"), Producer: "another"}, rmq.ErrInvalid},
		} {
			id, err := a.pay(p, 1, func(tx *sendingTx) error {
				_, _ = tx.Send(t.Context(), c.message)
				return nil
			})
			require.ErrorIs(t, err, c.want)
			a.Await(rmq.Cancelled, id)
		}
		require.Zero(t, a.count("payments"))
	})
}

func TestBarrierSavepointTakesItsMessageBack(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		var undone string
		kept, err := a.pay(a.barrier(a.Client, rmq.BarrierConfig{}), 1, func(tx *sendingTx) error {
			err := tx.exec(t.Context(), "SAVEPOINT second")
			require.NoError(t, err)
			undone, err = pay(t.Context(), tx, a.queue, 2)
			require.NoError(t, err)
			return tx.exec(t.Context(), "ROLLBACK TO SAVEPOINT second")
		})
		require.NoError(t, err)
		a.Await(rmq.Cancelled, undone)
		a.requireDelivered(kept)
	})
}

func TestBarrierPanicAndCancelledContextSendNothing(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		p := a.barrier(a.Client, rmq.BarrierConfig{CheckAfter: moment})
		var panicked, abandoned string
		require.PanicsWithValue(t, "bug", func() {
			_ = p.Transact(t.Context(), func(tx *sendingTx) error {
				panicked, _ = pay(t.Context(), tx, a.queue, 1)
				panic("bug")
			})
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		err := p.Transact(ctx, func(tx *sendingTx) (err error) {
			abandoned, err = pay(ctx, tx, a.queue, 2)
			cancel()
			a.Until("the transaction has ended", func() bool { return tx.exec(t.Context(), "SELECT 1") != nil })
			return err
		})
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, rmq.ErrCommitUnknown)
		a.Await(rmq.Cancelled, panicked, abandoned)
		require.Zero(t, a.count("payments"))
	})
}

func TestBarrierUnknownCommitIsSettledByTheMarker(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		a.migrate(a.dialect.DDL())
		faulty, faults := a.faulty()
		p := faulty.barrier(a.Client, rmq.BarrierConfig{})

		faults.loseReply(driver.Tx.Commit)
		committed := a.mustPay(p, 1)

		faults.loseReply(driver.Tx.Rollback)
		lost, err := a.pay(p, 2, commit)
		requireLostReply(t, err)
		require.NotErrorIs(t, err, rmq.ErrCommitUnknown)
		a.Await(rmq.Cancelled, lost)
		a.requireDelivered(committed)

		faults.loseReply(driver.Tx.Commit)
		err = p.Transact(t.Context(), func(*sendingTx) error { return nil })
		require.ErrorIs(t, err, rmq.ErrCommitUnknown, "with no message there is no marker, and no ground to claim a rollback")
	})
}

func TestBarrierUnknownCommitIsLeftToTheCheckBack(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		a.migrate(a.dialect.DDL())
		var both sync.WaitGroup
		for payment, c := range []struct {
			end  func(driver.Tx) error
			want rmq.State
		}{{driver.Tx.Commit, rmq.Ready}, {driver.Tx.Rollback, rmq.Cancelled}} {
			faulty, faults := a.faulty()
			p := faulty.barrier(a.Client, rmq.BarrierConfig{CheckAfter: 3 * time.Second, CheckTimeout: shortTimeout})
			both.Go(func() {
				id, err := a.pay(p, payment, func(*sendingTx) error {
					faults.loseReply(func(tx driver.Tx) error { faults.down.Store(true); return c.end(tx) })
					return nil
				})
				assert.ErrorIs(t, err, rmq.ErrCommitUnknown)
				assert.Equal(t, rmq.Prepared, a.State(id))
				faults.down.Store(false)
				a.Await(c.want, id)
			})
		}
		both.Wait()
	})
}

// The database's reply is lost on a real connection. SQLite has none.
func TestBarrierLearnsOfACommitWhoseReplyTheNetworkLost(t *testing.T) {
	t.Parallel()
	eachVariant(t, []variant{onPostgres, onMySQL, onPgx}, func(t *testing.T, v variant) {
		a := newApp(shared(t), v)
		link := servertest.NewLink(t, a.url)
		a.migrate(a.dialect.DDL())
		faulty, faults := a.as(link.URL).faulty()
		faulty.pool.dropIdle()
		p := faulty.barrier(a.Client, rmq.BarrierConfig{})
		var id string
		// A starved machine can use up the barrier's time for asking, which earns another payment.
		a.Until("a payment has learnt of its commit", func() bool {
			payment, result := a.count("payments")+1, make(chan error)
			go func() {
				var err error
				id, err = a.pay(p, payment, func(*sendingTx) error {
					faults.loseReply(func(tx driver.Tx) error { link.Silence(servertest.ToClient); return tx.Commit() })
					return nil
				})
				result <- err
			}()
			a.Until("the payment has committed", func() bool { return a.count("payments") == payment })
			link.Restore()
			err := harness.Receive(a, result)
			if err != nil {
				require.ErrorIs(t, err, rmq.ErrCommitUnknown)
			}
			return err == nil
		})
		a.requireDelivered(id)
	})
}

func TestBarrierHeldOpenPastItsFirstCheckThenCommitted(t *testing.T) {
	onEachVariant(t, func(_ *testing.T, a *app) { heldOpenPastItsFirstCheck(a, nil, rmq.Ready) })
}

func TestBarrierHeldOpenPastItsFirstCheckThenRolledBack(t *testing.T) {
	onEachVariant(t, func(_ *testing.T, a *app) { heldOpenPastItsFirstCheck(a, errChangedMind, rmq.Cancelled) })
}

// The producer cannot reach the service afterwards, so only a check-back can decide the message.
func heldOpenPastItsFirstCheck(a *app, outcome error, want rmq.State) {
	client, link := a.linkedClient()
	p := a.barrier(client, rmq.BarrierConfig{CheckAfter: moment, CheckTimeout: shortTimeout, CheckAttempts: 100})
	var id string
	err := p.Transact(a.Context(), func(tx *sendingTx) (err error) {
		id, err = pay(a.Context(), tx, a.queue, 1)
		require.NoError(a, err)
		a.Until("the first check has ended and the second has come", func() bool { return p.checks.Load() >= 2 })
		require.Equal(a, rmq.Prepared, a.State(id))
		link.Cut()
		return outcome
	})
	require.Equal(a, outcome, err)
	a.Await(want, id)
	a.PullExactly(a.queue, a.count("payments"))
}

func TestBarrierTwoProducersShareAQueueAndOneDies(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		survivor := a.barrier(a.Client, rmq.BarrierConfig{})
		// Asked about the other's message, the survivor would find no marker.
		a.Declare(rmq.Queue{Target: harness.PullTarget, Name: a.queue, Check: rmq.Check{Endpoint: rmq.Endpoint{URL: survivor.url, Secret: secret}, After: rmq.Duration(moment)}})
		other, accounts := a.neighbour(), a.neighbour()
		dying := other.worker(job{Role: dieAfterCommit, Queue: a.queue})
		dying.Launch()
		requireKilled(a, dying)
		id := other.column("SELECT id FROM rmq_barrier")[0]

		a.Consume(a.queue, accounts.inbox(rmq.InboxConfig{}).Handler(credit))
		a.Await(rmq.Done, a.mustPay(survivor, 2))
		require.Equal(t, rmq.Prepared, a.State(id))

		dying.Launch()
		a.Await(rmq.Done, id)
		require.Equal(t, []string{"1", "2"}, accounts.column("SELECT id FROM credits ORDER BY id"))
		require.Zero(t, survivor.checks.Load())
	})
}

func TestBarrierMarkerStaysWhileItsMessageIsUndecided(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		client, link := a.linkedClient()
		p := a.barrier(client, rmq.BarrierConfig{PurgeEvery: -1})
		purge := func(want int) {
			a.Helper()
			purged, err := p.Purge(t.Context())
			require.NoError(t, err)
			require.Equal(t, want, purged)
		}
		a.Await(rmq.Ready, a.mustPay(p, 1))
		a.exec(fmt.Sprintf("UPDATE rmq_barrier SET written_at = %d", time.Now().AddDate(0, 0, -6).UnixMilli()))
		purge(0) // a restored backup may still ask about it

		// More than a page of markers whose messages are gone, and one of another producer.
		rows := []string{"('another', 'theirs', 1, 1)"}
		for i := range 600 {
			rows = append(rows, fmt.Sprintf("('%s', 'gone-%d', 1, 1)", p.name, i))
		}
		a.exec("INSERT INTO rmq_barrier (owner, id, committed, written_at) VALUES " + strings.Join(rows, ", "))
		prepared, err := a.pay(p, 2, func(*sendingTx) error { link.Cut(); return nil })
		require.NoError(t, err)
		unchecked := a.Declare(rmq.Queue{Target: harness.PullTarget, Check: rmq.Check{After: rmq.Duration(moment)}})
		doubted := a.Prepare(rmq.Message{Queue: unchecked})
		a.Await(rmq.InDoubt, doubted)
		a.exec(fmt.Sprintf("INSERT INTO rmq_barrier (owner, id, committed, written_at) VALUES ('%s', '%s', 1, 1)", p.name, doubted))
		a.age("rmq_barrier")

		ctx, cancel := context.WithTimeout(t.Context(), shortTimeout)
		defer cancel()
		_, err = p.Purge(ctx)
		require.Error(t, err, "without the service's word nothing may go")
		require.Equal(t, 604, a.count("rmq_barrier"))

		link.Restore()
		purge(601)
		require.ElementsMatch(t, []string{"theirs", prepared, doubted}, a.column("SELECT id FROM rmq_barrier"))
		_, err = a.Client.Confirm(t.Context(), prepared)
		require.NoError(t, err)
		if a.dialect == rmq.SQLite {
			purge(1)
		} else { // it does not wait for an open transaction's marker
			_, err = a.pay(p, 3, func(*sendingTx) error { purge(1); return nil })
			require.NoError(t, err)
		}

		eager := a.barrier(a.Client, rmq.BarrierConfig{MinAge: time.Millisecond, PurgeEvery: moment})
		id := a.mustPay(eager, 4)
		a.Until("the background purge has run", func() bool { return a.count("rmq_barrier WHERE id = '"+id+"'") == 0 })
	})
}

func TestBarrierPurgeReadsNoYoungMarker(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		a.migrate(a.dialect.DDL())
		faulty, faults := a.faulty()
		p := faulty.barrier(a.Client, rmq.BarrierConfig{PurgeEvery: -1})
		now, rows := time.Now(), make([]string, 1000)
		for i := range rows {
			rows[i] = fmt.Sprintf("('%s', 'young-%d', 1, %d)", p.name, i, now.UnixMilli())
		}
		a.exec("INSERT INTO rmq_barrier (owner, id, committed, written_at) VALUES " + strings.Join(rows, ", "))
		_, err := p.Purge(t.Context())
		require.NoError(t, err)

		planner := map[rmq.Dialect]struct{ explain, rangeOfAges string }{
			rmq.Postgres: {"EXPLAIN (FORMAT JSON) ", `"Index Cond": ".*written_at < `},
			rmq.MySQL:    {"EXPLAIN FORMAT=JSON ", `(?s)"access_type": "range".*"key": "rmq_barrier_age"|range scan on rmq_barrier using rmq_barrier_age`},
			rmq.SQLite:   {"EXPLAIN QUERY PLAN ", `SEARCH .* rmq_barrier_age .*written_at<`},
		}[a.dialect]
		var plan string
		into := []any{&plan}
		if a.dialect == rmq.SQLite {
			into = []any{new(int), new(int), new(int), &plan}
		}
		query, cutoff := planner.explain+*faults.lastQuery.Load(), now.AddDate(0, 0, -7).UnixMilli()
		require.NoError(t, a.db.QueryRowContext(t.Context(), query, p.name, cutoff, 0, 0, "").Scan(into...))
		require.Regexp(t, planner.rangeOfAges, plan)
	})
}
