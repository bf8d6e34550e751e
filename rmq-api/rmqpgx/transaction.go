package rmqpgx

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
)

// transaction is one that a helper has begun. It saves round trips: a statement whose result nobody needs is pending,
// and travels with the helper's next one. So an inbox's insert goes with BEGIN, and an outbox's with COMMIT.
// The caller's own statements, which pass through callerTx, first send what is pending.
type transaction struct {
	ctx context.Context // as in database/sql, it is the transaction's life
	// conn is nil once the transaction has ended. raw is what it lends, and runs all statements.
	conn    *pgxpool.Conn
	raw     *pgx.Conn
	pending *pgx.Batch
	// failed is set when a pending statement may have been lost, so that the transaction must not go on.
	failed error
	// native is pgx's own handle, if there is one. direct is set once the caller's statements can bypass callerTx:
	// from then on nothing is pending.
	native pgx.Tx
	direct bool
	// stopWatching reports false if the end of ctx has cut the connection.
	stopWatching func() bool
}

// acquire makes the end of ctx cut the connection and take it out of the pool.
// That rolls back and frees its place, even if the caller's code never returns.
func acquire(ctx context.Context, pool *pgxpool.Pool) (*transaction, error) {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	t := &transaction{ctx: ctx, conn: conn, raw: conn.Conn(), pending: &pgx.Batch{}}
	socket := t.raw.PgConn().Conn()
	t.stopWatching = context.AfterFunc(ctx, func() {
		conn.Hijack()
		_ = socket.Close()
	})
	return t, nil
}

// release gives the connection back. The pool drops one that is closed, or still in a transaction.
func (t *transaction) release() {
	if t.stopWatching() {
		t.conn.Release()
	} else {
		_ = t.raw.Close(t.ctx)
	}
	if t.conn = nil; !t.direct {
		t.native = nil // it has not seen the end, and would reach the connection's next user
	}
}

func (t *transaction) usable() error {
	if t.conn == nil {
		return sql.ErrTxDone
	}
	return t.failed
}

// send runs the pending statements and one more, if it is not empty, whose result it has read.
func (t *transaction) send(ctx context.Context, read func(pgx.BatchResults) error, query string, args ...any) error {
	// As in pgx, a context that has already ended fails its own statement and no other.
	if err := cmp.Or(t.usable(), ctx.Err()); err != nil {
		return err
	}
	batch, count := t.pending, t.pending.Len()
	if t.pending = (&pgx.Batch{}); query != "" {
		batch.Queue(query, args...)
	}
	results := t.raw.SendBatch(ctx, batch)
	for range count {
		if _, err := results.Exec(); err != nil {
			_ = results.Close()
			t.failed = err
			return err
		}
	}
	return cmp.Or(read(results), results.Close())
}

// flush sends the pending statements.
func (t *transaction) flush(ctx context.Context) error {
	if t.pending.Len() == 0 {
		return t.usable()
	}
	return t.send(ctx, func(pgx.BatchResults) error { return nil }, "")
}

func (t *transaction) exec(ctx context.Context, query string, args ...any) (tag pgconn.CommandTag, err error) {
	if t.pending.Len() == 0 && t.usable() == nil {
		return t.raw.Exec(ctx, query, args...)
	}
	err = t.send(ctx, func(results pgx.BatchResults) (err error) {
		tag, err = results.Exec()
		return err
	}, query, args...)
	return tag, err
}

func (t *transaction) Exec(ctx context.Context, query string, args ...any) (int, error) {
	tag, err := t.exec(ctx, query, args...)
	return int(tag.RowsAffected()), err
}

func (t *transaction) ExecLater(ctx context.Context, query string, args ...any) error {
	if err := cmp.Or(t.usable(), ctx.Err()); err != nil {
		return err
	}
	t.pending.Queue(query, args...)
	if t.direct {
		return t.flush(ctx)
	}
	return nil
}

func (t *transaction) Query(ctx context.Context, visit sqldriver.Visit, query string, args ...any) error {
	return t.send(ctx, func(results pgx.BatchResults) error {
		rows, err := results.Query()
		if err != nil {
			return err
		}
		return visitRows(rows, visit)
	}, query, args...)
}

func (t *transaction) Commit() error { return t.commit(t.ctx) }

func (t *transaction) commit(ctx context.Context) error {
	if t.conn == nil {
		return sql.ErrTxDone
	}
	if t.failed != nil {
		_ = t.Rollback()
		return fmt.Errorf("%w: %w", sqldriver.ErrNotCommitted, t.failed)
	}
	if t.direct && t.native != nil {
		defer t.release()
		return markRollback(t.native.Commit(ctx))
	}
	tag, err := t.exec(ctx, "commit")
	if refusal, ok := errors.AsType[*pgconn.PgError](t.failed); ok && refusal.Severity == "ERROR" && !strings.HasPrefix(refusal.Code, "08") {
		return t.commit(ctx) // the server has refused a statement before COMMIT. A pooler's errors are of class 08
	}
	if t.release(); err == nil && tag.String() == "ROLLBACK" {
		return markRollback(pgx.ErrTxCommitRollback)
	}
	return err
}

// markRollback says that nothing has committed, if the server has answered COMMIT with ROLLBACK.
func markRollback(err error) error {
	if errors.Is(err, pgx.ErrTxCommitRollback) {
		return fmt.Errorf("%w: %w", sqldriver.ErrNotCommitted, err)
	}
	return err
}

func (t *transaction) Rollback() (err error) {
	if t.conn == nil {
		return sql.ErrTxDone
	}
	defer t.release()
	if t.direct && t.native != nil {
		return t.native.Rollback(t.ctx)
	}
	if t.raw.PgConn().TxStatus() != 'I' {
		_, err = t.raw.Exec(t.ctx, "rollback")
	}
	return err
}
