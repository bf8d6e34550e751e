// Package sqldriver is all that the barrier, the outbox and the inbox need of a database library.
// Package rmq adapts database/sql to it, and package rmqpgx adapts pgx.
package sqldriver

import (
	"context"
	"database/sql"
	"errors"
)

// ErrNotCommitted marks an error of Tx.Commit that came before COMMIT could run. Any other leaves the outcome open.
var ErrNotCommitted = errors.New("rmq: the transaction was rolled back")

// Execer runs a statement, and returns how many rows it changed.
type Execer interface {
	Exec(ctx context.Context, query string, args ...any) (changed int, err error)
}

// Row is the current row of a query.
type Row interface {
	Scan(into ...any) error
}

// Visit is called for each row of a query, until it wants no more.
type Visit func(Row) (more bool, err error)

// Querier is a pool or a transaction.
type Querier interface {
	Execer
	Query(ctx context.Context, visit Visit, query string, args ...any) error
}

// Pool is the caller's database.
type Pool interface {
	Querier
	// Begin starts a transaction, which rolls back when ctx ends. The options may be nil.
	Begin(ctx context.Context, opts *sql.TxOptions) (Tx, error)
	// CloseIdle closes those idle connections that are unfit.
	CloseIdle(ctx context.Context, unfit func(conn Querier) bool)
}

// Tx is a transaction that a helper has begun. Once it has ended, its methods return sql.ErrTxDone.
type Tx interface {
	Querier
	// ExecLater is Exec for a statement that may travel with the next one, or with the commit, and fail there.
	ExecLater(ctx context.Context, query string, args ...any) error
	Commit() error
	Rollback() error
}
