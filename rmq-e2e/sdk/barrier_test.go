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
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestBarrier(t *testing.T) {
	promises(t, map[string]func(*world){
		"CommitSendsAllAndRollbackNone":            commitSendsAllAndRollbackNone,
		"FailedSendRollsBackEvenIfIgnored":         failedSendRollsBackEvenIfIgnored,
		"SavepointTakesItsMessageBack":             savepointTakesItsMessageBack,
		"LostCommitWithNoMarkerLeftIsUnknown":      lostCommitWithNoMarkerLeftIsUnknown,
		"SerializableSendsDoNotConflict":           serializableSendsDoNotConflict,
		"PanicAndCancelledContextSendNothing":      panicAndCancelledContextSendNothing,
		"UnknownCommitIsSettledByTheMarker":        unknownCommitIsSettledByTheMarker,
		"UnknownCommitIsLeftToTheCheckBack":        unknownCommitIsLeftToTheCheckBack,
		"HeldOpenPastItsFirstCheckThenCommitted":   func(w *world) { heldOpenPastItsFirstCheck(w, nil, rmq.Ready) },
		"HeldOpenPastItsFirstCheckThenRolledBack":  func(w *world) { heldOpenPastItsFirstCheck(w, errChangedMind, rmq.Cancelled) },
		"CheckBackWaitsForTheOutcome":              checkBackWaitsForTheOutcome,
		"CheckBackNeedsSignatureAndOwnProducer":    checkBackNeedsSignatureAndOwnProducer,
		"TwoProducersShareAQueueAndOneDies":        twoProducersShareAQueueAndOneDies,
		"MarkerStaysWhileItsMessageIsUndecided":    markerStaysWhileItsMessageIsUndecided,
		"SecondDatabaseUnderOneNameCancelsNothing": secondDatabaseUnderOneNameCancelsNothing,
		"ReplicasThatStartTogetherShareOneTag":     replicasThatStartTogetherShareOneTag,
		"PurgeReadsNoYoungMarker":                  purgeReadsNoYoungMarker,
	})
}

func commitSendsAllAndRollbackNone(w *world) {
	ctx, p := w.Context(), w.barrier(w.client, rmq.BarrierConfig{})
	transact := func(first int, outcome error) (ids []string) {
		err := p.Transact(ctx, func(tx *rmq.Tx) error {
			for payment := first; payment < first+3; payment++ {
				id, err := pay(ctx, tx, w.queue, payment)
				require.NoError(w, err)
				ids = append(ids, id)
			}
			var total []byte
			require.NoError(w, tx.QueryRowContext(ctx, "SELECT SUM(amount) FROM payments").Scan(&total))
			id, err := tx.Send(ctx, rmq.Message{Queue: w.queue, Body: total})
			require.NoError(w, err)
			require.Equal(w, rmq.Prepared, w.state(id))
			w.requireDelivered()
			ids = append(ids, id)
			return outcome
		})
		require.Equal(w, outcome, err)
		return ids
	}
	w.await(rmq.Cancelled, transact(10, errChangedMind)...)
	w.await(rmq.Ready, transact(1, nil)...)

	bodies := each(w.pull(w.queue, 4), func(d *rmq.Delivery) string { return string(d.Body) })
	require.ElementsMatch(w, []string{"1, 101", "2, 102", "3, 103", "306"}, bodies)
	require.Equal(w, 3, w.count("payments"))
}

func failedSendRollsBackEvenIfIgnored(w *world) {
	p := w.barrier(w.client, rmq.BarrierConfig{})
	for _, c := range []struct {
		message rmq.Message
		want    error
	}{
		{rmq.Message{Queue: "undeclared", Body: []byte("x")}, rmq.ErrNotFound},
		{rmq.Message{Queue: w.queue}, rmq.ErrInvalid},
		{rmq.Message{Queue: w.queue, Body: []byte("x"), ID: "mine"}, rmq.ErrInvalid},
		{rmq.Message{Queue: w.queue, Body: []byte("x"), Producer: "another"}, rmq.ErrInvalid},
	} {
		id, err := w.pay(p, 1, func(tx *rmq.Tx) error {
			_, _ = tx.Send(w.Context(), c.message)
			return nil
		})
		require.ErrorIs(w, err, c.want)
		w.await(rmq.Cancelled, id)
	}
	require.Zero(w, w.count("payments"))
}

func savepointTakesItsMessageBack(w *world) {
	var undone string
	kept, err := w.pay(w.barrier(w.client, rmq.BarrierConfig{}), 1, func(tx *rmq.Tx) error {
		_, err := tx.ExecContext(w.Context(), "SAVEPOINT second")
		require.NoError(w, err)
		undone, err = pay(w.Context(), tx, w.queue, 2)
		require.NoError(w, err)
		_, err = tx.ExecContext(w.Context(), "ROLLBACK TO SAVEPOINT second")
		return err
	})
	require.NoError(w, err)
	w.await(rmq.Cancelled, undone)
	w.requireDelivered(kept)
}

func panicAndCancelledContextSendNothing(w *world) {
	p := w.barrier(w.client, rmq.BarrierConfig{CheckAfter: moment})
	var panicked, abandoned string
	require.PanicsWithValue(w, "bug", func() {
		_ = p.Transact(w.Context(), func(tx *rmq.Tx) error {
			panicked, _ = pay(w.Context(), tx, w.queue, 1)
			panic("bug")
		})
	})
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	err := p.Transact(ctx, func(tx *rmq.Tx) (err error) {
		abandoned, err = pay(ctx, tx, w.queue, 2)
		cancel()
		time.Sleep(moment) // database/sql rolls back meanwhile
		return err
	})
	require.ErrorIs(w, err, context.Canceled)
	require.NotErrorIs(w, err, rmq.ErrCommitUnknown)
	w.await(rmq.Cancelled, panicked, abandoned)
	require.Zero(w, w.count("payments"))
}

func unknownCommitIsSettledByTheMarker(w *world) {
	w.migrate(w.dialect.DDL())
	db, faults := w.faultyDB()
	p := w.barrier(w.client, rmq.BarrierConfig{DB: db})

	faults.loseReply(driver.Tx.Commit)
	committed := w.mustPay(p, 1)

	faults.loseReply(driver.Tx.Rollback)
	lost, err := w.pay(p, 2, commit)
	require.ErrorIs(w, err, errLostReply)
	require.NotErrorIs(w, err, rmq.ErrCommitUnknown)
	w.await(rmq.Cancelled, lost)
	w.requireDelivered(committed)

	faults.loseReply(driver.Tx.Commit)
	err = p.Transact(w.Context(), func(*rmq.Tx) error { return nil })
	require.ErrorIs(w, err, rmq.ErrCommitUnknown, "with no message there is no marker, and no ground to claim a rollback")
}

func unknownCommitIsLeftToTheCheckBack(w *world) {
	w.migrate(w.dialect.DDL())
	var both sync.WaitGroup
	for payment, c := range []struct {
		end  func(driver.Tx) error
		want rmq.State
	}{{driver.Tx.Commit, rmq.Ready}, {driver.Tx.Rollback, rmq.Cancelled}} {
		db, faults := w.faultyDB()
		p := w.barrier(w.client, rmq.BarrierConfig{DB: db, CheckAfter: 3 * time.Second, CheckTimeout: aWhile})
		both.Go(func() {
			id, err := w.pay(p, payment, func(*rmq.Tx) error {
				faults.loseReply(func(tx driver.Tx) error { faults.down.Store(true); return c.end(tx) })
				return nil
			})
			assert.ErrorIs(w, err, rmq.ErrCommitUnknown)
			assert.Equal(w, rmq.Prepared, w.state(id))
			faults.down.Store(false)
			w.await(c.want, id)
		})
	}
	both.Wait()
}

// The database's reply is lost on a real connection. SQLite has none.
func TestBarrierLearnsOfACommitWhoseReplyTheNetworkLost(t *testing.T) {
	t.Parallel()
	system := startSystem(t)
	for _, kind := range []daltest.Kind{daltest.Postgres, daltest.MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			w := newWorld(t, system, kind)
			link := servertest.NewLink(t, w.url)
			w.migrate(w.dialect.DDL())
			db, faults := w.as(link.URL).faultyDB()
			db.SetMaxIdleConns(0)
			p := w.barrier(w.client, rmq.BarrierConfig{DB: db})
			var id string
			// A starved machine can use up the barrier's time for asking, which earns another payment.
			w.until("a payment has learnt of its commit", func() bool {
				payment, result := w.count("payments")+1, make(chan error)
				go func() {
					var err error
					id, err = w.pay(p, payment, func(*rmq.Tx) error {
						faults.loseReply(func(tx driver.Tx) error { link.Silence(servertest.ToClient); return tx.Commit() })
						return nil
					})
					result <- err
				}()
				w.until("the payment has committed", func() bool { return w.count("payments") == payment })
				link.Mend()
				err := receive(w, result)
				if err != nil {
					require.ErrorIs(t, err, rmq.ErrCommitUnknown)
				}
				return err == nil
			})
			w.requireDelivered(id)
		})
	}
}

// The producer cannot reach the service afterwards, so only a check-back can decide the message.
func heldOpenPastItsFirstCheck(w *world, outcome error, want rmq.State) {
	client, link := w.linkedClient()
	p := w.barrier(client, rmq.BarrierConfig{CheckAfter: moment, CheckTimeout: aWhile, CheckAttempts: 100})
	var id string
	err := p.Transact(w.Context(), func(tx *rmq.Tx) (err error) {
		id, err = pay(w.Context(), tx, w.queue, 1)
		require.NoError(w, err)
		w.until("the first check has ended and the second has come", func() bool { return p.checks.Load() >= 2 })
		require.Equal(w, rmq.Prepared, w.state(id))
		link.Cut()
		return outcome
	})
	require.Equal(w, outcome, err)
	w.await(want, id)
	w.pull(w.queue, w.count("payments"))
}

func twoProducersShareAQueueAndOneDies(w *world) {
	survivor := w.barrier(w.client, rmq.BarrierConfig{})
	// Asked about the other's message, the survivor would find no marker.
	w.declare(rmq.Queue{Name: w.queue, Check: rmq.Check{Endpoint: rmq.Endpoint{URL: survivor.url, Secret: secret}, After: rmq.Duration(moment)}})
	other, accounts := w.neighbour(), w.neighbour()
	dying := other.worker(job{Role: dieAfterCommit, Queue: w.queue})
	dying.Launch()
	requireKilled(w, dying)
	id := other.column("SELECT id FROM rmq_barrier")[0]

	w.consume(w.queue, accounts.inbox(rmq.InboxConfig{}).Handler(credit))
	w.await(rmq.Done, w.mustPay(survivor, 2))
	require.Equal(w, rmq.Prepared, w.state(id))

	dying.Launch()
	w.await(rmq.Done, id)
	require.Equal(w, []string{"1", "2"}, accounts.column("SELECT id FROM credits ORDER BY id"))
	require.Zero(w, survivor.checks.Load())
}

func markerStaysWhileItsMessageIsUndecided(w *world) {
	client, link := w.linkedClient()
	p := w.barrier(client, rmq.BarrierConfig{PurgeEvery: -1})
	purge := func(want int) {
		w.Helper()
		purged, err := p.Purge(w.Context())
		require.NoError(w, err)
		require.Equal(w, want, purged)
	}
	w.await(rmq.Ready, w.mustPay(p, 1))
	w.exec(fmt.Sprintf("UPDATE rmq_barrier SET written_at = %d", time.Now().AddDate(0, 0, -6).UnixMilli()))
	purge(0) // a restored backup may still ask about it

	// More than a page of markers whose messages are gone, and one of another producer.
	rows := []string{"('another', 'theirs', 1, 1)"}
	for i := range 600 {
		rows = append(rows, fmt.Sprintf("('%s', 'gone-%d', 1, 1)", p.name, i))
	}
	w.exec("INSERT INTO rmq_barrier (owner, id, committed, written_at) VALUES " + strings.Join(rows, ", "))
	prepared, err := w.pay(p, 2, func(*rmq.Tx) error { link.Cut(); return nil })
	require.NoError(w, err)
	doubted, err := w.client.Prepare(w.Context(), rmq.Message{Body: []byte("x"), Queue: w.declare(rmq.Queue{Check: rmq.Check{After: rmq.Duration(moment)}})})
	require.NoError(w, err)
	w.await(rmq.InDoubt, doubted.ID)
	w.exec(fmt.Sprintf("INSERT INTO rmq_barrier (owner, id, committed, written_at) VALUES ('%s', '%s', 1, 1)", p.name, doubted.ID))
	w.age("rmq_barrier")

	ctx, cancel := context.WithTimeout(w.Context(), aWhile)
	defer cancel()
	_, err = p.Purge(ctx)
	require.Error(w, err, "without the service's word nothing may go")
	require.Equal(w, 604, w.count("rmq_barrier"))

	link.Mend()
	purge(601)
	require.ElementsMatch(w, []string{"theirs", prepared, doubted.ID}, w.column("SELECT id FROM rmq_barrier"))
	_, err = w.client.Confirm(w.Context(), prepared)
	require.NoError(w, err)
	if w.dialect == rmq.SQLite {
		purge(1)
	} else { // it does not wait for an open transaction's marker
		_, err = w.pay(p, 3, func(*rmq.Tx) error { purge(1); return nil })
		require.NoError(w, err)
	}

	eager := w.barrier(w.client, rmq.BarrierConfig{MinAge: time.Millisecond, PurgeEvery: moment})
	id := w.mustPay(eager, 4)
	w.until("the background purge has run", func() bool { return w.count("rmq_barrier WHERE id = '"+id+"'") == 0 })
}

func purgeReadsNoYoungMarker(w *world) {
	w.migrate(w.dialect.DDL())
	db, faults := w.faultyDB()
	p := w.barrier(w.client, rmq.BarrierConfig{DB: db, PurgeEvery: -1})
	now, rows := time.Now(), make([]string, 1000)
	for i := range rows {
		rows[i] = fmt.Sprintf("('%s', 'young-%d', 1, %d)", p.name, i, now.UnixMilli())
	}
	w.exec("INSERT INTO rmq_barrier (owner, id, committed, written_at) VALUES " + strings.Join(rows, ", "))
	_, err := p.Purge(w.Context())
	require.NoError(w, err)

	planner := map[rmq.Dialect]struct{ explain, rangeOfAges string }{
		rmq.Postgres: {"EXPLAIN (FORMAT JSON) ", `"Index Cond": ".*written_at < `},
		rmq.MySQL:    {"EXPLAIN FORMAT=JSON ", `(?s)"access_type": "range".*"key": "rmq_barrier_age"|range scan on rmq_barrier using rmq_barrier_age`},
		rmq.SQLite:   {"EXPLAIN QUERY PLAN ", `SEARCH .* rmq_barrier_age .*written_at<`},
	}[w.dialect]
	var plan string
	into := []any{&plan}
	if w.dialect == rmq.SQLite {
		into = []any{new(int), new(int), new(int), &plan}
	}
	query, cutoff := planner.explain+*faults.lastQuery.Load(), now.AddDate(0, 0, -7).UnixMilli()
	require.NoError(w, w.db.QueryRowContext(w.Context(), query, p.name, cutoff, 0, 0, "").Scan(into...))
	require.Regexp(w, planner.rangeOfAges, plan)
}
