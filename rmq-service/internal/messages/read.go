package messages

import (
	"cmp"
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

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
		return reply, err
	})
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
