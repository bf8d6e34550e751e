package dal

import (
	"cmp"
	"context"
	"math"

	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// Backlog says why a queue's unanswered messages may still be waiting in the broker. The zero value says that they are not.
type Backlog struct {
	Reason string
	// A message that went out before WaitingFrom has been overtaken, so it is not waiting.
	WaitingFrom int64
	// AsOf, if set, is when the broker was asked. What came due later is left for the next sweep.
	AsOf int64
}

// SweepUnanswered resends, holds or gives up on a queue's sent messages that are overdue.
// The step is StepResend, StepGiveUp, StepHeld, or StepLease, for which the backlog plays no part.
func (s *Store) SweepUnanswered(ctx context.Context, step Step, queue string, backlog Backlog, limit int) (int, error) {
	if err := s.noteHoldReason(ctx, queue, backlog); err != nil {
		return 0, err
	}
	changes, err := s.sweep(ctx, func(tx *transaction, p *plan) ([]*Message, error) {
		by := cmp.Or(backlog.AsOf, p.now)
		if step == StepHeld && backlog.Reason != "" {
			by = backlog.WaitingFrom - 1
		}
		return tx.lockDue(ctx, step, queue, by, Capacity{Count: limit, Bytes: math.MaxInt})
	}, func(p *plan, m *Message) {
		if step == StepLease {
			p.expire(m)
		} else {
			p.unanswered(m, backlog)
		}
	})
	if step == StepHeld && err == nil && len(changes) < limit {
		err = s.holdAgain(ctx, queue)
	}
	return len(changes), err
}

// WaitingFrom returns when the oldest copy went out that may still be in a broker's queue of this depth.
//
// An older copy is missing by two signs. A consumer has answered a later one, and the later ones that are unanswered are
// enough to fill the queue. The first sign is cheap, but one stray answer or wrong clock makes it false for a whole backlog.
func (s *Store) WaitingFrom(ctx context.Context, queue string, depth int) (int64, error) {
	answered, err := s.AnsweredLease(ctx, queue)
	if err != nil {
		return 0, err
	}
	now := s.Now()
	copies := func(where string, args ...any) tables.Fragment {
		return tables.SQL("SELECT leased_at"+tables.Work.From(s.db, tables.ByDue)+" WHERE partition_name = ? AND ?", queue, tables.SQL(where, args...))
	}
	var found []int64
	err = s.db.Reads.NewRaw(s.db.Branch("? LIMIT 1")+" UNION ALL "+s.db.Branch("? LIMIT 1"),
		copies("step IN (?, ?) AND due_at <= ? AND leased_at < ?", StepResend, StepGiveUp, now, answered),
		copies("step = ? AND due_at < ?", StepHeld, answered)).Scan(ctx, &found)
	if err != nil || len(found) == 0 {
		return 0, s.db.Safe(err)
	}
	// A copy is in the broker for up to a second before it is marked as sent.
	leased := tables.SQL("step = ? AND due_at BETWEEN ? AND ? AND (flags & ?) <> 0", StepDeliver, now, now+leaseMs, Leased)
	all := tables.UnionAll([]tables.Fragment{
		copies("step IN (?, ?, ?)", StepResend, StepGiveUp, StepHeld), copies("?", leased),
		tables.SQL("SELECT leased_at"+tables.NewWork.From(s.db, tables.ByAge)+" WHERE created_at >= 0 AND queue = ? AND ?", queue, leased),
	})
	var filled int64
	err = s.db.Reads.NewRaw("SELECT COALESCE(MAX(leased_at), 0) FROM (SELECT leased_at FROM (?) copies ORDER BY leased_at DESC LIMIT 1 OFFSET ?) oldest",
		all, depth-1).Scan(ctx, &filled)
	if err != nil || filled >= answered {
		return answered, s.db.Safe(err)
	}
	// Taking the false watermark back spares the next sweeps this count.
	_, err = s.db.Exec(ctx, "UPDATE rmq_watermarks SET answered_lease = ? WHERE queue = ? AND answered_lease = ?", filled, queue, answered)
	return filled, err
}
