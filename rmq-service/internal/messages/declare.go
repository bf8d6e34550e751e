package messages

import (
	"cmp"
	"context"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// DeclareQueue creates or changes a queue.
func (h *Handler) DeclareQueue(ctx context.Context, r *rmqpb.DeclareQueueRequest) (*rmqpb.Queue, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.Queue, error) {
		patch := wire.DecodeQueuePatch(r)
		if err := mayName(caller, patch.Name, spec.WriteQueues); err != nil {
			return nil, err
		}
		q, changed, err := h.Store.Declarations().By(caller.Name).DeclareQueue(ctx, patch, h.Targets.HasBroker())
		if err != nil {
			return nil, err
		}
		if changed {
			h.Deliverer.Wake()
		}
		if preparer, ok := h.Targets.Of(&q).(target.Preparer); ok {
			preparer.Prepare(ctx, &q)
		}
		h.Faults.Note("compare a queue with its settings", h.Targets.NoteMismatch(ctx, h.Store, &q))
		return wire.EncodeQueue(patch.Reply(q)), nil
	})
}

// DeclareTopic creates or changes a topic.
func (h *Handler) DeclareTopic(ctx context.Context, r *rmqpb.DeclareTopicRequest) (*rmqpb.Topic, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.Topic, error) {
		patch := wire.DecodeTopicPatch(r)
		if err := mayName(caller, patch.Name, spec.WriteQueues); err != nil {
			return nil, err
		}
		if err := h.keepHiddenBindings(ctx, caller, &patch); err != nil {
			return nil, err
		}
		t, _, err := h.Store.Declarations().By(caller.Name).DeclareTopic(ctx, patch, mayFeed(caller))
		if err != nil {
			return nil, err
		}
		t, _ = caller.View(t)
		return wire.EncodeTopic(patch.Reply(t)), nil
	})
}

// DeclareProducer creates or changes a producer. A program that produces may declare itself.
func (h *Handler) DeclareProducer(ctx context.Context, r *rmqpb.DeclareProducerRequest) (*rmqpb.Producer, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.Producer, error) {
		patch := wire.DecodeProducerPatch(r)
		if err := mayName(caller, patch.Name, spec.Produce, spec.WriteQueues); err != nil {
			return nil, err
		}
		p, _, err := h.Store.Declarations().By(caller.Name).DeclareProducer(ctx, patch, owned(caller, patch.Check.Secret))
		if err != nil {
			return nil, err
		}
		return wire.EncodeProducer(patch.Reply(p)), nil
	})
}

// GetQueue returns a queue's settings, without secrets.
func (h *Handler) GetQueue(ctx context.Context, r *rmqpb.NameRequest) (*rmqpb.Queue, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.Queue, error) {
		if err := cmp.Or(spec.ValidateName("name", r.Name), mayKnow(caller, r.Name, spec.WriteQueues)); err != nil {
			return nil, err
		}
		q, err := h.freshQueue(ctx, r.Name)
		if err != nil {
			return nil, err
		}
		return wire.EncodeQueue(q.Redacted()), nil
	})
}

// owned keeps one program from redirecting another's check-backs. A caller who may only produce proves with the
// stored secret that a producer is its own.
func owned(caller *access.Principal, secret string) dal.Guard[spec.Producer] {
	return func(stored *spec.Producer, next spec.Producer) error {
		switch {
		case stored == nil, caller.Covers(spec.WriteQueues, next.Name):
		case next.Version == stored.Version: // nothing changes
		case spec.SameSecret(secret, stored.Check.Secret):
		default:
			return spec.Forbidden.Errorf("producer %q has other settings; to change them, give its stored secret or use a token with the write_queues permission", next.Name)
		}
		return nil
	}
}

// mayName checks a name, and that the caller has one of these permissions for it.
func mayName(caller *access.Principal, name string, permissions ...spec.Permission) error {
	return cmp.Or(caller.HasAny(permissions...), spec.ValidateName("name", name), caller.CanAny(name, permissions...))
}
