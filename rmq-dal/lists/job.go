package lists

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// jobEntries is a derived table with the positions of a job's messages.
func jobEntries(job string) tables.Fragment {
	return tables.SQL("(SELECT message_created_at AS created_at, message_id AS id, job_changed_at FROM "+tables.JobMessages+" WHERE job_id = ?) changed", job)
}

// EntriesOfJob returns the span's first messages that a job has changed, with their details.
func (s Store) EntriesOfJob(ctx context.Context, job string, span Span, limit int) ([]Entry, error) {
	changed, err := s.firstEntries(ctx, span, limit, "SELECT * FROM ? WHERE ?", jobEntries(job), span.where())
	if err != nil {
		return nil, err
	}
	entries, err := s.withDetails(ctx, changed)
	for i := range entries {
		entries[i].JobChangedAt = changed[i].JobChangedAt
	}
	return entries, err
}

// MarkJob fills in JobChangedAt.
func (s Store) MarkJob(ctx context.Context, job string, entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	changed, err := gather[Entry](ctx, s, "SELECT * FROM ? WHERE created_at IN (?)", jobEntries(job),
		bun.List(slice.Map(entries, func(e Entry) int64 { return e.CreatedAt })))
	times := make(map[Position]int64, len(changed))
	for _, e := range changed {
		times[e.Position] = e.JobChangedAt
	}
	for i := range entries {
		entries[i].JobChangedAt = times[entries[i].Position]
	}
	return err
}
