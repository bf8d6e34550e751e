// Package lists finds and counts messages for operators. A list has no index of its own. It merges the runs of
// the index by group, in which each group's messages lie in order of creation, with the few messages in tables.NewWork.
package lists

import (
	"context"

	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// Store only reads, and is safe for concurrent use.
type Store struct{ db *database.DB }

// Of returns the lists of a store's messages.
func Of(store *dal.Store) Store { return Store{store.DB()} }

// gather returns the rows of a query. On Vitess they are those of each shard, so the caller must sort them and add them up.
func gather[Row any](ctx context.Context, s Store, query string, args ...any) ([]Row, error) {
	return database.Gather[Row](ctx, s.db, s.db.Reads, tables.SQL(query, args...))
}

// firstEntries is gather for a query that ends with a span's order and a limit.
func (s Store) firstEntries(ctx context.Context, span Span, limit int, query string, args ...any) ([]Entry, error) {
	entries, err := gather[Entry](ctx, s, query+"?", append(args, span.order(limit))...)
	entries = span.inOrder(entries)
	return entries[:min(len(entries), limit)], err
}
