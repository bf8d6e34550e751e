package sdk_test

import (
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

func TestBarrierLostCommitWithNoMarkerLeftIsUnknown(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		a.migrate(a.dialect.DDL())
		faulty, faults := a.faulty()
		p := faulty.barrier(a.Client, rmq.BarrierConfig{})
		var undone string
		err := p.Transact(t.Context(), func(tx *sendingTx) error {
			require.NoError(t, tx.exec(t.Context(), "INSERT INTO payments VALUES (1, 1)"))
			require.NoError(t, tx.exec(t.Context(), "SAVEPOINT sending"))
			undone = must(pay(t.Context(), tx, a.queue, 2))
			faults.loseReply(driver.Tx.Commit)
			return tx.exec(t.Context(), "ROLLBACK TO SAVEPOINT sending")
		})
		require.Equal(t, 1, a.count("payments"))
		require.ErrorIs(t, err, rmq.ErrCommitUnknown)
		a.Await(rmq.Cancelled, undone)
	})
}

// All the transactions have sent before any of them commits.
func TestBarrierSerializableSendsDoNotConflict(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		p, count, sends := a.barrier(a.Client, rmq.BarrierConfig{}), 4, 5
		if a.dialect == rmq.SQLite { // it has one writer, but a limit on the size of a query
			count, sends = 1, 501
		}
		var sent, done sync.WaitGroup
		sent.Add(count)
		for i := range count {
			done.Go(func() {
				assert.NoError(t, p.TransactSerializably(t.Context(), func(tx *sendingTx) error {
					for j := range sends {
						assert.NoError(t, failure(pay(t.Context(), tx, a.queue, i*sends+j)))
					}
					sent.Done()
					sent.Wait()
					return nil
				}))
			})
		}
		done.Wait()
		a.PullExactly(a.queue, count*sends)
	})
}

// loseDeadlock makes tx the victim of a deadlock, in a step that must lock row 2 of the table locks.
func (a *app) loseDeadlock(tx *rmq.Tx, step func() error) {
	rival := must(a.db.BeginTx(a.Context(), nil))
	defer func() { require.NoError(a, rival.Rollback()) }()
	for range 50 { // the lighter transaction is the victim
		must(rival.ExecContext(a.Context(), "INSERT INTO credits VALUES (0, 0)"))
	}
	must(rival.ExecContext(a.Context(), "UPDATE locks SET n = n + 1 WHERE id = 2"))
	must(tx.ExecContext(a.Context(), "UPDATE locks SET n = n + 1 WHERE id = 1"))
	crossed := make(chan error)
	go func() { crossed <- failure(rival.ExecContext(a.Context(), "UPDATE locks SET n = n + 1 WHERE id = 1")) }()
	assert.ErrorContains(a, step(), "Deadlock")
	require.NoError(a, harness.Receive(a, crossed))
}

func TestIgnoredDeadlockIsNoCommit(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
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
			t.Parallel()
			a := newApp(shared(t), onMySQL)
			a.exec("CREATE TABLE locks (id INT PRIMARY KEY, n INT)")
			a.exec("INSERT INTO locks VALUES (1, 0), (2, 0)")
			mariaDB := strings.Contains(a.column("SELECT VERSION()")[0], "MariaDB")
			barrier, outbox := a.barrier(a.Client, rmq.BarrierConfig{}), a.outbox(a.Client)
			for _, run := range []struct {
				through transactor
				goesOn  bool
			}{{barrier, false}, {barrier, true}, {outbox, false}, {outbox, true}} {
				// Unless a barrier's marker goes missing, only MariaDB shows it, at the next send.
				if c.unseen && ((run.goesOn && !mariaDB) || (run.through == outbox && !run.goesOn)) {
					continue
				}
				_, err := a.pay(run.through, 1, func(tx *sendingTx) error {
					a.loseDeadlock(tx.onSQL(), func() error { return c.step(tx.onSQL()) })
					if run.goesOn {
						_, _ = pay(ctx, tx, a.queue, 2)
					}
					return nil
				})
				if c.unseen {
					assert.ErrorIs(t, err, rmq.ErrCommitUnknown)
					a.exec("DELETE FROM payments WHERE id = 2")
				} else {
					assert.ErrorContains(t, err, "Deadlock")
					assert.NotErrorIs(t, err, rmq.ErrCommitUnknown)
				}
				require.Zero(t, a.count("payments")+a.count("rmq_outbox")+a.count("rmq_barrier WHERE committed = 1"))
			}
			// An error that leaves the transaction open may be ignored.
			a.requireDelivered(must(a.pay(barrier, 1, func(tx *sendingTx) error {
				assert.ErrorContains(t, failure(pay(ctx, tx, a.queue, 1)), "Duplicate")
				return nil
			})))
		})
	}
}

func TestNothingIsSentAfterSQLiteHasRolledBack(t *testing.T) {
	t.Parallel()
	a := emptyApp(shared(t), onSQLite, daltest.URL(t, daltest.SQLite))
	a.queue = "credits"
	a.exec("CREATE TABLE payments (id BIGINT PRIMARY KEY ON CONFLICT ROLLBACK, amount BIGINT)")
	_, err := a.pay(a.outbox(nil), 1, func(tx *sendingTx) error {
		_, _ = pay(t.Context(), tx, a.queue, 1)
		_, _ = pay(t.Context(), tx, a.queue, 2)
		return nil
	})
	require.ErrorContains(t, err, "UNIQUE")
	require.Zero(t, a.count("payments")+a.count("rmq_outbox"))
}
