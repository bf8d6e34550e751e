package dal

import (
	"context"
	"fmt"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/migrations"
)

// The indexes of rmq_messages. Each costs the hot path three writes a message.
const (
	agendaIndex = "rmq_messages_agenda" // what is due; finished rows sit apart, under their own steps
	browseIndex = "rmq_messages_browse" // operators' lists and counts
	keyIndex    = "rmq_messages_key"    // search by key; holds only rows that have one
)

type appliedMigration struct {
	bun.BaseModel `bun:"table:rmq_migrations"`

	Version   int
	Breaking  bool
	AppliedAt int64
}

// migrate applies what is missing, under a lock that a crash releases.
func (s *Store) migrate(ctx context.Context, known []migrations.Migration) error {
	var applied []appliedMigration
	missing := func(m migrations.Migration) bool {
		return !slices.ContainsFunc(applied, func(a appliedMigration) bool { return a.Version == m.Version })
	}
	apply := func(db bun.IDB) error {
		if err := s.runMigration(ctx, db, migrations.Migration{}); err != nil {
			return err
		}
		if err := db.NewSelect().Model(&applied).Scan(ctx); err != nil {
			return err
		}
		for _, m := range known {
			if !missing(m) {
				continue
			}
			if err := s.runMigration(ctx, db, m); err != nil {
				return err
			}
			if _, err := db.NewInsert().Model(&appliedMigration{Version: m.Version, Breaking: m.Breaking, AppliedAt: s.Now()}).Exec(ctx); err != nil {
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
	latest := known[len(known)-1].Version
	for _, a := range applied {
		if a.Breaking && a.Version > latest {
			return fmt.Errorf("the database has schema version %d, which this release (version %d) cannot use: upgrade RMQ", a.Version, latest)
		}
	}
	return nil
}

func (s *Store) runMigration(ctx context.Context, db bun.IConn, m migrations.Migration) error {
	statements, err := m.Statements(s.dialect.name())
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil && !s.dialect.columnExists(err) {
			return err
		}
	}
	return nil
}
