package dal

import (
	"context"

	"github.com/uptrace/bun"
)

// AuditEntry records one operator action.
type AuditEntry struct {
	bun.BaseModel `bun:"table:rmq_audit"`

	// ID rises with time.
	ID                            string `bun:"id,pk"`
	At                            int64  `bun:"created_at"`
	Actor, Action, Target, Detail string
}

// AuditQuery selects entries. An empty field selects all.
type AuditQuery struct {
	Actor, Action, Target string
	BeforeID              string
	Limit                 int
}

// Audit stores an entry.
func (s *Store) Audit(ctx context.Context, entry AuditEntry) error {
	return s.db.Retry(ctx, func() error {
		_, err := s.db.Writes.NewInsert().Model(&entry).Exec(ctx)
		return err
	})
}

// AuditLog returns entries, newest first.
func (s *Store) AuditLog(ctx context.Context, query AuditQuery) ([]AuditEntry, error) {
	var entries []AuditEntry
	q := s.db.Reads.NewSelect().Model(&entries).Order("id DESC").Limit(int64(query.Limit))
	for condition, value := range map[string]string{
		"actor = ?": query.Actor, "action = ?": query.Action, "target = ?": query.Target, "id < ?": query.BeforeID,
	} {
		if value != "" {
			q = q.Where(condition, value)
		}
	}
	err := q.Scan(ctx)
	return entries, s.db.Safe(err)
}
