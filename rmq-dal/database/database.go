// Package database connects RMQ's stores to SQLite, PostgreSQL, MySQL/MariaDB or Vitess. It holds the pools, the
// migration of the schema, the kinds of failure, and all that differs between the databases.
package database

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/migrations"
)

// The rows of rmq_meta that count the changes to the catalog, those to the accounts, and the discards of copies that had gone out.
const (
	MetaRevision = "settings_revision"
	MetaAccounts = "accounts_version"
	MetaDiscards = "discard_count"
)

// StatementRows bounds a statement whose rows hold no message content.
const StatementRows = 1000

// The connections that a DB may open to a server, unless its Config says otherwise, and the fewest that it can work with.
const (
	DefaultPoolSize = 20
	MinPoolSize     = 4
)

// Config says how to reach a database. Only URL is required.
type Config struct {
	// URL is postgres://…, mysql://… or sqlite:PATH. The first two may list several hosts.
	URL string
	// PoolSize is the most connections to keep to the server. SQLite ignores it.
	PoolSize int
	// AwaitPrimary makes the start wait, and not fail, if only servers that cannot write answer, as during a failover.
	AwaitPrimary bool
	// Logger is told of failovers and long migrations.
	Logger *slog.Logger
}

// DB is a migrated database. It is safe for concurrent use, and any number of processes may share the database.
type DB struct {
	Dialect
	// Reads is a pool of its own, so that a slow page never starves a commit. Both pools use only a server that can write.
	Writes, Reads *bun.DB

	// primary is nil on SQLite, and keyspace on all but Vitess.
	primary         *primary
	keyspace        *keyspace
	allowsUnflushed bool
	// checking lets one CanWrite run at a time.
	checking chan struct{}
}

// Open connects, and migrates the schema.
func Open(ctx context.Context, config Config) (*DB, error) {
	dialect, err := config.dialect()
	if err != nil {
		return nil, err
	}
	d := &DB{Dialect: dialect, checking: make(chan struct{}, 1)}
	if err := d.connect(ctx, config); err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	m := migrator{DB: d, logger: config.logger(), known: migrations.All()}
	if err = m.run(ctx); err == nil && d.Sharded() {
		err = d.openKeyspace(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Close closes the connections.
func (d *DB) Close() error { return errors.Join(d.leaveServer(), d.Reads.Close(), d.Writes.Close()) }

type metaRow struct {
	bun.BaseModel `bun:"table:rmq_meta"`

	Name  string
	Value int64
}

// CanWrite commits a small write. Nothing less shows a missing right, or a commit that waits for a standby that is gone.
// On Vitess it is enough that one shard has taken its latest test write.
func (d *DB) CanWrite(ctx context.Context) error {
	if _, down := d.WithoutDownShards(ctx); d.Sharded() {
		if len(down) < len(d.Shards()) {
			return nil
		}
		return down[0].Err()
	}
	select {
	case d.checking <- struct{}{}:
		defer func() { <-d.checking }()
	case <-ctx.Done():
		return d.Safe(ctx.Err())
	}
	return d.Retry(ctx, func() error {
		row := &metaRow{Name: "write_checked", Value: time.Now().UnixMilli()}
		_, err := d.UpdateOnConflict(d.Writes.NewInsert().Model(row), "name").Set("value = " + d.Incoming("value")).Exec(ctx)
		return err
	})
}

// Meta reads a row of rmq_meta.
func (d *DB) Meta(ctx context.Context, db bun.IDB, name string) (value int64, err error) {
	err = db.NewRaw("SELECT value FROM rmq_meta WHERE name = ?", name).Scan(d.FirstShard().Only(ctx), &value)
	if ShardIsDown(err) && slices.Contains(copiedMeta(), name) {
		return d.metaFromCopies(ctx, db, name)
	}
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

// Replicated wraps a SELECT whose answer no failover may undo. PostgreSQL shows a commit that its synchronous standby
// lacks once the wait for that has been cancelled, as a call's timeout does.
func (d *DB) Replicated(query string) string {
	if _, ok := d.Dialect.(postgres); !ok {
		return query
	}
	return "SELECT * FROM (" + query + ") answer WHERE " + awaitsStandby
}

// Generation changes with the server. What was read under another one may have been lost in a failover.
func (d *DB) Generation() int64 {
	if d.primary == nil {
		return 0
	}
	return d.primary.generation.Load()
}

// AwaitStandby returns once no failover can undo what has been read in a generation. It is for a call that changes
// nothing, and may repeat one that failed.
func (d *DB) AwaitStandby(ctx context.Context, generation int64) error {
	if d.Sharded() { // whose shards show a commit only once a replica has it
		return nil
	}
	_, err := d.Reads.ExecContext(ctx, d.Replicated("SELECT 1"))
	if err == nil && d.Generation() != generation {
		return notPrimary("the server has changed during the call")
	}
	return d.Safe(err)
}

// DeleteByKey starts a DELETE whose condition is on the primary key.
func (d *DB) DeleteByKey(table string) string {
	if d.Sharded() { // vtgate turns the form below into one that is no SQL
		return "DELETE /*+ INDEX(" + table + " PRIMARY) */ FROM " + table
	}
	if hint := d.UseIndex("PRIMARY"); hint != "" {
		return "DELETE " + table + " FROM " + table + hint // only this form takes a hint
	}
	return "DELETE FROM " + table
}
