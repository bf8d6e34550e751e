package admin

import (
	"cmp"
	"context"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// Whoever may write settings may read them too.

// ListQueues implements AdminService.
func (h *Handler) ListQueues(ctx context.Context, r *adminpb.PageRequest) (*adminpb.QueuePage, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.QueuePage, error) {
		c, visible, err := h.settings(ctx, caller, r.Search)
		if err != nil {
			return nil, err
		}
		items, next, err := pageByName(r, c.Queues, visible, encodeQueue)
		return &adminpb.QueuePage{Items: items, NextCursor: next}, err
	})
}

// ListTopics implements AdminService.
func (h *Handler) ListTopics(ctx context.Context, r *adminpb.PageRequest) (*adminpb.TopicPage, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.TopicPage, error) {
		c, visible, err := h.settings(ctx, caller, r.Search)
		if err != nil {
			return nil, err
		}
		items, next, err := pageByName(r, c.Topics, visible, func(t *spec.Topic) *rmqpb.Topic { return encodeTopic(caller, t) })
		return &adminpb.TopicPage{Items: items, NextCursor: next}, err
	})
}

// ListProducers implements AdminService.
func (h *Handler) ListProducers(ctx context.Context, r *adminpb.PageRequest) (*adminpb.ProducerPage, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.ProducerPage, error) {
		c, visible, err := h.settings(ctx, caller, r.Search)
		if err != nil {
			return nil, err
		}
		items, next, err := pageByName(r, c.Producers, visible, encodeProducer)
		return &adminpb.ProducerPage{Items: items, NextCursor: next}, err
	})
}

// GetTopic implements AdminService.
func (h *Handler) GetTopic(ctx context.Context, r *rmqpb.NameRequest) (*rmqpb.Topic, error) {
	return get(ctx, h, r, dal.KindTopic, func(c *dal.Catalog) *spec.Topic { return c.Topics[r.Name] }, encodeTopic)
}

// GetProducer implements AdminService.
func (h *Handler) GetProducer(ctx context.Context, r *rmqpb.NameRequest) (*rmqpb.Producer, error) {
	return get(ctx, h, r, dal.KindProducer, func(c *dal.Catalog) *spec.Producer { return c.Producers[r.Name] },
		func(_ *access.Principal, p *spec.Producer) *rmqpb.Producer { return encodeProducer(p) })
}

// PauseQueue implements AdminService.
func (h *Handler) PauseQueue(ctx context.Context, r *adminpb.PauseRequest) (*rmqpb.Queue, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.Queue, error) {
		if err := cmp.Or(caller.CanAny(r.Name, spec.Operate, spec.WriteQueues), spec.ValidateName("name", r.Name)); err != nil {
			return nil, err
		}
		q, _, err := h.store.Declarations().By(caller.Name).PauseQueue(ctx, r.Name, r.Paused)
		return encodeQueue(&q), err
	})
}

// DeleteQueue implements AdminService.
func (h *Handler) DeleteQueue(ctx context.Context, r *rmqpb.NameRequest) (*adminpb.Empty, error) {
	return h.undeclare(ctx, r, dal.KindQueue)
}

// DeleteTopic implements AdminService.
func (h *Handler) DeleteTopic(ctx context.Context, r *rmqpb.NameRequest) (*adminpb.Empty, error) {
	return h.undeclare(ctx, r, dal.KindTopic)
}

// DeleteProducer implements AdminService.
func (h *Handler) DeleteProducer(ctx context.Context, r *rmqpb.NameRequest) (*adminpb.Empty, error) {
	return h.undeclare(ctx, r, dal.KindProducer)
}

func (h *Handler) undeclare(ctx context.Context, r *rmqpb.NameRequest, kind dal.Kind) (*adminpb.Empty, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Empty, error) {
		if err := cmp.Or(caller.Can(spec.WriteQueues, r.Name), spec.ValidateName("name", r.Name)); err != nil {
			return nil, err
		}
		return &adminpb.Empty{}, h.store.Declarations().By(caller.Name).Delete(ctx, kind, r.Name)
	})
}

// settings returns the catalog, and which of its names the caller may see and a search finds.
func (h *Handler) settings(ctx context.Context, caller *access.Principal, search string) (*dal.Catalog, func(string) bool, error) {
	if err := caller.HasAny(spec.Read, spec.WriteQueues); err != nil {
		return nil, nil, err
	}
	c, err := h.store.Reload(ctx)
	return c, func(name string) bool { return caller.Sees(name) && holds(name, search) }, err
}

func get[Settings, Reply any](
	ctx context.Context, h *Handler, r *rmqpb.NameRequest, kind dal.Kind, find func(*dal.Catalog) *Settings,
	encode func(*access.Principal, *Settings) *Reply,
) (*Reply, error) {
	anyOf := []spec.Permission{spec.Read, spec.WriteQueues}
	if kind == dal.KindProducer {
		anyOf = append(anyOf, spec.Produce) // whoever may declare settings may see them
	}
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*Reply, error) {
		if err := cmp.Or(caller.CanAny(r.Name, anyOf...), spec.ValidateName("name", r.Name)); err != nil {
			return nil, err
		}
		c, err := h.store.Reload(ctx)
		if err != nil {
			return nil, err
		}
		if settings := find(c); settings != nil {
			return encode(caller, settings), nil
		}
		return nil, dal.Undeclared(kind, r.Name)
	})
}

func encodeQueue(q *spec.Queue) *rmqpb.Queue          { return wire.EncodeQueue(q.Redacted()) }
func encodeProducer(p *spec.Producer) *rmqpb.Producer { return wire.EncodeProducer(p.Redacted()) }

func encodeTopic(caller *access.Principal, t *spec.Topic) *rmqpb.Topic {
	seen, _ := caller.View(t.Redacted())
	return wire.EncodeTopic(seen)
}

// holds reports whether a name holds the text of a search.
func holds(name, search string) bool {
	return strings.Contains(strings.ToLower(name), strings.ToLower(strings.TrimSpace(search)))
}
