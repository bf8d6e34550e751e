package sdk_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

var (
	errLostReply = errors.New("the connection broke during COMMIT")
	errDown      = errors.New("the database is down")
	errNoRight   = errors.New("this user may create nothing")
)

// source returns what sql.Open takes for a database's URL, with the settings that the manual advises.
func source(url string) (driverName, dsn string, err error) {
	if path, ok := strings.CutPrefix(url, "sqlite:"); ok {
		return "sqlite", "file:" + path + "?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_txlock=immediate", nil
	}
	if strings.HasPrefix(url, "postgres") {
		return "pgx", url, nil
	}
	configs, err := database.MySQLConfigs(url)
	if err != nil {
		return "", "", err
	}
	return "mysql", configs[0].FormatDSN(), nil
}

// faults stands between the helpers and a real database. It refuses to create tables, as a database
// does to a user without that right.
type faults struct {
	inner driver.Driver
	dsn   string
	// pooled is set behind a pooler, where no statement may be prepared.
	pooled bool
	// nextCommit, if set, takes the place of the next COMMIT, which then fails.
	nextCommit atomic.Pointer[func(driver.Tx) error]
	down       atomic.Bool
	lastQuery  atomic.Pointer[string]
	// roundTrips is counted only on pgx.
	roundTrips atomic.Int64
}

// faulty returns the same app, with faults in the way of its helpers.
func (a *app) faulty() (*app, *faults) {
	a.Helper()
	if a.variant.Pgx {
		f := &faults{}
		return a.withPgx(f.interpose), f
	}
	_, dsn, err := source(a.url)
	require.NoError(a, err)
	f := &faults{inner: a.db.Driver(), dsn: dsn, pooled: a.variant.Pooled != ""}
	db := sql.OpenDB(f)
	a.Cleanup(func() { require.NoError(a, db.Close()) })
	other := *a
	other.pool = sqlPool{db, a.dialect}
	return &other, f
}

// loseReply makes the next COMMIT end as told, and report a broken connection.
func (f *faults) loseReply(end func(driver.Tx) error) { f.nextCommit.Store(&end) }

// requireLostReply also accepts what pgx makes of a broken connection after a simple query, which drops the cause.
func requireLostReply(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, pgconn.ErrConnClosed) {
		require.ErrorIs(t, err, errLostReply)
	}
}

func (f *faults) Driver() driver.Driver { return f.inner }

func (f *faults) Connect(context.Context) (driver.Conn, error) {
	conn, err := f.inner.Open(f.dsn)
	return faultyConn{conn, f}, err
}

type faultyConn struct {
	driver.Conn
	*faults
}

func (f *faults) admit(query string) error {
	switch {
	case f.down.Load():
		return errDown
	case strings.HasPrefix(query, "CREATE"):
		return errNoRight
	}
	f.lastQuery.Store(&query)
	return nil
}

func (c faultyConn) Prepare(query string) (driver.Stmt, error) {
	if err := c.admit(query); err != nil {
		return nil, err
	}
	return c.Conn.Prepare(query)
}

// ExecContext lets savepoints pass, which MySQL cannot prepare. Without a pooler, all else goes through Prepare.
func (c faultyConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if !strings.Contains(query, "SAVEPOINT") {
		if err := c.admitUnprepared(query); err != nil {
			return nil, err
		}
	}
	return c.Conn.(driver.ExecerContext).ExecContext(ctx, query, args)
}

func (c faultyConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if err := c.admitUnprepared(query); err != nil {
		return nil, err
	}
	return c.Conn.(driver.QueryerContext).QueryContext(ctx, query, args)
}

func (f *faults) admitUnprepared(query string) error {
	if !f.pooled {
		return driver.ErrSkip
	}
	return f.admit(query)
}

func (c faultyConn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	tx, err := c.Conn.(driver.ConnBeginTx).BeginTx(ctx, opts)
	return faultyTx{tx, c.faults}, err
}

type faultyTx struct {
	driver.Tx
	*faults
}

func (tx faultyTx) Commit() error {
	if end := tx.nextCommit.Swap(nil); end != nil {
		return errors.Join(errLostReply, (*end)(tx.Tx))
	}
	return tx.Tx.Commit()
}
