package database

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

type postgres struct{}

// PostgresConfig turns a postgres:// URL into the driver's settings.
func PostgresConfig(url string) (*pgx.ConnConfig, error) {
	url, err := spec.EscapeUserinfo(url)
	if err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(verifyingPostgresURL(url))
	if err != nil {
		// The parser's own text can quote the URL, and so the password.
		return nil, errors.New("the postgres:// URL is malformed, as when a % or a space in it is not percent-encoded, or names a certificate file that cannot be read")
	}
	return config, nil
}

func (d postgres) open(ctx context.Context, url string) (db, reads *bun.DB, err error) {
	config, err := PostgresConfig(url)
	if err != nil {
		return nil, nil, err
	}
	// bun sends finished SQL text, which is not worth preparing.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	maps.Copy(config.RuntimeParams, map[string]string{
		"standard_conforming_strings":         "on", // bun's quoting relies on it
		"client_encoding":                     "UTF8",
		"default_transaction_isolation":       "read committed",
		"lock_timeout":                        "250ms",
		"idle_in_transaction_session_timeout": strconv.FormatInt(idleTimeout.Milliseconds(), 10),
		// The tables swing between empty and millions of rows faster than their statistics follow.
		"enable_seqscan":    "off",
		"enable_bitmapscan": "off",
		"plan_cache_mode":   "force_generic_plan",
		"jit":               "off",
	})
	db = bun.NewDB(limitPool(stdlib.OpenDB(*config, stdlib.OptionAfterConnect(waitForTheDisk)), writeConnections), pgdialect.New())
	db.SetConnMaxLifetime(10 * time.Minute) // which bounds the statements that a connection keeps prepared
	if err := d.checkEncoding(ctx, db); err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return db, bun.NewDB(limitPool(stdlib.OpenDB(*config), readConnections), pgdialect.New()), nil
}

// waitForTheDisk pins synchronous_commit to on, unless it is stronger.
func waitForTheDisk(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT set_config('synchronous_commit',
		CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false)`)
	return err
}

// checkEncoding refuses a database that cannot hold every text. SQL_ASCII can, because it stores the bytes that it gets.
func (d postgres) checkEncoding(ctx context.Context, db *bun.DB) error {
	var encoding string
	if err := db.QueryRowContext(ctx, "SHOW server_encoding").Scan(&encoding); err != nil || encoding == "UTF8" || encoding == "SQL_ASCII" {
		return sanitize(d, err)
	}
	return fmt.Errorf("its encoding is %s, which cannot hold every text: use one made with CREATE DATABASE rmq ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0, "+
		"and bring any data over with pg_dump and pg_restore", encoding)
}

func (postgres) classify(err error) *Failure {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return nil
	}
	code := "PostgreSQL error " + e.Code
	switch class := e.Code[:min(2, len(e.Code))]; {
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
