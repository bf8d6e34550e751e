package dal

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

// CountWithEvent counts those of the messages whose timeline has an entry with this detail.
func (s *Store) CountWithEvent(ctx context.Context, ids []string, detail string) (count int64, err error) {
	err = s.db.Reads.NewRaw("SELECT COUNT(DISTINCT message_id) FROM rmq_events WHERE message_id IN (?) AND actor <> '' AND detail = ?",
		bun.List(ids), detail).Scan(database.Routed(ctx), &count)
	return count, s.db.Safe(err)
}
