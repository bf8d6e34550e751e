package lists

import (
	"context"
	"math"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// Fronts returns the ids of the messages at the front of some ready and sent groups: the oldest of each, and the one that is due first
// for each step. No index has the start of a wait, but the longest wait is usually among these.
func (s Store) Fronts(ctx context.Context, groups []Group) ([]string, error) {
	oldest, err := s.EntriesOfEach(ctx, groups, Span{To: math.MaxInt64, OldestFirst: true}, 1, false)
	if err != nil {
		return nil, err
	}
	ids := slice.Map(oldest, func(e Entry) string { return e.ID })
	for step, state := range map[dal.Step]spec.State{dal.StepDeliver: spec.Ready, dal.StepResend: spec.Sent, dal.StepGiveUp: spec.Sent, dal.StepHeld: spec.Sent} {
		due, err := readEach[string](ctx, s, slices.DeleteFunc(slices.Clone(groups), func(g Group) bool { return g.State != state }), func(g Group) tables.Fragment {
			return tables.SQL(s.db.Branch("SELECT id?"), s.firstDue(step, g.Queue, 1))
		})
		if err != nil {
			return nil, err
		}
		ids = append(ids, due...)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}

// FirstRetries finds, for each queue, a message that waits for a retry. It looks among so many that are due first.
func (s Store) FirstRetries(ctx context.Context, queues []string, among int) (ids []string, err error) {
	return readEach[string](ctx, s, slice.Map(queues, func(name string) Group { return Group{Queue: name} }), func(g Group) tables.Fragment {
		return tables.SQL(s.db.Branch("SELECT id FROM (SELECT id, attempts?) part WHERE attempts > 0 LIMIT 1"), s.firstDue(dal.StepDeliver, g.Queue, among))
	})
}

func (s Store) firstDue(step dal.Step, queue string, limit int) tables.Fragment {
	return tables.SQL(tables.Work.From(s.db, tables.ByDue)+" WHERE step = ? AND partition_name = ? ORDER BY due_at LIMIT ?", step, queue, limit)
}
