package dal

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/uptrace/bun"
)

// A migration's statements must be idempotent: MySQL commits each at once, so a crash repeats them.
type migration struct {
	version int
	// breaking marks a schema that earlier releases cannot use. They run on any other.
	breaking   bool
	statements func(dialect) []string
}

type appliedMigration struct {
	bun.BaseModel `bun:"table:rmq_migrations"`

	Version   int
	Breaking  bool
	AppliedAt int64
}

// migrate applies what is missing, under a lock that a crash releases.
func (s *Store) migrate(ctx context.Context, known []migration) error {
	var applied []appliedMigration
	missing := func(m migration) bool {
		return !slices.ContainsFunc(applied, func(a appliedMigration) bool { return a.Version == m.version })
	}
	apply := func(db bun.IDB) error {
		ledger := table{name: "rmq_migrations", columns: "version INTEGER NOT NULL PRIMARY KEY, breaking BOOLEAN NOT NULL, applied_at BIGINT NOT NULL"}
		if err := execAll(ctx, db, s.dialect.create(ledger)); err != nil {
			return err
		}
		if err := db.NewSelect().Model(&applied).Scan(ctx); err != nil {
			return err
		}
		for _, m := range known {
			if !missing(m) {
				continue
			}
			if err := execAll(ctx, db, m.statements(s.dialect)); err != nil {
				return err
			}
			if _, err := db.NewInsert().Model(&appliedMigration{Version: m.version, Breaking: m.breaking, AppliedAt: s.Now()}).Exec(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	// An up-to-date database needs neither the lock nor the right to create tables.
	if err := s.reads.NewSelect().Model(&applied).Scan(ctx); err != nil || slices.ContainsFunc(known, missing) {
		if err := s.retryContended(ctx, func() error { return s.dialect.migrating(ctx, s.db, apply) }); err != nil {
			return fmt.Errorf("migrate the database: %w", err)
		}
	}
	latest := known[len(known)-1].version
	for _, a := range applied {
		if a.Breaking && a.Version > latest {
			return fmt.Errorf("the database has schema version %d, which this release (version %d) cannot use: upgrade RMQ", a.Version, latest)
		}
	}
	return nil
}

func execAll(ctx context.Context, db bun.IConn, statements []string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// table is DDL for every dialect. In columns, {key} is text of up to 255 bytes that can be indexed,
// {text} is longer text and {blob} is bytes. Text compares byte for byte.
type table struct {
	name, columns string
	indexes       []index
	// churns marks a table whose rows come and go quickly.
	churns bool
}

// index leaves out the rows that fail where, on databases that can. SQLite uses it only for queries that repeat where.
type index struct{ name, columns, where string }

type columnTypes struct{ key, text, blob string }

func (t table) definition(types columnTypes) string {
	return strings.NewReplacer("{key}", types.key, "{text}", types.text, "{blob}", types.blob).Replace(t.columns)
}

func (t table) withSeparateIndexes(types columnTypes, options string) []string {
	statements := []string{"CREATE TABLE IF NOT EXISTS " + t.name + " (" + t.definition(types) + ")" + options}
	for _, i := range t.indexes {
		statement := "CREATE INDEX IF NOT EXISTS " + i.name + " ON " + t.name + " (" + i.columns + ")"
		if i.where != "" {
			statement += " WHERE " + i.where
		}
		statements = append(statements, statement)
	}
	return statements
}
