package browse

import (
	"context"
	"slices"

	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
)

// maxSampled is how many groups are sampled. Those with the newest messages go first.
const maxSampled = 100

// sample returns the matches among a query's newest candidates, and whether some candidates were left unread.
func sample(ctx context.Context, store *dal.Store, q Query) (matches []lists.Entry, capped bool, err error) {
	src, err := open(ctx, store, q, q.span())
	if err != nil {
		return nil, false, err
	}
	var entries []lists.Entry
	if q.direct() {
		entries, err = src.read(ctx, q.span(), siftRows)
		capped = len(entries) == siftRows
	} else {
		entries, capped, err = src.sampleGroups(ctx, q.span())
	}
	return slices.DeleteFunc(entries, func(e lists.Entry) bool { return !q.Matches(e) }), capped, err
}

// sampleGroups gives each group a share, so that a flood in one queue hides no other.
func (s source) sampleGroups(ctx context.Context, span lists.Span) (entries []lists.Entry, capped bool, err error) {
	groups := s.groups()
	if len(groups) > maxSampled {
		groups, capped = groups[:maxSampled], true
	}
	// The index tells cheaply which groups are small. They are read whole, and the others share what is left.
	most := min(siftRows, 10*siftRows/max(1, len(groups)))
	tallies, err := lists.Of(s.store).TallyWithin(ctx, groups, span, most+1)
	if err != nil {
		return nil, false, err
	}
	slices.SortFunc(tallies, func(a, b lists.Tally) int { return int(a.Count - b.Count) })
	share, left := 0, siftRows
	for i, t := range tallies {
		if share = min(most, left/(len(tallies)-i)); t.Count > int64(share) {
			capped = true
			break
		}
		left -= int(t.Count)
	}
	entries, err = lists.Of(s.store).EntriesOfEach(ctx, groups, span, share, true)
	return entries, capped, err
}
