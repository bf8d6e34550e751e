package reconcile

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// One call compares the counts of at most this span, and stops at the minute that reaches this many messages.
const (
	lossSpanMs   = 60 * dal.MinuteMs
	lossMessages = 200_000
)

func (s *Scope) end() int64 { return cmp.Or(s.to, math.MaxInt64) }

// ScanPeriod returns the period's messages after a position, and where the next page starts. That is zero after the last.
func (s *Scope) ScanPeriod(ctx context.Context, after lists.Position) (page *adminpb.FatePage, next lists.Position, err error) {
	span := lists.Span{From: s.from, To: s.end() - 1, OldestFirst: true, After: after}
	positions, err := lists.Of(s.store).Positions(ctx, s.query.Filter.Queue, span, spec.MaxItems)
	if err != nil {
		return nil, next, err
	}
	positions, next = endPage(positions)
	messages, err := s.store.Statuses(ctx, slice.Map(positions, func(p lists.Position) string { return p.ID }))
	if err != nil {
		return nil, next, err
	}
	f, err := s.newFollower(ctx, messages)
	if err != nil {
		return nil, next, err
	}
	page = &adminpb.FatePage{}
	for i, p := range positions {
		if f.full() {
			next = positions[i-1]
			break
		}
		// A call-off is no message of its own, unless it was refused.
		if m := messages[p.ID]; m != nil && m.Place() == s.place && (!m.Is(dal.CallsOff) || m.State == spec.Dead) {
			page.Items = append(page.Items, &adminpb.Fates{MessageId: m.ID, Fates: f.follow(m)})
		}
	}
	if s.place.Kind == dal.KindTopic { // a queue's handed-over copies are among its own messages
		err = f.resolve(ctx)
	}
	if err = cmp.Or(err, s.name(ctx, page.Items, messages)); err != nil {
		return nil, next, err
	}
	if count := fitting(page.Items); count < len(page.Items) {
		page.Items, next = page.Items[:count], lists.EntryOf(messages[page.Items[count-1].MessageId]).Position
	}
	keptFrom, err := s.keptFrom(ctx)
	if keptFrom > max(s.from, after.CreatedAt, 0) {
		page.KeptFrom = keptFrom
	}
	return page, next, err
}

// endPage ends a full page before its last millisecond if it can, so that the cursor names no message of another topic.
func endPage(positions []lists.Position) (page []lists.Position, next lists.Position) {
	if len(positions) < spec.MaxItems {
		return positions, next
	}
	next = positions[len(positions)-1]
	if end := slices.IndexFunc(positions, func(p lists.Position) bool { return p.CreatedAt == next.CreatedAt }); end > 0 {
		return positions[:end], lists.Position{CreatedAt: next.CreatedAt}
	}
	return positions, next
}

// name gives each item the entry that a list would have for it.
func (s *Scope) name(ctx context.Context, items []*adminpb.Fates, messages map[string]*dal.Message) (err error) {
	var names map[string]*dal.Message
	if s.place.Kind == dal.KindQueue || s.listOf == admin.ListOfKeys {
		names, err = s.store.Names(ctx, slice.Map(items, func(item *adminpb.Fates) string { return item.MessageId }))
	}
	for _, item := range items {
		record, handover := cmp.Or(names[item.MessageId], &dal.Message{}), messages[item.MessageId].Holder.Handover
		if item.Entry = record.Key; s.listOf != admin.ListOfKeys {
			item.Entry = cmp.Or(record.ParentID, handover.OriginID, handover.MessageID, item.MessageId)
		}
	}
	return err
}

// FindLosses compares the counts of accepted messages with the stored ones, from a minute on. It returns the next minute, or 0.
func (s *Scope) FindLosses(ctx context.Context, from int64) (losses []*adminpb.Loss, next int64, err error) {
	// The counts are read first: each is stored after its messages.
	accepted, err := s.store.Accepted(ctx, s.place, max(from, s.from-dal.MinuteMs+1), s.end(), lossSpanMs/dal.MinuteMs+1)
	if err != nil || len(accepted) == 0 {
		return nil, 0, err
	}
	first, total := accepted[0].Minute, int64(0)
	for i, count := range accepted {
		if count.Minute >= first+lossSpanMs || total >= lossMessages {
			accepted, next = accepted[:i], count.Minute
			break
		}
		total += count.Messages
	}
	stored, err := lists.Of(s.store).CountByMinute(ctx, s.place, lists.Span{From: first, To: accepted[len(accepted)-1].Minute + dal.MinuteMs - 1})
	if err != nil {
		return nil, 0, err
	}
	keptFrom, err := s.keptFrom(ctx)
	for _, count := range accepted {
		if lost := count.Messages - stored[count.Minute]; lost > 0 && count.Minute >= keptFrom {
			losses = append(losses, &adminpb.Loss{Minute: count.Minute, Messages: lost})
		}
	}
	return losses, next, err
}
