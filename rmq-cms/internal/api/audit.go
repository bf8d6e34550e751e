package api

import (
	"context"

	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func (a *api) mountAudit() {
	list(a, a.operation("GET /audit", "listAudit", "Read the audit log, newest first"), admin.DecodeAuditEntry,
		func(ctx context.Context, c call, in *struct {
			Paging
			admin.AuditFilter
		}) (*adminpb.AuditPage, error) {
			return a.service.Admin.ListAudit(ctx, in.Request(c.token, in.Cursor, in.Limit))
		})
	route(a, a.operation("GET /audit/actions", "listAuditActions", "List the actions that the audit log records"),
		func(*adminpb.Identity) admin.Page[string] { return admin.Page[string]{Items: admin.AuditActions()} }, bare(a.service.Admin.WhoAmI))
	stream[admin.AuditEntry](a, a.operation("GET /audit/export", "exportAudit", "Stream the entries that match as JSON Lines, with each discard of a job"),
		(*backend.Client).ExportAudit)
}
