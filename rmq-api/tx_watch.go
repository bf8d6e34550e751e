package rmq

import (
	"context"
	"database/sql"
	"errors"
	"regexp"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
)

// After a deadlock MySQL rolls the whole transaction back, commits each later statement by itself, and accepts COMMIT.
// SQLite does the like when its disk is full.
// So a Tx watches the errors of its statements. PostgreSQL needs none of this: it refuses all that follows an error.

var errEndedEarly = errors.New("the database ended the transaction early, as after a deadlock, and committed any later statement by itself")

// rollsBack matches the numbers of a deadlock, a lock timeout and a snapshot conflict. Drivers share only the text.
var rollsBack = regexp.MustCompile(`\b(1213|1205|1020)\b`)

// ExecContext is [sql.Tx.ExecContext]. Like the other statements, it ends tx if its error has ended the database's transaction.
func (tx *Tx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	tx.watchRows(ctx)
	result, err := tx.Tx.ExecContext(ctx, query, args...)
	tx.watch(ctx, err)
	return result, err
}

// QueryContext is [sql.Tx.QueryContext].
func (tx *Tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	tx.watchRows(ctx)
	rows, err := tx.Tx.QueryContext(ctx, query, args...)
	tx.watch(ctx, err)
	if tx.dialect == MySQL {
		tx.lastRows.Store(rows)
	}
	return rows, err
}

// QueryRowContext is [sql.Tx.QueryRowContext].
func (tx *Tx) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	tx.watchRows(ctx)
	row := tx.Tx.QueryRowContext(ctx, query, args...)
	tx.watch(ctx, row.Err())
	return row
}

// Exec is [sql.Tx.Exec].
func (tx *Tx) Exec(query string, args ...any) (sql.Result, error) {
	return tx.ExecContext(context.Background(), query, args...)
}

// Query is [sql.Tx.Query].
func (tx *Tx) Query(query string, args ...any) (*sql.Rows, error) {
	return tx.QueryContext(context.Background(), query, args...)
}

// QueryRow is [sql.Tx.QueryRow].
func (tx *Tx) QueryRow(query string, args ...any) *sql.Row {
	return tx.QueryRowContext(context.Background(), query, args...)
}

// watchRows looks at an error that came while the last query's rows were read.
func (tx *Tx) watchRows(ctx context.Context) {
	if rows := tx.lastRows.Swap(nil); rows != nil {
		tx.watch(ctx, rows.Err())
	}
}

// watch ends tx if the database's transaction has not survived a statement's error.
func (tx *Tx) watch(ctx context.Context, err error) {
	if err == nil || !tx.dialect.hasEnded(ctx, sqlExecer{tx.Tx, tx.dialect}) {
		return
	}
	// Any other error only shows that something unseen has ended it before.
	if !rollsBack.MatchString(err.Error()) {
		err = unknownCommit(errors.Join(errEndedEarly, err))
	}
	tx.ended.CompareAndSwap(nil, &err)
	rollBack(tx.Tx)
}

// hasEnded asks the database, with a statement that it accepts only outside a transaction. A rollback clears its effect.
func (d Dialect) hasEnded(ctx context.Context, tx sqldriver.Execer) bool {
	if d == Postgres {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askTimeout)
	defer cancel()
	_, err := tx.Exec(ctx, d.choose("", "SET TRANSACTION READ WRITE", "BEGIN"))
	return err == nil
}
