package jobs

import (
	"context"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// purgeRows is about how many of a job's changes one statement deletes.
const purgeRows = 5000

// Change says that a job has changed a message. It is stored in the commit of that change.
type Change struct {
	JobID, MessageID string
	// CreatedAt is the message's, which gives its place in a list. ChangedAt is the message's as the job left it.
	CreatedAt, ChangedAt int64
}

// Writes stores changes in a commit of messages.
func Writes(changes []Change) []database.Write {
	if len(changes) == 0 {
		return nil
	}
	return []database.Write{{Verb: database.Insert, Table: tables.JobMessages, Columns: []database.Column{
		{Name: "job_id", Values: database.Texts(slice.Map(changes, func(c Change) string { return c.JobID }))},
		{Name: "message_created_at", Values: database.Ints(slice.Map(changes, func(c Change) int64 { return c.CreatedAt }))},
		{Name: "message_id", Values: database.Texts(slice.Map(changes, func(c Change) string { return c.MessageID }))},
		{Name: "job_changed_at", Values: database.Ints(slice.Map(changes, func(c Change) int64 { return c.ChangedAt }))},
	}}}
}

// HasChanges reports whether any change of a job is stored. The first release stored none.
func (s *Store) HasChanges(ctx context.Context, id string) (bool, error) {
	times, err := s.changeTimes(ctx, id, 1)
	return len(times) > 0, err
}

// changeTimes returns the CreatedAt of a job's first changes.
func (s *Store) changeTimes(ctx context.Context, id string, limit int) (times []int64, err error) {
	times, err = database.Gather[int64](ctx, s.db, s.db.Reads,
		tables.SQL("SELECT message_created_at FROM "+tables.JobMessages+" WHERE job_id = ? ORDER BY message_created_at LIMIT ?", id, limit))
	slices.Sort(times)
	return times[:min(len(times), limit)], err
}

func (s *Store) deleteChanges(ctx context.Context, id string) error {
	for {
		times, err := s.changeTimes(ctx, id, purgeRows)
		if err != nil || len(times) == 0 {
			return err
		}
		if _, err := s.db.Exec(database.Everywhere(ctx), "DELETE FROM "+tables.JobMessages+" WHERE job_id = ? AND message_created_at <= ?", id, times[len(times)-1]); err != nil {
			return err
		}
	}
}
