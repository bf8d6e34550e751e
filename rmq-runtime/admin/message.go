package admin

import (
	"cmp"
	"encoding/base64"
	"time"
	"unicode/utf8"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// Filter selects the messages that match every field that is set. Bulk jobs and audit entries store its JSON.
type Filter struct {
	ID          string     `json:"id,omitempty" query:"id"`
	Key         string     `json:"key,omitempty" query:"key"`
	Queue       string     `json:"queue,omitempty" query:"queue"`
	Topic       string     `json:"topic,omitempty" query:"topic" doc:"The messages sent to this topic, without their deliveries. * means every topic."`
	State       spec.State `json:"state,omitempty" query:"state"`
	From        time.Time  `json:"from,omitzero" query:"from" doc:"Created at or after."`
	To          time.Time  `json:"to,omitzero" query:"to" doc:"Created before."`
	ReasonGroup string     `json:"reason_group,omitempty" query:"reason_group" doc:"The reason of a group of dead messages."`
}

// Encode returns f for a request.
func (f Filter) Encode() *adminpb.Filter {
	return &adminpb.Filter{
		Id: f.ID, Key: f.Key, Queue: f.Queue, Topic: f.Topic, State: string(f.State),
		CreatedFrom: wire.EncodeTime(f.From), CreatedTo: wire.EncodeTime(f.To), ReasonGroup: f.ReasonGroup,
	}
}

// DecodeFilter is the inverse of Encode. Nil gives the zero value.
func DecodeFilter(f *adminpb.Filter) Filter {
	f = cmp.Or(f, &adminpb.Filter{})
	return Filter{
		ID: f.Id, Key: f.Key, Queue: f.Queue, Topic: f.Topic, State: spec.State(f.State),
		From: wire.DecodeTime(f.CreatedFrom), To: wire.DecodeTime(f.CreatedTo), ReasonGroup: f.ReasonGroup,
	}
}

// Summary is a message without its content.
type Summary struct {
	ID          string     `json:"id"`
	State       spec.State `json:"state"`
	Queue       string     `json:"queue,omitempty"`
	Topic       string     `json:"topic,omitempty"`
	RoutingKey  string     `json:"routing_key,omitempty"`
	Key         string     `json:"key,omitempty"`
	Producer    string     `json:"producer,omitempty"`
	Attempts    int        `json:"attempts"`
	Checks      int        `json:"checks"`
	Reason      string     `json:"reason"`
	CreatedAt   time.Time  `json:"created_at"`
	ConfirmedAt time.Time  `json:"confirmed_at,omitzero"`
	FinishedAt  time.Time  `json:"finished_at,omitzero"`
	ParentID    string     `json:"parent_id,omitempty"`
}

// DecodeSummary converts a reply.
func DecodeSummary(m *adminpb.MessageSummary) Summary {
	return Summary{
		ID: m.Id, State: spec.State(m.State), Queue: m.Queue, Topic: m.Topic, RoutingKey: m.RoutingKey, Key: m.Key,
		Producer: m.Producer, Attempts: int(m.Attempts), Checks: int(m.Checks), Reason: m.Reason, ParentID: m.ParentId,
		CreatedAt: wire.DecodeTime(m.CreatedAt), ConfirmedAt: wire.DecodeTime(m.ConfirmedAt), FinishedAt: wire.DecodeTime(m.FinishedAt),
	}
}

// Content is a message's body, headers and properties. It is empty for a caller who may not read bodies.
type Content struct {
	Body        string            `json:"body,omitempty" doc:"The body, if it is valid UTF-8."`
	BodyBase64  string            `json:"body_base64,omitempty" doc:"The body, if it is not valid UTF-8."`
	ContentType string            `json:"content_type,omitempty"`
	Headers     map[string]string `json:"headers,omitempty"`
	spec.Properties
}

// DecodeContent converts a reply. Nil gives the zero value.
func DecodeContent(c *adminpb.Content) Content {
	c = cmp.Or(c, &adminpb.Content{})
	content := Content{ContentType: c.ContentType, Headers: c.Headers, Properties: wire.DecodeProperties(c.Properties)}
	if utf8.Valid(c.Body) {
		content.Body = string(c.Body)
	} else {
		content.BodyBase64 = base64.StdEncoding.EncodeToString(c.Body)
	}
	return content
}

// Exported is one line of an export.
type Exported struct {
	Summary
	Content
}

// DecodeExported converts a reply.
func DecodeExported(m *adminpb.ExportedMessage) Exported {
	return Exported{Summary: DecodeSummary(m.Summary), Content: DecodeContent(m.Content)}
}

// Event is an entry of a message's timeline.
type Event struct {
	At     time.Time `json:"at"`
	Kind   string    `json:"kind"`
	Actor  string    `json:"actor,omitempty"`
	Detail string    `json:"detail,omitempty"`
}

// Message is all that is known of a message.
type Message struct {
	Summary
	Content
	MaxAttempts int       `json:"max_attempts,omitempty"`
	Timeline    []Event   `json:"timeline"`
	Next        NextStep  `json:"next"`
	Actions     []string  `json:"actions" doc:"The operator actions that apply now and that the caller may take."`
	Deliveries  []Summary `json:"deliveries,omitempty"`
	WaitsBehind *Summary  `json:"waits_behind,omitempty"`
}

// DecodeMessage converts a reply.
func DecodeMessage(d *adminpb.MessageDetail) Message {
	m := Message{
		Summary: DecodeSummary(d.Summary), Content: DecodeContent(d.Content), MaxAttempts: int(d.MaxAttempts),
		Next:    NextStep{Code: d.Next.Code, At: wire.DecodeTime(d.Next.At), Text: d.Next.Text, Consumer: d.Next.Consumer},
		Actions: orEmpty(d.Actions), Deliveries: slice.Map(d.Deliveries, DecodeSummary),
		Timeline: slice.Map(d.Timeline, func(e *adminpb.Event) Event {
			return Event{At: wire.DecodeTime(e.At), Kind: e.Kind, Actor: e.Actor, Detail: e.Detail}
		}),
	}
	if d.WaitsBehind != nil {
		m.WaitsBehind = new(DecodeSummary(d.WaitsBehind))
	}
	return m
}

// DeadGroup is the dead messages of one queue or topic whose reasons differ only in ids and numbers.
type DeadGroup struct {
	Queue         string    `json:"queue,omitempty"`
	Topic         string    `json:"topic,omitempty"`
	Reason        string    `json:"reason"`
	Count         int64     `json:"count"`
	ExampleID     string    `json:"example_id"`
	ExampleReason string    `json:"example_reason"`
	FirstAt       time.Time `json:"first_at"`
	LastAt        time.Time `json:"last_at"`
}

// DeadGroups lists groups, largest first.
type DeadGroups struct {
	Items  []DeadGroup `json:"items"`
	Capped bool        `json:"capped" doc:"Only the newest dead messages were grouped, so counts are lower bounds."`
}

// DecodeDeadGroups converts a reply.
func DecodeDeadGroups(groups *adminpb.DeadGroups) DeadGroups {
	return DeadGroups{Capped: groups.Capped, Items: slice.Map(groups.Items, func(g *adminpb.DeadGroup) DeadGroup {
		return DeadGroup{
			Queue: g.Queue, Topic: g.Topic, Reason: g.Reason, Count: g.Count, ExampleID: g.ExampleId,
			ExampleReason: g.ExampleReason, FirstAt: wire.DecodeTime(g.FirstAt), LastAt: wire.DecodeTime(g.LastAt),
		}
	})}
}

// BulkCount is how many messages a job would try, and when they were counted.
type BulkCount struct {
	Count
	AsOf time.Time `json:"as_of" doc:"Start the job with this, so that it takes no message that arrived or changed later."`
}

// DecodeBulkCount converts a reply.
func DecodeBulkCount(c *adminpb.BulkCount) BulkCount {
	return BulkCount{Count: decodeCount(c.Count), AsOf: wire.DecodeTime(c.AsOf)}
}

// Job is a stored piece of bulk work.
type Job struct {
	ID         string    `json:"id"`
	Action     string    `json:"action"`
	Filter     Filter    `json:"filter"`
	States     []string  `json:"states" doc:"It took only messages in these states."`
	Patterns   []string  `json:"patterns,omitempty" doc:"Its creator's patterns, which limited it too."`
	AsOf       time.Time `json:"as_of" doc:"It left alone what arrived or changed after this."`
	Limit      int64     `json:"limit,omitempty"`
	Rate       float64   `json:"rate,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	State      string    `json:"state"`
	Total      Count     `json:"total"`
	Changed    int64     `json:"changed"`
	Skipped    int64     `json:"skipped"`
	CreatedBy  string    `json:"created_by"`
	CreatedAt  time.Time `json:"created_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	Error      string    `json:"error,omitempty"`
}

// DecodeJob converts a reply.
func DecodeJob(j *adminpb.Job) Job {
	return Job{
		ID: j.Id, Action: j.Action, Filter: DecodeFilter(j.Filter), Limit: j.Limit, Rate: j.Rate, Reason: j.Reason,
		State: j.State, Total: decodeCount(j.Total), Changed: j.Changed, Skipped: j.Skipped, CreatedBy: j.CreatedBy,
		CreatedAt: wire.DecodeTime(j.CreatedAt), FinishedAt: wire.DecodeTime(j.FinishedAt), Error: j.Error,
		States: orEmpty(j.States), Patterns: j.Patterns, AsOf: wire.DecodeTime(j.AsOf),
	}
}
