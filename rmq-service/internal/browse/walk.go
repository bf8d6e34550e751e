package browse

import (
	"cmp"
	"context"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// How many rows one call may sift: in one run of an index, merged from a few, and merged from many.
const (
	siftRows     = 5_000
	siftFewRuns  = 2_000
	siftManyRuns = 300
	fewRuns      = 20
)

// Page is a stretch of a query's messages.
type Page struct {
	Entries []lists.Entry
	// Next is where the following page starts, if there is More. A short or empty page can have More.
	// Where it can, it names a time and not a message that did not match, which the caller may have no right to know.
	Next lists.Position
	More bool
}

// Newest returns up to limit matches that are older than a position. The zero position starts at the newest.
func Newest(ctx context.Context, store *dal.Store, q Query, after lists.Position, limit int) (Page, error) {
	span := q.span()
	span.After = after
	return walk(ctx, store, q, span, limit)
}

// NewestReason returns the reason of the newest match, or nothing if none is found at once.
func NewestReason(ctx context.Context, store *dal.Store, q Query) (string, error) {
	page, err := Newest(ctx, store, q, lists.Position{}, 1)
	if err != nil || len(page.Entries) == 0 {
		return "", err
	}
	id := page.Entries[0].ID
	statuses, err := store.Statuses(ctx, []string{id})
	return cmp.Or(statuses[id], &dal.Message{}).Reason, err
}

// Oldest is Newest in the other direction.
func Oldest(ctx context.Context, store *dal.Store, q Query, after lists.Position, limit int) (Page, error) {
	span := q.span()
	span.After, span.OldestFirst = after, true
	page, err := walk(ctx, store, q, span, limit)
	if err != nil || q.Subscriber == "" {
		return page, err
	}
	kept, err := q.forSubscriber(ctx, store, IDs(page.Entries))
	page.Entries = slices.DeleteFunc(page.Entries, func(e lists.Entry) bool {
		isKept := len(kept) > 0 && kept[0] == e.ID
		if isKept {
			kept = kept[1:]
		}
		return !isKept
	})
	return page, err
}

func walk(ctx context.Context, store *dal.Store, q Query, span lists.Span, limit int) (Page, error) {
	src, err := open(ctx, store, q, span)
	if err != nil {
		return Page{}, err
	}
	var page Page
	// Most filters fill a page from as many rows. Only those that do not get the whole allowance.
	for _, rows := range []int{limit + 1, src.allowance()} {
		entries, err := src.read(ctx, span, rows)
		if err != nil {
			return Page{}, err
		}
		for _, e := range entries {
			switch matches := !src.sifts || q.Matches(e); {
			case matches && len(page.Entries) == limit:
				page.More = true
				return page, nil
			case matches:
				page.Entries, page.Next = append(page.Entries, e), e.Position
			case e.CreatedAt != span.After.CreatedAt:
				page.Next = lists.Position{CreatedAt: e.CreatedAt}
			}
			span.After = e.Position
		}
		if page.More = len(entries) == rows; !page.More {
			break
		}
	}
	if page.Next == (lists.Position{}) {
		page.Next = span.After // one millisecond holds more than a call may sift
	}
	return page, nil
}

// source is the index that holds a query's candidates.
type source struct {
	store *dal.Store
	query Query
	heads []lists.Head
	// sifts is set when not every candidate is a match.
	sifts bool
}

func open(ctx context.Context, store *dal.Store, q Query, span lists.Span) (source, error) {
	src := source{store: store, query: q, sifts: q.direct()}
	if q.direct() {
		return src, nil
	}
	if q.Filter.Queue != "" || (q.Filter.Topic != "" && !q.Deliveries) {
		start := span.To
		if span.OldestFirst {
			start = span.From
		}
		for _, state := range q.States {
			src.heads = append(src.heads, lists.Head{Group: lists.Group{Queue: q.Filter.Queue, State: state}, CreatedAt: start})
		}
	} else {
		heads, err := lists.Of(store).Heads(ctx, q.States, span)
		if err != nil {
			return src, err
		}
		src.heads = slices.DeleteFunc(heads, func(h lists.Head) bool { return !q.wants(h.Group) })
	}
	if q.Deliveries && q.Filter.Queue == "" && q.Filter.Topic != admin.EveryTopic {
		catalog, err := store.Reload(ctx)
		if err != nil {
			return src, err
		}
		// Other queues' traffic must not use up the allowance. A dead delivery can be older than the record of bindings, which format 1 lacks.
		bound := catalog.EverBound(q.Filter.Topic)
		src.heads = slices.DeleteFunc(src.heads, func(h lists.Head) bool {
			return h.Queue != "" && h.State != spec.Dead && !slices.Contains(bound, h.Queue)
		})
	}
	if !q.Scope.Covers("*") {
		// Other people's topics must not use up the allowance of a caller who has none.
		topics, err := lists.Of(store).EverDeclared(ctx, dal.KindTopic)
		if err != nil {
			return src, err
		}
		if !slices.ContainsFunc(topics, q.Scope.Covers) {
			src.heads = slices.DeleteFunc(src.heads, func(h lists.Head) bool { return h.Queue == "" })
		}
	}
	src.sifts = slices.ContainsFunc(src.heads, func(h lists.Head) bool { return q.sifts(h.Group) })
	return src, nil
}

func (s source) groups() []lists.Group {
	return slice.Map(s.heads, func(head lists.Head) lists.Group { return head.Group })
}

func (s source) allowance() int {
	switch {
	case len(s.heads) > fewRuns:
		return siftManyRuns
	case len(s.heads) > 1:
		return siftFewRuns
	}
	return siftRows
}

// read returns the span's first candidates.
func (s source) read(ctx context.Context, span lists.Span, limit int) ([]lists.Entry, error) {
	entries, err := s.readIndex(ctx, span, limit)
	if err != nil {
		return nil, err
	}
	return entries, s.query.fillTopics(ctx, s.store, entries)
}

func (q Query) fillTopics(ctx context.Context, store *dal.Store, entries []lists.Entry) error {
	if !q.Deliveries {
		return nil
	}
	return lists.Of(store).FillTopics(ctx, entries)
}

func (s source) readIndex(ctx context.Context, span lists.Span, limit int) (entries []lists.Entry, err error) {
	f, stored := s.query.Filter, lists.Of(s.store)
	switch {
	case f.ID != "":
		entries, err = s.readByID(ctx, span)
	case f.Key != "":
		entries, err = stored.EntriesWithKey(ctx, f.Key, span, limit)
	case f.Job != "":
		return stored.EntriesOfJob(ctx, f.Job, span, limit)
	default:
		return stored.Entries(ctx, s.heads, span, limit, s.sifts)
	}
	if err == nil && f.Job != "" {
		err = stored.MarkJob(ctx, f.Job, entries)
	}
	return entries, err
}

func (s source) readByID(ctx context.Context, span lists.Span) ([]lists.Entry, error) {
	f := s.query.Filter
	messages, err := s.store.Messages(ctx, s.query.ids())
	messages = slices.DeleteFunc(messages, func(m *dal.Message) bool {
		return (m.ID != f.ID && m.ParentID != f.ID) || cmp.Or(f.Key, m.Key) != m.Key || !span.Holds(lists.EntryOf(m).Position)
	})
	entries := slice.Map(messages, lists.EntryOf)
	slices.SortFunc(entries, func(a, b lists.Entry) int { return span.Compare(a.Position, b.Position) })
	return entries, err
}

// forSubscriber keeps those of some messages that the query's backfill takes. Only their records can tell.
func (q Query) forSubscriber(ctx context.Context, store *dal.Store, ids []string) (kept []string, err error) {
	if q.Subscriber == "" {
		return ids, nil
	}
	for chunk := range slices.Chunk(ids, spec.MaxItems) {
		messages, err := store.Messages(ctx, chunk)
		if err != nil {
			return nil, err
		}
		taken := make(map[string]bool, len(messages))
		for _, m := range messages {
			taken[m.ID] = store.Backfills(store.Catalog(), m, q.Subscriber)
		}
		kept = append(kept, slices.DeleteFunc(slices.Clone(chunk), func(id string) bool { return !taken[id] })...)
	}
	return kept, nil
}
