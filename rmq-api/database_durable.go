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
//
// That write also waits for a synchronous standby. PostgreSQL shows a commit that the standby lacks once the wait for it
// has been cancelled, so a write proves nothing if it was itself cancelled, or ran on another server than the read.

// serverID is an expression for the server that runs a statement. It changes with a restart and with a failover.
// It is the same for all of MySQL's, because any node of a Galera cluster may take the next statement.
func (d Dialect) serverID() string {
	return d.choose("(SELECT CAST(extract(epoch FROM pg_postmaster_start_time()) * 1000000 AS BIGINT))", "0", "0")
}

// onServer matches nothing on any server but that of an earlier read.
func (d Dialect) onServer(id int64) condition { return where(d.serverID()+" = ?", id) }

// uncancelled returns the error of a commit. A driver such as lib/pq answers the end of ctx by cancelling the
// statement. PostgreSQL then stops waiting for its standby, and reports success.
func (d Dialect) uncancelled(ctx context.Context, err error) error {
	if err == nil && d == Postgres {
		return ctx.Err()
	}
	return err
}

// commitsEarly holds if a commit does not wait for the disk, or not for a synchronous standby.
const commitsEarly = "current_setting('synchronous_commit') IN ('off', 'local')"

// raiseSynchronousCommit lasts until the transaction ends.
const raiseSynchronousCommit = "CASE WHEN " + commitsEarly + " THEN set_config('synchronous_commit', 'on', true) END"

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
	return d.uncancelled(ctx, run(d))
}

// flushCommit is flushing for a transaction in which a helper writes nothing.
func (d database) flushCommit(ctx context.Context, tx sqldriver.Execer) error {
	if !d.commitsEarly {
		return nil
	}
	_, err := tx.Exec(ctx, "SELECT "+raiseSynchronousCommit)
	return err
}
