package dal

import (
	"cmp"
	"context"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// kindResume is the kind of the catalog rows that remember when each queue was last resumed. Waits count from then.
const kindResume Kind = "resume"

// ResumedAt returns when a queue was last resumed, or 0.
func (c *Catalog) ResumedAt(queue string) int64 { return *cmp.Or(c.resumes[queue], new(int64)) }

// WaitingSince returns when a ready or sent message began to wait. A failed attempt does not end a wait. For a delayed message, that can lie ahead.
func (c *Catalog) WaitingSince(m *Message) int64 {
	return max(m.CreatedAt, m.ConfirmedAt, m.Repairs.RestartedAt, m.NotBefore(), c.ResumedAt(m.Queue))
}

func (s Declarations) noteResume(ctx context.Context, tx bun.Tx, c *Catalog, stored, next *spec.Queue) error {
	if !stored.IsPaused() || next.IsPaused() {
		return nil
	}
	return s.putCatalogRow(ctx, tx, &catalogRow{Kind: kindResume, Name: next.Name, Revision: c.Revision + 1, Settings: encode(new(s.store.Now()))})
}
