package admin

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// Package bulk checks the permissions of these calls.

// CountJob implements AdminService.
func (h *Handler) CountJob(ctx context.Context, r *adminpb.BulkRequest) (*adminpb.BulkCount, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (_ *adminpb.BulkCount, err error) {
		if r.Reason, err = operatorReason(r.Reason); err != nil {
			return nil, err
		}
		return h.jobs.Count(ctx, caller, r)
	})
}

// StartJob implements AdminService.
func (h *Handler) StartJob(ctx context.Context, r *adminpb.BulkRequest) (*adminpb.Job, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (_ *adminpb.Job, err error) {
		if r.Reason, err = operatorReason(r.Reason); err != nil {
			return nil, err
		}
		return h.jobs.Start(ctx, caller, r)
	})
}

// ListJobs implements AdminService.
func (h *Handler) ListJobs(ctx context.Context, r *adminpb.PageRequest) (*adminpb.JobPage, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.JobPage, error) {
		limit, err := pageSize(r.Cursor, r.Limit, spec.MaxItems)
		if err != nil {
			return nil, err
		}
		return h.jobs.List(ctx, caller, r.Cursor, limit)
	})
}

// GetJob implements AdminService.
func (h *Handler) GetJob(ctx context.Context, r *adminpb.JobRequest) (*adminpb.Job, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Job, error) {
		return h.jobs.Get(ctx, caller, r.JobId)
	})
}

// StopJob implements AdminService.
func (h *Handler) StopJob(ctx context.Context, r *adminpb.JobRequest) (*adminpb.Job, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Job, error) {
		return h.jobs.Stop(ctx, caller, r.JobId)
	})
}
