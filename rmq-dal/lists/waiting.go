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

// maxRetrySearch is among how many messages FirstRetry looks.
const maxRetrySearch = 100_000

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

// FirstRetry finds a message of a queue that waits for a retry. It has to pass the delayed ones that are due earlier.
func (s Store) FirstRetry(ctx context.Context, queue string) (ids []string, err error) {
	return gather[string](ctx, s, "SELECT id FROM (SELECT id, attempts?) part WHERE attempts > 0 LIMIT 1", s.firstDue(dal.StepDeliver, queue, maxRetrySearch))
}

func (s Store) firstDue(step dal.Step, queue string, limit int) tables.Fragment {
	return tables.SQL(tables.Work.From(s.db, tables.ByDue)+" WHERE step = ? AND partition_name = ? ORDER BY due_at LIMIT ?", step, queue, limit)
}
