package dal

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

const (
	// newWorkMs is how long a status row may stay in tables.NewWork.
	newWorkMs = 3000
	// indexEveryMs is how often a replica looks for rows that have stayed longer.
	indexEveryMs = 1000
	// indexRounds bounds the transactions of one look.
	indexRounds = 10
)

// place decides whether a changed row is in tables.NewWork. Nothing finds due work there, so a row must leave before it is due.
func (p *plan) place(r *row) {
	m := r.After
	m.Flags &^= Unindexed
	if (r.Before == nil || r.Before.Is(Unindexed)) && (m.State == spec.Prepared || m.Is(Leased)) && !m.Is(Chained) &&
		p.isNew(m) && m.DueAt >= m.CreatedAt+newWorkMs+indexEveryMs {
		m.Flags |= Unindexed
	}
}

func (p *plan) isNew(m *Message) bool { return p.now < m.CreatedAt+newWorkMs }

// indexer spaces one replica's looks at tables.NewWork.
type indexer struct {
	sync.Mutex
	last, pause int64
}

// indexNewWork moves the rows that are no longer new into tables.Work. All that reads the due index calls it first.
func (s *Store) indexNewWork(ctx context.Context, step Step) error {
	if (step != StepCheck && step != StepDeliver) || !s.indexer.TryLock() {
		return nil
	}
	defer s.indexer.Unlock()
	now, began, late := s.Now(), time.Now(), Late(ctx)
	if now >= s.indexer.last && now < s.indexer.last+s.indexer.pause {
		return nil
	}
	old, err := s.onShardsThatAreUp(database.Routed(ctx), tables.SQL("SELECT id"+tables.NewWork.From(s.db, tables.ByAge)+" WHERE created_at <= ? LIMIT 1", now-newWorkMs))
	if err != nil {
		return err
	}
	// While a snapshot is open, as in a backup, that look passes every row that has come and gone since.
	pause := max(indexEveryMs, 5*time.Since(began).Milliseconds())
	rand.Shuffle(len(old), func(i, j int) { old[i], old[j] = old[j], old[i] }) //nolint:gosec // a slow shard must not always be first
	for round := 0; len(old) > 0; round++ {
		shard := s.db.ShardOf(old[0].ID)
		more, err := s.indexShard(ctx, shard)
		if err != nil && len(s.db.Shards()) == 1 {
			return err
		}
		if err != nil {
			s.config.Logger.WarnContext(ctx, "new messages on a shard cannot become due yet", "shard", shard.Name, "error", err)
		}
		if more {
			old = append(old, old[0]) // the shards take turns
		}
		if old = old[1:]; len(old) > 0 && (late() || more && round >= indexRounds) {
			return nil
		}
	}
	s.indexer.last, s.indexer.pause = now, pause
	return nil
}

// indexShard makes one transaction, and reports whether that was full.
func (s *Store) indexShard(ctx context.Context, shard *database.Shard) (more bool, err error) {
	ctx, cancel := s.sparing(ctx)
	defer cancel()
	moved, err := s.sweepShard(ctx, shard, func(tx *transaction, p *plan) ([]*Message, error) {
		return tx.lock(ctx, tables.NewWork, tables.ByAge, tables.SQL("s.created_at <= ? ORDER BY s.created_at LIMIT ?", p.now-newWorkMs, spec.MaxItems))
	}, func(_ *plan, m *Message) { m.Version++ })
	return len(moved) == spec.MaxItems, err
}

// table returns where m's status row is.
func (m *Message) table() tables.Table {
	if m.Is(Unindexed) {
		return tables.NewWork
	}
	return tables.Indexed(m.State)
}

// table returns the table whose due index covers a step.
func (s Step) table() tables.Table {
	if s == StepPurge || s == StepExpire {
		return tables.Finished
	}
	return tables.Work
}

// storedPartition leaves out the partition of a row in tables.NewWork if it follows from the rest, for no index needs it there.
func (m *Message) storedPartition() string {
	if m.Is(Unindexed) && m.Producer == "" {
		return ""
	}
	return m.Partition
}

// AfterScanRow implements bun.AfterScanRowHook. It puts back what storedPartition has left out.
func (m *Message) AfterScanRow(context.Context) error {
	if m.Is(Unindexed) && m.Partition == "" {
		if m.Partition = m.Queue; m.Step == StepCheck {
			m.Partition = m.checkPartition()
		}
	}
	return nil
}
