package bulk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/browse"
)

// request is what a job is to do. Its JSON is stored in the job's row, and never changes.
type request struct {
	Action string `json:"action"`
	// Limit is the most messages to try, and Rate how many a second. 0 means no limit.
	Limit  int64   `json:"limit,omitempty"`
	Rate   float64 `json:"rate,omitempty"`
	Reason string  `json:"reason,omitempty"`
	// Inbox is the choice of a redelivery, and ToQueue the subscriber of a backfill.
	Inbox   string `json:"inbox,omitempty"`
	ToQueue string `json:"to_queue,omitempty"`
	// ResolvesDead is set on a backfill whose creator may operate its topic.
	ResolvesDead bool `json:"resolves_dead,omitempty"`
	// Query has the creator's scope, and the time after which a message that arrives or changes is left alone.
	Query browse.Query  `json:"query"`
	Total adminpb.Count `json:"total"`
}

// newRequest checks what a caller asks for, and counts the messages.
func (j *Jobs) newRequest(ctx context.Context, caller *access.Principal, asked *adminpb.BulkRequest, now int64) (request, error) {
	r := request{Action: asked.Action, Limit: asked.Limit, Rate: asked.Rate, Reason: asked.Reason, Inbox: asked.Inbox, ToQueue: asked.ToQueue}
	filter := admin.DecodeFilter(asked.Filter)
	scope, err := caller.Scope(spec.Operate)
	if err = cmp.Or(err, validate(asked, filter.State)); err != nil {
		return r, err
	}
	switch r.Action {
	case admin.BulkUndo:
		err = j.admitUndo(ctx, caller, &filter)
	case admin.BulkBackfill:
		r.ResolvesDead, filter.WithoutDeliveries = caller.Covers(spec.Operate, filter.Topic), true
		scope.Patterns, err = []string{filter.Topic}, j.admitBackfill(ctx, caller, filter.Topic, r.ToQueue)
	}
	if err != nil {
		return r, err
	}
	if r.Query, err = browse.NewQuery(filter, scope); err != nil {
		return r, err
	}
	if filter.State == "" {
		r.Query.States = slices.DeleteFunc(admin.BulkStates(r.Action), func(state spec.State) bool {
			return (state == spec.Discarded && r.Action == admin.BulkReplay) || !slices.Contains(r.Query.States, state)
		})
	}
	if len(r.Query.States) == 0 {
		return r, spec.Invalid.Fieldf("reason_group", "selects dead messages, which %s does not take", r.Action)
	}
	if err := r.Query.CheckNames(ctx, j.store); err != nil {
		return r, err
	}
	r.Query.AsOf = min(asked.AsOf, now) // the clock of the replica that counted may be ahead
	r.Total, err = browse.Count(ctx, j.store, r.messages())
	r.Query.AsOf, r.Total.Value = cmp.Or(r.Query.AsOf, now), max(r.Total.Value, asked.Counted)
	if r.Limit > 0 && r.Total.Value >= r.Limit {
		r.Total = adminpb.Count{Value: r.Limit}
	}
	return r, err
}

func validate(r *adminpb.BulkRequest, state spec.State) error {
	switch states := admin.BulkStates(r.Action); {
	case states == nil:
		return spec.Invalid.Fieldf("action", "must be replay, retry, recheck, discard, redeliver, undo or backfill")
	case (r.ToQueue != "") != (r.Action == admin.BulkBackfill):
		return spec.Invalid.Fieldf("to_queue", "is required to backfill, and goes with no other action")
	case state != "" && !slices.Contains(states, state):
		return spec.Invalid.Fieldf("state", "must be one of %v to %s, or be left out", states, r.Action)
	case r.AsOf < 0:
		return spec.Invalid.Fieldf("as_of", "must be the time that a count returned")
	case r.Counted < 0, r.Counted > 0 && r.AsOf == 0:
		return spec.Invalid.Fieldf("counted", "must be the value that a count returned, together with its time")
	case r.Limit < 0:
		return spec.Invalid.Fieldf("limit", "must not be negative; 0 means all")
	case r.Rate != 0 && !(r.Rate >= spec.MinRate && r.Rate <= spec.MaxRate): // written so that NaN fails
		return spec.Invalid.Fieldf("rate", "must be between %v and %d messages a second, or 0 for no limit", spec.MinRate, spec.MaxRate)
	case r.Inbox == "": // a count needs none
		return nil
	}
	return admin.ValidateInbox(r.Action == admin.BulkRedeliver, r.Inbox)
}

// validateStart adds what a count does not need.
func (r request) validateStart() error {
	if f := r.Query.Filter; r.Inbox == admin.InboxRun && f.ChangedTo.IsZero() && f.ID == "" && f.Key == "" && f.Job == "" {
		return spec.Invalid.Fieldf("changed_to", "is required to run messages again: give the time of the fix, so that what was handled since has no second effect")
	}
	return admin.ValidateInbox(r.Action == admin.BulkRedeliver, r.Inbox)
}

// admitUndo narrows the filter to the destination of the job that it names, which decides who sees the undo.
func (j *Jobs) admitUndo(ctx context.Context, caller *access.Principal, filter *admin.Filter) error {
	if filter.Job == "" {
		return spec.Invalid.Fieldf("job", "is required to undo: name the job that discarded the messages")
	}
	job, err := j.get(ctx, caller, filter.Job, spec.Operate)
	switch {
	case err != nil:
		return err
	case job.Action != admin.BulkDiscard:
		return spec.Invalid.Fieldf("job", "is a %s, and only a discard can be undone", job.Action)
	case job.State == spec.JobRunning:
		return spec.Conflict.Errorf("job %q is still running; stop it first", job.Id)
	case filter.Queue == "" && filter.Topic == "":
		filter.Queue, filter.Topic, filter.WithoutDeliveries = job.Filter.Queue, job.Filter.Topic, job.Filter.WithoutDeliveries
	}
	return nil
}

// admitBackfill asks for a right to the topic too, because the queue gets its past bodies.
func (j *Jobs) admitBackfill(ctx context.Context, caller *access.Principal, topic, queue string) error {
	if err := cmp.Or(spec.ValidateName("topic", topic), spec.ValidateName("to_queue", queue)); err != nil {
		return err
	}
	if err := cmp.Or(caller.Can(spec.Operate, queue), caller.CanAny(topic, spec.Subscribe, spec.Operate)); err != nil {
		return err
	}
	catalog, err := j.store.Reload(ctx)
	switch {
	case err != nil:
		return err
	case catalog.Topics[topic] == nil:
		return dal.Undeclared(dal.KindTopic, topic)
	case catalog.Queues[queue] == nil:
		return dal.Undeclared(dal.KindQueue, queue)
	case !slices.ContainsFunc(catalog.Topics[topic].Bindings, func(b spec.Binding) bool { return b.Queue == queue }):
		return spec.Conflict.Errorf("topic %q has no binding for queue %q; bind it first", topic, queue)
	}
	return nil
}

// messages selects what the job acts on. Nothing brings back in bulk what a producer called off.
func (r request) messages() browse.Query {
	q := r.Query
	q.AsJobLeft, q.Subscriber = r.Action == admin.BulkUndo, r.ToQueue
	switch {
	case slices.Contains(q.States, spec.Discarded):
		q.Without = dal.Withdrawn
	case r.Action == admin.BulkRedeliver:
		q.Without = dal.CallsOff
	}
	return q
}

// destination is the one queue or topic that the job is about, or "".
func (r request) destination() string { return cmp.Or(r.ToQueue, r.Query.Destination()) }

// joinsChains reports whether the job can add messages to key chains, and so must keep the order of their confirms.
func (r request) joinsChains() bool {
	return slices.Contains([]string{admin.BulkReplay, admin.BulkRedeliver, admin.BulkUndo, admin.BulkBackfill}, r.Action)
}

// verb returns what the job does to each message.
func (r request) verb() (dal.Verb, error) {
	switch r.Action {
	case admin.BulkReplay, admin.BulkRetry:
		return dal.Resend, nil
	case admin.BulkRecheck:
		return dal.Recheck, nil
	case admin.BulkDiscard:
		return dal.Discard, nil
	case admin.BulkRedeliver:
		return dal.Redeliver, nil
	case admin.BulkUndo:
		return dal.Restore, nil
	case admin.BulkBackfill:
		return dal.Backfill, nil
	}
	return 0, spec.Invalid.Errorf("this release does not know the action %q", r.Action)
}

// within reports whether the caller holds one of the permissions for all that the job may touch.
func (r request) within(caller *access.Principal, anyOf ...spec.Permission) bool {
	reach := r.Query.Scope.Patterns
	if name := cmp.Or(r.ToQueue, r.Query.Confined()); name != "" || len(reach) == 0 {
		reach = []string{cmp.Or(name, "*")}
	}
	return !slices.ContainsFunc(reach, func(pattern string) bool { return caller.CanAny(pattern, anyOf...) != nil })
}

// String words the request for the audit log.
func (r request) String() string {
	total := fmt.Sprint(r.Total.Value)
	if r.Total.Capped {
		total += "+"
	}
	text := fmt.Sprintf("%s of %s messages in the states %v matching %s, unchanged since %s",
		r.Action, total, r.Query.States, r.Query, time.UnixMilli(r.Query.AsOf).UTC().Format(time.RFC3339Nano))
	if r.ToQueue != "" {
		text += ", to queue " + r.ToQueue
	}
	if r.Inbox != "" {
		text += ", " + dal.InboxText(r.Inbox == admin.InboxRun)
	}
	if r.Limit > 0 {
		text += fmt.Sprintf(", at most %d", r.Limit)
	}
	if r.Reason != "" {
		text += ": " + r.Reason
	}
	return text
}
