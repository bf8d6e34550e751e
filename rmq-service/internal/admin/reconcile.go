package admin

import (
	"context"

	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/reconcile"
)

// reconciling serves a call with its checked scope, and the position of its cursor.
func reconciling[Reply any](ctx context.Context, h *Handler, r *adminpb.ReconcileRequest,
	call func(context.Context, *access.Principal, *reconcile.Scope, lists.Position) (*Reply, error),
) (*Reply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*Reply, error) {
		scope, err := reconcile.Open(ctx, h.store, caller, r)
		if err != nil {
			return nil, err
		}
		after, err := parseCursor(r.Cursor)
		if err != nil {
			return nil, err
		}
		return call(ctx, caller, scope, after)
	})
}

// StartReconciliation implements AdminService.
func (h *Handler) StartReconciliation(ctx context.Context, r *adminpb.ReconcileRequest) (*adminpb.ReconcileStart, error) {
	return reconciling(ctx, h, r, func(ctx context.Context, caller *access.Principal, s *reconcile.Scope, _ lists.Position) (*adminpb.ReconcileStart, error) {
		if err := h.auth.Audit(ctx, h.auth.Entry(caller, "message.reconcile", s.Destination(), s.String()).In(s.Destination())); err != nil {
			return nil, err
		}
		return s.Start(ctx)
	})
}

// FindFates implements AdminService.
func (h *Handler) FindFates(ctx context.Context, r *adminpb.ReconcileRequest) (*adminpb.FatePage, error) {
	return reconciling(ctx, h, r, func(ctx context.Context, _ *access.Principal, s *reconcile.Scope, _ lists.Position) (*adminpb.FatePage, error) {
		return s.FindFates(ctx, r.Entries)
	})
}

// ScanPeriod implements AdminService.
func (h *Handler) ScanPeriod(ctx context.Context, r *adminpb.ReconcileRequest) (*adminpb.FatePage, error) {
	return reconciling(ctx, h, r, func(ctx context.Context, _ *access.Principal, s *reconcile.Scope, after lists.Position) (*adminpb.FatePage, error) {
		page, next, err := s.ScanPeriod(ctx, after)
		if err == nil {
			page.NextCursor = cursorAt(next)
		}
		return page, err
	})
}

// FindLosses implements AdminService.
func (h *Handler) FindLosses(ctx context.Context, r *adminpb.ReconcileRequest) (*adminpb.LossPage, error) {
	return reconciling(ctx, h, r, func(ctx context.Context, _ *access.Principal, s *reconcile.Scope, after lists.Position) (*adminpb.LossPage, error) {
		losses, next, err := s.FindLosses(ctx, after.CreatedAt)
		return &adminpb.LossPage{Items: losses, NextCursor: cursorAt(lists.Position{CreatedAt: next})}, err
	})
}
