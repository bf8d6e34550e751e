package api

import (
	"context"
	"encoding/json"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

type newJob struct {
	Action  string       `json:"action" enum:"replay,retry,recheck,discard,redeliver,undo,backfill" doc:"undo needs filter.job, and backfill needs filter.topic and to_queue."`
	Filter  admin.Filter `json:"filter" doc:"An empty object selects every message that the action can take."`
	Limit   int64        `json:"limit,omitempty" doc:"Stop after this many messages."`
	Rate    float64      `json:"rate,omitempty" doc:"Messages a second."`
	Reason  string       `json:"reason,omitempty"`
	Inbox   string       `json:"inbox,omitempty" enum:"run,skip" doc:"Required to redeliver. With run, the effect happens again even if an inbox has recorded the message."`
	ToQueue string       `json:"to_queue,omitempty" doc:"The queue that a backfill gives the messages to."`
	AsOf    time.Time    `json:"as_of,omitzero" doc:"The as_of of a count. Messages that arrived or changed later are left alone. The default is now."`
	Counted int64        `json:"counted,omitempty" doc:"The value of that count. Those of its messages that have changed since are then reported as skipped."`
}

// bulk passes a job's description to a method.
func bulk[Answer any](method rpc[adminpb.BulkRequest, Answer]) func(context.Context, call, *struct{ Body newJob }) (Answer, error) {
	return func(ctx context.Context, c call, in *struct{ Body newJob }) (none Answer, err error) {
		if err := checkFilter(c.body); err != nil {
			return none, err
		}
		j := in.Body
		return method(ctx, &adminpb.BulkRequest{
			Token: c.token, Action: j.Action, Filter: j.Filter.Encode(), Limit: j.Limit, Rate: j.Rate, Reason: j.Reason, AsOf: wire.EncodeTime(j.AsOf),
			Inbox: j.Inbox, ToQueue: j.ToQueue, Counted: j.Counted,
		})
	}
}

// checkFilter refuses a condition that is empty or null, as from a script's unset variable. It would select every message.
func checkFilter(body []byte) error {
	var job struct {
		Filter map[string]json.RawMessage `json:"filter"`
	}
	if json.Unmarshal(body, &job) != nil {
		return spec.Invalid.Fieldf("filter", "must be an object")
	}
	for name, value := range job.Filter {
		if string(value) == `""` || string(value) == "null" {
			return errEmpty("filter." + name)
		}
	}
	return nil
}

func (a *api) mountJobs() {
	route(a, a.operation("POST /jobs/count", "countJob", "Count what a job would change, and change nothing"), admin.DecodeBulkCount, bulk(a.service.Admin.CountJob))
	route(a, a.operation("POST /jobs", "startJob", "Act on the messages that match, undo a discard or backfill a queue"), admin.DecodeJob, bulk(a.service.Admin.StartJob))
	list(a, a.operation("GET /jobs", "listJobs", "List jobs, newest first"), admin.DecodeJob, paged(a.service.Admin.ListJobs))
	route(a, a.operation("GET /jobs/{id}", "getJob", "See a job's progress"), admin.DecodeJob,
		func(ctx context.Context, c call, in *ByID) (*adminpb.Job, error) {
			return a.service.Admin.GetJob(ctx, &adminpb.JobRequest{Token: c.token, JobId: in.ID})
		})
	route(a, a.operation("POST /jobs/{id}/stop", "stopJob", "Stop a job"), admin.DecodeJob,
		func(ctx context.Context, c call, in *ByID) (*adminpb.Job, error) {
			return a.service.Admin.StopJob(ctx, &adminpb.JobRequest{Token: c.token, JobId: in.ID})
		})
}
