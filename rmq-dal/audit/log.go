package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

const (
	// idSlack is how far, in milliseconds, the time in an entry's id may be from the entry's own.
	idSlack = 60_000
	// purgeRows bounds one statement of the purge.
	purgeRows = 1000
)

// Log is the stored entries.
type Log struct{ db *database.DB }

// New returns the log in db.
func New(db *database.DB) *Log { return &Log{db: db} }

// Add stores an entry in a transaction of its own.
func (l *Log) Add(ctx context.Context, entry Entry) error {
	return l.db.Retry(ctx, func() error { return Insert(ctx, l.db.Writes, entry) })
}

// Query selects entries. An empty field selects all.
type Query struct {
	Actor, Action, Target, Queue string
	// From is inclusive, and To exclusive.
	From, To int64
	// WithBulk adds the entries of jobs' discards, as a Target or a Queue does.
	WithBulk bool
	BeforeID string
	Limit    int
}

// List returns entries, newest first.
func (l *Log) List(ctx context.Context, query Query) ([]Entry, error) {
	tables, targets := []string{mainTable}, []string{"target = ?"}
	if asked := query.WithBulk || query.Target != "" || query.Queue != ""; asked && cmp.Or(query.Action, BulkAction) == BulkAction {
		tables = append(tables, bulkTable)
	}
	if query.Target != "" {
		targets = append(targets, "origin <> '' AND origin = ?") // as its partial index has it
	}
	var entries []Entry
	for _, table := range tables {
		for _, target := range targets {
			found, err := l.listIn(ctx, table, target, query)
			if err != nil {
				return nil, err
			}
			entries = append(entries, found...)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(b.ID, a.ID) })
	return entries[:min(len(entries), query.Limit)], nil
}

func (l *Log) listIn(ctx context.Context, table, isTarget string, query Query) ([]Entry, error) {
	q := l.db.Reads.NewSelect().Model((*Entry)(nil)).ModelTableExpr(table + " AS entry").Order("id DESC").Limit(int64(query.Limit))
	for condition, value := range map[string]string{isTarget: query.Target, "id < ?": query.BeforeID} {
		if value != "" {
			q = q.Where(condition, value)
		}
	}
	for column, value := range map[string]string{"actor": query.Actor, "action": query.Action, "queue": query.Queue} {
		if query.Target != "" { // its index is by far the best, and no planner takes another for an expression
			column = "TRIM(" + column + ")"
		}
		if value != "" {
			q = q.Where(column+" = ?", value)
		}
	}
	// Every index ends with the id, so a bound on it spares the walk to a period.
	if query.From != 0 {
		q = q.Where("created_at >= ? AND id >= ?", query.From, firstID(query.From-idSlack))
	}
	if query.To != 0 {
		q = q.Where("created_at < ? AND id < ?", query.To, firstID(query.To+idSlack))
	}
	return database.Gather[Entry](l.shardsOf(ctx, table), l.db, l.db.Reads, q)
}

// shardsOf aims at the shards that have a table's rows. The entries of jobs lie with their messages.
func (l *Log) shardsOf(ctx context.Context, table string) context.Context {
	if table == bulkTable {
		return database.Everywhere(ctx)
	}
	return l.db.FirstShard().Only(ctx)
}

// firstID sorts before the ids of a millisecond and all later ones. An id is a UUIDv7, which starts with its time.
func firstID(at int64) string { return fmt.Sprintf("%012x", max(0, at)) }

// Purge deletes the entries before a time.
func (l *Log) Purge(ctx context.Context, before int64) error {
	for _, table := range []string{mainTable, bulkTable} {
		for more := true; more; {
			ctx := l.shardsOf(ctx, table)
			ids, err := database.Gather[string](ctx, l.db, l.db.Reads, l.db.Reads.NewSelect().Table(table).Column("id").
				Where("created_at < ? AND id < ?", before, firstID(before+idSlack)).Order("id").Limit(purgeRows))
			if err == nil && len(ids) > 0 {
				_, err = l.db.Exec(ctx, "DELETE FROM "+table+" WHERE id IN (?)", bun.List(ids))
			}
			if err != nil {
				return l.db.Safe(err)
			}
			more = len(ids) >= purgeRows
		}
	}
	return nil
}
