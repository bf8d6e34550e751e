package messages

import (
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-api/wire"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// DeclareQueue creates or replaces a queue.
func (h *Handler) DeclareQueue(ctx context.Context, r *rmqpb.DeclareQueueRequest) (*rmqpb.Queue, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.Queue, error) {
		q := wire.DecodeQueue(r.Queue)
		if err := mayDeclare(caller, q.Name, spec.WriteQueues); err != nil {
			return nil, err
		}
		q, changed, err := h.Store.DeclareQueue(ctx, q, h.Broker != nil, unchanged[spec.Queue](r.IfVersion))
		if err != nil {
			return nil, err
		}
		if changed {
			audit(ctx, h, caller, dal.KindQueue, q.Name, q.Redacted())
			h.Deliverer.Wake()
		}
		if q.Target.Kind == spec.RabbitMQ && h.Broker.Ready() {
			// Consumers can then attach at once. If this fails, the first publish creates the queue.
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			_ = h.Broker.Ensure(ctx, q.Name)
		}
		return wire.EncodeQueue(q.Redacted()), nil
	})
}

// DeclareTopic creates or replaces a topic.
func (h *Handler) DeclareTopic(ctx context.Context, r *rmqpb.DeclareTopicRequest) (*rmqpb.Topic, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.Topic, error) {
		t := wire.DecodeTopic(r.Topic)
		err := mayDeclare(caller, t.Name, spec.WriteQueues)
		if err == nil {
			_, err = t.Resolve(nil)
		}
		for _, b := range t.Bindings {
			// A binding feeds a queue, so it needs the right to change that queue too.
			err = cmp.Or(err, caller.Can(spec.WriteQueues, b.Queue))
		}
		if err != nil {
			return nil, err
		}
		t, changed, err := h.Store.DeclareTopic(ctx, t, unchanged[spec.Topic](r.IfVersion))
		if changed {
			audit(ctx, h, caller, dal.KindTopic, t.Name, t.Redacted())
		}
		return wire.EncodeTopic(t.Redacted()), err
	})
}

// DeclareProducer creates or replaces a producer. A program that produces may declare itself.
func (h *Handler) DeclareProducer(ctx context.Context, r *rmqpb.DeclareProducerRequest) (*rmqpb.Producer, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.Producer, error) {
		p := wire.DecodeProducer(r.Producer)
		if err := mayDeclare(caller, p.Name, spec.Produce, spec.WriteQueues); err != nil {
			return nil, err
		}
		p, changed, err := h.Store.DeclareProducer(ctx, p, unchanged[spec.Producer](r.IfVersion), owned(caller, p.Check.Secret))
		if changed {
			audit(ctx, h, caller, dal.KindProducer, p.Name, p.Redacted())
		}
		return wire.EncodeProducer(p.Redacted()), err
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

// unchanged refuses a declaration that was made from other settings than the stored ones. Nil allows any.
func unchanged[Settings interface{ Version() string }](version *string) dal.Guard[Settings] {
	return func(stored *Settings, _ Settings) error {
		if version == nil || (stored == nil && *version == "") || (stored != nil && *version == (*stored).Version()) {
			return nil
		}
		return &spec.Error{Code: spec.Conflict, Field: spec.FieldIfVersion, Message: "the settings have changed since they were read"}
	}
}

// owned keeps one program from redirecting another's check-backs. A caller who may only produce proves with the
// stored secret that a producer is its own.
func owned(caller *access.Principal, secret string) dal.Guard[spec.Producer] {
	return func(stored *spec.Producer, next spec.Producer) error {
		switch {
		case stored == nil, caller.Covers(spec.WriteQueues, next.Name):
		case secret == "" && next == *stored:
		case secret != "" && subtle.ConstantTimeCompare([]byte(secret), []byte(stored.Check.Secret)) == 1:
		default:
			return spec.Forbidden.Errorf("producer %q has other settings; to change them, give its stored secret or use a token with the write_queues permission", next.Name)
		}
		return nil
	}
}

func mayDeclare(caller *access.Principal, name string, permissions ...spec.Permission) error {
	return cmp.Or(caller.HasAny(permissions...), spec.ValidateName("name", name), caller.CanAny(name, permissions...))
}

func audit[Settings spec.Queue | spec.Topic | spec.Producer](ctx context.Context, h *Handler, caller *access.Principal, kind dal.Kind, name string, redacted Settings) {
	detail, _ := json.Marshal(redacted) // validated settings always encode
	h.Access.Audit(ctx, caller, string(kind)+".declare", name, string(detail))
}
