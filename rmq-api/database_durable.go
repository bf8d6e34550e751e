package rmq

import (
	"context"
	"database/sql"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
)

// The helpers tell RMQ nothing on the strength of a commit that a crash can undo. They have two means.
//
// Their own transactions wait for the disk, whatever the session's default: see sqlPool.Begin and flushing.
// And before they act on a commit that they have only read, they commit a small write of their own.
// A database flushes its log in order, so that puts all earlier commits on disk too. MySQL needs this with
// any settings, because it shows a commit to others before it has flushed it.

// raiseSynchronousCommit lasts until the transaction ends, and leaves every setting but off as it is.
const raiseSynchronousCommit = "CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END"

// flushing makes the transaction of an INSERT or UPDATE wait for the disk if it changes a row. It costs no round trip.
func (d Dialect) flushing(write string) string {
	return write + d.choose(" RETURNING "+raiseSynchronousCommit, "", "")
}

// flush runs a write, and returns once that and every commit before it is on disk.
// The write must give a row a new value. If it finds none, the error is sql.ErrNoRows.
func (d database) flush(ctx context.Context, write string, args ...any) error {
	run := func(on sqldriver.Execer) error {
		n, err := on.Exec(ctx, d.flushing(d.bind(write)), args...)
		if err == nil && n == 0 {
			return sql.ErrNoRows
		}
		return err
	}
	if d.Dialect == SQLite {
		return d.inTx(ctx, func(tx sqldriver.Tx) error { return run(tx) })
	}
	return run(d)
}

// flushCommit is flushing for a transaction in which a helper writes nothing.
func (d database) flushCommit(ctx context.Context, tx sqldriver.Execer) error {
	if !d.commitsEarly {
		return nil
	}
	_, err := tx.Exec(ctx, "SELECT "+raiseSynchronousCommit)
	return err
}
