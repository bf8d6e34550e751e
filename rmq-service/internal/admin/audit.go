package admin

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// ListAudit implements AdminService.
func (h *Handler) ListAudit(ctx context.Context, r *adminpb.AuditRequest) (*adminpb.AuditPage, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.AuditPage, error) {
		limit, err := pageSize(r.Cursor, r.Limit, spec.MaxItems)
		filter := admin.DecodeAuditFilter(r)
		if err = cmp.Or(caller.Can(spec.Audit, "*"), err, filter.Validate()); err != nil {
			return nil, err
		}
		if r.ForExport && r.Cursor == "" {
			detail, _ := json.Marshal(filter) // a validated filter always encodes
			if err := h.auth.Audit(ctx, h.auth.Entry(caller, "audit.export", "", string(detail))); err != nil {
				return nil, err
			}
		}
		entries, err := h.auth.AuditLog(ctx, caller, audit.Query{
			Actor: r.Actor, Action: r.Action, Target: r.Target, Queue: r.Queue, From: r.AtFrom, To: r.AtTo,
			WithBulk: r.ForExport, BeforeID: r.Cursor, Limit: limit + 1,
		})
		page, bytesLeft := &adminpb.AuditPage{}, pageBytes
		for i, e := range entries {
			if i == limit || bytesLeft <= 0 {
				page.NextCursor = entries[i-1].ID
				break
			}
			entry := &adminpb.AuditEntry{At: e.At, Actor: e.Actor, Action: e.Action, Target: e.Target, Detail: e.Detail, Queue: e.Queue}
			page.Items, bytesLeft = append(page.Items, entry), bytesLeft-entry.BLength()
		}
		return page, err
	})
}
