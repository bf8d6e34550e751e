package browse

import (
	"context"
	"slices"

	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
)

// maxSampled is how many groups are sampled. Those with the newest messages go first.
const maxSampled = 100

// sampled is the matches among a query's newest candidates.
type sampled struct {
	matches []lists.Entry
	// capped is set if some candidates were left unread. Those of the groups in whole were all read.
	capped bool
	whole  map[lists.Group]bool
}

// cut reports whether a group may have more matches.
func (s sampled) cut(g lists.Group) bool { return s.capped && !s.whole[g] }

func sample(ctx context.Context, store *dal.Store, q Query) (found sampled, err error) {
	src, err := open(ctx, store, q, q.span())
	if err != nil {
		return found, err
	}
	if q.direct() {
		found.matches, err = src.read(ctx, q.span(), siftRows+1)
		found.capped = len(found.matches) > siftRows
	} else {
		found, err = src.sampleGroups(ctx, q.span())
	}
	found.matches = slices.DeleteFunc(found.matches, func(e lists.Entry) bool { return !q.Matches(e) })
	return found, err
}

// sampleGroups gives each group a share, so that a flood in one queue hides no other.
func (s source) sampleGroups(ctx context.Context, span lists.Span) (found sampled, err error) {
	groups := s.groups()
	if found.whole = map[lists.Group]bool{}; len(groups) > maxSampled {
		groups, found.capped = groups[:maxSampled], true
	}
	// The index tells cheaply which groups are small. They are read whole, and the others share what is left.
	most := min(siftRows, 10*siftRows/max(1, len(groups)))
	tallies, err := lists.Of(s.store).TallyWithin(ctx, groups, span, most+1)
	if err != nil {
		return found, err
	}
	slices.SortFunc(tallies, func(a, b lists.Tally) int { return int(a.Count - b.Count) })
	share, left := 0, siftRows
	for i, t := range tallies {
		if share = min(most, left/(len(tallies)-i)); t.Count > int64(share) {
			found.capped = true
			break
		}
		left, found.whole[t.Group] = left-int(t.Count), true
	}
	if found.matches, err = lists.Of(s.store).EntriesOfEach(ctx, groups, span, share, true); err != nil {
		return found, err
	}
	return found, s.query.fillTopics(ctx, s.store, found.matches)
}
