package database

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/uptrace/bun"
)

type postgres struct{}

func (postgres) classify(err error) *Failure {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return nil
	}
	code := "PostgreSQL error " + e.Code
	switch class := e.Code[:min(2, len(e.Code))]; {
	case saysReadOnly(e):
		return errReadOnly
	case e.Code == "57P03": // it is starting, recovering or stopping
		return notPrimary(code + ": " + e.Message)
	case e.Code == "55P03":
		return &Failure{kind: ErrContended, detail: "lock timeout", waited: true}
	case e.Code == "23505" || class == "40":
		return &Failure{kind: ErrContended, detail: code}
	case slices.Contains([]string{"08", "25", "28", "3D", "3F", "53", "57", "58"}, class) || e.Code == "42501":
		// These are about the server or the login, and quote no data.
		return &Failure{kind: ErrUnreachable, detail: code + ": " + e.Message}
	}
	return &Failure{kind: ErrRejected, detail: code}
}

func (postgres) Name() string { return "postgres" }

// A migration commits whole, so it is never repeated.
func (postgres) isRepeat(string, error) bool { return false }

// An advisory lock queues fairly. Shared row locks would starve the writer. rmq_guard takes the same lock, shared.
const postgresCatalogLock = `'rmq_catalog'::regclass::oid::bigint`

func (postgres) migrating(ctx context.Context, db *bun.DB, fn func(bun.IDB) error) error {
	return db.RunInTx(ctx, nil, func(ctx context.Context, tx bun.Tx) error {
		_, err := tx.ExecContext(ctx, `SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(hashtext('rmq'), hashtext(current_schema()))`)
		if err != nil {
			return err
		}
		return fn(tx)
	})
}

func (postgres) ForUpdate() string             { return " FOR UPDATE" }
func (postgres) SkipLocked() string            { return " FOR UPDATE OF s SKIP LOCKED" }
func (postgres) UseIndex(string) string        { return "" }
func (postgres) onConflict(key string) string  { return "CONFLICT (" + key + ") DO UPDATE" }
func (postgres) Incoming(column string) string { return "EXCLUDED." + column }
func (postgres) KeepOnConflict(string) string  { return "CONFLICT DO NOTHING" }

func (postgres) Branch(query string) string { return "SELECT * FROM (" + query + ") part" }
func (postgres) SkipsGroups() bool          { return false }
func (postgres) begin() string              { return "BEGIN" }

// OFFSET 0 keeps the planner from turning the subquery into a join that it could reorder.
func (postgres) JoinByID(table, alias, id string) string {
	return " CROSS JOIN LATERAL (SELECT * FROM " + table + " probed WHERE probed.id = " + id + " OFFSET 0) " + alias
}

func (postgres) LockCatalog(ctx context.Context, tx bun.Tx) error {
	_, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(`+postgresCatalogLock+`)`)
	return err
}

// awaitsStandby is always true. With a synchronous standby it shares a lock on a row, which is a write to the log
// that stops no other, so the statement's commit waits for the standby like any writer's.
const awaitsStandby = `(SELECT count(*) FROM (SELECT FROM rmq_meta
	WHERE name = '` + MetaRevision + `' AND current_setting('synchronous_standby_names') <> '' FOR KEY SHARE) locked) >= 0`
