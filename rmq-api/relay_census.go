package rmq

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/pause"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	// Counting takes up about a fiftieth of the time, within these pauses.
	countShare                   = 50
	minCountPause, maxCountPause = 2 * time.Second, time.Minute
	maxSightings                 = 1000
)

// census is what an outbox held when it was last counted.
type census struct {
	waiting, parked int
	// oldest is nil if it was empty.
	oldest      *outboxRow
	oldestSince time.Time
	groups      []parkedGroup
}

type parkedGroup struct {
	first *outboxRow
	count int64
}

func (r *reporter) countLoop(ctx context.Context) {
	for wait := time.Duration(0); pause.For(ctx, wait); {
		began := time.Now()
		counting, cancel := context.WithTimeout(ctx, maxCountPause)
		r.count(counting)
		cancel()
		wait = min(max(countShare*time.Since(began), minCountPause), maxCountPause)
	}
}

// count logs no error, because the relay's turns meet the same.
func (r *reporter) count(ctx context.Context) {
	c := &census{}
	if status, _ := r.health.status(); status == spec.RelayStandingBy || r.fill(ctx, c) != nil {
		c = nil
	}
	r.census.Store(c)
}

func (r *reporter) fill(ctx context.Context, c *census) (err error) {
	if c.waiting, c.parked, err = r.Backlog(ctx); err != nil || c.waiting+c.parked == 0 {
		return err
	}
	last, err := r.lastSeq(ctx)
	if err != nil {
		return err
	}
	first, err := r.readDecodedHeads(ctx, where("seq IS NOT NULL"), 1)
	if err != nil || len(first) == 0 {
		return err
	}
	if c.oldest, c.oldestSince = first[0], r.sighted.since(first[0].seq, last); c.oldest.parkedAt.Valid {
		c.oldestSince = wire.DecodeTime(c.oldest.parkedAt.Int64)
	}
	if c.parked > 0 {
		c.groups, err = r.parkedGroups(ctx)
	}
	return err
}

func (o *OutboxCore) parkedGroups(ctx context.Context) ([]parkedGroup, error) {
	groups, err := collect(ctx, o.db, func(row sqldriver.Row, g *parkedGroup) error {
		g.first = &outboxRow{}
		return row.Scan(&g.first.seq, &g.count)
	}, fmt.Sprint("SELECT MIN(seq), COUNT(*) FROM rmq_outbox WHERE parked_at IS NOT NULL GROUP BY queue, topic, reason ORDER BY 2 DESC, 1 LIMIT ", spec.MaxParkedGroups))
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	heads, err := o.readDecodedHeads(ctx, o.db.these(slice.Map(groups, func(g parkedGroup) *outboxRow { return g.first })), len(groups))
	var found []parkedGroup
	for _, g := range groups {
		if i := slices.IndexFunc(heads, func(head *outboxRow) bool { return head.seq == g.first.seq && head.parkedAt.Valid }); i >= 0 {
			found = append(found, parkedGroup{heads[i], g.count})
		}
	}
	return found, err
}

// sightings says when the outbox was first seen to reach some seqs. Its rows have no time of their own.
type sightings struct {
	reached []sighting
	// aside is the first row, if that is set aside.
	aside sighting
}

type sighting struct {
	seq int64
	at  time.Time
}

// since notes the last row's seq, and returns a time since which the first row has been there.
func (s *sightings) since(first, last int64) time.Time {
	if first <= asideLimit {
		if s.aside.seq != first {
			s.aside = sighting{first, time.Now()}
		}
		return s.aside.at
	}
	s.reached = slices.DeleteFunc(s.reached, func(old sighting) bool { return old.seq < first })
	if n := len(s.reached); n == maxSightings { // each row then counts from a later one
		s.reached[n-1] = sighting{last, time.Now()}
	} else if n == 0 || s.reached[n-1].seq < last {
		s.reached = append(s.reached, sighting{last, time.Now()})
	}
	return s.reached[0].at
}

// parkedRows returns -1 for no census.
func (c *census) parkedRows() int {
	if c == nil {
		return -1
	}
	return c.parked
}

func (c *census) encode() *rmqpb.OutboxBacklog {
	if c == nil {
		return nil
	}
	backlog := &rmqpb.OutboxBacklog{Waiting: int64(c.waiting), Parked: int64(c.parked), Groups: slice.Map(c.groups, func(g parkedGroup) *rmqpb.ParkedRows {
		return &rmqpb.ParkedRows{
			First: g.first.encodeHead(wire.DecodeTime(g.first.parkedAt.Int64)), Count: g.count,
			Reason: cleanLine(g.first.reason, spec.MaxReason), Retried: g.first.isRetried(),
		}
	})}
	if c.oldest != nil {
		backlog.Oldest = c.oldest.encodeHead(c.oldestSince)
	}
	return backlog
}

func (row *outboxRow) encodeHead(since time.Time) *rmqpb.OutboxRow {
	age := time.Since(since)
	if since.IsZero() { // a person has parked it, at no time
		age = 0
	}
	return &rmqpb.OutboxRow{
		MessageId: cleanLine(row.message.ID, spec.MaxID), Destination: cleanLine(row.destination(), spec.MaxName), Age: max(0, age.Milliseconds()),
	}
}
