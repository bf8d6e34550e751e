package sdk_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// The tests of this file have one connection, so that the next transaction shows whether it was lost or left open.

func TestOutboxRowsFollowTheBodyHoweverItEnds(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		ctx, outbox := t.Context(), a.withOneConnection().outbox(nil)
		ended, cancel := context.WithCancel(ctx)
		cancel()
		payment := 0
		run := func(what string, kept int, last func(*sendingTx) error) (err error) {
			payment++
			defer func() {
				assert.Equal(t, []int{kept, kept}, []int{a.count("payments"), a.count("rmq_outbox")}, what)
				a.exec("DELETE FROM payments")
				a.exec("DELETE FROM rmq_outbox")
			}()
			return failure(a.pay(outbox, payment, last))
		}
		require.NoError(t, run("a savepoint", 1, func(tx *sendingTx) error {
			require.NoError(t, tx.exec(ctx, "SAVEPOINT second"))
			require.NoError(t, failure(pay(ctx, tx, a.queue, 100)))
			return tx.exec(ctx, "ROLLBACK TO SAVEPOINT second")
		}))
		require.NoError(t, run("a statement whose context has ended", 1, func(tx *sendingTx) error {
			require.ErrorIs(t, tx.exec(ended, "DELETE FROM payments"), context.Canceled)
			return nil
		}))
		require.ErrorIs(t, run("a send whose context has ended", 0, func(tx *sendingTx) error {
			require.ErrorIs(t, failure(tx.Send(ended, rmq.Message{Queue: a.queue, Body: []byte("x")})), context.Canceled)
			return nil
		}), context.Canceled)
		require.ErrorIs(t, run("its own commit", 1, func(tx *sendingTx) error { return tx.commit(ctx) }), rmq.ErrCommitUnknown)
		require.ErrorIs(t, run("its own rollback", 0, func(tx *sendingTx) error { return tx.rollback(ctx) }), rmq.ErrCommitUnknown)
		require.ErrorIs(t, run("a send after its own rollback", 0, func(tx *sendingTx) error {
			require.NoError(t, tx.rollback(ctx))
			return failure(tx.Send(ctx, rmq.Message{Queue: a.queue, Body: []byte("x")}))
		}), sql.ErrTxDone)
		require.PanicsWithValue(t, "bug", func() { _ = run("a panic", 0, func(*sendingTx) error { panic("bug") }) })

		require.NoError(t, outbox.Transact(ctx, func(tx *sendingTx) error {
			m := rmq.Message{Queue: a.queue, Body: []byte("first")}
			defer copy(m.Body, "reuse")
			return failure(tx.Send(ctx, m))
		}))
		require.Equal(t, []string{"first"}, a.column("SELECT body FROM rmq_outbox"))
	})
}

func TestBarrierMessagesFollowABodyThatEndsItsOwnTransaction(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		ctx, p := t.Context(), a.withOneConnection().barrier(a.Client, rmq.BarrierConfig{CheckAfter: moment})
		committed, err := a.pay(p, 1, func(tx *sendingTx) error { return tx.commit(ctx) })
		require.NoError(t, err)
		undone, err := a.pay(p, 2, func(tx *sendingTx) error { return tx.rollback(ctx) })
		require.Error(t, err)
		a.Await(rmq.Cancelled, undone)
		a.requireDelivered(committed)
	})
}

func TestAHandlerThatHangsPastItsContextLosesItsTransactionAndItsConnection(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		one := a.withOneConnection()
		inbox := one.inbox(rmq.InboxConfig{})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		hanging, wake, result := make(chan struct{}), make(chan struct{}), make(chan error, 1)
		go func() {
			result <- inbox.Handler(func(ctx context.Context, tx transaction, d *rmq.Delivery) error {
				assert.NoError(t, credit(ctx, tx, d))
				close(hanging)
				select {
				case <-wake:
				case <-t.Context().Done():
				}
				assert.Error(t, credit(context.WithoutCancel(ctx), tx, d))
				return nil
			})(ctx, copyOf("a"))
		}()
		harness.Receive(a, hanging)
		cancel()

		next, giveUp := context.WithTimeout(t.Context(), harness.Timeout)
		defer giveUp()
		require.NoError(t, inbox.Handler(creditThen(func() error {
			close(wake)
			assert.Error(t, harness.Receive(a, result))
			return nil
		}))(next, copyOf("a")))
		require.Equal(t, 1, a.count("credits"))
		require.Zero(t, one.pool.inUse())
	})
}
