// Package jobs stores bulk jobs and how far each has come. What a job does is the service's matter.
package jobs

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Job is a piece of bulk work. It advances in steps, and any replica may take the next one.
type Job struct {
	bun.BaseModel `bun:"table:rmq_bulk_jobs"`

	// ID rises with time.
	ID string `bun:"id,pk"`
	// Version rises with each Save, which it guards.
	Version int64
	State   string
	// DueAt is the time of the next step. While a step is under way it is the end of that step's lease.
	DueAt                 int64
	CreatedBy             string
	CreatedAt, FinishedAt int64
	Changed, Skipped      int64
	Remark                string
	// Request never changes. Both are the runner's to read.
	Request, Progress []byte
}

// Store is safe for concurrent use, and any number of stores may share a database.
type Store struct{ db *database.DB }

// New returns the jobs in db.
func New(db *database.DB) *Store { return &Store{db: db} }

// Add stores a new job together with its audit entry.
func (s *Store) Add(ctx context.Context, job *Job, entry audit.Entry) error {
	return s.db.InTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.NewInsert().Model(job).Exec(ctx); err != nil {
			return err
		}
		return audit.Insert(ctx, tx, entry)
	})
}

// Get returns one job.
func (s *Store) Get(ctx context.Context, id string) (*Job, error) {
	var jobs []*Job
	if err := s.db.Reads.NewSelect().Model(&jobs).Where("id = ?", id).Scan(ctx); err != nil {
		return nil, s.db.Safe(err)
	}
	if len(jobs) == 0 {
		return nil, spec.NotFound.Errorf("job %q is unknown, or has been purged", id)
	}
	return jobs[0], nil
}

// List returns jobs without their progress, newest first. An empty beforeID starts at the newest.
func (s *Store) List(ctx context.Context, beforeID string, limit int) ([]*Job, error) {
	var jobs []*Job
	q := s.db.Reads.NewSelect().Model(&jobs).ExcludeColumn("progress").Order("id DESC").Limit(int64(limit))
	if beforeID != "" {
		q = q.Where("id < ?", beforeID)
	}
	err := q.Scan(ctx)
	return jobs, s.db.Safe(err)
}

// Next returns the running job whose step is due first, and whether there is one.
func (s *Store) Next(ctx context.Context) (*Job, bool, error) {
	var jobs []*Job
	err := s.db.Reads.NewSelect().Model(&jobs).Where("state = ?", spec.JobRunning).Order("due_at").Limit(1).Scan(ctx)
	if err != nil || len(jobs) == 0 {
		return nil, false, s.db.Safe(err)
	}
	return jobs[0], true, nil
}

// Save stores a job's progress and due time, unless someone else has saved it since it was read.
// A claim also needs the job to be running; the end of a step does not, so that a stopped job's counts are right.
func (s *Store) Save(ctx context.Context, job *Job, claim bool) (saved bool, err error) {
	saved, err = s.db.Exec(ctx, `UPDATE rmq_bulk_jobs SET version = version + 1, due_at = ?, changed = ?, skipped = ?, remark = ?, progress = ?
		WHERE id = ? AND version = ? AND (state = ? OR NOT ?)`,
		job.DueAt, job.Changed, job.Skipped, job.Remark, job.Progress, job.ID, job.Version, spec.JobRunning, claim)
	if saved {
		job.Version++
	}
	return saved, err
}

// End moves a job to a final state and stores the audit entries, if it was running.
func (s *Store) End(ctx context.Context, id, state string, now int64, entries ...audit.Entry) error {
	return s.db.InTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		result, err := tx.ExecContext(ctx, "UPDATE rmq_bulk_jobs SET state = ?, finished_at = ? WHERE id = ? AND state = ?", state, now, id, spec.JobRunning)
		if err != nil {
			return err
		}
		if ended, err := result.RowsAffected(); err != nil || ended == 0 {
			return err
		}
		return audit.Insert(ctx, tx, entries...)
	})
}

// Purge deletes the jobs that ended before a time, with their changes. The next call goes on where one was cut off.
func (s *Store) Purge(ctx context.Context, before int64) error {
	var ids []string
	if err := s.db.Reads.NewRaw("SELECT id FROM rmq_bulk_jobs WHERE state <> ? AND finished_at < ?", spec.JobRunning, before).Scan(ctx, &ids); err != nil {
		return s.db.Safe(err)
	}
	for _, id := range ids {
		if err := s.deleteChanges(ctx, id); err != nil {
			return err
		}
		if _, err := s.db.Exec(ctx, "DELETE FROM rmq_bulk_jobs WHERE id = ?", id); err != nil {
			return err
		}
	}
	return nil
}
