package rmq

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/shared/durable"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const setUpTries = 6

// database is the caller's database.
type database struct {
	sqldriver.Pool
	Dialect
	encoding
	// readers begins the transactions of reading.
	readers sqldriver.Pool
	// commitsEarly is set if PostgreSQL's sessions do not wait for the disk, or not for a standby, by default.
	commitsEarly bool
	// anyTable is one of the helper's tables.
	anyTable string
}

// openDatabase checks a helper's settings and creates those of its tables that are missing.
func openDatabase(ctx context.Context, pool sqldriver.Pool, dialect Dialect, allowUnflushed bool, tables ...table) (database, error) {
	d := database{Pool: pool, readers: pool, Dialect: dialect, anyTable: tables[0].name}
	switch {
	case pool == nil:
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
		return d, fmt.Errorf("rmq: check the database: %w", explainPooler(err))
	}
	if !allowUnflushed {
		ask := func(query string, into *string) error { return queryRow(ctx, d, query).Scan(into) }
		if err := durable.CheckWith(ask, string(dialect), "set AllowUnflushedCommits"); err != nil {
			return d, fmt.Errorf("rmq: %w", err)
		}
	}
	return d, nil
}

// explainPooler adds the cure to the error of a prepared statement that is missing, or is there already.
func explainPooler(err error) error {
	if code := sqlState(err); code != "26000" && code != "42P05" {
		return err
	}
	return fmt.Errorf("%w; behind a pooler that keeps no prepared statements, add default_query_exec_mode=exec to pgx's URL", err)
}

// inspect learns how the database treats text and commits.
func (d *database) inspect(ctx context.Context, tables []table) error {
	switch d.Dialect {
	case MySQL:
		return cmp.Or(d.checkMySQLText(ctx, tables), d.inspectGalera(ctx))
	case SQLite:
		return nil
	}
	var server, client string
	err := queryRow(ctx, d, "SELECT current_setting('server_encoding'), current_setting('client_encoding'), "+commitsEarly).Scan(&server, &client, &d.commitsEarly)
	if err != nil || server == "UTF8" && client == "UTF8" {
		return err
	}
	d.server = server
	return queryRow(ctx, d, "SELECT $1::text = 'UTF8' OR pg_encoding_max_length(pg_char_to_encoding($1::text::name)) = 1", server).Scan(&d.holdsUTF8)
}

// ensure looks first, because even IF NOT EXISTS needs rights, and on PostgreSQL waits for open transactions.
func (d database) ensure(ctx context.Context, t table) error {
	if queryRow(ctx, d, "SELECT COUNT(*) FROM "+t.name+" WHERE 1 = 0").Scan(new(int)) == nil {
		return nil
	}
	return d.inTx(ctx, func(tx sqldriver.Tx) error {
		for _, statement := range t.ddl {
			if _, err := tx.Exec(ctx, statement); err != nil {
				return err
			}
		}
		return nil
	})
}

// inTx commits if body returns nil, and rolls back otherwise.
func (d database) inTx(ctx context.Context, body func(sqldriver.Tx) error) error {
	tx, err := d.Begin(ctx, nil)
	if err != nil {
		return err
	}
	defer rollBack(tx)
	if err := body(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// byIndexOnly lasts until the transaction ends. An outbox swings between empty and large faster than statistics follow,
// and PostgreSQL would keep a plan that reads the whole table.
const byIndexOnly = "SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true), set_config('jit', 'off', true)"

// reading lets body read committed rows by their indexes. MySQL's connections can be set to see uncommitted ones.
func (d database) reading(ctx context.Context, body func(sqldriver.Querier) error) error {
	if d.Dialect == SQLite {
		return body(d)
	}
	tx, err := d.readers.Begin(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer rollBack(tx)
	if d.Dialect == Postgres {
		if err := tx.ExecLater(ctx, byIndexOnly); err != nil {
			return err
		}
	}
	return body(tx)
}

// rollBack is for defer. It does nothing after a commit, and a transaction that cannot hear it ends with its connection.
func rollBack(tx driver.Tx) { _ = tx.Rollback() }

// firstRow runs its query when it is scanned. The error is sql.ErrNoRows if that finds nothing.
type firstRow func(into ...any) error

func (r firstRow) Scan(into ...any) error { return r(into...) }

func queryRow(ctx context.Context, on sqldriver.Querier, query string, args ...any) firstRow {
	return func(into ...any) error {
		missing := sql.ErrNoRows
		err := on.Query(ctx, func(row sqldriver.Row) (bool, error) {
			missing = nil
			return false, row.Scan(into...)
		}, query, args...)
		return cmp.Or(err, missing)
	}
}

// collect runs a query and scans each of its rows.
func collect[Item any](ctx context.Context, on sqldriver.Querier, scan func(sqldriver.Row, *Item) error, query string, args ...any) (list []Item, err error) {
	err = on.Query(ctx, func(row sqldriver.Row) (bool, error) {
		list = append(list, *new(Item))
		return true, scan(row, &list[len(list)-1])
	}, query, args...)
	return list, err
}

// scanOne is collect's scan for a query with one column.
func scanOne[Value any](row sqldriver.Row, into *Value) error { return row.Scan(into) }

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
