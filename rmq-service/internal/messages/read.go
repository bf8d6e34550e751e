package messages

import (
	"cmp"
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/delivery"
)

// ReceiveMessages takes due messages from a pull queue.
func (h *Handler) ReceiveMessages(ctx context.Context, r *rmqpb.ReceiveRequest) (*rmqpb.ReceiveReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.ReceiveReply, error) {
		if err := cmp.Or(caller.Has(spec.Consume), validateReceive(r), caller.Can(spec.Consume, r.ConsumerQueue)); err != nil {
			return nil, err
		}
		pulled, err := h.pull(ctx, caller, r)
		reply := &rmqpb.ReceiveReply{Messages: make([]*rmqpb.Delivery, len(pulled))}
		for i, m := range pulled {
			reply.Messages[i] = &rmqpb.Delivery{
				MessageId: m.ID, ConsumerQueue: m.Queue, MessageBody: m.Body, Attempt: m.Attempts, Delivery: m.Delivery,
				Key: m.Key, Topic: m.Topic, RoutingKey: m.RoutingKey, ContentType: spec.ContentTypeOf(m.ContentType, m.Body),
				Headers: m.CopyHeaders, Redelivered: m.Redelivered, DiscardCount: m.DiscardCount, AmqpMessageId: m.Holder.Handover.MessageID,
			}
		}
		return reply, err
	})
}

func (h *Handler) pull(ctx context.Context, caller *access.Principal, r *rmqpb.ReceiveRequest) (_ []delivery.Pulled, err error) {
	request := dal.Pull{Queue: r.ConsumerQueue, Capacity: dal.Capacity{Count: max(1, int(r.Limit))}}
	if r.Lease != 0 {
		if request.Lease, err = readLease(caller, r.Consumer, r.Lease, spec.LeaseWaiting); err != nil {
			return nil, err
		}
	}
	wait := min(spec.Millis(r.Wait), spec.MaxWait)
	if r.HandedOverFrom != "" {
		request.Handover = dal.Handover{BrokerQueue: r.HandedOverFrom, Account: caller.Name}
		return h.Deliverer.PullHandedOver(ctx, request, wait, h.Stopping)
	}
	q := h.Store.Catalog().Queues[r.ConsumerQueue]
	if q == nil || q.Target.Kind != spec.Pull {
		if q, err = h.freshQueue(ctx, r.ConsumerQueue); err != nil {
			return nil, err
		}
	}
	if q.Target.Kind != spec.Pull {
		return nil, spec.Conflict.Errorf("queue %q has the target %s; only a pull queue can be read with receiveMessages", q.Name, q.Target.Kind)
	}
	return h.Deliverer.Pull(ctx, q, request, wait, h.Stopping)
}

func validateReceive(r *rmqpb.ReceiveRequest) error {
	switch {
	case r.Limit < 0 || r.Limit > spec.MaxItems:
		return spec.Invalid.Fieldf("limit", "must be between 1 and %d", spec.MaxItems)
	case r.Wait < 0:
		return spec.Invalid.Fieldf("wait", "must not be negative")
	}
	return spec.ValidateName("queue", r.ConsumerQueue)
}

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
