package dal

import (
	"context"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Tally is how many messages a group has, up to the limit that was asked for.
type Tally struct {
	Group
	Count int64 `bun:"tally"`
}

// TallyAll counts each group that has a message. It suits a low limit.
func (s *Store) TallyAll(ctx context.Context, limit int) ([]Tally, error) {
	return s.tallies(ctx, s.dialect.storedGroups(), limit)
}

// Tally counts those of the groups that have a message.
func (s *Store) Tally(ctx context.Context, groups []Group, limit int) ([]Tally, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	return s.tallies(ctx, listedGroups(groups), limit)
}

func (s *Store) tallies(ctx context.Context, groups fragment, limit int) ([]Tally, error) {
	var tallies []Tally
	err := s.db.Reads.NewRaw("?", s.dialect.tallies(groups, limit)).Scan(ctx, &tallies)
	return slices.DeleteFunc(tallies, func(t Tally) bool { return t.Count == 0 }), s.db.Safe(err)
}

// TallyWithin counts each of a few groups within a span.
func (s *Store) TallyWithin(ctx context.Context, groups []Group, span Span, limit int) ([]Tally, error) {
	return readEach[Tally](ctx, s, groups, func(g Group) fragment {
		return sqlf("SELECT ? AS queue, ? AS state, COUNT(*) AS tally FROM (SELECT 1 AS one ? ORDER BY created_at LIMIT ?) part",
			g.Queue, g.State, s.fromGroup(g, span), limit)
	})
}

// Count counts the messages of some queues in some states within a span, and stops at limit.
// It leaves out those with any of some flags, which costs it a look at each row.
func (s *Store) Count(ctx context.Context, queues []string, states []spec.State, without Flags, span Span, limit int64) (total int64, err error) {
	where := span.where()
	if without != 0 {
		where = sqlf("? AND (flags & ?) = 0", where, without)
	}
	// MariaDB gives up on seeking when a statement has too many ranges.
	for chunk := range slices.Chunk(queues, unionParts) {
		var count int64
		err := s.db.Reads.NewRaw("SELECT COUNT(*) FROM (SELECT 1 AS one FROM rmq_messages"+s.db.UseIndex(browseIndex)+
			" WHERE queue IN (?) AND state IN (?) AND ? LIMIT ?) part", bun.List(chunk), bun.List(states), where, limit-total).Scan(ctx, &count)
		if total += count; err != nil || total == limit {
			return total, s.db.Safe(err)
		}
	}
	return total, nil
}

// EverDeclared lists the names of a kind, with those that were deleted, whose finished messages may still be stored.
func (s *Store) EverDeclared(ctx context.Context, kind Kind) (names []string, err error) {
	err = s.db.Reads.NewRaw("SELECT name FROM rmq_catalog WHERE kind = ?", kind).Scan(ctx, &names)
	return names, s.db.Safe(err)
}
