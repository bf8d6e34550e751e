// Package database connects RMQ's stores to SQLite, PostgreSQL or MySQL/MariaDB. It holds the pools, the
// migration of the schema, the kinds of failure, and all that differs between the databases.
package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/migrations"
)

// MetaRevision is the row of rmq_meta that counts the changes to the catalog.
const MetaRevision = "settings_revision"

// StatementRows bounds a statement whose rows hold no message content.
const StatementRows = 1000

// DB is a migrated database. It is safe for concurrent use, and any number of processes may share the database.
type DB struct {
	Dialect
	// Reads is a pool of its own, so that a slow page never starves a commit.
	Writes, Reads *bun.DB
}

// Open connects to postgres://…, mysql://… or sqlite:PATH, and migrates the schema. The logger may be nil.
func Open(ctx context.Context, url string, logger *slog.Logger) (*DB, error) {
	d := &DB{}
	switch scheme, _, _ := strings.Cut(url, ":"); scheme {
	case "postgres", "postgresql":
		d.Dialect = postgres{}
	case "mysql", "mariadb":
		d.Dialect = mysql{}
	case "sqlite":
		d.Dialect = sqlite{}
	default:
		return nil, errors.New("the database URL must start with postgres://, mysql:// or sqlite: and a path")
	}
	var err error
	if d.Writes, d.Reads, err = d.connect(ctx, url); err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	m := migrator{DB: d, logger: cmp.Or(logger, slog.New(slog.DiscardHandler)), known: migrations.All()}
	if err = m.run(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close closes the connections.
func (d *DB) Close() error { return errors.Join(d.Reads.Close(), d.Writes.Close()) }

// Ping reports whether the database answers.
func (d *DB) Ping(ctx context.Context) error {
	_, err := d.Meta(ctx, d.Reads, MetaRevision)
	return err
}

// Meta reads a row of rmq_meta.
func (d *DB) Meta(ctx context.Context, db bun.IDB, name string) (value int64, err error) {
	err = db.NewRaw("SELECT value FROM rmq_meta WHERE name = ?", name).Scan(ctx, &value)
	return value, d.Safe(err)
}

// InTx runs fn in a transaction, and again for as long as it only loses to other transactions.
func (d *DB) InTx(ctx context.Context, fn func(ctx context.Context, tx bun.Tx) error) error {
	return d.Retry(ctx, func() error { return d.Writes.RunInTx(ctx, nil, fn) })
}

// Exec runs one write, again for as long as it loses to others, and reports whether it changed a row.
func (d *DB) Exec(ctx context.Context, query string, args ...any) (changed bool, err error) {
	err = d.Retry(ctx, func() error {
		result, err := d.Writes.ExecContext(ctx, query, args...)
		if err != nil {
			return err
		}
		rows, err := result.RowsAffected()
		changed = rows > 0
		return err
	})
	return changed, err
}

// UpdateOnConflict makes an insert update the row that it collides with.
func (d *DB) UpdateOnConflict(q *bun.InsertQuery, keyColumns string) *bun.InsertQuery {
	return q.On(d.onConflict(keyColumns))
}

// DeleteByKey starts a DELETE whose condition is on the primary key.
func (d *DB) DeleteByKey(table string) string {
	if hint := d.UseIndex("PRIMARY"); hint != "" {
		return "DELETE " + table + " FROM " + table + hint // only this form takes a hint
	}
	return "DELETE FROM " + table
}
