package dal

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Tally is how many messages a group has, up to the limit that was asked for.
type Tally struct {
	Group
	Count int64 `bun:"tally"`
}

// TallyAll counts each group in these states that has a message. It suits many groups and a low limit.
func (s *Store) TallyAll(ctx context.Context, states []spec.State, limit int) ([]Tally, error) {
	var tallies []Tally
	err := s.reads.NewRaw("?", s.dialect.tallies(states, limit)).Scan(ctx, &tallies)
	return tallies, s.safe(err)
}

// probedTallies is for databases in which a derived table may refer to an outer query.
func probedTallies(states []spec.State, limit int) fragment {
	return sqlf(`WITH tallies AS MATERIALIZED (
	SELECT g.queue, g.state, (SELECT COUNT(*) FROM (SELECT 1 FROM rmq_messages m
		WHERE m.queue = g.queue AND m.state = g.state ORDER BY created_at LIMIT ?) part) AS tally FROM (?) g
) SELECT queue, state, tally FROM tallies WHERE tally > 0`, limit, everyGroup(states))
}

// Tally counts some groups within a span. It suits few groups and a high limit.
func (s *Store) Tally(ctx context.Context, groups []Group, span Span, limit int) ([]Tally, error) {
	return readEach[Tally](ctx, s, groups, func(g Group) fragment {
		return sqlf("SELECT ? AS queue, ? AS state, COUNT(*) AS tally FROM (SELECT 1 AS one ? ORDER BY created_at LIMIT ?) part",
			g.Queue, g.State, s.fromGroup(g, span), limit)
	})
}

const activitySums = `SUM(confirmed) AS confirmed, SUM(delivered) AS delivered, SUM(done) AS done, SUM(failed) AS failed, SUM(dead) AS dead`

// QueueActivity returns the counts of some queues from a minute on, in no order.
func (s *Store) QueueActivity(ctx context.Context, queues []string, since int64) ([]Activity, error) {
	var rows []Activity
	err := s.reads.NewSelect().Model(&rows).Where("minute >= ? AND queue IN (?)", since, bun.List(queues)).Scan(ctx)
	return rows, s.safe(err)
}

// ActivityByMinute adds up the counts of some queues from a minute on. Nil means all queues, without topics' own messages.
func (s *Store) ActivityByMinute(ctx context.Context, queues []string, since int64) ([]Activity, error) {
	among := sqlf("queue <> ''")
	if queues != nil {
		among = sqlf("queue IN (?)", bun.List(queues))
	}
	var rows []Activity
	err := s.reads.NewRaw("SELECT minute, "+activitySums+" FROM rmq_activity WHERE minute >= ? AND ? GROUP BY minute", since, among).Scan(ctx, &rows)
	return rows, s.safe(err)
}

// ActivityByQueue adds up each queue's counts from a minute on.
func (s *Store) ActivityByQueue(ctx context.Context, since int64) ([]Activity, error) {
	var rows []Activity
	err := s.reads.NewRaw("SELECT queue, "+activitySums+" FROM rmq_activity WHERE minute >= ? GROUP BY queue", since).Scan(ctx, &rows)
	return rows, s.safe(err)
}
