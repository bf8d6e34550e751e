// Package rmqpgx is the barrier, the outbox and the inbox of package rmq, on a pgx pool and with pgx transactions.
// It uses the same tables, so programs with either driver can share a database.
//
// Its constructors take the configs of package rmq, with DB and Dialect left empty.
package rmqpgx

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Tx is a pgx.Tx that can also send messages. [Barrier.Transact] or [Outbox.Transact] ends it.
type Tx struct {
	pgx.Tx
	*rmq.Sender
}

// checkPool refuses a config that names another database than the pool.
func checkPool(pool *pgxpool.Pool, hasDB bool, dialect rmq.Dialect) error {
	switch {
	case pool == nil:
		return spec.Invalid.Fieldf("pool", "is required")
	case hasDB:
		return spec.Invalid.Fieldf("db", "must be empty: the pool takes its place")
	case dialect != "" && dialect != rmq.Postgres:
		return spec.Invalid.Fieldf("dialect", "must be empty: pgx is a driver for PostgreSQL")
	}
	return nil
}

// transactor is the Transact of a core.
type transactor func(ctx context.Context, tx sqldriver.Tx, body func(*rmq.Sender) error) error

func transact(ctx context.Context, pool *pgxpool.Pool, opts pgx.TxOptions, run transactor, body func(*Tx) error) error {
	tx, err := beginWith(ctx, pool, opts)
	if err != nil {
		return err
	}
	return run(ctx, tx, func(sender *rmq.Sender) error { return body(&Tx{callerTx{tx}, sender}) })
}
