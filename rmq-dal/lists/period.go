package lists

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// These read all states in one statement. So, unlike a list, they miss no message that changes its state meanwhile.

// Positions returns the span's first messages of a queue. The empty name stands for the messages of all topics.
func (s Store) Positions(ctx context.Context, queue string, span Span, limit int) ([]Position, error) {
	const columns = "SELECT created_at, id"
	parts := []tables.Fragment{
		tables.SQL(s.db.Branch(columns+tables.NewWork.From(s.db, tables.ByAge)+" WHERE queue = ? AND ??"), queue, span.where(), span.order(limit)),
	}
	for _, state := range spec.States() {
		parts = append(parts, tables.SQL(s.db.Branch(columns+"??"), s.fromGroup(Group{queue, state}, span), span.order(limit)))
	}
	entries, err := s.firstEntries(ctx, span, limit, "SELECT * FROM (?) merged", tables.UnionAll(parts))
	return slice.Map(entries, func(e Entry) Position { return e.Position }), err
}

// CountByMinute counts the stored messages of a place within a span.
func (s Store) CountByMinute(ctx context.Context, place dal.Place, span Span) (map[int64]int64, error) {
	where := tables.SQL("queue = ? AND ?", place.Name, span.where())
	if place.Kind == dal.KindTopic {
		where = tables.SQL("queue = '' AND topic = ? AND ?", place.Name, span.where())
	}
	var parts []tables.Fragment
	for _, t := range tables.All {
		parts = append(parts, tables.SQL("SELECT created_at - created_at % ? AS minute, COUNT(*) AS messages"+t.From(s.db, t.GroupIndex())+
			" WHERE ? AND state IN (?) GROUP BY 1", dal.MinuteMs, where, bun.List(t.Holds(spec.States()))))
	}
	rows, err := gather[dal.MinuteCount](ctx, s, "?", tables.UnionAll(parts))
	counts := map[int64]int64{}
	for _, row := range rows {
		counts[row.Minute] += row.Messages
	}
	return counts, err
}
