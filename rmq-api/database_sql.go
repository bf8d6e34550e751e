package rmq

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strconv"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
)

// This file adapts database/sql to package sqldriver.

// sqlExecer is a pool or a transaction.
type sqlExecer struct {
	on interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	}
	dialect Dialect
}

func (e sqlExecer) Exec(ctx context.Context, query string, args ...any) (int, error) {
	query, args = e.dialect.inline(query, args)
	result, err := e.on.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

func visitRows(rows *sql.Rows, visit sqldriver.Visit) (err error) {
	defer func() { _ = rows.Close() }()
	for more := true; more && rows.Next(); {
		if more, err = visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// sqlQuerier is a pool or one of its connections.
type sqlQuerier struct {
	sqlExecer
	query func(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func (q sqlQuerier) Query(ctx context.Context, visit sqldriver.Visit, query string, args ...any) error {
	rows, err := q.query(ctx, query, args...)
	if err != nil {
		return err
	}
	return visitRows(rows, visit)
}

type sqlPool struct {
	sqlQuerier
	db *sql.DB
	// during holds for each of its transactions.
	during sessionSetting
}

// newSQLPool returns nil for a nil db.
func newSQLPool(db *sql.DB, dialect Dialect) sqldriver.Pool {
	if db == nil {
		return nil
	}
	pool := sqlPool{sqlQuerier: sqlQuerier{sqlExecer{db, dialect}, db.QueryContext}, db: db}
	if dialect == SQLite {
		pool.during = waitForTheDisk
	}
	return pool
}

// CloseIdle keeps the fit connections until the end, or the pool would hand out the same one again.
func (p sqlPool) CloseIdle(ctx context.Context, unfit func(sqldriver.Querier) bool) {
	for left := p.db.Stats().Idle; left > 0 && p.db.Stats().Idle > 0; left-- {
		conn, err := p.db.Conn(ctx)
		if err != nil {
			return
		}
		defer conn.Close()
		if unfit(sqlQuerier{sqlExecer{conn, p.dialect}, conn.QueryContext}) {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // this is how database/sql closes one
		}
	}
}

// sessionSetting is a number that belongs to a connection, and cannot change within a transaction.
type sessionSetting struct{ read, set, value string }

// waitForTheDisk is for SQLite. EXTRA is FULL, and also syncs the deletion of a rollback journal.
var waitForTheDisk = sessionSetting{read: "PRAGMA synchronous", set: "PRAGMA synchronous = ", value: "EXTRA"}

// Begin changes the pool's setting, if it has one, before the transaction, and puts it back after.
func (p sqlPool) Begin(ctx context.Context, opts *sql.TxOptions) (sqldriver.Tx, error) {
	if p.during.set == "" {
		tx, err := p.db.BeginTx(ctx, opts)
		return p.adapt(ctx, tx, func() {}), err
	}
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	var usual int
	if err := conn.QueryRowContext(ctx, p.during.read).Scan(&usual); err != nil {
		_ = conn.Close()
		return nil, err
	}
	release := sync.OnceFunc(func() {
		_, _ = conn.ExecContext(context.WithoutCancel(ctx), p.during.set+strconv.Itoa(usual)) // else it stays safer
		_ = conn.Close()
	})
	var tx *sql.Tx
	if _, err = conn.ExecContext(ctx, p.during.set+p.during.value); err == nil {
		tx, err = conn.BeginTx(ctx, opts)
	}
	if err != nil {
		release()
		return nil, err
	}
	// The pool may have no other connection, and the caller's code may never return.
	stopWatching := context.AfterFunc(ctx, func() { rollBack(tx); release() })
	return p.adapt(ctx, tx, func() { stopWatching(); release() }), nil
}

func (p sqlPool) adapt(ctx context.Context, tx *sql.Tx, release func()) *sqlTx {
	watched := &Tx{Tx: tx, dialect: p.dialect}
	return &sqlTx{sqlExecer{watched, p.dialect}, ctx, watched, release}
}

// sqlTx runs the helpers' statements through the Tx that the caller's code gets, which watches their errors.
type sqlTx struct {
	sqlExecer
	// ctx is the transaction's life.
	ctx     context.Context
	watched *Tx
	// release gives its connection back.
	release func()
}

func (t *sqlTx) ExecLater(ctx context.Context, query string, args ...any) error {
	_, err := t.Exec(ctx, query, args...)
	return err
}

func (t *sqlTx) Query(ctx context.Context, visit sqldriver.Visit, query string, args ...any) error {
	query, args = t.dialect.inline(query, args)
	rows, err := t.watched.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	return visitRows(rows, visit)
}

func (t *sqlTx) Commit() error {
	defer t.release()
	return t.dialect.uncancelled(t.ctx, t.end(t.watched.Commit))
}

func (t *sqlTx) Rollback() error {
	defer t.release()
	return t.end(t.watched.Rollback)
}

// endGrace is how long after its context a transaction still waits to hear how it has ended.
const endGrace = 500 * time.Millisecond

// end commits or rolls back. MySQL's driver does both with no regard to the context, so on a server that has
// vanished it would wait for as long as TCP does.
func (t *sqlTx) end(how func() error) error {
	if t.dialect != MySQL {
		return how()
	}
	ended := make(chan error, 1)
	go func() { ended <- how() }()
	select {
	case err := <-ended:
		return err
	case <-t.ctx.Done():
	}
	select {
	case err := <-ended:
		return err
	case <-time.After(endGrace):
		return t.ctx.Err()
	}
}

// transactor is the Transact of a BarrierCore or an OutboxCore.
type transactor func(ctx context.Context, tx sqldriver.Tx, body func(*Sender) error) error

// transactSQL begins a transaction on an sqlPool, and has transact run body in it.
func transactSQL(ctx context.Context, db database, opts *sql.TxOptions, transact transactor, body func(*Tx) error) error {
	tx, err := db.Begin(ctx, opts)
	if err != nil {
		return err
	}
	return transact(ctx, tx, func(sender *Sender) error {
		watched := watchedTx(tx)
		watched.Sender = sender
		return watched.run(ctx, body)
	})
}

// watchedTx returns the Tx of a transaction that an sqlPool has begun.
func watchedTx(tx sqldriver.Tx) *Tx { return tx.(*sqlTx).watched }
