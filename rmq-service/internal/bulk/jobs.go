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
	"fmt"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/jobs"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/browse"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
)

// Request is what an operator asks for.
type Request struct {
	Action string       `json:"action"`
	Filter admin.Filter `json:"-"`
	// Limit is the most messages to try, and Rate how many a second. 0 means no limit.
	Limit  int64   `json:"limit,omitempty"`
	Rate   float64 `json:"rate,omitempty"`
	Reason string  `json:"reason,omitempty"`
	// AsOf is when the operator counted. Messages that arrived or changed later are left alone. 0 means now.
	AsOf int64 `json:"-"`
}

// order is a request as it is stored, with its creator's scope.
type order struct {
	Request
	Query browse.Query `json:"query"`
	Total admin.Count  `json:"total"`
}

// Jobs starts, reports on and runs jobs. Any number of replicas may share them.
type Jobs struct {
	store     *dal.Store
	jobs      *jobs.Store
	committer *commit.Committer
	auth      *access.Authenticator
	faults    *fault.Log
	wake      chan struct{}
}

// New returns Jobs. None advances on this replica until Run is called.
func New(store *dal.Store, committer *commit.Committer, auth *access.Authenticator, faults *fault.Log) *Jobs {
	return &Jobs{store: store, jobs: jobs.New(store.DB()), committer: committer, auth: auth, faults: faults, wake: make(chan struct{}, 1)}
}

// Count returns how many messages Start would try, and the AsOf that holds it to them.
func (j *Jobs) Count(ctx context.Context, caller *access.Principal, r Request) (admin.BulkCount, error) {
	o, err := j.prepare(ctx, caller, r, j.store.Now())
	return admin.BulkCount{Count: o.Total, AsOf: wire.DecodeTime(o.Query.AsOf)}, err
}

// Start stores a job for the messages that match, and have not changed since r.AsOf.
func (j *Jobs) Start(ctx context.Context, caller *access.Principal, r Request) (admin.Job, error) {
	now := j.store.Now()
	o, err := j.prepare(ctx, caller, r, now)
	if err != nil {
		return admin.Job{}, err
	}
	// No step runs at AsOf itself, or its own changes would pass the guard a second time.
	job := &jobs.Job{ID: spec.NewID(), State: spec.JobRunning, DueAt: now + 1, CreatedBy: caller.Name, CreatedAt: now, Progress: encode(progress{})}
	job.Request = encode(o)
	detail := fmt.Sprintf("%s of %s messages matching %s", r.Action, o.Total, o.Query)
	if r.Reason != "" {
		detail += ": " + r.Reason
	}
	if err := j.jobs.Add(ctx, job, j.auth.Entry(caller, "job.start", job.ID, detail)); err != nil {
		return admin.Job{}, err
	}
	select {
	case j.wake <- struct{}{}:
	default:
	}
	return describe(job, o), nil
}

func (j *Jobs) prepare(ctx context.Context, caller *access.Principal, r Request, now int64) (order, error) {
	o := order{Request: r}
	scope, err := caller.Scope(spec.Operate)
	if err = cmp.Or(err, r.validate()); err != nil {
		return o, err
	}
	if o.Query, err = browse.NewQuery(r.Filter, scope); err != nil {
		return o, err
	}
	o.Query.WithoutCalledOff = r.Action == admin.BulkReplay
	if r.Filter.State == "" {
		o.Query.States = slices.DeleteFunc(admin.BulkStates(r.Action), func(state spec.State) bool {
			return state == spec.Discarded || !slices.Contains(o.Query.States, state)
		})
	}
	if len(o.Query.States) == 0 {
		return o, spec.Invalid.Fieldf("reason_group", "selects dead messages, which %s does not take", r.Action)
	}
	if err := o.Query.CheckDeclared(ctx, j.store); err != nil {
		return o, err
	}
	o.Query.AsOf = min(r.AsOf, now) // the clock of the replica that counted may be ahead
	o.Total, err = browse.Count(ctx, j.store, o.Query)
	o.Query.AsOf = cmp.Or(o.Query.AsOf, now)
	if r.Limit > 0 && o.Total.Value >= r.Limit {
		o.Total = admin.Count{Value: r.Limit}
	}
	return o, err
}

func (r Request) validate() error {
	switch states := admin.BulkStates(r.Action); {
	case states == nil:
		return spec.Invalid.Fieldf("action", "must be replay, retry, recheck or discard")
	case r.Filter.State != "" && !slices.Contains(states, r.Filter.State):
		return spec.Invalid.Fieldf("state", "must be one of %v to %s, or be left out", states, r.Action)
	case r.AsOf < 0:
		return spec.Invalid.Fieldf("as_of", "must be the time that a count returned")
	case r.Limit < 0:
		return spec.Invalid.Fieldf("limit", "must not be negative; 0 means all")
	case r.Rate != 0 && !(r.Rate >= spec.MinRate && r.Rate <= spec.MaxRate): // written so that NaN fails
		return spec.Invalid.Fieldf("rate", "must be between %v and %d messages a second, or 0 for no limit", spec.MinRate, spec.MaxRate)
	}
	return nil
}

// Get returns a job that the caller may see.
func (j *Jobs) Get(ctx context.Context, caller *access.Principal, id string) (admin.Job, error) {
	job, o, err := j.load(ctx, caller, id, spec.Read, spec.Operate)
	if err != nil {
		return admin.Job{}, err
	}
	return describe(job, o), nil
}

// List returns the jobs that the caller may see among the next limit, newest first, and the id to go on from.
func (j *Jobs) List(ctx context.Context, caller *access.Principal, beforeID string, limit int) (page admin.Page[admin.Job], err error) {
	if err := caller.HasAny(spec.Read, spec.Operate); err != nil {
		return page, err
	}
	jobs, err := j.jobs.List(ctx, beforeID, limit+1)
	if len(jobs) > limit {
		jobs, page.NextCursor = jobs[:limit], jobs[limit-1].ID
	}
	for _, job := range jobs {
		var o order
		if json.Unmarshal(job.Request, &o) == nil && o.within(caller, spec.Read, spec.Operate) {
			page.Items = append(page.Items, describe(job, o))
		}
	}
	return page, err
}

// Stop ends a job after the step that is under way. A job that has ended stays as it is.
func (j *Jobs) Stop(ctx context.Context, caller *access.Principal, id string) (admin.Job, error) {
	if _, _, err := j.load(ctx, caller, id, spec.Operate); err != nil {
		return admin.Job{}, err
	}
	stopped, err := j.jobs.End(ctx, id, spec.JobStopped, j.store.Now())
	if err != nil {
		return admin.Job{}, err
	}
	if stopped {
		j.auth.Audit(ctx, caller, "job.stop", id, "")
	}
	return j.Get(ctx, caller, id)
}

func (j *Jobs) load(ctx context.Context, caller *access.Principal, id string, anyOf ...spec.Permission) (*jobs.Job, order, error) {
	var o order
	if err := cmp.Or(caller.HasAny(anyOf...), spec.ValidateID(id)); err != nil {
		return nil, o, err
	}
	job, err := j.jobs.Get(ctx, id)
	if err == nil {
		err = json.Unmarshal(job.Request, &o)
	}
	if err == nil && !o.within(caller, anyOf...) {
		err = spec.Forbidden.Errorf("%s lacks the %s permission for some of the queues of job %q", caller.Name, anyOf[0], id)
	}
	return job, o, err
}

// within reports whether the caller holds one of the permissions for all that the job may touch.
func (o order) within(caller *access.Principal, anyOf ...spec.Permission) bool {
	reach := o.Query.Scope.Patterns
	if name := o.Query.Destination(); name != "" || len(reach) == 0 {
		reach = []string{cmp.Or(name, "*")}
	}
	return !slices.ContainsFunc(reach, func(pattern string) bool { return caller.CanAny(pattern, anyOf...) != nil })
}

func describe(job *jobs.Job, o order) admin.Job {
	return admin.Job{
		ID: job.ID, Action: o.Action, Filter: o.Query.Filter, Limit: o.Limit, Rate: o.Rate, Reason: o.Reason,
		State: job.State, Total: o.Total, Changed: job.Changed, Skipped: job.Skipped, Error: job.Remark,
		CreatedBy: job.CreatedBy, CreatedAt: wire.DecodeTime(job.CreatedAt), FinishedAt: wire.DecodeTime(job.FinishedAt),
	}
}

func encode[T order | progress](value T) []byte {
	encoded, _ := json.Marshal(value) // validated values always encode
	return encoded
}
