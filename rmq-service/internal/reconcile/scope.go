// Package reconcile tells what has become of the messages of one queue or topic. It never calls fine what it cannot see.
package reconcile

import (
	"cmp"
	"context"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/browse"
)

// Scope is what one call may look at.
type Scope struct {
	store   *dal.Store
	catalog *dal.Catalog
	caller  *access.Principal
	query   browse.Query
	place   dal.Place
	// from and to are 0 where the period is open.
	from, to int64
	listOf   string
}

// Open checks a request.
func Open(ctx context.Context, store *dal.Store, caller *access.Principal, r *adminpb.ReconcileRequest) (*Scope, error) {
	s := &Scope{store: store, caller: caller, from: r.CreatedFrom, to: r.CreatedTo, listOf: r.ListOf}
	grant, err := caller.Scope(spec.Read)
	if err != nil {
		return nil, err
	}
	filter := admin.DecodeFilter(&adminpb.Filter{Queue: r.Queue, Topic: r.Topic, CreatedFrom: r.CreatedFrom, CreatedTo: r.CreatedTo})
	if r.Queue != "" && r.Topic != "" {
		return nil, spec.Invalid.Fieldf("topic", "cannot be set together with queue")
	}
	if s.query, err = browse.NewQuery(filter, grant); err != nil {
		return nil, err
	}
	switch s.place = s.query.Place(); {
	case s.query.AsSubscriber():
		return nil, caller.Can(spec.Read, r.Topic)
	case s.place.Name == "":
		return nil, spec.Invalid.Fieldf("queue", "is required, unless you name one topic")
	case r.ListOf != "" && r.ListOf != admin.ListOfIDs && r.ListOf != admin.ListOfKeys:
		return nil, spec.Invalid.Fieldf("list", "must be ids or keys")
	}
	if s.catalog, err = store.Reload(ctx); err != nil {
		return nil, err
	}
	return s, s.query.CheckNames(ctx, store)
}

// Destination returns the name of the queue or topic.
func (s *Scope) Destination() string { return s.place.Name }

// String words the scope for the audit log.
func (s *Scope) String() string {
	if s.listOf == "" {
		return "a balance of " + s.query.String()
	}
	return "a list of " + s.listOf + " against " + s.query.String()
}

// Start says how far back the messages and their deliveries are all stored.
func (s *Scope) Start(ctx context.Context) (*adminpb.ReconcileStart, error) {
	queues := s.queues()
	keptFrom, err := s.store.KeptFrom(ctx, append(slice.Map(queues, queuePlace), s.place))
	start := &adminpb.ReconcileStart{Now: s.store.Now()}
	for _, from := range keptFrom {
		start.KeptFrom = max(start.KeptFrom, from)
	}
	start.DoneOnBroker = slices.DeleteFunc(queues, func(name string) bool {
		return cmp.Or(s.catalog.Queues[name], &spec.Queue{}).DoneOn != spec.DoneOnBroker
	})
	return start, err
}

// queues lists the scope's queue, or those of its topic's subscribers that the caller may read.
func (s *Scope) queues() (names []string) {
	if s.place.Kind == dal.KindQueue {
		return []string{s.place.Name}
	}
	for _, b := range cmp.Or(s.catalog.Topics[s.place.Name], &spec.Topic{}).Bindings {
		if s.caller.Covers(spec.Read, b.Queue) && !slices.Contains(names, b.Queue) {
			names = append(names, b.Queue)
		}
	}
	return names
}

func (s *Scope) keptFrom(ctx context.Context) (int64, error) {
	keptFrom, err := s.store.KeptFrom(ctx, []dal.Place{s.place})
	return keptFrom[s.place], err
}

func queuePlace(name string) dal.Place { return dal.Place{Kind: dal.KindQueue, Name: name} }
