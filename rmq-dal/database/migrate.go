package database

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/migrations"
)

// One transaction copies at most this much, so that a crash loses little and no server needs much memory.
const (
	copyRows  = 5000
	copyBytes = 32 << 20
)

type appliedMigration struct {
	bun.BaseModel `bun:"table:rmq_migrations"`

	Version   int
	Breaking  bool
	AppliedAt int64
}

// migrator brings one database up to date. Any number may work on it at once, and any may be killed.
type migrator struct {
	*DB
	logger  *slog.Logger
	known   []migrations.Migration
	applied []appliedMigration
	copied  int
	logged  time.Time
}

func (m *migrator) run(ctx context.Context) error {
	// An up-to-date database needs neither the lock nor the right to create tables. A new one has no such table.
	_ = m.Reads.NewSelect().Model(&m.applied).Scan(ctx)
	migrating := m.migrating
	if m.isGalera() {
		migrating = m.migratingByLease
	}
	for m.next() != nil {
		err := m.Retry(ctx, func() error {
			return migrating(ctx, m.Writes, func(db bun.IDB) error { return m.advance(ctx, db) })
		})
		if err != nil && !errors.Is(err, errLeaseLost) {
			return fmt.Errorf("migrate the database: %w", err)
		}
	}
	latest := m.known[len(m.known)-1].Version
	for _, a := range m.applied {
		if a.Breaking && a.Version > latest {
			return fmt.Errorf("the database has schema version %d, which this release (version %d) cannot use: upgrade RMQ", a.Version, latest)
		}
	}
	return nil
}

// next returns the first migration that is not applied, or nil.
func (m *migrator) next() *migrations.Migration {
	for i, known := range m.known {
		if !slices.ContainsFunc(m.applied, func(a appliedMigration) bool { return a.Version == known.Version }) {
			return &m.known[i]
		}
	}
	return nil
}

// advance applies migrations until none is left, or until it has copied a batch. The caller holds the lock.
func (m *migrator) advance(ctx context.Context, db bun.IDB) error {
	if err := m.execute(ctx, db, &migrations.Migration{}); err != nil {
		return err
	}
	if err := db.NewSelect().Model(&m.applied).Scan(ctx); err != nil {
		return err
	}
	for next := m.next(); next != nil; next = m.next() {
		if next.Copy == nil {
			if err := m.execute(ctx, db, next); err != nil {
				return err
			}
		} else if more, err := m.copySome(ctx, db, next); err != nil || more {
			return err
		}
		applied := appliedMigration{Version: next.Version, Breaking: next.Breaking, AppliedAt: time.Now().UnixMilli()}
		if _, err := db.NewInsert().Model(&applied).Exec(ctx); err != nil {
			return err
		}
		m.applied = append(m.applied, applied)
	}
	return nil
}

// copySome is copyBatch on the first shard that has messages left to copy.
func (m *migrator) copySome(ctx context.Context, db bun.IDB, migration *migrations.Migration) (more bool, err error) {
	for _, shard := range m.Shards() {
		if more, err = m.copyBatch(shard.Only(ctx), db, migration); err != nil || more {
			break
		}
	}
	return more, err
}

// copyBatch copies the next messages in one transaction, and reports whether there were any.
func (m *migrator) copyBatch(ctx context.Context, db bun.IDB, migration *migrations.Migration) (bool, error) {
	var after string
	if err := db.NewRaw("SELECT COALESCE(MAX(id), '') FROM "+migration.Copy.To).Scan(ctx, &after); err != nil {
		return false, err
	}
	var batch []struct {
		ID   string
		Size int
	}
	err := db.NewRaw("SELECT id, size FROM "+migration.Copy.From+" WHERE id > ? ORDER BY id LIMIT ?", after, copyRows).Scan(ctx, &batch)
	if err != nil || len(batch) == 0 {
		return false, err
	}
	count := 0
	for size := 0; count < len(batch) && size < copyBytes; count++ {
		size += batch[count].Size
	}
	if time.Since(m.logged) > 5*time.Second {
		m.logger.InfoContext(ctx, "moving the messages to the new format; a restart goes on from here", "moved", m.copied)
		m.logged = time.Now()
	}
	m.copied += count
	return true, db.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		return m.execute(ctx, tx, migration, after, batch[count-1].ID)
	})
}

func (m *migrator) execute(ctx context.Context, db bun.IConn, migration *migrations.Migration, args ...any) error {
	statements, err := migration.Statements(m.Name())
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if changesSchema.MatchString(statement) {
			err = m.onEachShard(ctx, db, statement)
		} else {
			_, err = db.ExecContext(ctx, statement, args...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// changesSchema tells such a statement from one that copies messages, or changes the rows of the first shard.
var changesSchema = regexp.MustCompile(`(?m)^(CREATE|ALTER|RENAME|DROP) `)

// onEachShard changes the schema. It takes the shards one by one, since a crash may have left the change on only some.
func (d *DB) onEachShard(ctx context.Context, db bun.IConn, statement string) error {
	for _, shard := range d.Shards() {
		if _, err := db.ExecContext(shard.Only(ctx), statement); err != nil && !d.isRepeat(statement, err) {
			return err
		}
	}
	return nil
}
