package database

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
)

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
