package database

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// commit is one round trip: a statement for each write, with a binary array for each column.
func (postgres) commit(ctx context.Context, tx *Tx, revision int64, writes []Write) error {
	return tx.conn.Raw(func(conn any) error {
		begin, send := []query{{text: "BEGIN"}}, sendPrepared
		var direct postgresSession
		switch s := conn.(*poolConn).session.(type) {
		case postgresSession:
			direct = s
		case pooledSession:
			direct, begin, send = s.postgresSession, []query{{text: beginReadCommitted}, {text: s.prelude}}, sendUnnamed
		}
		queries := make([]query, 0, len(writes)+4)
		if !tx.open {
			queries, tx.open = append(queries, begin...), true
		}
		for i := range writes {
			var b arrayBuilder
			text := b.statement(&writes[i])
			queries = append(queries, query{text: text, args: b.args, isWrite: true})
		}
		// The guard is last, so that it holds its lock only for the commit. After an error, the transaction can only roll back.
		queries = append(queries, query{text: "SELECT rmq_guard($1, true)", args: []any{revision}}, query{text: "COMMIT"})
		return send(ctx, direct.Conn.Conn(), queries)
	})
}

// query is a statement of a commit. A Sync comes right before the arguments of each write, which may be large. Only that starts
// the server's timeout for idle transactions, without which a replica that froze while it was sending them would keep its locks.
type query struct {
	text    string
	args    []any
	isWrite bool
}

// sendPrepared sends queries together, as statements that the connection prepares once. The first write needs no Sync:
// no lock is held yet, or the timeout runs since the last read.
func sendPrepared(ctx context.Context, conn *pgx.Conn, queries []query) error {
	names, encoded := make([]string, len(queries)), make([]pgx.ExtendedQueryBuilder, len(queries))
	for i, q := range queries {
		prepared, err := conn.Prepare(ctx, q.text, q.text)
		if err != nil {
			return err
		}
		if err := encoded[i].Build(conn.TypeMap(), prepared, q.args); err != nil {
			return err
		}
		names[i] = prepared.Name
	}
	pipeline, syncs := conn.PgConn().StartPipeline(ctx), 0
	for i, name := range names {
		if i > 0 && queries[i].isWrite && queries[i-1].isWrite {
			pipeline.SendPipelineSync()
			syncs++
		}
		pipeline.SendQueryPrepared(name, encoded[i].ParamValues, encoded[i].ParamFormats, nil)
	}
	return finish(conn, pipeline, syncs)
}

// sendUnnamed is sendPrepared for a pooler. An unnamed statement survives a Sync, since the transaction keeps its server connection.
func sendUnnamed(ctx context.Context, conn *pgx.Conn, queries []query) error {
	types, encoded := make([][]uint32, len(queries)), make([]pgx.ExtendedQueryBuilder, len(queries))
	for i, q := range queries {
		types[i] = slice.Map(q.args, typeOf)
		if err := encoded[i].Build(conn.TypeMap(), &pgconn.StatementDescription{ParamOIDs: types[i]}, q.args); err != nil {
			return err
		}
	}
	pipeline, syncs := conn.PgConn().StartPipeline(ctx), 0
	for i, q := range queries {
		if !q.isWrite {
			pipeline.SendQueryParams(q.text, encoded[i].ParamValues, types[i], encoded[i].ParamFormats, nil)
			continue
		}
		pipeline.SendPrepare("", q.text, types[i])
		pipeline.SendPipelineSync()
		syncs++
		pipeline.SendQueryPrepared("", encoded[i].ParamValues, encoded[i].ParamFormats, nil)
	}
	return finish(conn, pipeline, syncs)
}

// typeOf knows the arguments that Values.postgres returns.
func typeOf(arg any) uint32 {
	switch arg.(type) {
	case string:
		return pgtype.TextOID
	case []string:
		return pgtype.TextArrayOID
	case []byte:
		return pgtype.ByteaOID
	case [][]byte:
		return pgtype.ByteaArrayOID
	case []int64:
		return pgtype.Int8ArrayOID
	}
	return pgtype.Int8OID
}

// finish sends a pipeline that has some Syncs already, and returns the first error.
func finish(conn *pgx.Conn, pipeline *pgconn.Pipeline, syncs int) error {
	first := pipeline.Sync()
	for syncs++; syncs > 0 && !conn.IsClosed(); {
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
