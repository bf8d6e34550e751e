package dal

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// The indexes of rmq_messages. Each costs the hot path three writes a message.
const (
	agendaIndex = "rmq_messages_agenda" // what is due; finished rows sit apart, under their own steps
	browseIndex = "rmq_messages_browse" // operators' lists and counts
	keyIndex    = "rmq_messages_key"    // search by key; holds only rows that have one
)

type dialect interface {
	browsing
	agenda() string
	storeMessages(ctx context.Context, t *transaction, w *messageWrites) error
}

type (
	postgres struct{}
	mysql    struct{}
	sqlite   struct{}
)

func (mysql) useIndex(name string) string { return " FORCE INDEX (" + name + ")" }

// recursiveAgenda hops from lane to lane in the index, for databases that do not do so by themselves.
const recursiveAgenda = `
WITH RECURSIVE lanes(lane) AS (
	SELECT (SELECT lane FROM rmq_messages WHERE step = ?0 ORDER BY lane LIMIT 1)
	UNION ALL
	SELECT (SELECT m.lane FROM rmq_messages m WHERE m.step = ?0 AND m.lane > lanes.lane ORDER BY m.lane LIMIT 1)
	FROM lanes WHERE lanes.lane IS NOT NULL
)
SELECT lane, (SELECT m.due_at FROM rmq_messages m WHERE m.step = ?0 AND m.lane = lanes.lane ORDER BY m.due_at LIMIT 1) AS due_at
FROM lanes WHERE lane IS NOT NULL`

// storeMessages is one prepared statement with a binary array per column. It needs no transaction
// around it, so most commits are a single round trip.
func (postgres) storeMessages(ctx context.Context, t *transaction, w *messageWrites) error {
	inserting, updating := len(w.inserts) > 0, len(w.updates) > 0
	args := []any{pgx.QueryExecModeCacheStatement, w.revision, len(w.updates)}
	if inserting {
		for _, c := range allColumns {
			args = append(args, c.array(w.inserts))
		}
	}
	if updating {
		args = append(args, w.oldVersions)
		for _, c := range updateColumns {
			args = append(args, c.array(w.updates))
		}
	}
	_, err := t.driver().ExecContext(ctx, postgresStatements()[[2]bool{inserting, updating}], args...)
	return err
}

var postgresStatements = sync.OnceValue(func() map[[2]bool]string {
	statements := map[[2]bool]string{}
	for _, shape := range [][2]bool{{false, false}, {true, false}, {false, true}, {true, true}} {
		statements[shape] = postgresStatement(shape[0], shape[1])
	}
	return statements
})

func postgresStatement(inserting, updating bool) string {
	parameter := 2
	unnest := func(c column) string {
		parameter++
		return fmt.Sprintf("unnest($%d::%s[]) AS %s", parameter, c.postgresType, c.name)
	}
	inserted, updated := "SELECT WHERE false", "SELECT WHERE false"
	if inserting {
		inserted = "INSERT INTO rmq_messages (" + join(allColumns, columnName) + ") SELECT " + join(allColumns, unnest) + " RETURNING 1"
	}
	if updating {
		// "= ANY" rules out hash and merge joins, so the plan is one index probe per row whatever the statistics say.
		updated = "UPDATE rmq_messages m SET " + assignments("") +
			" FROM (SELECT " + unnest(column{name: "old_version", postgresType: "bigint"}) + ", " + join(updateColumns, unnest) +
			") v WHERE m.id = ANY (ARRAY[v.id]) AND m.version - v.old_version = 0 RETURNING 1"
	}
	// Counting both makes the writes run before the guard, which then holds its lock only for the commit.
	return strings.Join([]string{
		"WITH inserted AS (", inserted, "), updated AS (", updated, ")",
		"SELECT rmq_guard($1, (SELECT count(*) FROM inserted) >= 0 AND (SELECT count(*) FROM updated) = $2)",
	}, " ")
}
func (postgres) agenda() string { return recursiveAgenda }
func (d mysql) agenda() string {
	return "SELECT lane, due_at FROM (SELECT step, lane, MIN(due_at) AS due_at FROM rmq_messages" +
		d.useIndex(agendaIndex) + " WHERE step = ?0 GROUP BY step, lane) lanes"
}

func (mysql) storeMessages(ctx context.Context, t *transaction, w *messageWrites) error {
	return storeAsText(ctx, t, w, " LOCK IN SHARE MODE", spec.MaxBody, func(rows []string) string {
		// The empty first SELECT only names the columns. The table's own types would put the rows in a file.
		names := "SELECT NULL AS old_version, " + join(updateColumns, func(c column) string { return "NULL AS " + c.name }) + " FROM DUAL WHERE false"
		return "UPDATE (" + names + " UNION ALL SELECT " + strings.Join(rows, " UNION ALL SELECT ") + ") v" +
			" STRAIGHT_JOIN rmq_messages m FORCE INDEX (PRIMARY) ON m.id = v.id SET " + assignments("m.") +
			" WHERE m.version = v.old_version"
	})
}
func (sqlite) agenda() string { return recursiveAgenda }
func (sqlite) storeMessages(ctx context.Context, t *transaction, w *messageWrites) error {
	// SQLite parses in this process, outside Go's memory limit, and a body in hex would be copied several times.
	return storeAsText(ctx, t, w, "", 64<<10, func(rows []string) string {
		return "WITH v (old_version, " + join(updateColumns, columnName) + ") AS (VALUES (" + strings.Join(rows, "), (") + "))" +
			" UPDATE rmq_messages AS m SET " + assignments("") + " FROM v WHERE m.id = +v.id AND m.version = +v.old_version"
	})
}
