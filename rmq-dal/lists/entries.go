package lists

import (
	"cmp"
	"context"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// unionParts is how many groups one statement reads. SQLite allows 500.
const unionParts = 200

// Group is the messages of one queue in one state. The empty queue holds topics' own messages.
type Group struct {
	Queue string
	State spec.State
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
	// Topic is set if Queue is not. For a delivery, only FillTopics sets it.
	Topic, Reason    string
	ChangedAt, DueAt int64
	Flags            dal.Flags
	// JobChangedAt is ChangedAt as a job left it. It is set only by a read for that job, and only if the job changed the message.
	JobChangedAt int64
}

// StateTime is [dal.StateTime].
func (e Entry) StateTime() int64 { return dal.StateTime(e.State, e.ChangedAt, e.DueAt) }

// Heads returns the groups in these states that have a message in the span, in the span's order.
// Its cost follows the number of queues, not of messages.
func (s Store) Heads(ctx context.Context, states []spec.State, span Span) ([]Head, error) {
	var heads []Head
	for _, t := range tables.All {
		if held := t.Holds(states); len(held) > 0 {
			found, err := gather[Head](ctx, s, "?", s.headsIn(t, held, span.narrowed()))
			if err != nil {
				return nil, err
			}
			heads = append(heads, found...)
		}
	}
	slices.SortFunc(heads, func(a, b Head) int {
		return span.Compare(Position{CreatedAt: a.CreatedAt}, Position{CreatedAt: b.CreatedAt})
	})
	return firstOfEach(heads, 1, func(h Head) Group { return h.Group }), nil
}

// firstOfEach keeps the first items of each group.
func firstOfEach[Item any](items []Item, limit int, group func(Item) Group) []Item {
	counts := map[Group]int{}
	return slices.DeleteFunc(items, func(item Item) bool {
		counts[group(item)]++
		return counts[group(item)] > limit
	})
}

// Entries returns the span's first messages among some groups, whose heads must be in the span's order.
func (s Store) Entries(ctx context.Context, heads []Head, span Span, limit int, withDetails bool) ([]Entry, error) {
	if len(heads) == 1 {
		return s.EntriesOfEach(ctx, []Group{heads[0].Group}, span, limit, withDetails)
	}
	entries, err := s.merge(ctx, heads, span, limit)
	if err != nil || !withDetails {
		return entries, err
	}
	return s.withDetails(ctx, entries)
}

// withDetails reads the rest of the entries at some positions.
func (s Store) withDetails(ctx context.Context, entries []Entry) ([]Entry, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	rows, err := gather[Entry](ctx, s, "?", tables.SelectByID(s.db, entryColumns(true), "", slice.Map(entries, func(e Entry) string { return e.ID })))
	details := make(map[Position]Entry, len(rows))
	for _, row := range rows {
		details[row.Position] = row
	}
	// One that was purged just now keeps its place, in no group.
	return slice.Map(entries, func(e Entry) Entry { return cmp.Or(details[e.Position], Entry{Position: e.Position}) }), err
}

// FillTopics gives the entries of deliveries their topic, which only their records have.
func (s Store) FillTopics(ctx context.Context, entries []Entry) error {
	for chunk := range slices.Chunk(entries, spec.MaxItems) {
		records, err := gather[Entry](ctx, s, "SELECT id, topic FROM "+tables.Records+" WHERE id IN (?) AND topic <> ''",
			bun.List(slice.Map(chunk, func(e Entry) string { return e.ID })))
		if err != nil {
			return err
		}
		topics := make(map[string]string, len(records))
		for _, r := range records {
			topics[r.ID] = r.Topic
		}
		for i := range chunk {
			chunk[i].Topic = topics[chunk[i].ID]
		}
	}
	return nil
}

// merge reads the index alone: the most promising groups first, and never those that can no longer make the list.
func (s Store) merge(ctx context.Context, heads []Head, span Span, limit int) ([]Entry, error) {
	best, err := s.newEntries(ctx, slice.Map(heads, func(h Head) Group { return h.Group }), span, limit, false)
	if err != nil {
		return nil, err
	}
	for size := 1; len(heads) > 0; size = min(8*size, unionParts) {
		parts := make([]tables.Fragment, min(size, len(heads)))
		for i := range parts {
			parts[i] = s.groupEntries(heads[i].Group, span, limit, false)
		}
		found, err := s.firstEntries(ctx, span, limit, "SELECT * FROM (?) merged", tables.UnionAll(parts))
		if err != nil {
			return nil, err
		}
		if best, heads = span.inOrder(append(best, found...)), heads[len(parts):]; len(best) < limit {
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

// EntriesOfEach returns the span's first messages of each group, in the span's order.
func (s Store) EntriesOfEach(ctx context.Context, groups []Group, span Span, limit int, withDetails bool) ([]Entry, error) {
	entries, err := s.newEntries(ctx, groups, span, limit, withDetails)
	if err != nil {
		return nil, err
	}
	indexed, err := readEach[Entry](ctx, s, groups, func(g Group) tables.Fragment { return s.groupEntries(g, span, limit, withDetails) })
	return firstOfEach(span.inOrder(append(entries, indexed...)), limit, func(e Entry) Group { return e.Group }), err
}

// newEntries is EntriesOfEach for tables.NewWork, in no order.
func (s Store) newEntries(ctx context.Context, groups []Group, span Span, limit int, withDetails bool) (entries []Entry, err error) {
	if groups = among(tables.NewWork, groups); len(groups) == 0 {
		return nil, nil
	}
	columns, wanted := entryColumns(withDetails), setOf(groups)
	entries, err = gather[Entry](ctx, s, "SELECT "+columns+" FROM (SELECT "+columns+", ROW_NUMBER() OVER (PARTITION BY queue, state"+span.orderBy()+") AS place"+
		tables.NewWork.From(s.db, tables.ByAge)+" WHERE ? AND queue IN (?)) numbered WHERE place <= ?",
		span.where(), bun.List(slice.Map(groups, func(g Group) string { return g.Queue })), limit)
	return slices.DeleteFunc(entries, func(e Entry) bool { return !wanted(e.Group) }), err
}

// EntryOf returns what a list knows of m.
func EntryOf(m *dal.Message) Entry {
	return Entry{
		Position: Position{CreatedAt: m.CreatedAt, ID: m.ID}, Group: Group{Queue: m.Queue, State: m.State},
		Topic: m.Topic, Reason: m.Reason, ChangedAt: m.ChangedAt, DueAt: m.DueAt, Flags: m.Flags,
	}
}

func (s Store) groupEntries(g Group, span Span, limit int, withDetails bool) tables.Fragment {
	return tables.SQL(s.db.Branch("SELECT "+entryColumns(withDetails)+"??"), s.fromGroup(g, span), span.order(limit))
}

func (s Store) fromGroup(g Group, span Span) tables.Fragment {
	return tables.SQL(tables.Indexed(g.State).From(s.db, tables.ByGroup)+" WHERE queue = ? AND state = ? AND ?", g.Queue, g.State, span.where())
}

func entryColumns(withDetails bool) string {
	if withDetails {
		return "created_at, id, queue, state, topic, reason, changed_at, due_at, flags"
	}
	return "created_at, id, queue, state"
}

// readEach runs a query for each group, many to a statement.
func readEach[Row any](ctx context.Context, s Store, groups []Group, query func(Group) tables.Fragment) ([]Row, error) {
	var all []Row
	for chunk := range slices.Chunk(groups, unionParts) {
		rows, err := gather[Row](ctx, s, "?", tables.UnionAll(slice.Map(chunk, query)))
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, nil
}
