// Package stats stores what operators' charts and warnings need: counts for each queue and minute, and when a scheduler last called.
// Replicas count in memory and store their counts every second or so. The hot commit holds no counter.
package stats

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

const metaSchedulerSeen = "scheduler_seen"

// Store is safe for concurrent use.
type Store struct{ db *database.DB }

// New returns a Store.
func New(db *database.DB) Store { return Store{db} }

// ActivityRetention is how long the counts are kept.
const ActivityRetention = 25 * time.Hour

// Activity counts what happened on one queue in one minute.
type Activity struct {
	bun.BaseModel `bun:"table:rmq_activity,alias:rmq_activity"`

	// Minute is the start of the minute.
	Minute int64
	// Queue is empty for topics' own messages.
	Queue string
	// Delivered counts copies that went out, and Failed those that were refused, failed or never answered.
	Confirmed, Delivered, Done, Failed, Dead int64
}

// AddActivity adds to the stored counts. Each minute and queue may appear once.
func (s Store) AddActivity(ctx context.Context, counts []*Activity) error {
	slices.SortFunc(counts, func(a, b *Activity) int { return strings.Compare(a.Queue, b.Queue) })
	for chunk := range slices.Chunk(counts, database.StatementRows) {
		q := s.db.UpdateOnConflict(s.db.Writes.NewInsert().Model(&chunk), "minute, queue")
		for _, column := range []string{"confirmed", "delivered", "done", "failed", "dead"} {
			q = q.Set(column + " = rmq_activity." + column + " + " + s.db.Incoming(column))
		}
		if _, err := q.Exec(ctx); err != nil {
			return s.db.Safe(err)
		}
	}
	return nil
}

// PurgeActivity deletes the counts that are past their retention.
func (s Store) PurgeActivity(ctx context.Context, now int64) error {
	_, err := s.db.Writes.ExecContext(ctx, "DELETE FROM rmq_activity WHERE minute < ?", now-ActivityRetention.Milliseconds())
	return s.db.Safe(err)
}

// NoteScheduler records that a scheduler called just now.
func (s Store) NoteScheduler(ctx context.Context, now int64) error {
	_, err := s.db.Writes.ExecContext(ctx, "UPDATE rmq_meta SET value = ? WHERE name = ?", now, metaSchedulerSeen)
	return s.db.Safe(err)
}

// SchedulerSeen returns when a scheduler last called any replica, give or take ten seconds, or 0.
func (s Store) SchedulerSeen(ctx context.Context) (int64, error) {
	return s.db.Meta(ctx, s.db.Reads, metaSchedulerSeen)
}

const activitySums = `SUM(confirmed) AS confirmed, SUM(delivered) AS delivered, SUM(done) AS done, SUM(failed) AS failed, SUM(dead) AS dead`

// QueueActivity returns the counts of some queues from a minute on, in no order.
func (s Store) QueueActivity(ctx context.Context, queues []string, since int64) ([]Activity, error) {
	var rows []Activity
	err := s.db.Reads.NewSelect().Model(&rows).Where("minute >= ? AND queue IN (?)", since, bun.List(queues)).Scan(ctx)
	return rows, s.db.Safe(err)
}

// ActivityByMinute adds up the counts of some queues from a minute on. Nil means all queues, without topics' own messages.
func (s Store) ActivityByMinute(ctx context.Context, queues []string, since int64) ([]Activity, error) {
	among := bun.SafeQuery("queue <> ''")
	if queues != nil {
		among = bun.SafeQuery("queue IN (?)", bun.List(queues))
	}
	var rows []Activity
	err := s.db.Reads.NewRaw("SELECT minute, "+activitySums+" FROM rmq_activity WHERE minute >= ? AND ? GROUP BY minute", since, among).Scan(ctx, &rows)
	return rows, s.db.Safe(err)
}

// ActivityByQueue adds up each queue's counts from a minute on.
func (s Store) ActivityByQueue(ctx context.Context, since int64) ([]Activity, error) {
	var rows []Activity
	err := s.db.Reads.NewRaw("SELECT queue, "+activitySums+" FROM rmq_activity WHERE minute >= ? GROUP BY queue", since).Scan(ctx, &rows)
	return rows, s.db.Safe(err)
}

// QueuesWithFailures returns the queues in which an attempt has failed from a minute on.
func (s Store) QueuesWithFailures(ctx context.Context, since int64) (found []string, err error) {
	err = s.db.Reads.NewRaw("SELECT DISTINCT queue FROM rmq_activity WHERE minute >= ? AND failed > 0", since).Scan(ctx, &found)
	return found, s.db.Safe(err)
}
