package dal

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// One transaction deletes at most this much. Large bodies make it slow.
const (
	purgeRows  = 1000
	purgeBytes = 64 << 20
)

// Purge deletes about limit messages that are past their retention, or fewer if it gets Late. It reports whether more are left.
func (s *Store) Purge(ctx context.Context, limit int) (deleted int, more bool, err error) {
	late := Late(ctx)
	catalog, err := s.Reload(ctx)
	if err != nil || s.db.FirstShard().Err() != nil { // which notes how far the purge has got
		return 0, false, err
	}
	shards, steps := s.db.Shards(), []Step{StepPurge, StepExpire}
	leftOut := s.purges.Take(len(shards)*len(steps), late, func(part int) {
		onShard, step := shards[part/len(steps)].Only(ctx), steps[part%len(steps)]
		gone, left, partErr := s.purgeStep(onShard, catalog, step, max(limit/len(shards), min(limit, purgeRows)), late)
		deleted, more, err = deleted+gone, more || left, cmp.Or(err, database.UnlessShardIsDown(partErr))
	})
	return deleted, more || leftOut && deleted > 0, err
}

func (s *Store) purgeStep(ctx context.Context, catalog *Catalog, step Step, limit int, late func() bool) (deleted int, more bool, err error) {
	now := s.Now()
	partitions, err := s.Partitions(ctx, step)
	if err != nil {
		return 0, false, err
	}
	cutoff := func(l Partition) int64 {
		if step == StepExpire {
			return now
		}
		return now - catalog.retention(l.Name).Milliseconds()
	}
	// The most overdue partition goes first, so that a busy queue cannot keep the others waiting.
	slices.SortFunc(partitions, func(a, b Partition) int { return int(a.DueAt - cutoff(a) - b.DueAt + cutoff(b)) })
	handled, rows := 0, min(limit, purgeRows)
	for _, partition := range partitions {
		if partition.DueAt > cutoff(partition) {
			break
		}
		// Each transaction starts where the last one ended, past the index entries that await a vacuum.
		for full := true; full; {
			var gone int
			if gone, full, err = s.purgePartition(ctx, catalog, step, &partition, cutoff(partition), rows); err != nil {
				return deleted, false, err
			}
			// A transaction costs as much as some rows do, which bounds a call over many small partitions too.
			deleted, handled = deleted+gone, handled+gone+limit/50
			// A full transaction that deleted fewer rows has used up this call's time on large bodies or wide topics.
			if handled >= limit || full && gone < rows || late() {
				return deleted, true, nil
			}
		}
	}
	return deleted, false, nil
}

// purgePartition deletes from partition.DueAt on, and moves that forward.
func (s *Store) purgePartition(ctx context.Context, c *Catalog, step Step, partition *Partition, cutoff int64, limit int) (gone int, full bool, err error) {
	err = s.db.InTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		var due []*Message
		err := tx.NewRaw("SELECT s.id, s.queue, s.topic, s.created_at, s.step, s.flags, s.routes, s.due_at, r.size"+tables.Finished.From(s.db, tables.ByDue)+tables.JoinRecord(s.db)+
			" WHERE step = ? AND s.queue = ? AND due_at BETWEEN ? AND ? ORDER BY due_at LIMIT ?"+s.db.SkipLocked(),
			step, partition.Name, partition.DueAt, cutoff, limit).Scan(ctx, &due)
		if err != nil {
			return err
		}
		full = len(due) == limit
		for i, size, routes := 0, 0, 0; i < len(due); i++ {
			size, routes = size+due[i].Weight(), routes+len(due[i].RoutedQueues())
			if i > 0 && (size > purgeBytes || routes > 10*limit) {
				due, full = due[:i], true
			}
		}
		needed, err := s.neededParents(ctx, tx, due)
		if err != nil {
			return err
		}
		kept, err := s.keepLonger(ctx, tx, c, due)
		if err != nil {
			return err
		}
		var ids, withEvents []string
		var deleted []*Message
		for _, m := range due {
			if partition.DueAt = m.DueAt; slices.Contains(needed, m.ID) || slices.Contains(kept, m.ID) {
				continue
			}
			if ids, deleted = append(ids, m.ID), append(deleted, m); m.Is(HasEvents) {
				withEvents = append(withEvents, m.ID)
			}
		}
		gone = len(ids)
		if err := s.deleteIn(ctx, tx, "rmq_events", "message_id", withEvents); err != nil {
			return err
		}
		for _, from := range []string{string(tables.Finished), tables.Records} {
			if err := s.deleteIn(ctx, tx, from, "id", ids); err != nil {
				return err
			}
		}
		if err := s.postponePurge(ctx, tx, needed); err != nil {
			return err
		}
		return s.notePurged(s.db.FirstShard().Only(ctx), tx, deleted) // last, because other purges wait for its rows
	})
	return gone, full, err
}

// neededParents returns the topic messages that still have a delivery, which needs their content. One on a shard that is down counts.
func (s *Store) neededParents(ctx context.Context, tx bun.Tx, messages []*Message) ([]string, error) {
	var deliveries, unknown, parents []string
	for _, m := range messages {
		if ids := m.DeliveryIDs(); s.db.Reaches(ids...) == nil {
			deliveries = append(deliveries, ids...)
		} else {
			unknown = append(unknown, m.ID)
		}
	}
	if len(deliveries) == 0 {
		return unknown, nil
	}
	err := tx.NewRaw("SELECT DISTINCT parent_id FROM "+tables.Records+" WHERE id IN (?)"+s.db.AwaitsCommits(), bun.List(deliveries)).Scan(database.Routed(ctx), &parents)
	return append(parents, unknown...), err
}

// postponePurge looks at messages again after a tenth of their age, and at least a second.
func (s *Store) postponePurge(ctx context.Context, tx bun.Tx, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	now := s.Now()
	_, err := tx.ExecContext(ctx, "UPDATE "+string(tables.Finished)+s.db.UseIndex("PRIMARY")+
		" SET version = version + 1, due_at = ? + (? - changed_at) / 10 WHERE id IN (?)", now+time.Second.Milliseconds(), now, bun.List(ids))
	return err
}

// deleteIn deletes by the first column of the primary key. It locks no row but those.
func (s *Store) deleteIn(ctx context.Context, tx bun.Tx, from, column string, values []string) error {
	if len(values) == 0 {
		return nil
	}
	_, err := tx.ExecContext(ctx, s.db.DeleteByKey(from)+" WHERE "+column+" IN (?)", bun.List(values))
	return err
}
