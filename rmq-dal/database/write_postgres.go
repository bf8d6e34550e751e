package database

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// commit is one round trip: a prepared statement for each write, with a binary array for each column.
func (postgres) commit(ctx context.Context, tx *Tx, revision int64, writes []Write) error {
	queries := make([]query, 0, len(writes)+3)
	if !tx.open {
		queries, tx.open = append(queries, query{text: "BEGIN"}), true
	}
	for i := range writes {
		var b arrayBuilder
		text := b.statement(&writes[i])
		queries = append(queries, query{text: text, args: b.args, startsTimeout: i < len(writes)-1})
	}
	// The guard is last, so that it holds its lock only for the commit. After an error, the transaction can only roll back.
	queries = append(queries, query{text: "SELECT rmq_guard($1, true)", args: []any{revision}}, query{text: "COMMIT"})
	return tx.conn.Raw(func(conn any) error {
		return sendTogether(ctx, conn.(*stdlib.Conn).Conn(), queries) // open chose the driver
	})
}

type query struct {
	text string
	args []any
	// startsTimeout has a Sync follow the query. Only that starts the server's timeout for idle transactions, without
	// which a replica that froze while it was sending the next write would keep its locks.
	startsTimeout bool
}

// sendTogether is a pgx.Batch with a Sync wherever a query asks for one. It returns the first error.
func sendTogether(ctx context.Context, conn *pgx.Conn, queries []query) error {
	names, encoded := make([]string, len(queries)), make([]pgx.ExtendedQueryBuilder, len(queries))
	for i, q := range queries {
		prepared, err := conn.Prepare(ctx, q.text, q.text) // once for each connection
		if err != nil {
			return err
		}
		if err := encoded[i].Build(conn.TypeMap(), prepared, q.args); err != nil {
			return err
		}
		names[i] = prepared.Name
	}
	pipeline := conn.PgConn().StartPipeline(ctx)
	syncs := 0
	for i, name := range names {
		pipeline.SendQueryPrepared(name, encoded[i].ParamValues, encoded[i].ParamFormats, nil)
		if queries[i].startsTimeout || i == len(names)-1 {
			pipeline.SendPipelineSync()
			syncs++
		}
	}
	first := pipeline.Flush()
	for syncs > 0 && !conn.IsClosed() {
		result, err := pipeline.GetResults()
		switch result := result.(type) {
		case *pgconn.ResultReader:
			_, err = result.Close()
		case *pgconn.PipelineSync:
			syncs--
		}
		first = cmp.Or(first, err)
	}
	return cmp.Or(first, pipeline.Close())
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
