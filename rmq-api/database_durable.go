package rmq

import (
	"context"
	"database/sql"
	"strconv"
	"sync"
)

// The helpers tell RMQ nothing on the strength of a commit that a crash can undo. They have two means.
//
// Their own transactions wait for the disk, whatever the session's default: see begin and flushing.
// And before they act on a commit that they have only read, they commit a small write of their own.
// A database flushes its log in order, so that puts all earlier commits on disk too. MySQL needs this with
// any settings, because it shows a commit to others before it has flushed it.

// raiseSynchronousCommit lasts until the transaction ends, and leaves every setting but off as it is.
const raiseSynchronousCommit = "CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END"

// flushing makes the transaction of an INSERT or UPDATE wait for the disk if it changes a row. It costs no round trip.
func (d Dialect) flushing(write string) string {
	return write + d.choose(" RETURNING "+raiseSynchronousCommit, "", "")
}

// transaction is one that begin has started.
type transaction struct {
	*sql.Tx
	// release gives its connection back.
	release func()
}

func (t transaction) Commit() error {
	defer t.release()
	return t.Tx.Commit()
}

func (t transaction) Rollback() error {
	defer t.release()
	return t.Tx.Rollback()
}

// begin starts a transaction. SQLite's setting belongs to a connection and cannot change within a transaction,
// so it is raised before and put back after. EXTRA is FULL, and also syncs the deletion of a rollback journal.
func (d database) begin(ctx context.Context, opts *sql.TxOptions) (transaction, error) {
	if d.Dialect != SQLite {
		tx, err := d.BeginTx(ctx, opts)
		return transaction{tx, func() {}}, err
	}
	conn, err := d.Conn(ctx)
	if err != nil {
		return transaction{}, err
	}
	var usual int
	if err := conn.QueryRowContext(ctx, "PRAGMA synchronous").Scan(&usual); err != nil {
		_ = conn.Close()
		return transaction{}, err
	}
	t := transaction{release: sync.OnceFunc(func() {
		_, _ = conn.ExecContext(context.WithoutCancel(ctx), "PRAGMA synchronous = "+strconv.Itoa(usual)) // else it stays safer
		_ = conn.Close()
	})}
	if _, err = conn.ExecContext(ctx, "PRAGMA synchronous = EXTRA"); err == nil {
		t.Tx, err = conn.BeginTx(ctx, opts)
	}
	if err != nil {
		t.release()
	}
	return t, err
}

// flush runs a write, and returns once that and every commit before it is on disk.
// The write must give a row a new value. If it finds none, the error is sql.ErrNoRows.
func (d database) flush(ctx context.Context, write string, args ...any) error {
	run := func(on execer) error {
		n, err := changed(ctx, on, d.flushing(d.bind(write)), args...)
		if err == nil && n == 0 {
			return sql.ErrNoRows
		}
		return err
	}
	if d.Dialect == SQLite {
		return d.inTx(ctx, func(tx *sql.Tx) error { return run(tx) })
	}
	return run(d)
}

// flushCommit is flushing for a transaction in which a helper writes nothing.
func (d database) flushCommit(ctx context.Context, tx *sql.Tx) error {
	if !d.commitsEarly {
		return nil
	}
	_, err := tx.ExecContext(ctx, "SELECT "+raiseSynchronousCommit)
	return err
}
