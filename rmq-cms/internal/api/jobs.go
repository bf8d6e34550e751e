package api

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/admin"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/adminpb"
)

type newJob struct {
	Action string       `json:"action" enum:"replay,retry,recheck,discard"`
	Filter admin.Filter `json:"filter" doc:"An empty object selects every message that the action can take."`
	Limit  int64        `json:"limit,omitempty" doc:"Stop after this many messages."`
	Rate   float64      `json:"rate,omitempty" doc:"Messages a second."`
	Reason string       `json:"reason,omitempty"`
}

func (j *newJob) encode(c call) *adminpb.BulkRequest {
	return &adminpb.BulkRequest{Token: c.token, Action: j.Action, Filter: j.Filter.Encode(), Limit: j.Limit, Rate: j.Rate, Reason: j.Reason}
}

func (a *api) mountJobs() {
	route(a, a.operation("POST /jobs/count", "countJob", "Count what a job would change, and change nothing"), admin.DecodeCount,
		func(ctx context.Context, c call, in *struct{ Body newJob }) (*adminpb.Count, error) {
			return a.service.Admin.CountBulk(ctx, in.Body.encode(c))
		})
	route(a, a.operation("POST /jobs", "startJob", "Replay, retry, re-check or discard the messages that match"), admin.DecodeJob,
		func(ctx context.Context, c call, in *struct{ Body newJob }) (*adminpb.Job, error) {
			return a.service.Admin.StartBulk(ctx, in.Body.encode(c))
		})
	route(a, a.operation("GET /jobs", "listJobs", "List jobs, newest first"),
		func(p *adminpb.JobPage) admin.Page[admin.Job] {
			return admin.DecodePage(p.Items, p.NextCursor, admin.DecodeJob)
		}, paged(a.service.Admin.ListJobs))
	route(a, a.operation("GET /jobs/{id}", "getJob", "See a job's progress"), admin.DecodeJob,
		func(ctx context.Context, c call, in *ByID) (*adminpb.Job, error) {
			return a.service.Admin.GetJob(ctx, &adminpb.JobRequest{Token: c.token, JobId: in.ID})
		})
	route(a, a.operation("POST /jobs/{id}/stop", "stopJob", "Stop a job"), admin.DecodeJob,
		func(ctx context.Context, c call, in *ByID) (*adminpb.Job, error) {
			return a.service.Admin.StopJob(ctx, &adminpb.JobRequest{Token: c.token, JobId: in.ID})
		})
}
