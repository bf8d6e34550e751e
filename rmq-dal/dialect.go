package dal

import (
	"context"
	"database/sql"
	"time"

	"github.com/uptrace/bun"
)

// A frozen replica must stall nobody, so the server ends a transaction that stays idle this long.
const idleTimeout = 10 * time.Second

// Connections that one store opens to a database server.
const (
	writeConnections = 12
	readConnections  = 8
)

// dialect is all that differs between the databases.
type dialect interface {
	browsing

	// open returns the pools for writes and for reads.
	open(ctx context.Context, url string) (db, reads *bun.DB, err error)
	// classify recognises the server's own errors. It returns nil for any other.
	classify(err error) *Failure

	// name is the folder of its migrations.
	name() string
	// columnExists recognises the error of an ADD COLUMN that is repeated, where it has no IF NOT EXISTS.
	columnExists(err error) bool
	// migrating runs fn while no other process migrates. The lock ends with the connection.
	migrating(ctx context.Context, db *bun.DB, fn func(bun.IDB) error) error

	// forUpdate ends a SELECT that locks its rows, and skipLocked one that also passes over locked rows.
	forUpdate() string
	skipLocked() string
	// useIndex follows a table's name in a query whose plan must not depend on statistics.
	useIndex(name string) string
	// onConflict starts the clause that turns an insert into an update, in which incoming names a new value.
	onConflict(keyColumns string) string
	incoming(column string) string
	// keepOnConflict is the whole clause that leaves the existing row as it is.
	keepOnConflict(keyColumn string) string
	// agenda selects lane and due_at, the earliest of each lane in step ?0, without reading the other rows.
	agenda() string

	// lockCatalog waits for the commits that rely on the current settings, and holds back new ones.
	lockCatalog(ctx context.Context, tx bun.Tx) error
	// storeMessages writes rows. It fails unless each updated row, and the catalog, is as the plan saw it.
	storeMessages(ctx context.Context, t *transaction, w *messageWrites) error
}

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

func limitPool(db *sql.DB, connections int) *sql.DB {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

// updateOnConflict makes an insert update the row that it collides with.
func (s *Store) updateOnConflict(q *bun.InsertQuery, keyColumns string) *bun.InsertQuery {
	return q.On(s.dialect.onConflict(keyColumns))
}
