package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/relays"
)

// ListOutboxes implements AdminService.
func (h *Handler) ListOutboxes(ctx context.Context, r *adminpb.PageRequest) (*adminpb.OutboxPage, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.OutboxPage, error) {
		if err := caller.Has(spec.Read); err != nil {
			return nil, err
		}
		outboxes, err := h.relays.List(ctx, relays.ReaderOf(caller))
		if err != nil {
			return nil, err
		}
		ranked := map[string]*adminpb.Outbox{}
		for _, o := range outboxes {
			ranked[outboxRank(o)] = o
		}
		items, next, err := pageByName(r, ranked, everyName, func(o *adminpb.Outbox) *adminpb.Outbox { return o })
		return &adminpb.OutboxPage{Items: items, NextCursor: next}, err
	})
}

// outboxRank puts those with troubles first. It takes only the start of the name, so that it fits in a cursor.
func outboxRank(o *adminpb.Outbox) string {
	return fmt.Sprintf("%d%.50s %s", 1-min(1, len(o.Troubles)), o.Name, o.Id)
}

// GetOutbox implements AdminService.
func (h *Handler) GetOutbox(ctx context.Context, r *adminpb.OutboxRequest) (*adminpb.Outbox, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Outbox, error) {
		return h.relays.Get(ctx, caller, r.Id)
	})
}

// ForgetOutbox implements AdminService.
func (h *Handler) ForgetOutbox(ctx context.Context, r *adminpb.OutboxRequest) (*adminpb.Empty, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Empty, error) {
		return &adminpb.Empty{}, h.relays.Forget(ctx, caller, r.Id)
	})
}

// outboxWarnings names each outbox that needs attention. An overview of only some queues tells what concerns those.
func (o *overview) outboxWarnings(ctx context.Context) (warnings []*adminpb.Warning, err error) {
	reader := relays.Reader{Reads: o.scope.Covers}
	if o.filtered {
		reader.Reads = func(name string) bool { return slices.Contains(o.names, name) }
	}
	outboxes, err := o.relays.List(ctx, reader)
	for _, outbox := range outboxes {
		if len(outbox.Troubles) > 0 {
			warnings = append(warnings, relays.Warning(outbox))
		}
	}
	return warnings, err
}
