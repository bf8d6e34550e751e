package dal

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// Backlog says why a queue's unanswered messages may still be waiting in the broker. The zero value says that they are not.
type Backlog struct {
	Reason string
	// WaitingFrom has a time for some priorities. A message that went out before that has been overtaken, so it is not waiting.
	WaitingFrom map[int]int64
	// AsOf, if set, is when the broker was asked. What came due later is left for the next sweep.
	AsOf int64
	// failure is why the broker could not be asked.
	failure string
}

// unknownDepthReason starts the reason of a backlog that could not be counted.
const unknownDepthReason = "the broker cannot say whether it is still in the queue: "

// UnknownBacklog holds every message, and is a fault of its queue.
func UnknownBacklog(cause error) Backlog {
	return Backlog{Reason: unknownDepthReason + cause.Error(), failure: cause.Error()}
}

// SweepUnanswered resends, holds or gives up on a queue's sent messages that are overdue.
// The step is StepResend, StepGiveUp, StepHeld, or StepLease, for which the backlog plays no part.
func (s *Store) SweepUnanswered(ctx context.Context, step Step, queue string, backlog Backlog, limit int) (int, error) {
	if step != StepLease {
		if err := s.noteBacklog(ctx, queue, backlog); err != nil {
			return 0, err
		}
	}
	capacity := Capacity{Count: limit, Bytes: math.MaxInt}
	changes, err := s.sweep(ctx, step, queue, func(tx *transaction, p *plan) ([]*Message, error) {
		if step == StepHeld && backlog.Reason != "" {
			latest := slices.Max(slices.AppendSeq([]int64{0}, maps.Values(backlog.WaitingFrom)))
			return tx.lockDueWhere(ctx, step, queue, latest-1, tables.SQL("AND s.due_at < ?", byPriority(backlog.WaitingFrom)), tx.left(capacity))
		}
		return tx.lockDue(ctx, step, queue, cmp.Or(backlog.AsOf, p.now), tx.left(capacity))
	}, func(p *plan, m *Message) {
		if step == StepLease {
			p.expire(m)
		} else {
			p.unanswered(m, backlog)
		}
	})
	if err == nil && (step == StepHeld && len(changes) < limit || backlog.failure != "") {
		err = s.holdAgain(ctx, queue, backlog)
	}
	return len(changes), err
}

// BrokerQueue is what a broker says of the queue in which copies wait.
type BrokerQueue struct {
	// Depth is more than 0.
	Depth int
	Priorities
}

// WaitingFrom returns when the oldest copy went out that may still be in a broker's queue. It leaves out the priorities
// for which that makes no difference to a sweep of this step.
//
// An older copy is missing by two signs. A consumer has answered a later one that could not go ahead of it, and the other
// unanswered ones are enough to fill the queue. The first sign is cheap, but one stray answer or wrong clock makes it false for a whole backlog.
func (s *Store) WaitingFrom(ctx context.Context, step Step, queue string, in BrokerQueue) (map[int]int64, error) {
	ctx, _ = s.db.WithoutDownShards(ctx) // with fewer signs, more copies count as waiting
	answered, err := s.readAnswers(ctx, queue)
	if err != nil || len(answered) == 0 {
		return nil, err
	}
	oldest, err := s.oldestOverdue(ctx, step, queue, slices.Max(slices.Collect(maps.Values(answered))))
	if err != nil {
		return nil, err
	}
	from := map[int]int64{}
	for _, overdue := range oldest {
		passed := answered.passed(overdue.Priority, in.Priorities)
		if overdue.LeasedAt >= passed {
			continue
		}
		filled, err := s.filledFrom(ctx, queue, overdue.Priority, in.Depth)
		if own := answered[overdue.Priority]; err == nil && filled < own {
			// Taking the false watermark back spares the next sweeps this count.
			err = s.updateWatermarks(ctx, watermarkName(queue, overdue.Priority), tables.SQL("answered_lease = ?", filled), tables.SQL("answered_lease = ?", own))
		}
		if err != nil {
			return nil, err
		}
		from[overdue.Priority] = min(passed, filled)
	}
	return from, nil
}

type overdueCopy struct {
	Priority int
	LeasedAt int64
}

// oldestOverdue returns each priority's oldest copy that is due for a step, and went out before a time.
func (s *Store) oldestOverdue(ctx context.Context, step Step, queue string, before int64) (oldest []overdueCopy, err error) {
	by := s.Now()
	if step == StepHeld {
		by = before
	}
	oldest, err = database.Gather[overdueCopy](ctx, s.db, s.db.Reads, tables.SQL("SELECT ? AS priority, MIN(leased_at) AS leased_at"+tables.Work.From(s.db, tables.ByDue)+
		" WHERE step = ? AND partition_name = ? AND due_at <= ? AND leased_at < ? GROUP BY 1", priorityColumn, step, queue, by, before))
	slices.SortFunc(oldest, func(a, b overdueCopy) int { return cmp.Or(a.Priority-b.Priority, cmp.Compare(a.LeasedAt, b.LeasedAt)) })
	return slices.CompactFunc(oldest, func(a, b overdueCopy) bool { return a.Priority == b.Priority }), err
}

// filledFrom returns the time from which the unanswered copies of a priority fill a queue of this depth, or 0 if they
// are too few. Those of other priorities may be in it whatever their age, so they count as the latest.
func (s *Store) filledFrom(ctx context.Context, queue string, priority, depth int) (filled int64, err error) {
	now := s.Now()
	copies := func(table tables.Table, index tables.Index, where tables.Fragment) tables.Fragment {
		return tables.SQL("SELECT CASE WHEN ? = ? THEN leased_at ELSE ? END AS leased_at"+table.From(s.db, index)+" WHERE ?",
			priorityColumn, priority, int64(math.MaxInt64), where)
	}
	// A copy is in the broker for up to a second before it is marked as sent.
	leased := tables.SQL("step = ? AND due_at BETWEEN ? AND ? AND (flags & ?) <> 0", StepDeliver, now, now+leaseMs, Leased)
	all := tables.UnionAll([]tables.Fragment{
		copies(tables.Work, tables.ByDue, tables.SQL("partition_name = ? AND step IN (?, ?, ?)", queue, StepResend, StepGiveUp, StepHeld)),
		copies(tables.Work, tables.ByDue, tables.SQL("partition_name = ? AND ?", queue, leased)),
		copies(tables.NewWork, tables.ByAge, tables.SQL("created_at >= 0 AND queue = ? AND ?", queue, leased)),
	})
	// Counts add up over shards, which an offset does not. They find the second, and then the millisecond within it.
	type span struct{ Start, Copies int64 }
	left, within := int64(depth), tables.SQL("")
	for _, width := range []int64{1000, 1} {
		spans, err := database.Gather[span](ctx, s.db, s.db.Reads,
			tables.SQL("SELECT leased_at - leased_at % ? AS start, COUNT(*) AS copies FROM (?) copies? GROUP BY 1", width, all, within))
		slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(b.Start, a.Start) })
		last := slices.IndexFunc(spans, func(s span) bool {
			left -= s.Copies
			return left <= 0
		})
		if last < 0 { // in the second pass, answers have come meanwhile
			return filled, err
		}
		filled = spans[last].Start
		for ; last >= 0 && spans[last].Start == filled; last-- {
			left += spans[last].Copies
		}
		within = tables.SQL(" WHERE leased_at - leased_at % ? = ?", width, filled)
	}
	return filled, nil
}
