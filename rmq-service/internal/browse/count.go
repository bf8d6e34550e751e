package browse

import (
	"context"
	"math"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/admin"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// Groups are counted twice. All get a share of roughRows; the few that fill it get a share of fineRows.
const (
	roughRows = 40_000
	fineRows  = 150_000
	maxCount  = 100_000
	// sampleRows is shared by the groups whose rows must be read, and not only their index entries.
	sampleRows = siftRows
	// maxSampled is how many groups are sampled. Those with the newest messages go first.
	maxSampled = 100
)

// Counts holds the groups that have a message.
type Counts map[dal.Group]admin.Count

// Add returns the sum of two counts.
func Add(a, b admin.Count) admin.Count {
	return admin.Count{Value: a.Value + b.Value, Capped: a.Capped || b.Capped}
}

// Count counts a query's messages.
func Count(ctx context.Context, store *dal.Store, q Query) (admin.Count, error) {
	var total admin.Count
	src, err := open(ctx, store, q, q.span())
	if err != nil {
		return total, err
	}
	if q.direct() || !slices.ContainsFunc(src.groups(), func(g dal.Group) bool { return !q.sifts(g) }) {
		matches, capped, err := src.sample(ctx)
		return admin.Count{Value: int64(len(matches)), Capped: capped}, err
	}
	// Only the groups of topics are left to sift.
	whole := slices.DeleteFunc(src.groups(), q.sifts)
	src.heads = slices.DeleteFunc(src.heads, func(h dal.Head) bool { return !q.sifts(h.Group) })
	matches, capped, err := src.sample(ctx)
	if err != nil {
		return total, err
	}
	total = admin.Count{Value: int64(len(matches)), Capped: capped}
	counts := Counts{}
	if err := counts.tally(ctx, store, whole, q.span(), roughShare(len(whole))); err != nil {
		return total, err
	}
	if err := counts.refine(ctx, store, q.span(), func(dal.Group) bool { return true }); err != nil {
		return total, err
	}
	for _, count := range counts {
		total = Add(total, count)
	}
	return total, nil
}

// CountAll roughly counts every group that a scope covers. Refine makes some of them more exact.
func CountAll(ctx context.Context, store *dal.Store, scope admin.Grant, queues int) (Counts, error) {
	limit := roughShare(2 * queues) // most queues have few messages in all but a state or two
	tallies, err := store.TallyAll(ctx, spec.States(), limit)
	if err != nil {
		return nil, err
	}
	q, counts := Query{Filter: admin.Filter{}, Scope: scope, States: spec.States()}, Counts{}
	topics := source{store: store, query: q}
	for _, t := range tallies {
		switch {
		case !q.wants(t.Group):
		case q.sifts(t.Group):
			topics.heads = append(topics.heads, dal.Head{Group: t.Group})
		default:
			counts[t.Group] = admin.Count{Value: t.Count, Capped: t.Count == int64(limit)}
		}
	}
	matches, capped, err := topics.sample(ctx)
	for _, e := range matches {
		counts[e.Group] = Add(counts[e.Group], admin.Count{Value: 1, Capped: capped})
	}
	return counts, err
}

// Refine counts further in those capped groups that pick chooses. It must not choose a group that was sifted.
func (c Counts) Refine(ctx context.Context, store *dal.Store, pick func(dal.Group) bool) error {
	return c.refine(ctx, store, dal.Span{To: math.MaxInt64}, pick)
}

func (c Counts) refine(ctx context.Context, store *dal.Store, span dal.Span, pick func(dal.Group) bool) error {
	var groups []dal.Group
	var reached int64
	for g, count := range c {
		if count.Capped && pick(g) {
			groups, reached = append(groups, g), max(reached, count.Value)
		}
	}
	limit := min(maxCount, fineRows/max(1, len(groups)))
	if int64(limit) <= reached {
		return nil
	}
	return c.tally(ctx, store, groups, span, limit)
}

func (c Counts) tally(ctx context.Context, store *dal.Store, groups []dal.Group, span dal.Span, limit int) error {
	tallies, err := store.Tally(ctx, groups, span, limit)
	for _, t := range tallies {
		delete(c, t.Group)
		if t.Count > 0 {
			c[t.Group] = admin.Count{Value: t.Count, Capped: t.Count == int64(limit)}
		}
	}
	return err
}

func roughShare(groups int) int { return max(10, min(1000, roughRows/max(1, groups))) }

// sample returns the matches among the newest candidates, and whether some candidates were left unread.
// Each group gets a share, so that a flood in one queue hides no other.
func (s source) sample(ctx context.Context) (matches []dal.Entry, capped bool, err error) {
	span := s.query.span()
	var entries []dal.Entry
	if s.query.direct() {
		entries, err = s.read(ctx, span, sampleRows)
		capped = len(entries) == sampleRows
	} else {
		entries, capped, err = s.sampleGroups(ctx, span)
	}
	return slices.DeleteFunc(entries, func(e dal.Entry) bool { return !s.query.Matches(e) }), capped, err
}

func (s source) sampleGroups(ctx context.Context, span dal.Span) (entries []dal.Entry, capped bool, err error) {
	groups := s.groups()
	if len(groups) > maxSampled {
		groups, capped = groups[:maxSampled], true
	}
	// The index tells cheaply which groups are small. They are read whole, and the others share what is left.
	share := sampleRows / max(1, len(groups))
	tallies, err := s.store.Tally(ctx, groups, span, share+1)
	if err != nil {
		return nil, false, err
	}
	left, large := sampleRows, 0
	for _, t := range tallies {
		if t.Count > int64(share) {
			large++
		} else {
			left -= int(t.Count)
		}
	}
	if large > 0 {
		share = left / large
	}
	entries, err = s.store.EntriesOfEach(ctx, groups, span, share, true)
	read := map[dal.Group]int{}
	for _, e := range entries {
		read[e.Group]++
		capped = capped || (large > 0 && read[e.Group] == share)
	}
	return entries, capped, err
}
