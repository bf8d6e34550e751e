package database

import (
	"context"
	"database/sql"
	"time"

	"github.com/uptrace/bun"
)

// A frozen replica must stall nobody, so the server ends a transaction that stays idle this long.
const idleTimeout = 10 * time.Second

// readConnections is twice the number of SQLite's readers.
const readConnections = 8

// Dialect is all that differs between the databases.
type Dialect interface {
	// Name is postgres, mysql or sqlite, which is also the folder of its migrations.
	Name() string

	// classify recognises the server's own errors. It returns nil for any other.
	classify(err error) *Failure
	// isRepeat recognises the error of a migration's statement that had run before a crash.
	isRepeat(statement string, err error) bool
	// migrating runs fn while no other process migrates. The lock ends with the connection.
	migrating(ctx context.Context, db *bun.DB, fn func(bun.IDB) error) error
	// begin is the statement that starts a transaction, and commit is Tx.Commit.
	begin() string
	commit(ctx context.Context, tx *Tx, revision int64, writes []Write) error

	// ForUpdate ends a SELECT that locks its rows, and SkipLocked one that also passes over locked rows. With
	// SkipLocked, the table whose rows matter must be called s.
	ForUpdate() string
	SkipLocked() string
	// UseIndex follows a table's name in a query whose plan must not depend on statistics.
	UseIndex(name string) string
	// JoinByID joins the row of a table with the id that an expression gives: one probe for each row, whatever the statistics say.
	JoinByID(table, alias, id string) string
	// Branch wraps a SELECT with an order, a limit or a lock, so that it can be part of a UNION ALL.
	Branch(query string) string
	// SkipsGroups reports whether GROUP BY hops from group to group in an index. Such a database cannot seek in a correlated subquery.
	SkipsGroups() bool
	// onConflict starts the clause that turns an insert into an update, in which Incoming names a new value.
	onConflict(keyColumns string) string
	Incoming(column string) string
	// KeepOnConflict is the whole clause that leaves the existing row as it is.
	KeepOnConflict(keyColumn string) string

	// LockCatalog waits for the commits that rely on the current settings, and holds back new ones.
	LockCatalog(ctx context.Context, tx bun.Tx) error
}

func limitPool(db *sql.DB, connections int) *sql.DB {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}
