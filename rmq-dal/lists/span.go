package lists

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// Position is a message's place in a list. It never changes, so a walk meets no message twice.
type Position struct {
	CreatedAt int64
	ID        string
}

// Span is a stretch of a list.
type Span struct {
	// From and To bound the time of creation, and both are included.
	From, To    int64
	OldestFirst bool
	// After, if set, is where the previous stretch ended. With no id, it lies just before its millisecond.
	After Position
}

// Compare orders positions as the span does.
func (s Span) Compare(a, b Position) int {
	order := cmp.Or(cmp.Compare(a.CreatedAt, b.CreatedAt), strings.Compare(a.ID, b.ID))
	if s.OldestFirst {
		return order
	}
	return -order
}

// inOrder sorts entries. It drops the repeat of a message that moved between two statements, and so was read twice.
func (s Span) inOrder(entries []Entry) []Entry {
	slices.SortFunc(entries, func(a, b Entry) int { return s.Compare(a.Position, b.Position) })
	return slices.CompactFunc(entries, func(a, b Entry) bool { return a.ID == b.ID })
}

// Holds reports whether a position lies in the span.
func (s Span) Holds(p Position) bool {
	s = s.narrowed()
	return p.CreatedAt >= s.From && p.CreatedAt <= s.To && (s.After.ID == "" || s.Compare(p, s.After) > 0)
}

// narrowed moves the span's near end up to After.
func (s Span) narrowed() Span {
	switch {
	case s.After == Position{}:
	case s.OldestFirst:
		s.From = max(s.From, s.After.CreatedAt)
	default:
		s.To = min(s.To, s.After.CreatedAt)
	}
	return s
}

// until moves the span's far end to a time.
func (s Span) until(at int64) Span {
	if s.OldestFirst {
		s.To = at
	} else {
		s.From = at
	}
	return s
}

func (s Span) direction() string {
	if s.OldestFirst {
		return ""
	}
	return " DESC"
}

func (s Span) orderBy() string {
	return " ORDER BY created_at" + s.direction() + ", id" + s.direction()
}

// order ends a query for the span's first rows.
func (s Span) order(limit int) tables.Fragment { return tables.SQL(s.orderBy()+" LIMIT ?", limit) }

// where is the condition on created_at and id.
func (s Span) where() tables.Fragment {
	s = s.narrowed()
	times := tables.SQL("created_at BETWEEN ? AND ?", s.From, s.To)
	switch {
	case s.After.ID == "":
		return times
	case s.OldestFirst:
		return tables.SQL("? AND (created_at > ? OR id > ?)", times, s.After.CreatedAt, s.After.ID)
	}
	return tables.SQL("? AND (created_at < ? OR id < ?)", times, s.After.CreatedAt, s.After.ID)
}
