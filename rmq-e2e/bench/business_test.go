package bench

import (
	"context"
	"database/sql"
	"errors"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/rmqpgx"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
)

// The whole job is an order in one transaction, and its credit in another. Each inserts one row.

const (
	insertOrder  = "INSERT INTO orders (id, cents) VALUES ($1, $2)"
	insertCredit = "INSERT INTO credits (id, cents) VALUES ($1, $2)"
	cents        = 1250
	// A shop and a bank have a pool each, and together as many connections as River.
	poolSize = 16
)

var lastRow atomic.Int64

// business is a program's database, which either driver can reach.
type business struct {
	b       *testing.B
	url     string
	db      *sql.DB
	dialect rmq.Dialect
}

func newBusiness(b *testing.B, kind daltest.Kind) *business {
	u := &business{b: b, url: daltest.URL(b, kind), dialect: rmq.Dialect(kind)}
	connections := poolSize
	if kind == daltest.SQLite {
		connections = 1
	}
	u.db = daltest.Connect(b, u.url)
	u.db.SetMaxOpenConns(connections)
	u.db.SetMaxIdleConns(connections)
	for _, table := range []string{"orders", "credits"} {
		u.exec("CREATE TABLE " + table + " (id BIGINT PRIMARY KEY, cents BIGINT NOT NULL)")
	}
	return u
}

func (u *business) exec(statement string) {
	_, err := u.db.ExecContext(u.b.Context(), statement)
	require.NoError(u.b, err)
}

func (u *business) count(table string) (n int) {
	require.NoError(u.b, u.db.QueryRowContext(u.b.Context(), "SELECT COUNT(*) FROM "+table).Scan(&n))
	return n
}

func (u *business) pgxPool(connections int32) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig(u.url)
	require.NoError(u.b, err)
	config.MaxConns = connections
	pool, err := pgxpool.NewWithConfig(u.b.Context(), config)
	require.NoError(u.b, err)
	u.b.Cleanup(pool.Close)
	return pool
}

// clear empties the business tables after a round. The helpers' rows stay, as they do for a week.
func (u *business) clear() {
	if u.dialect == rmq.Postgres {
		u.exec("TRUNCATE orders, credits")
		u.exec("VACUUM ANALYZE")
		return
	}
	u.exec("DELETE FROM orders")
	u.exec("DELETE FROM credits")
}

// execer is a pool or a transaction of database/sql.
type execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

var questionMarks = strings.NewReplacer("$1", "?", "$2", "?")

func (u *business) insert(ctx context.Context, tx execer, statement string) error {
	if u.dialect != rmq.Postgres {
		statement = questionMarks.Replace(statement)
	}
	_, err := tx.ExecContext(ctx, statement, lastRow.Add(1), cents)
	return err
}

func insertByPgx(ctx context.Context, tx pgx.Tx, statement string) error {
	_, err := tx.Exec(ctx, statement, lastRow.Add(1), cents)
	return err
}

// alone runs a business transaction that sends nothing.
func (u *business) alone(ctx context.Context, statement string) error {
	tx, err := u.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	return errors.Join(u.insert(ctx, tx, statement), tx.Commit())
}

// producer is a way to store an order with its message. relay may be nil.
type producer struct {
	step  step
	relay func(context.Context) error
}

func (u *business) through(transact func(context.Context, func(*rmq.Tx) error) error) step {
	return func(ctx context.Context, m rmq.Message) (int, error) {
		return 1, transact(ctx, func(tx *rmq.Tx) error {
			if err := u.insert(ctx, tx, insertOrder); err != nil {
				return err
			}
			_, err := tx.Send(ctx, m)
			return err
		})
	}
}

func throughPgx(transact func(context.Context, func(*rmqpgx.Tx) error) error) step {
	return func(ctx context.Context, m rmq.Message) (int, error) {
		return 1, transact(ctx, func(tx *rmqpgx.Tx) error {
			if err := insertByPgx(ctx, tx, insertOrder); err != nil {
				return err
			}
			_, err := tx.Send(ctx, m)
			return err
		})
	}
}

func (u *business) outbox(client *rmq.Client) producer {
	outbox, err := rmq.NewOutbox(u.b.Context(), client, rmq.OutboxConfig{DB: u.db, Dialect: u.dialect})
	require.NoError(u.b, err)
	return producer{u.through(outbox.Transact), outbox.Relay}
}

func (u *business) pgxOutbox(client *rmq.Client, pool *pgxpool.Pool) producer {
	outbox, err := rmqpgx.NewOutbox(u.b.Context(), client, pool, rmq.OutboxConfig{})
	require.NoError(u.b, err)
	return producer{throughPgx(outbox.Transact), outbox.Relay}
}

// barrier is on pgx if there is a pool.
func (u *business) barrier(client *rmq.Client, pool *pgxpool.Pool) producer {
	checks := httptest.NewUnstartedServer(nil)
	u.b.Cleanup(checks.Close)
	defer checks.Start()
	cfg := rmq.BarrierConfig{Producer: "shop-" + rmq.NewID(), CheckURL: "http://" + checks.Listener.Addr().String(), Secret: rmq.NewID()}
	if pool != nil {
		barrier, err := rmqpgx.NewBarrier(u.b.Context(), client, pool, cfg)
		require.NoError(u.b, err)
		checks.Config.Handler = barrier
		return producer{step: throughPgx(barrier.Transact)}
	}
	cfg.DB, cfg.Dialect = u.db, u.dialect
	barrier, err := rmq.NewBarrier(u.b.Context(), client, cfg)
	require.NoError(u.b, err)
	checks.Config.Handler = barrier
	return producer{step: u.through(barrier.Transact)}
}

// consumer credits a queue's messages until ctx ends, and calls arrived in each one's transaction.
type consumer func(ctx context.Context, queue string, arrived func(*rmq.Delivery)) error

// inboxes returns the consumers with a transaction for each message, and for each batch. The statements are the same.
func (u *business) inboxes(client *rmq.Client) (single, batch consumer) {
	inbox, err := rmq.NewInbox(u.b.Context(), client, rmq.InboxConfig{DB: u.db, Dialect: u.dialect, Consumer: "bank"})
	require.NoError(u.b, err)
	credit := func(ctx context.Context, tx *sql.Tx) error { return u.insert(ctx, tx, insertCredit) }
	return consumers(client, credit,
		func(h func(context.Context, *sql.Tx, *rmq.Delivery) error) rmq.Handler { return inbox.Handler(h) },
		func(h func(context.Context, *sql.Tx, []*rmq.Delivery) error) rmq.BatchHandler {
			return inbox.BatchHandler(h)
		})
}

func (u *business) pgxInboxes(client *rmq.Client, pool *pgxpool.Pool) (single, batch consumer) {
	inbox, err := rmqpgx.NewInbox(u.b.Context(), client, pool, rmq.InboxConfig{Consumer: "bank"})
	require.NoError(u.b, err)
	credit := func(ctx context.Context, tx pgx.Tx) error { return insertByPgx(ctx, tx, insertCredit) }
	return consumers(client, credit,
		func(h func(context.Context, pgx.Tx, *rmq.Delivery) error) rmq.Handler { return inbox.Handler(h) },
		func(h func(context.Context, pgx.Tx, []*rmq.Delivery) error) rmq.BatchHandler {
			return inbox.BatchHandler(h)
		})
}

func consumers[Tx any](client *rmq.Client, credit func(context.Context, Tx) error,
	handler func(func(context.Context, Tx, *rmq.Delivery) error) rmq.Handler,
	batchHandler func(func(context.Context, Tx, []*rmq.Delivery) error) rmq.BatchHandler,
) (single, batch consumer) {
	single = func(ctx context.Context, queue string, arrived func(*rmq.Delivery)) error {
		return client.Consume(ctx, rmq.ConsumerConfig{Queue: queue}, handler(func(ctx context.Context, tx Tx, d *rmq.Delivery) error {
			arrived(d)
			return credit(ctx, tx)
		}))
	}
	batch = func(ctx context.Context, queue string, arrived func(*rmq.Delivery)) error {
		return client.ConsumeBatches(ctx, rmq.ConsumerConfig{Queue: queue}, batchHandler(func(ctx context.Context, tx Tx, batch []*rmq.Delivery) error {
			for _, d := range batch {
				arrived(d)
				if err := credit(ctx, tx); err != nil {
					return err
				}
			}
			return nil
		}))
	}
	return single, batch
}
