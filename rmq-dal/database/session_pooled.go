package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// pooledSession is a connection to a pooler such as PgBouncer. Each of its transactions may run on another server
// connection, which it shares with strangers, and even on another server. So it leaves nothing there, neither a setting nor a
// prepared statement: every statement runs in a transaction that starts by making the settings, at no extra round trip.
type pooledSession struct {
	postgresSession
	// prelude follows each BEGIN.
	prelude string
}

// readOnlyMark is in the error of a prelude on a server that cannot write. SQL has no plainer way to raise one.
const readOnlyMark = "RMQ needs a server that takes writes"

func newPooledSession(s postgresSession, list settings) pooledSession {
	guard := "CAST(CASE WHEN " + isReadOnly + " THEN '" + readOnlyMark + "' END AS integer)"
	return pooledSession{s, "SELECT " + guard + ", " + strings.Join(list.calls(true), ", ")}
}

// saysReadOnly recognises a write that the server cannot make, and a prelude that has found so.
func saysReadOnly(e *pgconn.PgError) bool {
	return e.Code == "25006" || e.Code == "22P02" && strings.Contains(e.Message, readOnlyMark)
}

func preludeError(err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && saysReadOnly(e) {
		return errReadOnly
	}
	return settingError(err)
}

func (s pooledSession) inTx() bool { return s.wire().TxStatus() != 'I' }

func (s pooledSession) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	if level := sql.IsolationLevel(opts.Isolation); opts.ReadOnly || level != sql.LevelDefault && level != sql.LevelReadCommitted {
		return nil, errors.ErrUnsupported
	}
	tx, err := s.Conn.Conn().BeginTx(ctx, pgx.TxOptions{BeginQuery: beginReadCommitted + "; " + s.prelude})
	if err != nil {
		return nil, preludeError(err)
	}
	return pooledTx{ctx, tx}, nil
}

type pooledTx struct {
	ctx context.Context // as in database/sql, it is the transaction's life
	tx  pgx.Tx
}

func (t pooledTx) Commit() error   { return t.tx.Commit(t.ctx) }
func (t pooledTx) Rollback() error { return t.tx.Rollback(t.ctx) }

func (s pooledSession) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	switch {
	case s.inTx():
		return s.Conn.ExecContext(ctx, query, unprepared(args))
	case query == postgres{}.begin():
		_, err := s.BeginTx(ctx, driver.TxOptions{})
		return driver.ResultNoRows, err
	}
	result, err := s.runAlone(ctx, query, args)
	if err != nil {
		return nil, err
	}
	return driver.RowsAffected(result.CommandTag.RowsAffected()), nil
}

func (s pooledSession) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if s.inTx() {
		return s.Conn.QueryContext(ctx, query, unprepared(args))
	}
	result, err := s.runAlone(ctx, query, args)
	if err != nil {
		return nil, err
	}
	return &textRows{result, s.Conn.Conn().TypeMap()}, nil
}

// unprepared adds the argument that keeps pgx from naming a statement.
func unprepared(args []driver.NamedValue) []driver.NamedValue {
	return slices.Concat([]driver.NamedValue{{Value: pgx.QueryExecModeExec}}, args)
}

// runAlone runs a statement in a transaction of its own.
func (s pooledSession) runAlone(ctx context.Context, query string, args []driver.NamedValue) (*pgconn.Result, error) {
	var encoded pgx.ExtendedQueryBuilder
	if err := encoded.Build(s.Conn.Conn().TypeMap(), nil, slice.Map(args, func(arg driver.NamedValue) any { return arg.Value })); err != nil {
		return nil, err
	}
	var batch pgconn.Batch
	batch.ExecParams(beginReadCommitted, nil, nil, nil, nil)
	batch.ExecParams(s.prelude, nil, nil, nil, nil)
	batch.ExecParams(query, encoded.ParamValues, nil, encoded.ParamFormats, nil)
	batch.ExecParams("COMMIT", nil, nil, nil, nil)
	const own = 2
	results, err := s.wire().ExecBatch(ctx, &batch).ReadAll()
	if err == nil {
		return results[own], nil
	}
	if s.IsValid() && s.inTx() && s.wire().Exec(ctx, "ROLLBACK").Close() != nil {
		_ = s.Close()
	}
	if len(results) < own || results[own-1].Err != nil {
		err = preludeError(err)
	}
	return nil, err
}

// textRows gives database/sql a result in PostgreSQL's text format.
type textRows struct {
	result *pgconn.Result
	types  *pgtype.Map
}

func (r *textRows) Close() error { return nil }

func (r *textRows) Columns() []string {
	return slice.Map(r.result.FieldDescriptions, func(field pgconn.FieldDescription) string { return field.Name })
}

func (r *textRows) Next(into []driver.Value) (err error) {
	if len(r.result.Rows) == 0 {
		return io.EOF
	}
	row := r.result.Rows[0]
	r.result.Rows[0], r.result.Rows = nil, r.result.Rows[1:]
	for i := 0; i < len(row) && err == nil; i++ {
		oid := r.result.FieldDescriptions[i].DataTypeOID
		switch known, isKnown := r.types.TypeForOID(oid); {
		case row[i] == nil:
			into[i] = nil
		case isKnown:
			into[i], err = known.Codec.DecodeDatabaseSQLValue(r.types, oid, pgtype.TextFormatCode, row[i])
		default:
			into[i] = string(row[i])
		}
	}
	return err
}
