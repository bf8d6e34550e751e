package messages

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// maxDeliveryStates bounds the work and the reply of one call.
const maxDeliveryStates = 20_000

// GetMessageStates returns the states of those messages that exist.
func (h *Handler) GetMessageStates(ctx context.Context, r *rmqpb.StatesRequest) (*rmqpb.StatesReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.StatesReply, error) {
		err := cmp.Or(caller.HasAny(spec.Read, spec.Produce, spec.Consume), spec.ValidateCount("ids", len(r.MessageIds)))
		for _, id := range r.MessageIds {
			err = cmp.Or(err, spec.ValidateID(id))
		}
		if err != nil {
			return nil, err
		}
		messages, err := h.Store.States(ctx, r.MessageIds)
		reply := &rmqpb.StatesReply{States: make(map[string]string, len(messages))}
		for _, m := range messages {
			// Leaving the message out would tell the caller that it is gone, and callers purge on that word.
			if mayKnow(caller, m.Destination()) != nil {
				return nil, caller.CanReach(spec.Read, m.Destination())
			}
			reply.States[m.ID] = string(m.State)
		}
		if err == nil && r.WithDeliveries {
			reply.Deliveries, err = h.deliveryStates(ctx, caller, messages)
		}
		return reply, err
	})
}

// deliveryStates returns the state of each delivery by origin and queue. A topic's producer learns nothing of queues outside its patterns.
func (h *Handler) deliveryStates(ctx context.Context, caller *access.Principal, messages []*dal.Message) (map[string]map[string]string, error) {
	origins := map[string]string{}
	for _, m := range messages {
		for _, queue := range m.RoutedQueues() {
			if mayKnow(caller, queue) == nil {
				origins[dal.DeliveryID(m.ID, queue)] = m.ID
			}
		}
	}
	if len(origins) > maxDeliveryStates {
		return nil, spec.TooLarge.Fieldf("ids", "have %d deliveries, and the limit is %d; ask about fewer at a time", len(origins), maxDeliveryStates)
	}
	deliveries, err := h.Store.DeliveryStates(ctx, slices.Collect(maps.Keys(origins)))
	if err != nil {
		return nil, err
	}
	states := map[string]map[string]string{}
	for _, d := range deliveries {
		// Another message can take the id of a delivery that was purged.
		if origin := origins[d.ID]; d.ID == dal.DeliveryID(origin, d.Queue) {
			if states[origin] == nil {
				states[origin] = map[string]string{}
			}
			states[origin][d.Queue] = string(d.State)
		}
	}
	return states, nil
}

// GetDiscardCount tells a consumer whether its copies may have been discarded.
func (h *Handler) GetDiscardCount(ctx context.Context, r *rmqpb.DiscardCountRequest) (*rmqpb.DiscardCount, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.DiscardCount, error) {
		if err := caller.Has(spec.Consume); err != nil {
			return nil, err
		}
		count, err := h.Store.DiscardCount(ctx)
		return &rmqpb.DiscardCount{Count: count}, err
	})
}

// mayKnow allows those who have any business with a destination.
func mayKnow(caller *access.Principal, destination string, others ...spec.Permission) error {
	return caller.CanAny(destination, append([]spec.Permission{spec.Read, spec.Produce, spec.Consume}, others...)...)
}

func (h *Handler) freshQueue(ctx context.Context, name string) (*spec.Queue, error) {
	catalog, err := h.Store.Reload(ctx)
	if err != nil {
		return nil, err
	}
	if catalog.Queues[name] == nil {
		return nil, dal.Undeclared(dal.KindQueue, name)
	}
	return catalog.Queues[name], nil
}
