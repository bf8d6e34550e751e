package database

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/migrations"
)

type appliedMigration struct {
	bun.BaseModel `bun:"table:rmq_migrations"`

	Version   int
	Breaking  bool
	AppliedAt int64
}

// migrate applies what is missing, under a lock that a crash releases.
func (d *DB) migrate(ctx context.Context, known []migrations.Migration) error {
	var applied []appliedMigration
	missing := func(m migrations.Migration) bool {
		return !slices.ContainsFunc(applied, func(a appliedMigration) bool { return a.Version == m.Version })
	}
	apply := func(db bun.IDB) error {
		if err := d.runMigration(ctx, db, migrations.Migration{}); err != nil {
			return err
		}
		if err := db.NewSelect().Model(&applied).Scan(ctx); err != nil {
			return err
		}
		for _, m := range known {
			if !missing(m) {
				continue
			}
			if err := d.runMigration(ctx, db, m); err != nil {
				return err
			}
			if _, err := db.NewInsert().Model(&appliedMigration{Version: m.Version, Breaking: m.Breaking, AppliedAt: time.Now().UnixMilli()}).Exec(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	// An up-to-date database needs neither the lock nor the right to create tables.
	if err := d.Reads.NewSelect().Model(&applied).Scan(ctx); err != nil || slices.ContainsFunc(known, missing) {
		if err := d.Retry(ctx, func() error { return d.migrating(ctx, d.Writes, apply) }); err != nil {
			return fmt.Errorf("migrate the database: %w", err)
		}
	}
	latest := known[len(known)-1].Version
	for _, a := range applied {
		if a.Breaking && a.Version > latest {
			return fmt.Errorf("the database has schema version %d, which this release (version %d) cannot use: upgrade RMQ", a.Version, latest)
		}
	}
	return nil
}

func (d *DB) runMigration(ctx context.Context, db bun.IConn, m migrations.Migration) error {
	statements, err := m.Statements(d.Name())
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil && !d.columnExists(err) {
			return err
		}
	}
	return nil
}
