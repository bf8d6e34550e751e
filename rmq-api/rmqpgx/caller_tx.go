package rmqpgx

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// callerTx is the pgx.Tx that the caller's code gets of a transaction.
type callerTx struct{ t *transaction }

var _ pgx.Tx = callerTx{}

// ready comes before each of the caller's statements.
func (c callerTx) ready(ctx context.Context) error { return pgxError(c.t.flush(ctx)) }

func pgxError(err error) error {
	if errors.Is(err, sql.ErrTxDone) {
		return pgx.ErrTxClosed
	}
	return err
}

func (c callerTx) Exec(ctx context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	if err := c.ready(ctx); err != nil {
		return pgconn.CommandTag{}, err
	}
	return c.t.raw.Exec(ctx, query, args...)
}

func (c callerTx) Query(ctx context.Context, query string, args ...any) (pgx.Rows, error) {
	if err := c.ready(ctx); err != nil {
		return failedResults(err).Query()
	}
	return c.t.raw.Query(ctx, query, args...)
}

func (c callerTx) QueryRow(ctx context.Context, query string, args ...any) pgx.Row {
	if err := c.ready(ctx); err != nil {
		return failedResults(err).QueryRow()
	}
	return c.t.raw.QueryRow(ctx, query, args...)
}

func (c callerTx) SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults {
	if err := c.ready(ctx); err != nil {
		return pgx.FailedBatchResults(batch, err)
	}
	return c.t.raw.SendBatch(ctx, batch)
}

func failedResults(err error) pgx.BatchResults { return pgx.FailedBatchResults(&pgx.Batch{}, err) }

func (c callerTx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, from pgx.CopyFromSource) (int64, error) {
	if err := c.ready(ctx); err != nil {
		return 0, err
	}
	return c.t.raw.CopyFrom(ctx, table, columns, from)
}

func (c callerTx) Prepare(ctx context.Context, name, query string) (*pgconn.StatementDescription, error) {
	if err := c.ready(ctx); err != nil {
		return nil, err
	}
	return c.t.raw.Prepare(ctx, name, query)
}

func (c callerTx) Commit(ctx context.Context) error { return pgxError(c.t.commit(ctx)) }

func (c callerTx) Rollback(context.Context) error { return pgxError(c.t.Rollback()) }

// bypass returns pgx's own handle, through which the caller's statements go unseen.
// pgx makes one only by sending a statement, so for a transaction that has begun, that is an empty one.
func (c callerTx) bypass(ctx context.Context) (pgx.Tx, error) {
	t, err := c.t, cmp.Or(c.ready(ctx), ctx.Err()) // pgx closes a connection on which it cannot begin
	if err == nil && t.native == nil {
		t.native, err = t.raw.BeginTx(ctx, pgx.TxOptions{BeginQuery: ";"})
	}
	t.direct = t.direct || err == nil
	return t.native, err
}

func (c callerTx) Begin(ctx context.Context) (pgx.Tx, error) {
	native, err := c.bypass(ctx)
	if err != nil {
		return nil, err
	}
	return native.Begin(ctx)
}

// LargeObjects can return no error, so it panics if the transaction has broken or ended before its first use.
func (c callerTx) LargeObjects() pgx.LargeObjects {
	native, err := c.bypass(c.t.ctx)
	if native == nil {
		panic(err)
	}
	return native.LargeObjects()
}

func (c callerTx) Conn() *pgx.Conn {
	_ = c.ready(c.t.ctx) // after a failure, the transaction cannot commit
	c.t.direct = true
	return c.t.raw
}
