package lists

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// Tally is how many messages a group has, up to the limit that was asked for.
type Tally struct {
	Group
	Count int64 `bun:"tally"`
}

// TallyAll counts each group that has a message. It suits a low limit.
func (s Store) TallyAll(ctx context.Context, limit int) ([]Tally, error) {
	indexed := []tables.Fragment{s.talliesIn(tables.Work, s.storedGroups(tables.Work), limit), s.talliesIn(tables.Finished, s.storedGroups(tables.Finished), limit)}
	return s.tallies(ctx, indexed, allTime, func(Group) bool { return true }, limit)
}

// Tally counts those of the groups that have a message.
func (s Store) Tally(ctx context.Context, groups []Group, limit int) ([]Tally, error) {
	var indexed []tables.Fragment
	for _, t := range []tables.Table{tables.Work, tables.Finished} {
		if held := among(t, groups); len(held) > 0 {
			indexed = append(indexed, s.talliesIn(t, s.listedGroups(t, held), limit))
		}
	}
	return s.tallies(ctx, indexed, allTime, setOf(groups), limit)
}

// TallyWithin is Tally for a span, and for up to 200 groups.
func (s Store) TallyWithin(ctx context.Context, groups []Group, span Span, limit int) ([]Tally, error) {
	return s.tallies(ctx, slice.Map(groups, func(g Group) tables.Fragment {
		return tables.SQL("SELECT ? AS queue, ? AS state, COUNT(*) AS tally FROM (SELECT 1 AS one? ORDER BY created_at LIMIT ?) part",
			g.Queue, g.State, s.fromGroup(g, span), limit)
	}), span, setOf(groups), limit)
}

var allTime = Span{To: math.MaxInt64}

// tallies adds the wanted groups' messages in tables.NewWork to the counts that some queries give. It is one statement, so it counts each once.
func (s Store) tallies(ctx context.Context, indexed []tables.Fragment, span Span, wanted func(Group) bool, limit int) (sums []Tally, err error) {
	if len(indexed) == 0 {
		return nil, nil
	}
	parts, err := gather[Tally](ctx, s, "?", tables.UnionAll(append(indexed, s.newTallies(span))))
	places := map[Group]int{}
	for _, part := range parts {
		if part.Count == 0 || !wanted(part.Group) {
			continue
		}
		place, known := places[part.Group]
		if !known {
			place, places[part.Group], sums = len(sums), len(sums), append(sums, Tally{Group: part.Group})
		}
		sums[place].Count = min(sums[place].Count+part.Count, int64(limit))
	}
	return sums, err
}

// Sieve leaves messages out of a count. Any but the zero value costs a look at each row.
type Sieve struct {
	// Without leaves out those with any of these flags.
	Without dal.Flags
	// ChangedFrom and ChangedBefore, if set, bound [dal.StateTime].
	ChangedFrom, ChangedBefore int64
	// AsOf, if set, is the latest ChangedAt.
	AsOf int64
}

// Count counts the messages of some queues in some states within a span, and stops at limit.
func (s Store) Count(ctx context.Context, queues []string, states []spec.State, sieve Sieve, span Span, limit int64) (total int64, err error) {
	where := span.where()
	if sieve != (Sieve{}) {
		where = tables.SQL("? AND (flags & ?) = 0 AND changed_at <= ? AND CASE WHEN state = ? AND due_at > 0 THEN due_at ELSE changed_at END BETWEEN ? AND ?",
			where, sieve.Without, cmp.Or(sieve.AsOf, math.MaxInt64), spec.Dead, sieve.ChangedFrom, cmp.Or(sieve.ChangedBefore, math.MaxInt64)-1)
	}
	// MariaDB gives up on seeking when a statement has too many ranges.
	for chunk := range slices.Chunk(queues, unionParts) {
		var parts []tables.Fragment
		for _, t := range tables.All {
			if held := t.Holds(states); len(held) > 0 {
				parts = append(parts, tables.SQL("SELECT COUNT(*) FROM (SELECT 1 AS one"+t.From(s.db, t.GroupIndex())+
					" WHERE queue IN (?) AND state IN (?) AND ? LIMIT ?) part", bun.List(chunk), bun.List(held), where, limit-total))
			}
		}
		counts, err := gather[int64](ctx, s, "?", tables.UnionAll(parts))
		for _, count := range counts {
			total = min(total+count, limit)
		}
		if err != nil || total == limit {
			return total, err
		}
	}
	return total, nil
}

// EverDeclared lists the names of a kind, with those that were deleted, whose finished messages may still be stored.
func (s Store) EverDeclared(ctx context.Context, kind dal.Kind) (names []string, err error) {
	err = s.db.Reads.NewRaw("SELECT name FROM rmq_catalog WHERE kind = ?", kind).Scan(ctx, &names)
	return names, s.db.Safe(err)
}
