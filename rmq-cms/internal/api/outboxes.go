package api

import (
	"context"

	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func (a *api) mountOutboxes() {
	list(a, a.operation("GET /outboxes", "listOutboxes", "List the outboxes that relays report, those that need attention first"),
		admin.DecodeOutbox, paged(a.service.Admin.ListOutboxes))
	route(a, a.operation("GET /outboxes/{id}", "getOutbox", "See an outbox's state, parked rows and relays"),
		admin.DecodeOutbox, ofOutbox(a.service.Admin.GetOutbox))
	command(a, a.operation("DELETE /outboxes/{id}", "forgetOutbox", "Forget an outbox that is retired; its rows are not touched"),
		ofOutbox(a.service.Admin.ForgetOutbox))
}

// ofOutbox passes an outbox's id to a method.
func ofOutbox[Answer any](method rpc[adminpb.OutboxRequest, Answer]) func(context.Context, call, *ByID) (Answer, error) {
	return func(ctx context.Context, c call, in *ByID) (Answer, error) {
		return method(ctx, &adminpb.OutboxRequest{Token: c.token, Id: in.ID})
	}
}
