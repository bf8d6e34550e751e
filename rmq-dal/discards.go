package dal

import (
	"context"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

// A copy in the broker cannot be called back, and asking about each one before it starts would cost every message a
// read. So each copy carries the number of discards so far, and a consumer asks only if that number has moved since.
// This needs no clock. The count leaves out messages that never went out.

// DiscardCount returns the count as it is now. Copies that this replica leases afterwards carry it.
func (s *Store) DiscardCount(ctx context.Context) (int64, error) {
	count, err := s.db.Meta(ctx, s.db.Writes, database.MetaDiscards) // not on the pool for reads, which slow pages can fill
	if err == nil {
		s.discards.Store(count)
	}
	return count, err
}

func (t *transaction) countDiscard(ctx context.Context) error {
	return t.exec(ctx, "UPDATE rmq_meta SET value = value + 1 WHERE name = ?", database.MetaDiscards)
}
