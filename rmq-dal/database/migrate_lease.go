package database

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"

	"github.com/uptrace/bun"
)

// GET_LOCK would hold on one node of a Galera cluster, and Percona's refuses it. So a migration there, and on Vitess, takes a lease:
// its holder raises a counter, and another replica takes over when that stands still.
const (
	leaseBeat = 250 * time.Millisecond
	// leaseLapse counts looks and not time, because a change of the schema stalls the holder and the others alike.
	leaseLapse = int(idleTimeout / leaseBeat)
)

var errLeaseLost = Contended("another replica has taken the migration over")

// migrationLease is one stay in the table's only row.
type migrationLease struct {
	db     *DB
	holder string
}

// migratingByLease is Dialect.migrating. A replica that loses the lease stops at its next statement.
func (d *DB) migratingByLease(ctx context.Context, db *bun.DB, fn func(bun.IDB) error) error {
	l := migrationLease{d, rand.Text()}
	if err := l.take(ctx); err != nil {
		return err
	}
	held, end := context.WithCancel(ctx)
	var beating sync.WaitGroup
	beating.Go(func() { l.keep(held) })
	err := fn(leasedDB{db, l})
	end()
	beating.Wait()
	released, releaseErr := d.Exec(ctx, "UPDATE rmq_migration_lease SET holder = '' WHERE holder = ?", l.holder)
	if err != nil && releaseErr == nil && !released { // the new holder's work may be the cause
		return errLeaseLost
	}
	return errors.Join(err, releaseErr)
}

func (l migrationLease) take(ctx context.Context) error {
	const create = "CREATE TABLE IF NOT EXISTS rmq_migration_lease (id INTEGER NOT NULL PRIMARY KEY, holder VARBINARY(255) NOT NULL, beat BIGINT NOT NULL) ENGINE=InnoDB"
	if err := l.db.Retry(ctx, func() error { return l.db.onEachShard(ctx, l.db.Writes, create) }); err != nil {
		return err
	}
	if _, err := l.db.Exec(ctx, "INSERT INTO rmq_migration_lease (id, holder, beat) VALUES (1, '', 0) ON DUPLICATE KEY UPDATE id = id"); err != nil {
		return err
	}
	for last, looks := int64(-1), 0; ; looks++ {
		var holder string
		var beat int64
		if err := l.db.Retry(ctx, func() error {
			return l.db.Reads.QueryRowContext(ctx, "SELECT holder, beat FROM rmq_migration_lease").Scan(&holder, &beat)
		}); err != nil {
			return err
		}
		if beat != last {
			last, looks = beat, 0
		}
		if holder == "" || looks >= leaseLapse {
			if taken, err := l.db.Exec(ctx, "UPDATE rmq_migration_lease SET holder = ?, beat = beat + 1 WHERE beat = ?", l.holder, beat); taken || err != nil {
				return err
			}
		}
		if !pause.For(ctx, leaseBeat) {
			return ctx.Err()
		}
	}
}

// keep renews the lease until ctx ends.
func (l migrationLease) keep(ctx context.Context) {
	for pause.For(ctx, leaseBeat) {
		_ = l.renew(ctx) // the next statement finds out
	}
}

func (l migrationLease) renew(ctx context.Context) error {
	held, err := l.db.Exec(l.db.FirstShard().Only(ctx), "UPDATE rmq_migration_lease SET beat = beat + 1 WHERE holder = ?", l.holder)
	if err == nil && !held {
		return errLeaseLost
	}
	return err
}

// leasedDB checks the lease before each statement of a migration that is not in a transaction.
// One that copies messages needs no check: a second copy of the same rows fails.
type leasedDB struct {
	*bun.DB
	lease migrationLease
}

func (db leasedDB) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if err := db.lease.renew(ctx); err != nil {
		return nil, err
	}
	return db.DB.ExecContext(ctx, query, args...)
}
