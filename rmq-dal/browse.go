package dal

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Operators' lists have no index of their own. They merge the runs of browseIndex, in which
// each group's messages lie in order of creation.

// unionParts is how many groups one statement reads. SQLite allows 500.
const unionParts = 200

// Group is the messages of one queue in one state. The empty queue holds topics' own messages.
type Group struct {
	Queue string
	State spec.State
}

// Position is a message's place in a list. It never changes, so a walk meets no message twice.
type Position struct {
	CreatedAt int64
	ID        string
}

// Span is a stretch of a list.
type Span struct {
	// From and To bound the time of creation, and both are included.
	From, To    int64
	OldestFirst bool
	// After, if set, is where the previous stretch ended. With no id, it lies just before its millisecond.
	After Position
}

// Head is a group with the time of its first message in a span, or an estimate that is no later in the span's order.
type Head struct {
	Group
	CreatedAt int64
}

// Entry is what a list knows of a message. The fields after Group are read only on request, for they are not in the index.
type Entry struct {
	Position
	Group
	Topic, Reason string
	ChangedAt     int64
	Flags         Flags
}

// Compare orders positions as the span does.
func (s Span) Compare(a, b Position) int {
	order := cmp.Or(cmp.Compare(a.CreatedAt, b.CreatedAt), strings.Compare(a.ID, b.ID))
	if s.OldestFirst {
		return order
	}
	return -order
}

func (s Span) sort(entries []Entry) {
	slices.SortFunc(entries, func(a, b Entry) int { return s.Compare(a.Position, b.Position) })
}

// Holds reports whether a position lies in the span.
func (s Span) Holds(p Position) bool {
	s = s.narrowed()
	return p.CreatedAt >= s.From && p.CreatedAt <= s.To && (s.After.ID == "" || s.Compare(p, s.After) > 0)
}

// narrowed moves the span's near end up to After.
func (s Span) narrowed() Span {
	switch {
	case s.After == Position{}:
	case s.OldestFirst:
		s.From = max(s.From, s.After.CreatedAt)
	default:
		s.To = min(s.To, s.After.CreatedAt)
	}
	return s
}

// until moves the span's far end to a time.
func (s Span) until(at int64) Span {
	if s.OldestFirst {
		s.To = at
	} else {
		s.From = at
	}
	return s
}

func (s Span) direction() string {
	if s.OldestFirst {
		return ""
	}
	return " DESC"
}

// order ends a query for the span's first rows.
func (s Span) order(limit int) fragment {
	return sqlf(" ORDER BY created_at"+s.direction()+", id"+s.direction()+" LIMIT ?", limit)
}

// where is the condition on created_at and id.
func (s Span) where() fragment {
	s = s.narrowed()
	times := sqlf("created_at BETWEEN ? AND ?", s.From, s.To)
	switch {
	case s.After.ID == "":
		return times
	case s.OldestFirst:
		return sqlf("? AND (created_at > ? OR id > ?)", times, s.After.CreatedAt, s.After.ID)
	}
	return sqlf("? AND (created_at < ? OR id < ?)", times, s.After.CreatedAt, s.After.ID)
}

// Heads returns the groups in these states that have a message in the span, in the span's order.
// Its cost follows the number of queues, not of messages.
func (s *Store) Heads(ctx context.Context, states []spec.State, span Span) ([]Head, error) {
	var heads []Head
	if err := s.db.Reads.NewRaw("?", s.dialect.heads(states, span.narrowed())).Scan(ctx, &heads); err != nil {
		return nil, s.db.Safe(err)
	}
	slices.SortFunc(heads, func(a, b Head) int {
		return span.Compare(Position{CreatedAt: a.CreatedAt}, Position{CreatedAt: b.CreatedAt})
	})
	return heads, nil
}

// Entries returns the span's first messages among some groups, whose heads must be in the span's order.
func (s *Store) Entries(ctx context.Context, heads []Head, span Span, limit int, withDetails bool) ([]Entry, error) {
	if len(heads) == 1 {
		entries, err := s.EntriesOfEach(ctx, []Group{heads[0].Group}, span, limit, withDetails)
		span.sort(entries)
		return entries, err
	}
	entries, err := s.merge(ctx, heads, span, limit)
	if err != nil || !withDetails || len(entries) == 0 {
		return entries, err
	}
	var rows []Entry
	ids := slice.Map(entries, func(e Entry) string { return e.ID })
	err = s.db.Reads.NewRaw("SELECT "+entryColumns(true)+" FROM rmq_messages WHERE id IN (?)", bun.List(ids)).Scan(ctx, &rows)
	details := make(map[Position]Entry, len(rows))
	for _, row := range rows {
		details[row.Position] = row
	}
	// One that was purged just now keeps its place, in no group.
	return slice.Map(entries, func(e Entry) Entry { return cmp.Or(details[e.Position], Entry{Position: e.Position}) }), s.db.Safe(err)
}

// merge reads the index alone: the most promising groups first, and never those that can no longer make the list.
func (s *Store) merge(ctx context.Context, heads []Head, span Span, limit int) ([]Entry, error) {
	var best []Entry
	for size := 1; len(heads) > 0; size = min(8*size, unionParts) {
		parts := make([]fragment, min(size, len(heads)))
		for i := range parts {
			parts[i] = s.groupEntries(heads[i].Group, span, limit, false)
		}
		var found []Entry
		if err := s.db.Reads.NewRaw("SELECT * FROM (?) merged?", unionAll(parts), span.order(limit)).Scan(ctx, &found); err != nil {
			return nil, s.db.Safe(err)
		}
		best, heads = append(best, found...), heads[len(parts):]
		span.sort(best)
		// A message that changed state between two statements was read twice.
		if best = slices.CompactFunc(best, func(a, b Entry) bool { return a.ID == b.ID }); len(best) < limit {
			continue
		}
		best = best[:limit]
		last := Position{CreatedAt: best[limit-1].CreatedAt}
		span = span.until(last.CreatedAt)
		if end := slices.IndexFunc(heads, func(h Head) bool { return span.Compare(Position{CreatedAt: h.CreatedAt}, last) > 0 }); end >= 0 {
			heads = heads[:end]
		}
	}
	return best, nil
}

// EntriesOfEach returns the span's first messages of each group, in no order.
func (s *Store) EntriesOfEach(ctx context.Context, groups []Group, span Span, limit int, withDetails bool) ([]Entry, error) {
	return readEach[Entry](ctx, s, groups, func(g Group) fragment { return s.groupEntries(g, span, limit, withDetails) })
}

// EntriesWithKey returns the span's first messages that have a key, with their details.
func (s *Store) EntriesWithKey(ctx context.Context, key string, span Span, limit int) ([]Entry, error) {
	var entries []Entry
	err := s.db.Reads.NewRaw("SELECT "+entryColumns(true)+" FROM rmq_messages"+s.db.UseIndex(keyIndex)+
		" WHERE msg_key = ? AND msg_key <> '' AND ??", key, span.where(), span.order(limit)).Scan(ctx, &entries)
	return entries, s.db.Safe(err)
}

// FirstInChain returns the id of the message that holds m's key, or "" if it is not among the
// latest messages with that key that were stored before m joined the line.
func (s *Store) FirstInChain(ctx context.Context, m *Message, latest int) (id string, err error) {
	var ids []string
	err = s.db.Reads.NewRaw("SELECT id FROM (SELECT id, queue, ahead_id, behind_id FROM rmq_messages"+s.db.UseIndex(keyIndex)+
		" WHERE msg_key = ? AND msg_key <> '' AND created_at <= ? ORDER BY created_at DESC LIMIT ?) part"+
		" WHERE queue = ? AND ahead_id = '' AND behind_id <> '' LIMIT 1", m.Key, m.ChangedAt, latest, m.Queue).Scan(ctx, &ids)
	if len(ids) > 0 {
		id = ids[0]
	}
	return id, s.db.Safe(err)
}

// LatestEvents returns, for those of the messages that have an event of a kind, the time of the latest.
func (s *Store) LatestEvents(ctx context.Context, ids []string, kind EventKind) (map[string]int64, error) {
	var events []Event
	err := s.db.Reads.NewRaw("SELECT message_id, MAX(created_at) AS created_at FROM rmq_events WHERE message_id IN (?) AND kind = ? GROUP BY message_id",
		bun.List(ids), kind).Scan(ctx, &events)
	latest := make(map[string]int64, len(events))
	for _, e := range events {
		latest[e.MessageID] = e.CreatedAt
	}
	return latest, s.db.Safe(err)
}

// Entry returns what a list knows of m.
func (m *Message) Entry() Entry {
	return Entry{
		Position: Position{CreatedAt: m.CreatedAt, ID: m.ID}, Group: Group{Queue: m.Queue, State: m.State},
		Topic: m.Topic, Reason: m.Reason, ChangedAt: m.ChangedAt, Flags: m.Flags,
	}
}

func (s *Store) groupEntries(g Group, span Span, limit int, withDetails bool) fragment {
	return sqlf("SELECT * FROM (SELECT "+entryColumns(withDetails)+" ??) part", s.fromGroup(g, span), span.order(limit))
}

func (s *Store) fromGroup(g Group, span Span) fragment {
	return sqlf("FROM rmq_messages"+s.db.UseIndex(browseIndex)+" WHERE queue = ? AND state = ? AND ?", g.Queue, g.State, span.where())
}

func entryColumns(withDetails bool) string {
	if withDetails {
		return "created_at, id, queue, state, topic, reason, changed_at, flags"
	}
	return "created_at, id, queue, state"
}

// readEach runs a query for each group, many to a statement.
func readEach[Row any](ctx context.Context, s *Store, groups []Group, query func(Group) fragment) ([]Row, error) {
	var all []Row
	for chunk := range slices.Chunk(groups, unionParts) {
		var rows []Row
		if err := s.db.Reads.NewRaw("?", unionAll(slice.Map(chunk, query))).Scan(ctx, &rows); err != nil {
			return nil, s.db.Safe(err)
		}
		all = append(all, rows...)
	}
	return all, nil
}
