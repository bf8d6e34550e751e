// Package audit stores the audit log: who did what, and when.
package audit

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Entry records one action.
type Entry struct {
	bun.BaseModel `bun:"table:rmq_audit"`

	// ID rises with time.
	ID                            string `bun:"id,pk"`
	At                            int64  `bun:"created_at"`
	Actor, Action, Target, Detail string
}

// NewEntry returns an entry for an action such as "queue.declare". The detail must hold no secret.
func NewEntry(at int64, actor, action, target, detail string) Entry {
	return Entry{ID: spec.NewID(), At: at, Actor: actor, Action: action, Target: target, Detail: spec.CleanReason(detail)}
}

// Insert stores entries in the transaction of the action that they record, so that both are stored or neither is.
func Insert(ctx context.Context, tx bun.IDB, entries ...Entry) error {
	if len(entries) == 0 {
		return nil
	}
	_, err := tx.NewInsert().Model(&entries).Exec(ctx)
	return err
}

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
	Actor, Action, Target string
	BeforeID              string
	Limit                 int
}

// List returns entries, newest first.
func (l *Log) List(ctx context.Context, query Query) ([]Entry, error) {
	var entries []Entry
	q := l.db.Reads.NewSelect().Model(&entries).Order("id DESC").Limit(int64(query.Limit))
	for condition, value := range map[string]string{
		"actor = ?": query.Actor, "action = ?": query.Action, "target = ?": query.Target, "id < ?": query.BeforeID,
	} {
		if value != "" {
			q = q.Where(condition, value)
		}
	}
	err := q.Scan(ctx)
	return entries, l.db.Safe(err)
}

// Purge deletes the entries before a time.
func (l *Log) Purge(ctx context.Context, before int64) error {
	_, err := l.db.Exec(ctx, "DELETE FROM rmq_audit WHERE created_at < ?", before)
	return err
}
