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
	// Query has the creator's scope, and the time after which a message that arrives or changes is left alone.
	Query browse.Query  `json:"query"`
	Total adminpb.Count `json:"total"`
}

// newRequest checks what a caller asks for, and counts the messages.
func newRequest(ctx context.Context, store *dal.Store, caller *access.Principal, asked *adminpb.BulkRequest, now int64) (request, error) {
	r := request{Action: asked.Action, Limit: asked.Limit, Rate: asked.Rate, Reason: asked.Reason}
	filter := admin.DecodeFilter(asked.Filter)
	scope, err := caller.Scope(spec.Operate)
	if err = cmp.Or(err, validate(asked, filter.State)); err != nil {
		return r, err
	}
	if r.Query, err = browse.NewQuery(filter, scope); err != nil {
		return r, err
	}
	if filter.State == "" {
		r.Query.States = slices.DeleteFunc(admin.BulkStates(r.Action), func(state spec.State) bool {
			return state == spec.Discarded || !slices.Contains(r.Query.States, state)
		})
	}
	if len(r.Query.States) == 0 {
		return r, spec.Invalid.Fieldf("reason_group", "selects dead messages, which %s does not take", r.Action)
	}
	if err := r.Query.CheckDeclared(ctx, store); err != nil {
		return r, err
	}
	r.Query.AsOf = min(asked.AsOf, now) // the clock of the replica that counted may be ahead
	r.Total, err = browse.Count(ctx, store, r.messages())
	r.Query.AsOf = cmp.Or(r.Query.AsOf, now)
	if r.Limit > 0 && r.Total.Value >= r.Limit {
		r.Total = adminpb.Count{Value: r.Limit}
	}
	return r, err
}

func validate(r *adminpb.BulkRequest, state spec.State) error {
	switch states := admin.BulkStates(r.Action); {
	case states == nil:
		return spec.Invalid.Fieldf("action", "must be replay, retry, recheck or discard")
	case state != "" && !slices.Contains(states, state):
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

// messages selects what the job acts on. A replay leaves out the messages that their producers called off.
func (r request) messages() browse.Query {
	q := r.Query
	q.WithoutCalledOff = r.Action == admin.BulkReplay
	return q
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
	}
	return 0, spec.Invalid.Errorf("this release does not know the action %q", r.Action)
}

// within reports whether the caller holds one of the permissions for all that the job may touch.
func (r request) within(caller *access.Principal, anyOf ...spec.Permission) bool {
	reach := r.Query.Scope.Patterns
	if name := r.Query.Destination(); name != "" || len(reach) == 0 {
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
	if r.Limit > 0 {
		text += fmt.Sprintf(", at most %d", r.Limit)
	}
	if r.Reason != "" {
		text += ": " + r.Reason
	}
	return text
}
