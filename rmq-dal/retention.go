package dal

import (
	"context"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// kindDeletions is the kind of the catalog rows that remember the deleted queues of a name, oldest first.
const kindDeletions Kind = "deletions"

// deletion keeps a deleted queue's retention for the messages that were done by then.
type deletion struct {
	At        int64         `json:"at"`
	Retention spec.Duration `json:"retention"`
}

// PurgeAt returns when a finished message is deleted. A done message of a deleted queue is kept for that queue's
// retention at least, even if the name has been declared again.
func (c *Catalog) PurgeAt(m *Message) int64 {
	if m.Step != StepPurge {
		return m.DueAt
	}
	retention, deletions := c.retention(m.Queue), c.deletionsOf(m.Queue)
	if i := slices.IndexFunc(deletions, func(d deletion) bool { return m.DueAt <= d.At }); i >= 0 {
		retention = max(retention, deletions[i].Retention)
	}
	return m.DueAt + retention.Milliseconds()
}

// retention returns the least time for which the done messages with this queue name are kept.
func (c *Catalog) retention(name string) spec.Duration {
	if deletions := c.deletionsOf(name); c.Queues[name] == nil && len(deletions) > 0 {
		return deletions[len(deletions)-1].Retention
	}
	return c.queue(name).Retention
}

// abandonedRetention is how long m is kept if it ends without a delivery. It is no less than for the done messages around it,
// so that a reconciliation sees as far back as their retention.
func (c *Catalog) abandonedRetention(m *Message) spec.Duration {
	longest := spec.Duration(spec.AbandonedRetention)
	if m.Queue != "" {
		return max(longest, c.queue(m.Queue).Retention)
	}
	if topic := c.Topics[m.Topic]; topic != nil {
		for _, b := range topic.Bindings {
			longest = max(longest, c.queue(b.Queue).Retention)
		}
	}
	return longest
}

func (c *Catalog) deletionsOf(name string) []deletion {
	if deletions := c.deletions[name]; deletions != nil {
		return *deletions
	}
	return nil
}

// keepRetention records the retention of a queue that is being deleted, and forgets those that have run out.
func (s Declarations) keepRetention(ctx context.Context, tx bun.Tx, c *Catalog, q *spec.Queue) error {
	now := s.store.Now()
	deletions := slices.DeleteFunc(slices.Clone(c.deletionsOf(q.Name)), func(d deletion) bool { return d.At+d.Retention.Milliseconds() < now })
	deletions = append(deletions, deletion{At: now, Retention: q.Retention})
	return s.putCatalogRow(ctx, tx, &catalogRow{Kind: kindDeletions, Name: q.Name, Revision: c.Revision + 1, Settings: encode(&deletions)})
}

// keepLonger takes the done messages that a deleted queue's retention still covers out of the way of their partition's
// purge, by giving them a fixed time. It returns their ids.
func (s *Store) keepLonger(ctx context.Context, tx bun.Tx, c *Catalog, due []*Message) (kept []string, err error) {
	now, byRetention := s.Now(), map[int64][]string{}
	for _, m := range due {
		if at := c.PurgeAt(m); m.Step == StepPurge && at > now {
			kept, byRetention[at-m.DueAt] = append(kept, m.ID), append(byRetention[at-m.DueAt], m.ID)
		}
	}
	for retention, ids := range byRetention {
		if _, err := tx.ExecContext(ctx, "UPDATE "+string(tables.Finished)+s.db.UseIndex("PRIMARY")+
			" SET version = version + 1, step = ?, due_at = due_at + ? WHERE id IN (?)", StepExpire, retention, bun.List(ids)); err != nil {
			return nil, err
		}
	}
	return kept, nil
}
