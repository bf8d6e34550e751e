package dal

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

// WithEvent returns those of the messages whose timeline has an operator's entry with this detail.
func (s *Store) WithEvent(ctx context.Context, ids []string, detail string) (found []string, err error) {
	err = s.db.Reads.NewRaw("SELECT DISTINCT message_id FROM rmq_events WHERE message_id IN (?) AND actor <> '' AND detail = ?",
		bun.List(ids), detail).Scan(database.Routed(ctx), &found)
	return found, s.db.Safe(err)
}
