package database

import (
	"context"
	"database/sql/driver"

	"github.com/uptrace/bun"
)

// Tx is a transaction that begins in the database only if it has to read. Otherwise all of it is sent at once by Commit,
// which database/sql's own transactions cannot do.
type Tx struct {
	db   *DB
	conn *bun.Conn
	// open is set while the connection may be inside a transaction.
	open bool
	// concerned holds the slots of Concerns.
	concerned *[slots]bool
}

const rollback = "ROLLBACK"

// NewTx returns a transaction, which must be closed.
func (d *DB) NewTx() *Tx {
	t := &Tx{db: d}
	if d.Sharded() {
		t.concerned = new([slots]bool)
	}
	return t
}

// Concerns names a message on whose shard Commit must check the catalog's revision.
func (t *Tx) Concerns(id string) {
	if t.concerned != nil {
		t.concerned[slotOf(id)] = true
	}
}

// Begin returns the connection for the statements that come before Commit.
func (t *Tx) Begin(ctx context.Context) (conn bun.Conn, err error) {
	if err := t.connect(ctx); err != nil {
		return conn, err
	}
	if !t.open {
		t.open = true
		_, err = t.conn.Conn.ExecContext(ctx, t.db.begin())
	}
	return *t.conn, err
}

// Commit makes the writes in their order, and commits. It fails with ErrContended, and changes nothing, unless each
// guarded row has its version and the catalog has this revision. The catalog cannot change until the commit is over.
func (t *Tx) Commit(ctx context.Context, revision int64, writes []Write) error {
	err := t.connect(ctx)
	if err == nil {
		err = t.db.commit(ctx, t, revision, writes)
	}
	t.open = t.open && err != nil
	return err
}

// Close rolls back what has not been committed, and gives back the connection.
func (t *Tx) Close(ctx context.Context) {
	if t.conn == nil {
		return
	}
	if t.open {
		if _, err := t.conn.Conn.ExecContext(ctx, rollback); err != nil {
			_ = t.conn.Raw(func(any) error { return driver.ErrBadConn }) // closing the connection ends its transaction too
		}
	}
	_ = t.conn.Close() // it fails only if the connection is closed already
	t.conn = nil
}

func (t *Tx) connect(ctx context.Context) error {
	if t.conn != nil {
		return nil
	}
	conn, err := t.db.Writes.Conn(ctx)
	if err == nil {
		t.conn = &conn
	}
	return err
}
