package browse

import (
	"context"
	"math"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
)

// readAhead is how many ids InConfirmOrder keeps of one sort, which spares the next calls the same work. They take about 50 MB.
const readAhead = 1_000_000

// renewedAfterMs allows for the clocks of replicas, by which a place in the order can lie after its confirm.
const renewedAfterMs = 1000

// InConfirmOrder prepares a page of Oldest, which began after a position, for a replay. A replayed message goes to the
// back of its key chain, so a key's messages must be taken in the order of their confirms, and not of their creation.
//
// It returns the page's ids in that order. If matches beyond the page must go before some of those, it
// returns the first matches of those keys instead, which may be many more, and reports that the page has to be read again afterwards.
func InConfirmOrder(ctx context.Context, store *dal.Store, q Query, after lists.Position, page []lists.Entry) (ids []string, again bool, err error) {
	keyed, err := joiningChains(ctx, store, page)
	if err != nil || len(keyed) == 0 {
		return IDs(page), false, err
	}
	r := lists.KeyRange{States: q.States, Span: q.span(), Topic: q.Filter.Topic, Job: q.Filter.Job}
	r.Span.After, r.Span.OldestFirst = after, true
	for _, m := range keyed {
		r.Keys, r.Queues, r.UpTo = append(r.Keys, m.Key), append(r.Queues, m.Queue), max(r.UpTo, m.ConfirmOrder())
		// A replay has renewed its place in the order, so the sort reads all of its key's later messages. It may as well return them.
		if m.ConfirmOrder()/1000 > m.ConfirmedAt+renewedAfterMs {
			r.UpTo = math.MaxInt64
		}
	}
	r.Queues = slices.Compact(slices.Sorted(slices.Values(r.Queues)))
	first, err := firstConfirmed(ctx, store, q, r)
	if err != nil {
		return nil, false, err
	}
	ids = IDs(page)
	if len(first) > len(ids) || slices.ContainsFunc(first, func(id string) bool { return !slices.Contains(ids, id) }) {
		return first, true, nil
	}
	return append(first, slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(first, id) })...), false, nil
}

// joiningChains returns those of a page's messages that a replay may add to a key chain.
func joiningChains(ctx context.Context, store *dal.Store, page []lists.Entry) ([]*dal.Message, error) {
	queues := store.Catalog().Queues
	ids := IDs(slices.DeleteFunc(slices.Clone(page), func(e lists.Entry) bool {
		return e.Flags&dal.Chained != 0 || (e.Queue != "" && (queues[e.Queue] == nil || !queues[e.Queue].Ordered))
	}))
	if len(ids) == 0 {
		return nil, nil
	}
	messages, err := store.Messages(ctx, ids)
	return slices.DeleteFunc(messages, func(m *dal.Message) bool { return m.Key == "" }), err
}

// firstConfirmed returns the matches in the range, up to readAhead.
func firstConfirmed(ctx context.Context, store *dal.Store, q Query, r lists.KeyRange) (ids []string, err error) {
	err = lists.Of(store).VisitByConfirm(ctx, r, func(e lists.Entry) bool {
		if q.Matches(e) && (q.Filter.ID == "" || slices.Contains(q.ids(), e.ID)) {
			ids = append(ids, e.ID)
		}
		return len(ids) < readAhead
	})
	if err != nil {
		return nil, err
	}
	return q.forSubscriber(ctx, store, ids)
}

// IDs returns the ids of some entries.
func IDs(entries []lists.Entry) []string {
	return slice.Map(entries, func(e lists.Entry) string { return e.ID })
}
