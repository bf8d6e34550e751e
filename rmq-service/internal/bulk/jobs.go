// Package bulk applies an operator's action to many messages, as a stored job.
//
// A job advances in steps. A replica claims a step by storing the ids that it is about to change,
// under a lease, and ends it by storing the counts. If it dies in between, another repeats the step:
// each op is guarded by the job's start, so a message that was changed already is left alone.
package bulk

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/jobs"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
)

// Jobs starts, reports on and runs jobs. Any number of replicas may share them.
type Jobs struct {
	store     *dal.Store
	jobs      *jobs.Store
	committer *commit.Committer
	auth      *access.Authenticator
	faults    *fault.Log
	wake      chan struct{}
	// sorted holds, by job, what its last step here read ahead. Only Advance uses it.
	sorted map[string]sortedIDs
}

// New returns Jobs. None advances on this replica until Run is called.
func New(store *dal.Store, committer *commit.Committer, auth *access.Authenticator, faults *fault.Log) *Jobs {
	return &Jobs{store: store, jobs: jobs.New(store.DB()), committer: committer, auth: auth, faults: faults, wake: make(chan struct{}, 1), sorted: map[string]sortedIDs{}}
}

// Count returns how many messages Start would try, and the AsOf that holds it to them.
func (j *Jobs) Count(ctx context.Context, caller *access.Principal, asked *adminpb.BulkRequest) (*adminpb.BulkCount, error) {
	r, err := j.newRequest(ctx, caller, asked, j.store.Now())
	count, place := &adminpb.BulkCount{Count: &r.Total, AsOf: r.Query.AsOf}, r.Query.Place()
	if err != nil || place.Name == "" || (r.Action != admin.BulkBackfill && r.Action != admin.BulkRedeliver) {
		return count, err
	}
	keptFrom, err := j.store.KeptFrom(ctx, []dal.Place{place})
	if f := r.Query.Filter; keptFrom[place] > max(wire.EncodeTime(f.From), 0) {
		count.KeptFrom = keptFrom[place]
	}
	return count, err
}

// Start stores a job for the messages that match, and have not changed since the request's AsOf.
func (j *Jobs) Start(ctx context.Context, caller *access.Principal, asked *adminpb.BulkRequest) (*adminpb.Job, error) {
	now := j.store.Now()
	r, err := j.newRequest(ctx, caller, asked, now)
	if err = cmp.Or(err, r.validateStart()); err != nil {
		return nil, err
	}
	job := &jobs.Job{
		ID: spec.NewID(), State: spec.JobRunning, CreatedBy: caller.Name, CreatedAt: now, Request: encode(r), Progress: encode(progress{}),
		DueAt: now + 1, // no step runs at AsOf itself, or its own changes would pass the guard a second time
	}
	if err := j.jobs.Add(ctx, job, j.auth.Entry(caller, "job.start", job.ID, r.String()).In(r.destination())); err != nil {
		return nil, err
	}
	select {
	case j.wake <- struct{}{}:
	default:
	}
	return describe(caller, job, r), nil
}

// Get returns a job that the caller may see.
func (j *Jobs) Get(ctx context.Context, caller *access.Principal, id string) (*adminpb.Job, error) {
	return j.get(ctx, caller, id, spec.Read, spec.Operate)
}

// List returns the jobs that the caller may see among the next limit, newest first, and the id to go on from.
func (j *Jobs) List(ctx context.Context, caller *access.Principal, beforeID string, limit int) (*adminpb.JobPage, error) {
	if err := caller.HasAny(spec.Read, spec.Operate); err != nil {
		return nil, err
	}
	page := &adminpb.JobPage{}
	rows, err := j.jobs.List(ctx, beforeID, limit+1)
	if len(rows) > limit {
		rows, page.NextCursor = rows[:limit], rows[limit-1].ID
	}
	for _, job := range rows {
		var r request
		if json.Unmarshal(job.Request, &r) == nil && r.within(caller, spec.Read, spec.Operate) {
			page.Items = append(page.Items, describe(caller, job, r))
		}
	}
	return page, err
}

// Stop ends a job after the step that is under way. A job that has ended stays as it is.
func (j *Jobs) Stop(ctx context.Context, caller *access.Principal, id string) (*adminpb.Job, error) {
	if _, err := j.get(ctx, caller, id, spec.Operate); err != nil {
		return nil, err
	}
	if err := j.jobs.End(ctx, id, spec.JobStopped, j.store.Now(), j.auth.Entry(caller, "job.stop", id, "")); err != nil {
		return nil, err
	}
	return j.Get(ctx, caller, id)
}

func (j *Jobs) get(ctx context.Context, caller *access.Principal, id string, anyOf ...spec.Permission) (*adminpb.Job, error) {
	if err := cmp.Or(caller.HasAny(anyOf...), spec.ValidateID(id)); err != nil {
		return nil, err
	}
	job, err := j.jobs.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	var r request
	if err := json.Unmarshal(job.Request, &r); err != nil {
		return nil, err
	}
	if !r.within(caller, anyOf...) {
		return nil, spec.Forbidden.Errorf("%s lacks the %s permission for some of the queues of job %q", caller.Name, anyOf[0], id)
	}
	return describe(caller, job, r), nil
}

func describe(caller *access.Principal, job *jobs.Job, r request) *adminpb.Job {
	var p progress
	_ = json.Unmarshal(job.Progress, &p) // a list does not read it
	if tried := job.Changed + job.Skipped; tried > r.Total.Value || job.State == spec.JobDone {
		r.Total = adminpb.Count{Value: tried, Capped: job.State != spec.JobDone}
	}
	filter := r.Query.Filter
	filter.WithoutDeliveries = filter.Topic != "" && !r.Query.Deliveries // as in every job of format 1
	return &adminpb.Job{
		Id: job.ID, Action: r.Action, Filter: filter.Encode(), Limit: r.Limit, Rate: r.Rate, Reason: r.Reason, Inbox: r.Inbox, ToQueue: r.ToQueue,
		State: job.State, Total: &r.Total, Changed: job.Changed, Skipped: job.Skipped, Skips: p.Skips, Error: job.Remark,
		CreatedBy: job.CreatedBy, CreatedAt: job.CreatedAt, FinishedAt: job.FinishedAt, MayOperate: r.within(caller, spec.Operate),
		States: slice.Map(r.Query.States, func(s spec.State) string { return string(s) }), Patterns: r.Query.Scope.Patterns, AsOf: r.Query.AsOf,
	}
}

func encode[T request | progress](value T) []byte {
	encoded, _ := json.Marshal(value) // validated values always encode
	return encoded
}
