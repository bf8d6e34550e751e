package browse

import (
	"context"
	"errors"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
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

// Oldest is Newest in the other direction.
func Oldest(ctx context.Context, store *dal.Store, q Query, after lists.Position, limit int) (Page, error) {
	span := q.span()
	span.After, span.OldestFirst = after, true
	return walk(ctx, store, q, span, limit)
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
	if q.Filter.Queue != "" || q.Filter.Topic != "" {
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
	switch f := s.query.Filter; {
	case f.ID != "":
		m, err := s.store.Message(ctx, f.ID)
		if errors.Is(err, spec.NotFound) || (err == nil && ((f.Key != "" && m.Key != f.Key) || !span.Holds(lists.EntryOf(m).Position))) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return []lists.Entry{lists.EntryOf(m)}, nil
	case f.Key != "":
		return lists.Of(s.store).EntriesWithKey(ctx, f.Key, span, limit)
	}
	return lists.Of(s.store).Entries(ctx, s.heads, span, limit, s.sifts)
}
