package admin

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/bulk"
)

// Package bulk checks the permissions of these calls.

// CountJob implements AdminService.
func (h *Handler) CountJob(ctx context.Context, r *adminpb.BulkRequest) (*adminpb.BulkCount, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.BulkCount, error) {
		request, err := decodeBulk(r)
		if err != nil {
			return nil, err
		}
		count, err := h.jobs.Count(ctx, caller, request)
		return &adminpb.BulkCount{Count: encodeCount(count.Count), AsOf: wire.EncodeTime(count.AsOf)}, err
	})
}

// StartJob implements AdminService.
func (h *Handler) StartJob(ctx context.Context, r *adminpb.BulkRequest) (*adminpb.Job, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Job, error) {
		request, err := decodeBulk(r)
		if err != nil {
			return nil, err
		}
		job, err := h.jobs.Start(ctx, caller, request)
		return encodeJob(job), err
	})
}

// ListJobs implements AdminService.
func (h *Handler) ListJobs(ctx context.Context, r *adminpb.PageRequest) (*adminpb.JobPage, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.JobPage, error) {
		limit, err := pageSize(r.Cursor, r.Limit, spec.MaxItems)
		if err != nil {
			return nil, err
		}
		page, err := h.jobs.List(ctx, caller, r.Cursor, limit)
		return &adminpb.JobPage{Items: slice.Map(page.Items, encodeJob), NextCursor: page.NextCursor}, err
	})
}

// GetJob implements AdminService.
func (h *Handler) GetJob(ctx context.Context, r *adminpb.JobRequest) (*adminpb.Job, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Job, error) {
		job, err := h.jobs.Get(ctx, caller, r.JobId)
		return encodeJob(job), err
	})
}

// StopJob implements AdminService.
func (h *Handler) StopJob(ctx context.Context, r *adminpb.JobRequest) (*adminpb.Job, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*adminpb.Job, error) {
		job, err := h.jobs.Stop(ctx, caller, r.JobId)
		return encodeJob(job), err
	})
}

func decodeBulk(r *adminpb.BulkRequest) (bulk.Request, error) {
	reason, err := operatorReason(r.Reason)
	return bulk.Request{Action: r.Action, Filter: admin.DecodeFilter(r.Filter), Limit: r.Limit, Rate: r.Rate, Reason: reason, AsOf: r.AsOf}, err
}

func encodeJob(j admin.Job) *adminpb.Job {
	return &adminpb.Job{
		Id: j.ID, Action: j.Action, Filter: j.Filter.Encode(), Limit: j.Limit, Rate: j.Rate, Reason: j.Reason,
		State: j.State, Total: encodeCount(j.Total), Changed: j.Changed, Skipped: j.Skipped, Error: j.Error,
		CreatedBy: j.CreatedBy, CreatedAt: wire.EncodeTime(j.CreatedAt), FinishedAt: wire.EncodeTime(j.FinishedAt),
	}
}

func encodeCount(c admin.Count) *adminpb.Count {
	return &adminpb.Count{Value: c.Value, Capped: c.Capped}
}
