package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

type note struct {
	Reason string `json:"reason,omitempty" doc:"Goes into the timeline and the audit log."`
}

type redelivery struct {
	Inbox  string `json:"inbox" enum:"run,skip" doc:"With run, the effect happens again even if an inbox has recorded the message."`
	Reason string `json:"reason,omitempty" doc:"Goes into the timeline and the audit log."`
}

type decision struct {
	Action string `json:"action" enum:"confirm,cancel"`
	Reason string `json:"reason" doc:"Goes into the timeline and the audit log."`
}

func (a *api) mountMessages() {
	route(a, a.operation("GET /overview", "getOverview", "See what is stuck, counts and activity, with a page of queues"), admin.DecodeOverview,
		func(ctx context.Context, c call, in *struct {
			Paging
			Queue  string `query:"queue" doc:"Only this queue."`
			Search string `query:"search" doc:"Only queues whose name holds this text."`
		}) (*adminpb.Overview, error) {
			return a.service.Admin.GetOverview(ctx, &adminpb.OverviewRequest{Token: c.token, Queue: in.Queue, Search: in.Search, Cursor: in.Cursor, Limit: in.Limit})
		})
	list(a, a.operation("GET /messages", "searchMessages", "Search messages, newest first"), admin.DecodeSummary,
		func(ctx context.Context, c call, in *struct {
			admin.Filter
			Paging
		}) (*adminpb.MessagePage, error) {
			return a.service.Admin.SearchMessages(ctx, &adminpb.SearchRequest{Token: c.token, Filter: in.Encode(), Cursor: in.Cursor, Limit: in.Limit})
		})
	route(a, a.operation("GET /messages/{id}", "getMessage", "See a message, its timeline and what happens to it next"), admin.DecodeMessage,
		func(ctx context.Context, c call, in *ByID) (*adminpb.MessageDetail, error) {
			return a.service.Admin.GetMessage(ctx, in.message(c))
		})
	route(a, a.operation("GET /dead-groups", "groupDeadMessages", "Group dead messages by reason"), admin.DecodeDeadGroups,
		func(ctx context.Context, c call, in *struct {
			admin.Filter
			Exact bool `query:"exact" doc:"Group by the whole reason, with no id or number masked."`
		}) (*adminpb.DeadGroups, error) {
			return a.service.Admin.GroupDeadMessages(ctx, &adminpb.FilterRequest{Token: c.token, Filter: in.Encode(), Exact: in.Exact})
		})
	a.mountAction(admin.ActionResend, "Replay a dead or discarded message, or hasten a waiting one")
	a.mountAction(admin.ActionDiscard, "Give a message up")
	a.mountAction(admin.ActionRecheck, "Ask the producer again about a message in doubt")
	route(a, a.operation("POST /messages/{id}/decide", "decideMessage", "Confirm or cancel a pre-message as an operator"), decodeReceipt,
		func(ctx context.Context, c call, in *struct {
			ByID
			Body decision
		}) (*rmqpb.Receipt, error) {
			return a.service.Admin.ActOnMessage(ctx, &adminpb.ActionRequest{Token: c.token, MessageId: in.ID, Action: in.Body.Action, Reason: in.Body.Reason})
		})
	route(a, a.operation("POST /messages/{id}/redeliver", "redeliverMessage", "Deliver a done message again"), decodeReceipt,
		func(ctx context.Context, c call, in *struct {
			ByID
			Body redelivery
		}) (*rmqpb.Receipt, error) {
			return a.service.Admin.ActOnMessage(ctx, &adminpb.ActionRequest{
				Token: c.token, MessageId: in.ID, Action: admin.ActionRedeliver, Inbox: in.Body.Inbox, Reason: in.Body.Reason,
			})
		})
	a.mountExport()
}

func (a *api) mountAction(action, summary string) {
	route(a, a.operation("POST /messages/{id}/"+action, action+"Message", summary), decodeReceipt,
		func(ctx context.Context, c call, in *struct {
			ByID
			Body *note
		}) (*rmqpb.Receipt, error) {
			return a.service.Admin.ActOnMessage(ctx, &adminpb.ActionRequest{Token: c.token, MessageId: in.ID, Action: action, Reason: orZero(in.Body).Reason})
		})
}

func (a *api) mountExport() {
	stream[admin.Exported](a, a.operation("GET /export", "exportMessages", "Stream the messages that match as JSON Lines"), (*backend.Client).Export)
}

// stream mounts an export.
func stream[Line, Filter any](a *api, op huma.Operation, export func(*backend.Client, context.Context, http.ResponseWriter, string, Filter) error) {
	op.Responses["200"] = &huma.Response{
		Description: "One item a line. A failure on the way breaks the connection.",
		Content:     content[Line](a, backend.JSONLines),
	}
	huma.Register(a.huma, op, func(ctx context.Context, in *Filter) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(stream huma.Context) {
			_, w := humago.Unwrap(stream)
			if err := export(a.service, ctx, w, callOf(ctx).token, *in); err != nil {
				a.refuse(ctx, w, err)
			}
		}}, nil
	})
}
