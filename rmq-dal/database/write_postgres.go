package database

import (
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// commit is one round trip: a prepared statement for each write, with a binary array for each column.
// A batch is a transaction by itself, and an error skips the rest of it.
func (postgres) commit(ctx context.Context, tx *Tx, revision int64, writes []Write) error {
	var batch pgx.Batch
	for i := range writes {
		var b arrayBuilder
		query := b.statement(&writes[i])
		batch.Queue(query, b.args...)
	}
	batch.Queue("SELECT rmq_guard($1, true)", revision) // last, so that it holds its lock only for the commit
	if tx.open {
		batch.Queue("COMMIT")
	}
	return tx.conn.Raw(func(driverConn any) error {
		conn := driverConn.(*stdlib.Conn).Conn() //nolint:errcheck,forcetypeassert // open chose the driver
		for _, q := range batch.QueuedQueries {
			if _, err := conn.Prepare(ctx, q.SQL, q.SQL); err != nil { // once for each connection
				return err
			}
		}
		return conn.SendBatch(ctx, &batch).Close()
	})
}

// arrayBuilder spells one write.
type arrayBuilder struct {
	args []any
	// arrays are the columns of the row set v.
	arrays []string
}

func (b *arrayBuilder) statement(w *Write) string {
	values := slice.Map(w.Columns, func(c Column) string { return b.value(c.Name, c.Values) })
	if w.Verb == Insert {
		return "INSERT INTO " + w.Table + " (" + columnNames(w.Columns) + ") SELECT " + strings.Join(values, ", ") + " FROM " + b.rowSet()
	}
	// "= ANY" and the subtraction rule out hash and merge joins, so each row is one probe whatever the statistics say.
	where := " WHERE s.id = ANY (ARRAY[" + b.value("id", w.IDs) + "])"
	if w.Versions != nil {
		where += " AND s.version - " + b.value("old_version", w.Versions) + " = 0"
	}
	change := "DELETE FROM " + w.Table + " s USING "
	if w.Verb == Update {
		for i, c := range w.Columns {
			values[i] = c.assignment() + values[i]
		}
		change = "UPDATE " + w.Table + " s SET " + strings.Join(values, ", ") + " FROM "
	}
	if change += b.rowSet() + where; w.Versions == nil {
		return change
	}
	return "WITH changed AS (" + change + " RETURNING 1) SELECT rmq_guard(0, false) FROM changed HAVING count(*) <> " + b.parameter(len(w.IDs), "bigint")
}

// value returns the expression for a column's value in a row of v.
func (b *arrayBuilder) value(name string, values Values) string {
	typeName, first, all := values.postgres()
	if values.shared(0, values.len()) {
		return b.parameter(first, typeName)
	}
	b.arrays = append(b.arrays, "unnest("+b.parameter(all, typeName)+"[]) AS "+name)
	return "v." + name
}

func (b *arrayBuilder) parameter(value any, typeName string) string {
	b.args = append(b.args, value)
	return "$" + strconv.Itoa(len(b.args)) + "::" + typeName
}

// rowSet has one row if there are no arrays.
func (b *arrayBuilder) rowSet() string { return "(SELECT " + strings.Join(b.arrays, ", ") + ") v" }
