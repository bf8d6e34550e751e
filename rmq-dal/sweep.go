package dal

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// A sweep locks the rows of one partition that are due, passes over those that others hold, and changes
// them in the same transaction. So any number of callers do each piece of work once.

// sweep commits what each does to the messages that pick returns. Its transitions need no other rows.
func (s *Store) sweep(ctx context.Context, pick func(*transaction, *plan) ([]*Message, error), each func(*plan, *Message)) ([]Change, error) {
	return s.commit(ctx, func(tx *transaction) (*plan, error) {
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
	return s.sweep(ctx, func(tx *transaction, p *plan) ([]*Message, error) {
		q := p.catalog.Queues[queue]
		if q == nil || q.IsPaused() || p.target(q).Pulled {
			return nil, nil
		}
		return tx.withinRate(ctx, q, capacity.Count, func(count int) ([]*Message, error) {
			return tx.lockDue(ctx, StepDeliver, queue, p.now, Capacity{Count: count, Bytes: capacity.Bytes})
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
	return s.sweep(ctx, func(tx *transaction, p *plan) ([]*Message, error) {
		q := p.catalog.Queues[r.Queue]
		if q == nil || q.IsPaused() || (!p.target(q).Pulled && r.Handover == Handover{}) {
			return nil, nil
		}
		return tx.withinRate(ctx, q, r.Capacity.Count, func(count int) ([]*Message, error) {
			due, err := tx.lockDue(ctx, StepDeliver, r.Handover.Partition(r.Queue), p.now, Capacity{Count: count, Bytes: r.Capacity.Bytes})
			if i := slices.IndexFunc(due, func(m *Message) bool { return m.Is(Unanswered) }); i >= 0 && r.Lease == nil {
				return due[:max(i, 1)], err
			}
			return due, err
		})
	}, func(p *plan, m *Message) {
		if p.lease(m, p.catalog.Queues[r.Queue]); r.Lease != nil {
			p.hold(m, *r.Lease)
		}
	})
}

// TakeBack moves the due messages of a handover's partition to their queue's target, if that is no longer RabbitMQ.
func (s *Store) TakeBack(ctx context.Context, partition Partition) error {
	_, err := s.sweep(ctx, func(tx *transaction, p *plan) ([]*Message, error) {
		if p.target(p.catalog.queue(partition.Queue())).Buffered {
			return nil, nil
		}
		return tx.lockDue(ctx, StepDeliver, partition.Name, p.now, Capacity{Count: spec.MaxItems, Bytes: math.MaxInt})
	}, (*plan).takeBack)
	return err
}

// watermarks is what replicas share about a queue, apart from its settings.
type watermarks struct {
	bun.BaseModel `bun:"table:rmq_watermarks,alias:rmq_watermarks"`

	Queue string
	// AnsweredLease is when the latest copy that a consumer has answered went out.
	AnsweredLease int64
	// RateUsedUntil is the time, in microseconds, up to which deliveries have used the queue's rate.
	RateUsedUntil int64
	// HoldReason says why its messages are held, and HeldUntil is when they are looked at next.
	HoldReason string
	HeldUntil  int64
}

// RateBurstMs is how much unused rate a queue saves up. Claims must come more often than this to reach the rate.
const RateBurstMs = 250

// rateSkew is how far replicas' clocks may differ without a queue exceeding its rate.
const rateSkew = time.Minute

// withinRate calls take with the count that the queue's rate allows now, and charges for what it took.
func (t *transaction) withinRate(ctx context.Context, q *spec.Queue, count int, take func(count int) ([]*Message, error)) ([]*Message, error) {
	if q.Rate == 0 {
		return take(count)
	}
	var usedUntil int64
	if err := t.scan(ctx, sqlf("SELECT rate_used_until FROM rmq_watermarks WHERE queue = ?"+t.store.db.ForUpdate(), q.Name), &usedUntil); err != nil {
		return nil, err
	}
	now, gap := t.store.config.Now().UnixMicro(), 1e6/q.Rate
	if usedUntil > now+int64(gap)+rateSkew.Microseconds() {
		usedUntil = now // a clock that was far ahead left this
	}
	usedUntil = max(usedUntil, now-RateBurstMs*1000)
	if usedUntil > now {
		return nil, nil
	}
	taken, err := take(min(count, 1+int(float64(now-usedUntil)/gap)))
	if err != nil || len(taken) == 0 {
		return nil, err
	}
	usedUntil += int64(math.Ceil(float64(len(taken)) * gap))
	return taken, t.exec(ctx, "UPDATE rmq_watermarks SET rate_used_until = ? WHERE queue = ?", usedUntil, q.Name)
}

// ClaimChecks starts a partition's due check-backs, and returns the messages to ask about. Those that cannot be
// asked about become in_doubt. The count includes both.
func (s *Store) ClaimChecks(ctx context.Context, partition string, capacity Capacity) (checks []*Message, count int, err error) {
	if err := s.indexNewWork(ctx, StepCheck); err != nil {
		return nil, 0, err
	}
	changes, err := s.sweep(ctx, func(tx *transaction, p *plan) ([]*Message, error) {
		if p.catalog.check(partition).URL == "" {
			// No request is made, so the limit on requests does not apply.
			return tx.lockDue(ctx, StepCheck, partition, p.now, Capacity{Count: spec.MaxItems, Bytes: math.MaxInt})
		}
		return tx.lockDue(ctx, StepCheck, partition, p.now, capacity)
	}, (*plan).startCheck)
	for _, c := range changes {
		if c.After.State == spec.Prepared {
			checks = append(checks, c.After)
		}
	}
	return checks, len(changes), err
}
