package rmqpgx

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
)

// querier adapts a pool or a transaction.
type querier struct {
	on interface {
		Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error)
		Query(ctx context.Context, query string, args ...any) (pgx.Rows, error)
	}
}

func (q querier) Exec(ctx context.Context, query string, args ...any) (int, error) {
	tag, err := q.on.Exec(ctx, query, args...)
	return int(tag.RowsAffected()), err
}

func (q querier) Query(ctx context.Context, visit sqldriver.Visit, query string, args ...any) error {
	rows, err := q.on.Query(ctx, query, args...)
	if err != nil {
		return err
	}
	return visitRows(rows, visit)
}

func visitRows(rows pgx.Rows, visit sqldriver.Visit) (err error) {
	defer rows.Close()
	for more := true; more && rows.Next(); {
		if more, err = visit(rows); err != nil {
			return err
		}
	}
	rows.Close() // only then is its error known
	return rows.Err()
}

type adaptedPool struct {
	querier
	pool *pgxpool.Pool
}

func adaptPool(pool *pgxpool.Pool) adaptedPool { return adaptedPool{querier{pool}, pool} }

func (p adaptedPool) Begin(ctx context.Context, opts *sql.TxOptions) (sqldriver.Tx, error) {
	statement, err := beginStatement(cmp.Or(opts, &sql.TxOptions{}))
	if err != nil {
		return nil, err
	}
	tx, err := acquire(ctx, p.pool)
	if err != nil {
		return nil, err
	}
	tx.pending.Queue(statement)
	return tx, nil
}

func (p adaptedPool) CloseIdle(ctx context.Context, unfit func(sqldriver.Querier) bool) {
	for _, conn := range p.pool.AcquireAllIdle(ctx) {
		if unfit(querier{conn}) {
			_ = conn.Conn().Close(ctx) // the pool then drops it
		}
		conn.Release()
	}
}

// beginStatement takes the levels that pgx takes under database/sql.
func beginStatement(opts *sql.TxOptions) (string, error) {
	statement := "begin"
	switch opts.Isolation {
	case sql.LevelDefault:
	case sql.LevelReadUncommitted, sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable:
		statement += " isolation level " + opts.Isolation.String()
	case sql.LevelSnapshot:
		statement += " isolation level repeatable read"
	default:
		return "", fmt.Errorf("rmq: PostgreSQL has no isolation level %s", opts.Isolation)
	}
	if opts.ReadOnly {
		statement += " read only"
	}
	return statement, nil
}

// beginWith leaves the BEGIN to pgx, which knows all options. The caller's first statement would have to wait for it anyway.
func beginWith(ctx context.Context, pool *pgxpool.Pool, opts pgx.TxOptions) (*transaction, error) {
	tx, err := acquire(ctx, pool)
	if err != nil {
		return nil, err
	}
	if tx.native, err = tx.raw.BeginTx(ctx, opts); err != nil {
		tx.release()
		return nil, err
	}
	tx.direct = opts.CommitQuery != ""
	return tx, nil
}
