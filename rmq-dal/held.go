package dal

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// A held message is written once, however long the backlog lasts. What changes meanwhile is kept with its queue's
// watermarks: why its messages are held, and when they are looked at next.

// holdReason is the reason of a message that a backlog holds.
func (b Backlog) holdReason() string { return spec.CleanReason("held: " + b.Reason) }

// HeldForUnknownDepth reports whether m is held because the broker cannot be asked about its queue.
func (m *Message) HeldForUnknownDepth() bool {
	return m.Step == StepHeld && strings.HasPrefix(m.Reason, Backlog{Reason: unknownDepthReason}.holdReason())
}

// noteBacklog stores why a queue's messages are held, and begins or ends the fault of a depth that cannot be read.
func (s *Store) noteBacklog(ctx context.Context, queue string, backlog Backlog) error {
	if err := database.UnlessShardIsDown(s.noteDepthFault(ctx, queue, backlog.failure)); err != nil || backlog.Reason == "" {
		return err
	}
	return s.updateWatermarks(ctx, queue, tables.SQL("hold_reason = ?", backlog.holdReason()), tables.SQL("hold_reason <> ?", backlog.holdReason()))
}

// holdAgain leaves a queue's held messages alone for an acknowledgement timeout, or for askAgain if the broker could not be asked.
func (s *Store) holdAgain(ctx context.Context, queue string, backlog Backlog) error {
	until := s.holdEnd(queue)
	if backlog.failure != "" {
		until = min(until, s.Now()+askAgain.Milliseconds())
	}
	return s.updateWatermarks(ctx, queue, tables.SQL("held_until = ?", until), tables.SQL("held_until <> ?", until))
}

func (s *Store) holdEnd(queue string) int64 {
	return s.Now() + max(s.Catalog().queue(queue).AckTimeout.Std(), time.Second).Milliseconds()
}

// postponeHeld makes each partition of StepHeld due when its queue's hold ends.
func (s *Store) postponeHeld(ctx context.Context, partitions []Partition) error {
	holds, err := s.readHolds(ctx, slice.Map(partitions, func(p Partition) string { return p.Name }))
	for i, p := range partitions {
		// A later end is from a clock that was ahead, or from a longer timeout than the queue has now.
		if until := holds[p.Name].HeldUntil; until <= s.holdEnd(p.Name) {
			partitions[i].DueAt = max(p.DueAt, until)
		}
	}
	return err
}

// explainHeld gives the held messages the reason for which their queue holds them now.
func (s *Store) explainHeld(ctx context.Context, messages []*Message) error {
	held := slices.DeleteFunc(slices.Clone(messages), func(m *Message) bool { return m.Step != StepHeld })
	holds, err := s.readHolds(ctx, slice.Map(held, func(m *Message) string { return m.Queue }))
	for _, m := range held {
		m.Reason = cmp.Or(holds[m.Queue].HoldReason, m.Reason)
	}
	return err
}

func (s *Store) readHolds(ctx context.Context, queues []string) (map[string]watermarks, error) {
	holds := map[string]watermarks{}
	if len(queues) == 0 {
		return holds, nil
	}
	rows, err := s.readWatermarks(ctx, tables.SQL("queue IN (?)", bun.List(queues)))
	for _, row := range rows {
		holds[row.Queue] = row
	}
	return holds, err
}
