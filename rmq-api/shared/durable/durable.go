// Package durable finds the settings with which a crash can undo a commit, and which no session can override.
package durable

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// ErrUnflushed is the error of a database that reports a commit before it is on disk.
var ErrUnflushed = errors.New("a crash of the database can undo a commit")

// faults select the cure, or nothing if all is well.
var faults = map[string]string{
	"postgres": `SELECT CASE WHEN current_setting('fsync') = 'off' THEN 'set fsync = on in the server' ELSE '' END`,
	// MariaDB's 3 flushes more often than 1. With a binary log, recovery rolls back what that log has lost.
	"mysql": `SELECT CASE WHEN @@innodb_flush_log_at_trx_commit IN (0, 2) THEN 'set innodb_flush_log_at_trx_commit = 1 in the server'
		WHEN @@log_bin AND @@sync_binlog <> 1 THEN 'set sync_binlog = 1 in the server' ELSE '' END`,
	// One connection that never syncs can damage what the others have committed.
	"sqlite": `SELECT CASE WHEN synchronous = 0 THEN 'open it with PRAGMA synchronous = FULL' ELSE '' END FROM pragma_synchronous`,
}

// Check returns [ErrUnflushed], with the cure, if db is such a database. The dialect is postgres, mysql or sqlite.
// The error also names override, which is how the caller's user accepts the risk.
func Check(ctx context.Context, db *sql.DB, dialect, override string) error {
	return CheckWith(func(query string, into *string) error { return db.QueryRowContext(ctx, query).Scan(into) }, dialect, override)
}

// CheckWith is Check for any way of asking a database.
func CheckWith(ask func(query string, into *string) error, dialect, override string) error {
	var cure string
	if err := ask(faults[dialect], &cure); err != nil || cure == "" {
		return err
	}
	return fmt.Errorf("%w: %s, or %s if its data may be lost", ErrUnflushed, cure, override)
}
