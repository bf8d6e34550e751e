package messages

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// BindQueue adds one binding to a topic.
func (h *Handler) BindQueue(ctx context.Context, r *rmqpb.BindRequest) (*rmqpb.BindReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.BindReply, error) {
		b := wire.DecodeBinding(r.Binding)
		if err := validBinding(caller, r.Topic, b.Queue); err != nil {
			return nil, err
		}
		changed, err := h.Store.Declarations().By(caller.Name).Bind(ctx, r.Topic, b, func(stored *spec.Topic) error { return maySubscribe(caller, r.Topic, stored, b) })
		if !changed {
			return &rmqpb.BindReply{}, err
		}
		return &rmqpb.BindReply{Changed: 1}, nil
	})
}

// UnbindQueue removes a queue's bindings from a topic. Either side may end a subscription.
func (h *Handler) UnbindQueue(ctx context.Context, r *rmqpb.UnbindRequest) (*rmqpb.BindReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.BindReply, error) {
		err := validBinding(caller, r.Topic, r.Queue)
		if !caller.Covers(spec.WriteQueues, r.Topic) {
			err = cmp.Or(err, caller.Can(spec.WriteQueues, r.Queue))
		}
		if err != nil {
			return nil, err
		}
		removed, err := h.Store.Declarations().By(caller.Name).Unbind(ctx, r.Topic, spec.BindingFilter{Queue: r.Queue, Key: r.Key, Headers: r.Headers})
		return &rmqpb.BindReply{Changed: wire.Int32(len(removed))}, err
	})
}

// ListBindings returns a queue's bindings by topic, to a caller who need not see those topics.
func (h *Handler) ListBindings(ctx context.Context, r *rmqpb.NameRequest) (*rmqpb.BindingList, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.BindingList, error) {
		if err := mayName(caller, r.Name, spec.Read, spec.WriteQueues); err != nil {
			return nil, err
		}
		c, err := h.Store.Reload(ctx)
		if err != nil {
			return nil, err
		}
		if c.Queues[r.Name] == nil {
			return nil, dal.Undeclared(dal.KindQueue, r.Name)
		}
		list := &rmqpb.BindingList{}
		for _, topic := range slices.Sorted(maps.Keys(c.Topics)) {
			for _, b := range c.Topics[topic].Bindings {
				if b.Queue == r.Name {
					list.Items = append(list.Items, &rmqpb.TopicBinding{Topic: topic, TopicType: string(c.Topics[topic].Type), Binding: wire.EncodeBinding(b)})
				}
			}
		}
		return list, nil
	})
}

func validBinding(caller *access.Principal, topic, queue string) error {
	return cmp.Or(caller.Has(spec.WriteQueues), spec.ValidateName("topic", topic), spec.ValidateName("queue", queue))
}

// maySubscribe guards a topic's bodies, which a binding receives, and its room for other subscribers.
func maySubscribe(caller *access.Principal, topic string, stored *spec.Topic, b spec.Binding) error {
	bindings := cmp.Or(stored, &spec.Topic{}).Bindings
	// A binding that exists was allowed by someone, and either side can repeat it.
	exists, ownsTopic := b.In(bindings), caller.Covers(spec.WriteQueues, topic)
	if err := caller.Can(spec.WriteQueues, b.Queue); err != nil && (!exists || !ownsTopic) {
		return err
	}
	if exists || ownsTopic {
		return nil
	}
	if err := caller.Can(spec.Subscribe, topic); err != nil || slices.ContainsFunc(bindings, b.Filter().Selects) {
		return err
	}
	// All of the caller's queues count together, because it can declare as many as it likes.
	own := slices.DeleteFunc(slices.Clone(bindings), func(other spec.Binding) bool { return !caller.Covers(spec.WriteQueues, other.Queue) })
	if len(own) >= spec.MaxSubscriberBindings {
		return spec.TooLarge.Errorf("the queues of %s have %d bindings to topic %q, and a subscriber's limit is %d; unbind one, or use a token with write_queues for the topic",
			caller.Name, len(own), topic, spec.MaxSubscriberBindings)
	}
	return nil
}

// mayFeed lets a topic's declaration add bindings only to queues that the caller may change. Others' can stay.
func mayFeed(caller *access.Principal) dal.Guard[spec.Topic] {
	return func(stored *spec.Topic, next spec.Topic) error {
		for _, b := range next.Bindings {
			if !caller.Covers(spec.WriteQueues, b.Queue) && (stored == nil || !b.In(stored.Bindings)) {
				return caller.Can(spec.WriteQueues, b.Queue)
			}
		}
		return nil
	}
}

// keepHiddenBindings keeps a declaration from removing the bindings that its caller cannot see, and from changing what they match.
// A replacement names the version, so it fails if they change after this read.
func (h *Handler) keepHiddenBindings(ctx context.Context, caller *access.Principal, patch *spec.TopicPatch) error {
	c, err := h.Store.Reload(ctx)
	if err != nil || c.Topics[patch.Name] == nil {
		return err
	}
	stored, hidden := caller.View(*c.Topics[patch.Name])
	if patch.IfVersion != nil {
		if *patch.IfVersion == "" { // it asks for a new topic, and is refused for its name
			return nil
		}
		patch.Bindings = slices.Concat(patch.Bindings, hidden)
	}
	return stored.CheckRetype(patch.Type)
}
