package bench

import (
	"context"
	"database/sql"
	"errors"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// BenchmarkHelpers puts barrier, outbox and inbox beside the bare business transaction, which inserts one
// row and sends nothing. The business database varies; RMQ's own is PostgreSQL.
func BenchmarkHelpers(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, kind daltest.Kind, prefix string) {
		f, db, dialect := newFixture(b, harness.Config{}), businessDatabase(b, kind), rmq.Dialect(kind)
		checks := httptest.NewUnstartedServer(nil)
		barrier, err := rmq.NewBarrier(b.Context(), f.producer, rmq.BarrierConfig{
			DB: db, Dialect: dialect, Producer: "bench", CheckURL: "http://" + checks.Listener.Addr().String(), Secret: rmq.NewID(),
		})
		require.NoError(b, err)
		checks.Config.Handler = barrier
		checks.Start()
		b.Cleanup(checks.Close)
		outbox, err := rmq.NewOutbox(b.Context(), f.producer, rmq.OutboxConfig{DB: db, Dialect: dialect})
		require.NoError(b, err)
		inbox, err := rmq.NewInbox(b.Context(), f.consumer, rmq.InboxConfig{DB: db, Dialect: dialect, Consumer: "bench"})
		require.NoError(b, err)

		through := func(transact func(context.Context, func(*rmq.Tx) error) error) step {
			return func(ctx context.Context, m rmq.Message) (int, error) {
				return 1, transact(ctx, func(tx *rmq.Tx) error {
					if err := insertOrder(ctx, tx); err != nil {
						return err
					}
					_, err := tx.Send(ctx, m)
					return err
				})
			}
		}
		againstFirst(b,
			contender{prefix + "bare_tx", func(b *testing.B) sample { return bareTransactions(b, db) }},
			f.contender(prefix+"barrier", work{step: through(barrier.Transact)}),
			f.contender(prefix+"outbox", work{step: through(outbox.Transact), beside: outbox.Relay}),
			f.contender(prefix+"inbox", work{step: f.send, period: *period / 3, handle: func(count rmq.Handler) rmq.Handler {
				return inbox.Handler(func(ctx context.Context, tx *sql.Tx, d *rmq.Delivery) error {
					return errors.Join(insertOrder(ctx, tx), count(ctx, d))
				})
			}}),
		)
	})
}

func businessDatabase(b *testing.B, kind daltest.Kind) *sql.DB {
	db, connections := daltest.Connect(b, daltest.URL(b, kind)), 32
	if kind == daltest.SQLite {
		connections = 1
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	_, err := db.ExecContext(b.Context(), "CREATE TABLE orders (amount INTEGER NOT NULL)")
	require.NoError(b, err)
	return db
}

// execer is a pool or a transaction.
type execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

func insertOrder(ctx context.Context, tx execer) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO orders (amount) VALUES (100)")
	return err
}

func bareTransactions(b *testing.B, db *sql.DB) sample {
	t := newTally(b)
	t.call(64, *period, func(ctx context.Context, _, _ int) (int, error) {
		began := time.Now()
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return 0, err
		}
		err = errors.Join(insertOrder(ctx, tx), tx.Commit())
		t.arrive("", began)
		return 1, err
	})
	return t.finish(func() {})
}
