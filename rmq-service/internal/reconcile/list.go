package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// maxKeyed is how many messages one call reads by their keys.
const maxKeyed = 20_000

// FindFates answers for the first of a list's entries.
func (s *Scope) FindFates(ctx context.Context, entries []string) (*adminpb.FatePage, error) {
	if err := s.validate(entries); err != nil {
		return nil, err
	}
	entries, idsOf, err := s.idsOf(ctx, entries)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, some := range idsOf {
		ids = append(ids, some...)
	}
	messages, err := s.store.Statuses(ctx, ids)
	if err != nil {
		return nil, err
	}
	f, err := s.newFollower(ctx, messages)
	if err != nil {
		return nil, err
	}
	var items []*adminpb.Fates
	followed := map[string][]*adminpb.Fate{}
	for _, entry := range entries {
		if f.full() {
			break
		}
		if _, repeated := followed[entry]; !repeated {
			for _, id := range idsOf[entry] {
				followed[entry] = append(followed[entry], f.follow(messages[id])...)
			}
		}
		items = append(items, &adminpb.Fates{Entry: entry})
	}
	if err := f.resolve(ctx); err != nil {
		return nil, err
	}
	keptFrom, err := s.keptFrom(ctx)
	for _, item := range items {
		switch item.Fates = followed[item.Entry]; {
		case len(item.Fates) == 0:
			item.Fates = []*adminpb.Fate{s.notStored(keptFrom)}
		case s.listOf == admin.ListOfKeys:
			item.Fates = merge(slices.Clone(item.Fates))
		}
	}
	return &adminpb.FatePage{Items: items[:fitting(items)]}, err
}

func (s *Scope) validate(entries []string) error {
	if s.listOf == "" {
		return spec.Invalid.Fieldf("list", "must be ids or keys")
	}
	for _, entry := range entries {
		if entry == "" {
			return spec.Invalid.Fieldf("entries", "must not be empty")
		}
		if err := spec.ValidateLine("entries", entry, spec.MaxID); err != nil {
			return err
		}
	}
	return spec.ValidateCount("entries", len(entries))
}

// idsOf returns the ids that each entry stands for. It leaves out the later entries if they have too many.
func (s *Scope) idsOf(ctx context.Context, entries []string) (taken []string, ids map[string][]string, err error) {
	ids = make(map[string][]string, len(entries))
	if s.listOf == admin.ListOfIDs {
		for _, id := range entries {
			ids[id] = []string{id}
		}
		return entries, ids, nil
	}
	for ; len(entries) > 0; entries = entries[:(len(entries)+2)/4] {
		found, err := lists.Of(s.store).SentWithKeys(ctx, entries, s.query.Filter.Topic, maxKeyed+1)
		if err != nil || len(found) <= maxKeyed {
			for _, m := range found {
				ids[m.Key] = append(ids[m.Key], m.ID)
			}
			return entries, ids, err
		}
		if len(entries) == 1 {
			return nil, nil, spec.TooLarge.Errorf("the key %q has more than %d messages; reconcile them by their ids", entries[0], maxKeyed)
		}
	}
	return nil, ids, nil
}

// notStored is the fate of an entry that has no message in the scope.
func (s *Scope) notStored(keptFrom int64) *adminpb.Fate {
	fate := &adminpb.Fate{Fate: admin.FateUnknown, Reason: "RMQ has no such message here, and has never purged one"}
	if s.place.Kind == dal.KindQueue {
		fate.Queue = s.place.Name
	}
	switch since := time.UnixMilli(keptFrom).UTC().Format(time.RFC3339); {
	case keptFrom == 0:
	case s.from >= keptFrom:
		fate.Reason = "RMQ has no such message here, and has purged none of the period"
	default:
		fate.Fate, fate.Reason = admin.FatePossiblyPurged, "RMQ has no such message here, and may have purged it if it was created by "+since
	}
	return fate
}
