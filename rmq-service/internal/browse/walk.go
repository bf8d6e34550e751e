package browse

import (
	"context"
	"errors"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// How many rows one call may sift: in one run of an index, and merged from several.
const (
	siftRows       = 10_000
	siftMergedRows = 1_000
)

// Page is a stretch of a query's messages.
type Page struct {
	Entries []dal.Entry
	// Next is where the following page starts, if there is More. A short or empty page can have More.
	Next dal.Position
	More bool
}

// Newest returns up to limit matches that are older than a position. The zero position starts at the newest.
func Newest(ctx context.Context, store *dal.Store, q Query, after dal.Position, limit int) (Page, error) {
	span := q.span()
	span.After = after
	return walk(ctx, store, q, span, limit)
}

// Oldest is Newest in the other direction.
func Oldest(ctx context.Context, store *dal.Store, q Query, after dal.Position, limit int) (Page, error) {
	span := q.span()
	span.After, span.OldestFirst = after, true
	return walk(ctx, store, q, span, limit)
}

func walk(ctx context.Context, store *dal.Store, q Query, span dal.Span, limit int) (Page, error) {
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
			if !src.sifts || q.Matches(e) {
				if len(page.Entries) == limit {
					page.More = true
					return page, nil
				}
				page.Entries = append(page.Entries, e)
			}
			page.Next, span.After = e.Position, e.Position
		}
		if page.More = len(entries) == rows; !page.More {
			break
		}
	}
	return page, nil
}

// source is the index that holds a query's candidates.
type source struct {
	store *dal.Store
	query Query
	heads []dal.Head
	// sifts is set when not every candidate is a match.
	sifts bool
}

func open(ctx context.Context, store *dal.Store, q Query, span dal.Span) (source, error) {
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
			src.heads = append(src.heads, dal.Head{Group: dal.Group{Queue: q.Filter.Queue, State: state}, CreatedAt: start})
		}
	} else {
		heads, err := store.Heads(ctx, q.States, span)
		if err != nil {
			return src, err
		}
		src.heads = slices.DeleteFunc(heads, func(h dal.Head) bool { return !q.wants(h.Group) })
	}
	src.sifts = slices.ContainsFunc(src.heads, func(h dal.Head) bool { return q.sifts(h.Group) })
	return src, nil
}

func (s source) groups() []dal.Group {
	groups := make([]dal.Group, len(s.heads))
	for i, head := range s.heads {
		groups[i] = head.Group
	}
	return groups
}

func (s source) allowance() int {
	if len(s.heads) > 1 {
		return siftMergedRows
	}
	return siftRows
}

// read returns the span's first candidates.
func (s source) read(ctx context.Context, span dal.Span, limit int) ([]dal.Entry, error) {
	switch f := s.query.Filter; {
	case f.ID != "":
		m, err := s.store.Message(ctx, f.ID)
		if errors.Is(err, spec.NotFound) || (err == nil && ((f.Key != "" && m.Key != f.Key) || !span.Holds(m.Entry().Position))) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return []dal.Entry{m.Entry()}, nil
	case f.Key != "":
		return s.store.EntriesWithKey(ctx, f.Key, span, limit)
	}
	return s.store.Entries(ctx, s.heads, span, limit, s.sifts)
}
