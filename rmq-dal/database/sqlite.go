package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/sqlitedialect"
	sqlitedriver "modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"
)

// sqlite has one writer at a time, so a transaction needs no row locks.
type sqlite struct{}

func (d sqlite) open(ctx context.Context, rawURL string) (db, reads *bun.DB, err error) {
	file, err := ParseSQLiteURL(rawURL)
	if err != nil {
		return nil, nil, err
	}
	if err := createPrivate(file.Path); err != nil {
		return nil, nil, err
	}
	pool := func(connections int, settings string) (*bun.DB, error) {
		db, err := sql.Open("sqlite", file.DSN(settings))
		if err != nil {
			return nil, err
		}
		// The switch to WAL ignores the busy timeout when two processes start together.
		if err := retryContended(ctx, d, func() error { return db.PingContext(ctx) }); err != nil {
			return nil, errors.Join(err, db.Close())
		}
		return bun.NewDB(limitPool(db, connections), sqlitedialect.New()), nil
	}
	db, err = pool(1, "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(1)"+
		"&_pragma=cache_size(-16000)&_pragma=temp_store(MEMORY)&_pragma=wal_autocheckpoint(4000)&_pragma=journal_size_limit(67108864)")
	if err != nil {
		return nil, nil, err
	}
	if reads, err = pool(readConnections/2, "_pragma=query_only(1)"); err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return db, reads, nil
}

// createPrivate makes the file readable by its owner alone. It never opens an existing one,
// because closing it would drop the locks that this process holds on it.
func createPrivate(path string) error {
	file, err := os.OpenFile(filepath.Clean(path), os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}

func (sqlite) classify(err error) *Failure {
	e, ok := errors.AsType[*sqlitedriver.Error](err)
	if !ok {
		return nil
	}
	primary := e.Code() & 0xff
	detail := "SQLite: " + sqlitedriver.ErrorCodeString[primary]
	switch {
	case primary == sqlitecodes.SQLITE_BUSY || primary == sqlitecodes.SQLITE_LOCKED:
		return &Failure{kind: ErrContended, detail: detail, waited: true}
	case e.Code() == sqlitecodes.SQLITE_CONSTRAINT_PRIMARYKEY || e.Code() == sqlitecodes.SQLITE_CONSTRAINT_UNIQUE:
		return &Failure{kind: ErrContended, detail: detail}
	case primary == sqlitecodes.SQLITE_ERROR || primary == sqlitecodes.SQLITE_CONSTRAINT || primary == sqlitecodes.SQLITE_TOOBIG:
		return &Failure{kind: ErrRejected, detail: detail}
	}
	return &Failure{kind: ErrUnreachable, detail: detail}
}

func (sqlite) Name() string { return "sqlite" }

// A migration commits whole, so it is never repeated.
func (sqlite) isRepeat(string, error) bool { return false }

func (sqlite) migrating(ctx context.Context, db *bun.DB, fn func(bun.IDB) error) error {
	return db.RunInTx(ctx, nil, func(_ context.Context, tx bun.Tx) error { return fn(tx) })
}

func (sqlite) ForUpdate() string                         { return "" }
func (sqlite) SkipLocked() string                        { return "" }
func (sqlite) UseIndex(string) string                    { return "" }
func (sqlite) onConflict(key string) string              { return postgres{}.onConflict(key) }
func (sqlite) Incoming(column string) string             { return postgres{}.Incoming(column) }
func (sqlite) KeepOnConflict(key string) string          { return postgres{}.KeepOnConflict(key) }
func (sqlite) LockCatalog(context.Context, bun.Tx) error { return nil }
func (sqlite) Branch(query string) string                { return postgres{}.Branch(query) }
func (sqlite) SkipsGroups() bool                         { return false }
func (sqlite) begin() string                             { return "BEGIN IMMEDIATE" }

// SQLite never reorders a CROSS JOIN.
func (sqlite) JoinByID(table, alias, id string) string {
	return " CROSS JOIN " + table + " " + alias + " ON " + alias + ".id = " + id
}

func (sqlite) commit(ctx context.Context, tx *Tx, revision int64, writes []Write) error {
	conn, err := tx.Begin(ctx)
	if err != nil {
		return err
	}
	if stored, err := tx.db.Meta(ctx, conn, MetaRevision); err != nil || stored != revision {
		return cmp.Or(err, error(ErrStale))
	}
	// SQLite parses in this process, outside Go's memory limit, and a large body in hex would be copied several times.
	for s := range asText(tx.db, writes, 64<<10) {
		result, err := conn.Conn.ExecContext(ctx, string(s.text), s.args...)
		if err != nil {
			return err
		}
		if changed, err := result.RowsAffected(); err != nil || (s.mustChange > 0 && changed != int64(s.mustChange)) {
			return ErrStale
		}
	}
	_, err = conn.Conn.ExecContext(ctx, "COMMIT")
	return err
}
