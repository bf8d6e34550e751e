package sdk_test

import (
	"database/sql"
	"database/sql/driver"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func lostCommitWithNoMarkerLeftIsUnknown(w *world) {
	w.migrate(w.dialect.DDL())
	db, faults := w.faultyDB()
	p := w.barrier(w.client, rmq.BarrierConfig{DB: db})
	var undone string
	err := p.Transact(w.Context(), func(tx *rmq.Tx) error {
		must(tx.Tx.ExecContext(w.Context(), "INSERT INTO payments VALUES (1, 1)"))
		must(tx.Tx.ExecContext(w.Context(), "SAVEPOINT sending"))
		undone = must(pay(w.Context(), tx, w.queue, 2))
		faults.loseReply(driver.Tx.Commit)
		return failure(tx.Tx.ExecContext(w.Context(), "ROLLBACK TO SAVEPOINT sending"))
	})
	require.Equal(w, 1, w.count("payments"))
	require.ErrorIs(w, err, rmq.ErrCommitUnknown)
	w.await(rmq.Cancelled, undone)
}

// All the transactions have sent before any of them commits.
func serializableSendsDoNotConflict(w *world) {
	p, count, sends := w.barrier(w.client, rmq.BarrierConfig{}), 4, 5
	if w.dialect == rmq.SQLite { // it has one writer, but a limit on the size of a query
		count, sends = 1, 501
	}
	var sent, done sync.WaitGroup
	sent.Add(count)
	for i := range count {
		done.Go(func() {
			assert.NoError(w, p.TransactWith(w.Context(), &sql.TxOptions{Isolation: sql.LevelSerializable}, func(tx *rmq.Tx) error {
				for j := range sends {
					assert.NoError(w, failure(pay(w.Context(), tx, w.queue, i*sends+j)))
				}
				sent.Done()
				sent.Wait()
				return nil
			}))
		})
	}
	done.Wait()
	w.pull(w.queue, count*sends)
}

// loseDeadlock makes tx the victim of a deadlock, in a step that must lock row 2 of the table locks.
func (w *world) loseDeadlock(tx *rmq.Tx, step func() error) {
	rival := must(w.db.BeginTx(w.Context(), nil))
	defer func() { require.NoError(w, rival.Rollback()) }()
	for range 50 { // the lighter transaction is the victim
		must(rival.ExecContext(w.Context(), "INSERT INTO credits VALUES (0, 0)"))
	}
	must(rival.ExecContext(w.Context(), "UPDATE locks SET n = n + 1 WHERE id = 2"))
	must(tx.ExecContext(w.Context(), "UPDATE locks SET n = n + 1 WHERE id = 1"))
	crossed := make(chan error)
	go func() { crossed <- failure(rival.ExecContext(w.Context(), "UPDATE locks SET n = n + 1 WHERE id = 1")) }()
	assert.ErrorContains(w, step(), "Deadlock")
	require.NoError(w, receive(w, crossed))
}

func TestIgnoredDeadlockIsNoCommit(t *testing.T) {
	t.Parallel()
	system, ctx := harness.Start(t, harness.Config{Database: daltest.SQLite}), t.Context()
	const update = "UPDATE locks SET n = n + 1 WHERE id = 2"
	for name, c := range map[string]struct {
		step   func(*rmq.Tx) error
		unseen bool
	}{
		"Exec": {step: func(tx *rmq.Tx) error { return failure(tx.ExecContext(ctx, update)) }},
		"QueryRow": {step: func(tx *rmq.Tx) error {
			return tx.QueryRowContext(ctx, "SELECT n FROM locks WHERE id = 2 FOR UPDATE").Scan(new(int))
		}},
		"Rows": {step: func(tx *rmq.Tx) error {
			rows := must(tx.QueryContext(ctx, "SELECT n FROM locks FOR UPDATE"))
			defer rows.Close()
			for rows.Next() {
				assert.NoError(t, rows.Scan(new(int)))
			}
			return rows.Err()
		}},
		"Unseen": {step: func(tx *rmq.Tx) error { return failure(tx.Tx.ExecContext(ctx, update)) }, unseen: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, system, daltest.MySQL)
			w.exec("CREATE TABLE locks (id INT PRIMARY KEY, n INT)")
			w.exec("INSERT INTO locks VALUES (1, 0), (2, 0)")
			mariaDB := strings.Contains(w.column("SELECT VERSION()")[0], "MariaDB")
			barrier, outbox := w.barrier(w.client, rmq.BarrierConfig{}), w.outbox(w.client)
			for _, run := range []struct {
				through transactor
				goesOn  bool
			}{{barrier, false}, {barrier, true}, {outbox, false}, {outbox, true}} {
				// Unless a barrier's marker goes missing, only MariaDB shows it, at the next send.
				if c.unseen && ((run.goesOn && !mariaDB) || (run.through == outbox && !run.goesOn)) {
					continue
				}
				_, err := w.pay(run.through, 1, func(tx *rmq.Tx) error {
					w.loseDeadlock(tx, func() error { return c.step(tx) })
					if run.goesOn {
						_, _ = pay(ctx, tx, w.queue, 2)
					}
					return nil
				})
				if c.unseen {
					assert.ErrorIs(t, err, rmq.ErrCommitUnknown)
					w.exec("DELETE FROM payments WHERE id = 2")
				} else {
					assert.ErrorContains(t, err, "Deadlock")
					assert.NotErrorIs(t, err, rmq.ErrCommitUnknown)
				}
				require.Zero(t, w.count("payments")+w.count("rmq_outbox")+w.count("rmq_barrier WHERE committed = 1"))
			}
			// An error that leaves the transaction open may be ignored.
			w.requireDelivered(must(w.pay(barrier, 1, func(tx *rmq.Tx) error {
				assert.ErrorContains(t, failure(pay(ctx, tx, w.queue, 1)), "Duplicate")
				return nil
			})))
		})
	}
}

func TestNothingIsSentAfterSQLiteHasRolledBack(t *testing.T) {
	t.Parallel()
	w := &world{T: t, dialect: rmq.SQLite, queue: "credits", db: daltest.Connect(t, daltest.URL(t, daltest.SQLite))}
	w.exec("CREATE TABLE payments (id BIGINT PRIMARY KEY ON CONFLICT ROLLBACK, amount BIGINT)")
	_, err := w.pay(w.outbox(nil), 1, func(tx *rmq.Tx) error {
		_, _ = pay(t.Context(), tx, w.queue, 1)
		_, _ = pay(t.Context(), tx, w.queue, 2)
		return nil
	})
	require.ErrorContains(t, err, "UNIQUE")
	require.Zero(t, w.count("payments")+w.count("rmq_outbox"))
}
