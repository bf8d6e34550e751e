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

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/jobs"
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
	// Deliveries is set if the filter's topic stands for its deliveries too.
	Deliveries bool `json:"deliveries,omitempty"`
	// Without leaves out the messages with any of these flags.
	Without dal.Flags `json:"-"`
	// AsJobLeft leaves out the messages that have changed since the filter's job changed them.
	AsJobLeft bool `json:"-"`
	// Subscriber, if set, keeps only the messages that a backfill gives to this queue. AsOf then bounds only their creation.
	Subscriber string `json:"-"`
}

// NewQuery validates a filter.
func NewQuery(f admin.Filter, scope admin.Grant) (Query, error) {
	q := Query{Filter: f, Scope: scope, States: spec.States(), Deliveries: f.Topic != "" && !f.WithoutDeliveries}
	q.Filter.ExactReason, q.Filter.ReasonText = oneLine(f.ExactReason), oneLine(f.ReasonText)
	if f.ReasonGroup != "" || f.ExactReason != "" {
		q.States = []spec.State{spec.Dead}
	}
	if f.State != "" {
		q.States = []spec.State{f.State}
	}
	switch name := q.Destination(); {
	case f.State != "" && !slices.Contains(spec.States(), f.State):
		return q, spec.Invalid.Fieldf("state", "must be one of %v", spec.States())
	case f.WithoutDeliveries && f.Queue != "" && f.Topic != "":
		return q, spec.Invalid.Fieldf("topic", "cannot be set together with queue")
	case f.WithoutDeliveries && f.Topic == "":
		return q, spec.Invalid.Fieldf("topic", "is required")
	case f.ExactReason != "" && q.Filter.ExactReason == "":
		return q, spec.Invalid.Fieldf("exact_reason", "must not be blank")
	case f.ReasonText != "" && q.Filter.ReasonText == "":
		return q, spec.Invalid.Fieldf("reason_text", "must not be blank")
	case name != "" && !scope.Covers(name):
		return q, q.forbid(name)
	}
	return q, cmp.Or(
		admin.ValidatePeriod("", f.From, f.To),
		admin.ValidatePeriod("changed_", f.ChangedFrom, f.ChangedTo),
		spec.ValidateLine("job", f.Job, spec.MaxID),
		spec.ValidateLine("id", f.ID, spec.MaxID),
		spec.ValidateLine("key", f.Key, spec.MaxKey),
		spec.ValidateLine("queue", f.Queue, spec.MaxName),
		spec.ValidateLine("topic", f.Topic, spec.MaxName),
		spec.ValidateLine("reason_group", f.ReasonGroup, spec.MaxReason),
		spec.ValidateLine("exact_reason", q.Filter.ExactReason, spec.MaxReason),
		spec.ValidateLine("reason_text", q.Filter.ReasonText, spec.MaxReason),
	)
}

func (q Query) forbid(name string) error {
	return spec.Forbidden.Errorf("the caller lacks the %s permission for %.120q", q.Scope.Permission, name)
}

// AsSubscriber reports whether the query names a topic outside its scope, and so finds only the deliveries to the caller's queues.
func (q Query) AsSubscriber() bool {
	return q.Deliveries && q.Filter.Queue == "" && q.Filter.Topic != admin.EveryTopic && !q.Scope.Covers(q.Filter.Topic)
}

// CheckNames refuses a job that is unknown, and a queue or topic that was never declared, since a mistyped name would
// look like one with no messages. Of the topics outside the scope, the caller may know only those that bind one of its queues.
func (q Query) CheckNames(ctx context.Context, store *dal.Store) error {
	if q.AsSubscriber() && q.Filter.Job == "" {
		topic := cmp.Or(store.Catalog().Topics[q.Filter.Topic], &spec.Topic{})
		if !slices.ContainsFunc(topic.Bindings, func(b spec.Binding) bool { return q.Scope.Covers(b.Queue) }) {
			return q.forbid(q.Filter.Topic)
		}
	}
	err := cmp.Or(checkJob(ctx, jobs.New(store.DB()), q.Filter.Job), checkDeclared(ctx, store, q.Place()))
	if topic := q.Filter.Topic; err == nil && q.Filter.Queue != "" && topic != admin.EveryTopic && q.Scope.Covers(topic) {
		return checkDeclared(ctx, store, dal.Place{Kind: dal.KindTopic, Name: topic})
	}
	return err
}

func checkDeclared(ctx context.Context, store *dal.Store, place dal.Place) error {
	c := store.Catalog()
	if place.Name == "" || place.Kind == dal.KindQueue && c.Queues[place.Name] != nil || place.Kind == dal.KindTopic && c.Topics[place.Name] != nil {
		return nil
	}
	names, err := lists.Of(store).EverDeclared(ctx, place.Kind)
	if err == nil && !slices.Contains(names, place.Name) {
		return spec.NotFound.Fieldf(string(place.Kind), "%q was never declared", place.Name)
	}
	return err
}

func checkJob(ctx context.Context, store *jobs.Store, id string) error {
	if id == "" {
		return nil
	}
	job, err := store.Get(ctx, id)
	if err != nil || job.Changed == 0 {
		return err
	}
	listed, err := store.HasChanges(ctx, id)
	if err == nil && !listed {
		return spec.Invalid.Fieldf("job", "ran on a release that kept no list of its messages; filter by the time of their change")
	}
	return err
}

// Place returns the one queue or topic that the query is about. It has no name if there is none.
func (q Query) Place() dal.Place {
	if q.Filter.Topic != "" && q.Filter.Queue == "" {
		return dal.Place{Kind: dal.KindTopic, Name: q.Destination()}
	}
	return dal.Place{Kind: dal.KindQueue, Name: q.Filter.Queue}
}

// String returns the filter as JSON and the scope that limits it, for the audit log.
func (q Query) String() string {
	encoded, _ := json.Marshal(q.Filter) // a validated filter always encodes
	if q.Confined() == "" && len(q.Scope.Patterns) > 0 {
		return string(encoded) + " within " + strings.Join(q.Scope.Patterns, ",")
	}
	return string(encoded)
}

// Destination returns the one queue or topic that the query is about, or "".
func (q Query) Destination() string {
	if q.Filter.Topic == admin.EveryTopic || q.AsSubscriber() {
		return q.Filter.Queue
	}
	return cmp.Or(q.Filter.Queue, q.Filter.Topic)
}

// Confined returns the one name to which all matches belong, or "". Deliveries belong to their queues.
func (q Query) Confined() string {
	if q.Deliveries {
		return q.Filter.Queue
	}
	return q.Destination()
}

// Matches reports whether a message belongs to the query. The entry must have its details, and with Deliveries its topic.
func (q Query) Matches(e lists.Entry) bool {
	f := q.Filter
	switch {
	case !q.wants(e.Group):
		return false
	case e.Queue == "" && !q.Scope.Covers(e.Topic), f.Topic != "" && e.Topic != f.Topic && (f.Topic != admin.EveryTopic || e.Topic == ""):
		return false
	case q.AsOf != 0 && e.ChangedAt > q.AsOf && q.Subscriber == "", e.Flags&q.Without != 0:
		return false
	case f.Job != "" && e.JobChangedAt == 0, q.AsJobLeft && e.ChangedAt != e.JobChangedAt:
		return false
	case !f.ChangedFrom.IsZero() && e.StateTime() < f.ChangedFrom.UnixMilli(), !f.ChangedTo.IsZero() && e.StateTime() >= f.ChangedTo.UnixMilli():
		return false
	}
	return (f.ReasonGroup == "" || Mask(e.Reason) == f.ReasonGroup) && (f.ExactReason == "" || exact(e.Reason) == f.ExactReason) &&
		(f.ReasonText == "" || strings.Contains(strings.ToLower(oneLine(e.Reason)), strings.ToLower(f.ReasonText)))
}

// readsEach reports whether the query has a condition that only a look at each message can judge.
func (q Query) readsEach() bool {
	return q.Filter.ReasonGroup != "" || q.Filter.ExactReason != "" || q.Filter.ReasonText != "" || q.Deliveries
}

// wants reports whether a group can hold a match.
func (q Query) wants(g lists.Group) bool {
	switch {
	case !slices.Contains(q.States, g.State):
		return false
	case g.Queue == "":
		return q.Filter.Queue == ""
	}
	return (q.Filter.Topic == "" || q.Deliveries) && cmp.Or(q.Filter.Queue, g.Queue) == g.Queue && q.Scope.Covers(g.Queue)
}

// sifts reports whether some messages of a wanted group may not match, so that each must be looked at.
func (q Query) sifts(g lists.Group) bool {
	return q.readsEach() || q.sieve() != lists.Sieve{} ||
		(g.Queue == "" && (q.Destination() != "" || !q.Scope.Covers("*")))
}

// sieve holds the conditions that a count can leave to the database.
func (q Query) sieve() lists.Sieve {
	return lists.Sieve{Without: q.Without, ChangedFrom: wire.EncodeTime(q.Filter.ChangedFrom), ChangedBefore: wire.EncodeTime(q.Filter.ChangedTo), AsOf: q.AsOf}
}

// ids returns those that the filter's id stands for.
func (q Query) ids() []string {
	if f := q.Filter; f.Queue != "" {
		return []string{f.ID, dal.DeliveryID(f.ID, f.Queue)}
	}
	return []string{q.Filter.ID}
}

// direct reports whether an index other than that of the groups finds the messages.
func (q Query) direct() bool { return q.Filter.ID != "" || q.Filter.Key != "" || q.Filter.Job != "" }

func (q Query) span() lists.Span {
	span := lists.Span{To: cmp.Or(q.AsOf, math.MaxInt64)}
	if !q.Filter.From.IsZero() {
		span.From = q.Filter.From.UnixMilli()
	}
	if !q.Filter.To.IsZero() {
		span.To = min(span.To, q.Filter.To.UnixMilli()-1)
	}
	if !q.Filter.ChangedTo.IsZero() { // nothing changes before its creation
		span.To = min(span.To, q.Filter.ChangedTo.UnixMilli()-1)
	}
	return span
}
