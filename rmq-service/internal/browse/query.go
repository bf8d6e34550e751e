// Package browse finds, counts and groups stored messages for operators. Each call reads a
// bounded number of rows, however many are stored.
package browse

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// Query is a filter in the hands of one caller. A job stores it.
type Query struct {
	Filter admin.Filter `json:"filter"`
	// Scope is the queues and topics that the caller may see.
	Scope  admin.Grant  `json:"scope"`
	States []spec.State `json:"states"`
	// AsOf, if set, leaves out the messages that were stored, changed state or met an operator after it.
	AsOf int64 `json:"as_of,omitempty"`
	// WithoutCalledOff leaves out the messages that their producers called off.
	WithoutCalledOff bool `json:"-"`
}

// NewQuery validates a filter.
func NewQuery(f admin.Filter, scope admin.Grant) (Query, error) {
	q := Query{Filter: f, Scope: scope, States: spec.States()}
	if f.ReasonGroup != "" {
		q.States = []spec.State{spec.Dead}
	}
	if f.State != "" {
		q.States = []spec.State{f.State}
	}
	switch name := q.Destination(); {
	case f.State != "" && !slices.Contains(spec.States(), f.State):
		return q, spec.Invalid.Fieldf("state", "must be one of %v", spec.States())
	case f.Queue != "" && f.Topic != "":
		return q, spec.Invalid.Fieldf("topic", "cannot be set together with queue")
	case !inRange(f.From):
		return q, spec.Invalid.Fieldf("from", "must be between the years 1 and 9999")
	case !inRange(f.To):
		return q, spec.Invalid.Fieldf("to", "must be between the years 1 and 9999")
	case !f.From.IsZero() && !f.To.IsZero() && f.To.Before(f.From):
		return q, spec.Invalid.Fieldf("to", "must not be before from")
	case name != "" && !scope.Covers(name):
		return q, spec.Forbidden.Errorf("the caller lacks the %s permission for %.120q", scope.Permission, name)
	}
	return q, cmp.Or(
		spec.ValidateLine("id", f.ID, spec.MaxID),
		spec.ValidateLine("key", f.Key, spec.MaxKey),
		spec.ValidateLine("queue", f.Queue, spec.MaxName),
		spec.ValidateLine("topic", f.Topic, spec.MaxName),
		spec.ValidateLine("reason_group", f.ReasonGroup, spec.MaxReason),
	)
}

// CheckDeclared refuses a queue or topic that was never declared, since a mistyped name would look like one with
// no messages. NewQuery has refused the names that the caller may not know of.
func (q Query) CheckDeclared(ctx context.Context, store *dal.Store) error {
	name, kind := q.Destination(), dal.KindQueue
	if name == "" {
		return nil
	}
	if q.Filter.Topic != "" {
		kind = dal.KindTopic
	}
	names, err := lists.Of(store).EverDeclared(ctx, kind)
	if err == nil && !slices.Contains(names, name) {
		return spec.NotFound.Fieldf(string(kind), "%q was never declared", name)
	}
	return err
}

// String returns the filter as JSON and the scope that limits it, for the audit log.
func (q Query) String() string {
	encoded, _ := json.Marshal(q.Filter) // a validated filter always encodes
	if q.Destination() == "" && len(q.Scope.Patterns) > 0 {
		return string(encoded) + " within " + strings.Join(q.Scope.Patterns, ",")
	}
	return string(encoded)
}

// inRange reports whether JSON can hold a time.
func inRange(t time.Time) bool { return t.Year() >= 1 && t.Year() <= 9999 }

// Destination returns the one queue or topic that the query is about, or "".
func (q Query) Destination() string {
	if q.Filter.Topic == admin.EveryTopic {
		return ""
	}
	return cmp.Or(q.Filter.Queue, q.Filter.Topic)
}

// Matches reports whether a message belongs to the query. The entry must have its details.
func (q Query) Matches(e lists.Entry) bool {
	f := q.Filter
	switch {
	case !q.wants(e.Group):
		return false
	case e.Queue == "" && (!q.Scope.Covers(e.Topic) || (q.Destination() != "" && e.Topic != f.Topic)):
		return false
	case q.AsOf != 0 && e.ChangedAt > q.AsOf, q.WithoutCalledOff && e.Flags&dal.Withdrawn != 0:
		return false
	}
	return f.ReasonGroup == "" || Mask(e.Reason) == f.ReasonGroup
}

// wants reports whether a group can hold a match.
func (q Query) wants(g lists.Group) bool {
	switch {
	case !slices.Contains(q.States, g.State):
		return false
	case g.Queue == "":
		return q.Filter.Queue == ""
	}
	return q.Filter.Topic == "" && cmp.Or(q.Filter.Queue, g.Queue) == g.Queue && q.Scope.Covers(g.Queue)
}

// sifts reports whether some messages of a wanted group may not match, so that each must be looked at.
func (q Query) sifts(g lists.Group) bool {
	return q.Filter.ReasonGroup != "" || q.AsOf != 0 || (q.WithoutCalledOff && g.State == spec.Discarded) ||
		(g.Queue == "" && (q.Destination() != "" || !q.Scope.Covers("*")))
}

// direct reports whether an index other than that of the groups finds the messages.
func (q Query) direct() bool { return q.Filter.ID != "" || q.Filter.Key != "" }

func (q Query) span() lists.Span {
	span := lists.Span{To: cmp.Or(q.AsOf, math.MaxInt64)}
	if !q.Filter.From.IsZero() {
		span.From = q.Filter.From.UnixMilli()
	}
	if !q.Filter.To.IsZero() {
		span.To = min(span.To, q.Filter.To.UnixMilli()-1)
	}
	return span
}
