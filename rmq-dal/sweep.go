package dal

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// A sweep locks the rows of one partition that are due, passes over those that others hold, and changes
// them in the same transaction. So any number of callers do each piece of work once.

type picker func(*transaction, *plan) ([]*Message, error)

// sweep is sweepShard on each shard that has due messages in a partition, the most overdue first.
// It fails only if it has changed nothing, so that one shard's trouble stops no other. It leaves its caller the time to use the changes.
func (s *Store) sweep(ctx context.Context, step Step, partition string, pick picker, each func(*plan, *Message)) (changes []Change, err error) {
	if !s.db.Sharded() {
		return s.sweepShard(ctx, nil, pick, each)
	}
	late := Late(ctx)
	heads, err := s.onShardsThatAreUp(ctx, tables.SQL("SELECT id, due_at"+tables.Work.From(s.db, tables.ByDue)+
		" WHERE step = ? AND partition_name = ? AND due_at <= ? ORDER BY due_at LIMIT 1", step, partition, s.Now()))
	slices.SortFunc(heads, func(a, b *Message) int { return cmp.Compare(a.DueAt, b.DueAt) })
	for _, head := range heads {
		onShard, cancel := s.sparing(ctx)
		more, shardErr := s.sweepShard(onShard, s.db.ShardOf(head.ID), func(tx *transaction, p *plan) ([]*Message, error) {
			tx.earlier = changes
			return pick(tx, p)
		}, each)
		cancel()
		if changes, err = append(changes, more...), cmp.Or(err, shardErr); len(changes) > 0 && late() {
			break
		}
	}
	if len(changes) > 0 {
		return changes, nil
	}
	return nil, err
}

func (s *Store) onShardsThatAreUp(ctx context.Context, query tables.Fragment) ([]*Message, error) {
	ctx, _ = s.db.WithoutDownShards(ctx)
	return database.Gather[*Message](ctx, s.db, s.db.Reads, query)
}

// sweepShard commits what each does to the messages that pick returns. Its transitions need no other rows.
func (s *Store) sweepShard(ctx context.Context, shard *database.Shard, pick picker, each func(*plan, *Message)) ([]Change, error) {
	return s.commit(ctx, shard, func(tx *transaction) (*plan, error) {
		p := newPlan(tx, 0)
		due, err := pick(tx, p)
		if err != nil || len(due) == 0 {
			return nil, err
		}
		for _, locked := range due {
			m, err := p.get(locked.ID, guessNothing)
			if err != nil {
				return nil, err
			}
			each(p, m)
		}
		return p, nil
	})
}

// Claim leases a queue's due messages to this replica, those whose lease ran out among them, as far as its pause and rate allow.
func (s *Store) Claim(ctx context.Context, queue string, capacity Capacity) ([]Change, error) {
	if err := s.indexNewWork(ctx, StepDeliver); err != nil {
		return nil, err
	}
	return s.sweep(ctx, StepDeliver, queue, func(tx *transaction, p *plan) ([]*Message, error) {
		q := p.catalog.Queues[queue]
		if q == nil || q.IsPaused() || p.target(q).Pulled {
			return nil, nil
		}
		return tx.withinRate(ctx, q, tx.left(capacity), func(allowed Capacity) ([]*Message, error) {
			return tx.lockDue(ctx, StepDeliver, queue, p.now, allowed)
		})
	}, func(p *plan, m *Message) { p.lease(m, p.catalog.Queues[queue]) })
}

// Pull is a consumer's request for messages.
type Pull struct {
	Queue string
	// Handover, if set, asks for the messages that were handed over, and not for those of a pull queue.
	Handover Handover
	// Lease, if set, is granted on each message. Without one, a message whose last copy was never answered comes alone.
	Lease    *Lease
	Capacity Capacity
}

// Pull is Claim for a consumer. The messages become sent.
func (s *Store) Pull(ctx context.Context, r Pull) ([]Change, error) {
	return s.sweep(ctx, StepDeliver, r.Handover.Partition(r.Queue), func(tx *transaction, p *plan) ([]*Message, error) {
		q := p.catalog.Queues[r.Queue]
		if q == nil || q.IsPaused() || (!p.target(q).Pulled && r.Handover == Handover{}) {
			return nil, nil
		}
		return tx.withinRate(ctx, q, tx.left(r.Capacity), func(allowed Capacity) ([]*Message, error) {
			due, err := tx.lockDue(ctx, StepDeliver, r.Handover.Partition(r.Queue), p.now, allowed)
			if r.Lease == nil {
				due = unansweredAlone(due, tx.earlier)
			}
			return due, err
		})
	}, func(p *plan, m *Message) {
		if p.lease(m, p.catalog.Queues[r.Queue]); r.Lease != nil {
			p.hold(m, *r.Lease)
		}
	})
}

// unansweredAlone cuts a pull's messages, so that one whose last copy was never answered has none beside it.
func unansweredAlone(due []*Message, earlier []Change) []*Message {
	i := slices.IndexFunc(due, func(m *Message) bool { return m.Is(Unanswered) })
	switch {
	case len(earlier) > 0 && earlier[0].Before.Is(Unanswered):
		return nil
	case i < 0:
		return due
	case len(earlier) > 0:
		return due[:i]
	}
	return due[:max(i, 1)]
}

// TakeBack moves the due messages of a handover's partition to their queue's target, if that is no longer RabbitMQ.
func (s *Store) TakeBack(ctx context.Context, partition Partition) error {
	_, err := s.sweep(ctx, StepDeliver, partition.Name, func(tx *transaction, p *plan) ([]*Message, error) {
		if p.target(p.catalog.queue(partition.Queue())).Buffered {
			return nil, nil
		}
		return tx.lockDue(ctx, StepDeliver, partition.Name, p.now, Capacity{Count: spec.MaxItems, Bytes: math.MaxInt})
	}, (*plan).takeBack)
	return err
}

// ClaimChecks starts a partition's due check-backs, and returns the messages to ask about. Those that cannot be
// asked about become in_doubt. The count includes both.
func (s *Store) ClaimChecks(ctx context.Context, partition string, capacity Capacity) (checks []*Message, count int, err error) {
	if err := s.indexNewWork(ctx, StepCheck); err != nil {
		return nil, 0, err
	}
	changes, err := s.sweep(ctx, StepCheck, partition, func(tx *transaction, p *plan) ([]*Message, error) {
		if p.catalog.check(partition).URL == "" {
			// No request is made, so the limit on requests does not apply.
			return tx.lockDue(ctx, StepCheck, partition, p.now, Capacity{Count: spec.MaxItems, Bytes: math.MaxInt})
		}
		return tx.lockDue(ctx, StepCheck, partition, p.now, tx.left(capacity))
	}, (*plan).startCheck)
	for _, c := range changes {
		if c.After.State == spec.Prepared {
			checks = append(checks, c.After)
		}
	}
	return checks, len(changes), err
}
