package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// A call answers for fewer messages once they have this many fates, or its reply this many bytes.
const (
	maxFates   = 20_000
	replyBytes = 3 << 20
)

// fateOf is that of a stored message, which is not a routed one.
func fateOf(m *dal.Message) *adminpb.Fate {
	fate := &adminpb.Fate{Fate: admin.FateOnItsWay, Queue: m.Queue, MessageId: m.ID, Reason: m.FullReason(), Messages: 1}
	switch {
	case m.State == spec.Done:
		fate.Fate = admin.FateDone
	case m.State == spec.Dead:
		fate.Fate = admin.FateDead
	case m.State == spec.Cancelled, m.Is(dal.Withdrawn) && !m.Is(dal.AckedLate): // a call-off is its producer's will, as a cancel is
		fate.Fate = admin.FateCancelled
	case m.State == spec.Discarded:
		fate.Fate = admin.FateDiscarded
	default:
		fate.Reason = "it is " + string(m.State)
		if m.Reason != "" {
			fate.Reason += ": " + m.Reason
		}
	}
	return fate
}

// follower finds the fates of the messages that producers sent. Each fate that needs another row starts as a
// placeholder, so that all those rows are read together.
type follower struct {
	*Scope
	// deliveries holds the placeholders by the ids of their rows, each with its topic's message.
	deliveries map[string]awaited
	// matches holds the queues that the bindings pick now, for the topics' messages that one of them may lack.
	matches map[string][]string
	all     []*adminpb.Fate
}

type awaited struct {
	fate   *adminpb.Fate
	parent *dal.Message
}

func (s *Scope) newFollower(ctx context.Context, messages map[string]*dal.Message) (*follower, error) {
	var ids []string
	for id, m := range messages {
		topic, routes := s.catalog.Topics[m.Topic], m.RoutedQueues()
		if topic == nil || (s.place.Kind == dal.KindTopic && m.Place() != s.place) {
			continue
		}
		if slices.ContainsFunc(topic.Bindings, func(b spec.Binding) bool {
			return (s.place.Kind == dal.KindTopic || b.Queue == s.place.Name) && !slices.Contains(routes, b.Queue)
		}) {
			ids = append(ids, id)
		}
	}
	matches, err := s.store.Matches(ctx, s.catalog, ids)
	return &follower{Scope: s, deliveries: map[string]awaited{}, matches: matches}, err
}

func (f *follower) full() bool { return len(f.all) >= maxFates }

// follow returns m's fates in the scope, which hold once resolve has returned. It returns none if m is no matter of the scope.
// A message must be followed only once.
func (f *follower) follow(m *dal.Message) (fates []*adminpb.Fate) {
	switch name := f.place.Name; {
	case m == nil:
	case m.Place() == f.place && m.Queue != "":
		fates = append(fates, fateOf(m))
	case m.Place() == f.place:
		if m.Routes == "" || m.State == spec.Dead {
			fates = append(fates, fateOf(m))
		}
		for _, queue := range m.RoutedQueues() {
			fates = append(fates, f.delivery(m, queue))
		}
		for _, queue := range f.matches[m.ID] {
			if m.State == spec.Routed && !slices.Contains(m.RoutedQueues(), queue) {
				fates = append(fates, f.undelivered(m, queue))
			}
		}
	case m.Queue != "" || f.place.Kind == dal.KindTopic:
	case slices.Contains(m.RoutedQueues(), name):
		fates = append(fates, f.delivery(m, name))
	case f.caller.Covers(spec.Read, m.Topic):
		fates = append(fates, f.undelivered(m, name))
	}
	f.all = append(f.all, fates...)
	return fates
}

func hidden() *adminpb.Fate {
	return &adminpb.Fate{Fate: admin.FateUnknown, Reason: "it is for a queue that you may not read", Messages: 1}
}

// undelivered is the fate of a topic's message in a queue that has no delivery of it.
func (f *follower) undelivered(m *dal.Message, queue string) *adminpb.Fate {
	fate := fateOf(m)
	switch fate.Queue = queue; {
	case !f.caller.Covers(spec.Read, queue):
		return hidden()
	case !slices.Contains(f.matches[m.ID], queue):
		fate.Fate, fate.Messages, fate.Reason = admin.FateUnknown, 0, fmt.Sprintf("topic %q has it, and no binding gives it to this queue", m.Topic)
	case m.State == spec.Routed:
		fate.Fate, fate.Reason = admin.FateUnknown, "the queue was not bound for it when it was confirmed; a backfill delivers it"
	}
	return fate
}

func (f *follower) delivery(parent *dal.Message, queue string) *adminpb.Fate {
	if !f.caller.Covers(spec.Read, queue) {
		return hidden()
	}
	fate := &adminpb.Fate{Queue: queue, MessageId: dal.DeliveryID(parent.ID, queue), Messages: 1}
	f.deliveries[fate.MessageId] = awaited{fate, parent}
	return fate
}

// resolve fills in the placeholders.
func (f *follower) resolve(ctx context.Context) error {
	if err := f.resolveDeliveries(ctx); err != nil {
		return err
	}
	return f.followHandovers(ctx)
}

func (f *follower) resolveDeliveries(ctx context.Context) error {
	stored, err := f.store.DeliveryStatuses(ctx, slices.Collect(maps.Keys(f.deliveries)))
	var gone []awaited
	places := map[dal.Place]bool{}
	for id, d := range f.deliveries {
		if m := stored[id]; m != nil && m.Queue == d.fate.Queue {
			*d.fate = *fateOf(m)
		} else {
			gone, places[queuePlace(d.fate.Queue)] = append(gone, d), true
		}
	}
	if err != nil || len(gone) == 0 {
		return err
	}
	keptFrom, err := f.store.KeptFrom(ctx, slices.Collect(maps.Keys(places)))
	for _, d := range gone {
		d.fate.Fate, d.fate.Reason = admin.FatePossiblyPurged, "the topic gave it to this queue, whose retention has ended; it was done or discarded"
		if keptFrom[queuePlace(d.fate.Queue)] <= d.parent.ConfirmedAt {
			d.fate.Fate, d.fate.Reason = admin.FateUnknown, "the topic gave it to this queue, but it is not stored, and RMQ has not purged it"
		}
	}
	return err
}

// followHandovers looks behind an exchange. A copy that failed there lives on as another message, while its own stays done.
func (f *follower) followHandovers(ctx context.Context) error {
	copies := map[string][]*adminpb.Fate{}
	for _, fate := range f.all {
		if q := f.catalog.Queues[fate.Queue]; fate.Fate == admin.FateDone && q != nil && q.DoneOn == spec.DoneOnBroker && q.Target.Queue != "" {
			id := dal.HandedOverID(q.Name, q.Target.Queue, fate.MessageId)
			copies[id] = append(copies[id], fate)
		}
	}
	stored, err := f.store.Statuses(ctx, slices.Collect(maps.Keys(copies)))
	for id, m := range stored {
		for _, fate := range copies[id] {
			*fate = *fateOf(m)
		}
	}
	return err
}

// worstFirst ranks the fates of one key. A cancelled message counts only alone: a transaction that rolled back is often tried again.
func worstFirst() []string {
	return []string{admin.FateDead, admin.FateDiscarded, admin.FateUnknown, admin.FatePossiblyPurged, admin.FateOnItsWay, admin.FateDone, admin.FateCancelled}
}

// merge keeps the worst fate in each queue. Those of no message, and cancels before any queue, stay only if there is no other.
func merge(fates []*adminpb.Fate) (merged []*adminpb.Fate) {
	rank := worstFirst()
	beside := func(f *adminpb.Fate) bool { return f.Messages == 0 || f.Fate == admin.FateCancelled && f.Queue == "" }
	if slices.ContainsFunc(fates, func(f *adminpb.Fate) bool { return !beside(f) }) {
		fates = slices.DeleteFunc(fates, beside)
	}
	slices.SortStableFunc(fates, func(a, b *adminpb.Fate) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), slices.Index(rank, a.Fate)-slices.Index(rank, b.Fate))
	})
	for _, fate := range fates {
		if n := len(merged); n == 0 || merged[n-1].Queue != fate.Queue {
			merged = append(merged, new(*fate))
		} else if fate.Fate != admin.FateCancelled {
			merged[n-1].Messages += fate.Messages
		}
	}
	return merged
}

// fitting returns how many items fit into a reply. The first always does.
func fitting(items []*adminpb.Fates) int {
	size := 0
	for i, itemSize := range slice.Map(items, (*adminpb.Fates).BLength) {
		if size += itemSize; size > replyBytes && i > 0 {
			return i
		}
	}
	return len(items)
}
