package rmq

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reliable-message/rmq/rmq-api/shared/durable"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const setUpTries = 6

// database is the caller's database.
type database struct {
	*sql.DB
	Dialect
	encoding
	// commitsEarly is set if PostgreSQL's sessions do not wait for the disk by default.
	commitsEarly bool
}

// openDatabase checks a helper's settings and creates those of its tables that are missing.
func openDatabase(ctx context.Context, db *sql.DB, dialect Dialect, allowUnflushed bool, tables ...table) (database, error) {
	d := database{DB: db, Dialect: dialect}
	switch {
	case db == nil:
		return d, spec.Invalid.Fieldf("db", "is required")
	case dialect != Postgres && dialect != MySQL && dialect != SQLite:
		return d, spec.Invalid.Fieldf("dialect", "must be rmq.Postgres, rmq.MySQL or rmq.SQLite")
	}
	for _, t := range tables {
		// Replicas that start together can trip over each other's CREATE.
		if err := persist(ctx, setUpTries, func() error { return d.ensure(ctx, t) }); err != nil {
			return d, fmt.Errorf("rmq: create table %s: %w", t.name, err)
		}
	}
	if err := d.inspect(ctx, tables); err != nil {
		return d, fmt.Errorf("rmq: check the database: %w", err)
	}
	if !allowUnflushed {
		if err := durable.Check(ctx, db, string(dialect), "set AllowUnflushedCommits"); err != nil {
			return d, fmt.Errorf("rmq: %w", err)
		}
	}
	return d, nil
}

// inspect learns how the database treats text and commits.
func (d *database) inspect(ctx context.Context, tables []table) error {
	switch d.Dialect {
	case MySQL:
		return d.checkMySQLText(ctx, tables)
	case SQLite:
		return nil
	}
	var server, client string
	err := d.QueryRowContext(ctx, `SELECT current_setting('server_encoding'), current_setting('client_encoding'),
		current_setting('synchronous_commit') = 'off'`).Scan(&server, &client, &d.commitsEarly)
	if err != nil || server == "UTF8" && client == "UTF8" {
		return err
	}
	d.server = server
	return d.QueryRowContext(ctx, "SELECT $1::text = 'UTF8' OR pg_encoding_max_length(pg_char_to_encoding($1::text::name)) = 1", server).Scan(&d.holdsUTF8)
}

// ensure looks first, because even IF NOT EXISTS needs rights, and on PostgreSQL waits for open transactions.
func (d database) ensure(ctx context.Context, t table) error {
	if d.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+t.name+" WHERE 1 = 0").Scan(new(int)) == nil {
		return nil
	}
	return d.inTx(ctx, func(tx *sql.Tx) error {
		for _, statement := range t.ddl {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
}

// inTx commits if body returns nil, and rolls back otherwise.
func (d database) inTx(ctx context.Context, body func(*sql.Tx) error) error {
	tx, err := d.begin(ctx, nil)
	if err != nil {
		return err
	}
	defer rollBack(tx)
	if err := body(tx.Tx); err != nil {
		return err
	}
	return tx.Commit()
}

// rollBack is for defer. It does nothing after a commit, and a transaction that cannot hear it ends with its connection.
func rollBack(tx driver.Tx) { _ = tx.Rollback() }

// execer is a pool or a transaction.
type execer interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// changed runs a statement and returns how many rows it changed.
func changed(ctx context.Context, on execer, query string, args ...any) (int, error) {
	result, err := on.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	n, err := result.RowsAffected()
	return int(n), err
}

// collect runs a query and scans each of its rows.
func collect[Row any](ctx context.Context, d database, scan func(*sql.Rows, *Row) error, query string, args ...any) ([]Row, error) {
	rows, err := d.QueryContext(ctx, d.bind(query), args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var list []Row
	for rows.Next() {
		list = append(list, *new(Row))
		if err := scan(rows, &list[len(list)-1]); err != nil {
			return nil, err
		}
	}
	return list, rows.Err()
}

// persist repeats a step that is safe to repeat, at most tries times, or until ctx ends if tries is 0.
// Drivers share no way to name a deadlock or a busy database, so any error earns another try.
func persist(ctx context.Context, tries uint, step func() error) error {
	err := step()
	if err == nil || ctx.Err() != nil {
		return err
	}
	_, _ = backoff.Retry(ctx, func() (struct{}, error) {
		err = step()
		return struct{}{}, err
	}, backoff.WithBackOff(newBackOff(time.Second/2)), backoff.WithMaxTries(max(tries, 1)-1))
	return err
}
