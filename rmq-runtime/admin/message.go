package admin

import (
	"cmp"
	"encoding/base64"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// Filter selects the messages that match every field that is set. Bulk jobs and audit entries store its JSON.
type Filter struct {
	ID                string     `json:"id,omitempty" query:"id" doc:"With a queue, the id of a topic's message also finds its delivery there."`
	Key               string     `json:"key,omitempty" query:"key"`
	Queue             string     `json:"queue,omitempty" query:"queue"`
	Topic             string     `json:"topic,omitempty" query:"topic" doc:"The messages sent to this topic, and their deliveries. * means every topic."`
	WithoutDeliveries bool       `json:"without_deliveries,omitempty" query:"without_deliveries" doc:"With a topic: only its own messages."`
	State             spec.State `json:"state,omitempty" query:"state"`
	From              time.Time  `json:"from,omitzero" query:"from" doc:"Created at or after."`
	To                time.Time  `json:"to,omitzero" query:"to" doc:"Created before."`
	ReasonGroup       string     `json:"reason_group,omitempty" query:"reason_group" doc:"The reason of a group of dead messages."`
	ExactReason       string     `json:"exact_reason,omitempty" query:"exact_reason" doc:"Dead messages with this whole reason. Differences in white space do not count."`
	ReasonText        string     `json:"reason_text,omitempty" query:"reason_text" doc:"Messages whose reason holds this text, in upper or lower case."`
	Job               string     `json:"job,omitempty" query:"job" doc:"The messages that this job has changed."`
	ChangedFrom       time.Time  `json:"changed_from,omitzero" query:"changed_from" doc:"They entered their state, or an operator last acted on them, at or after."`
	ChangedTo         time.Time  `json:"changed_to,omitzero" query:"changed_to" doc:"The same, before."`
}

// ValidatePeriod checks the fields "from" and "to" with a prefix. JSON cannot hold a time outside these years.
func ValidatePeriod(prefix string, from, to time.Time) error {
	switch {
	case from.Year() < 1 || from.Year() > 9999:
		return spec.Invalid.Fieldf(prefix+"from", "must be between the years 1 and 9999")
	case to.Year() < 1 || to.Year() > 9999:
		return spec.Invalid.Fieldf(prefix+"to", "must be between the years 1 and 9999")
	case !to.IsZero() && to.Before(from):
		return spec.Invalid.Fieldf(prefix+"to", "must not be before %sfrom", prefix)
	}
	return nil
}

// Encode returns f for a request.
func (f Filter) Encode() *adminpb.Filter {
	return &adminpb.Filter{
		Id: f.ID, Key: f.Key, Queue: f.Queue, Topic: f.Topic, State: string(f.State),
		CreatedFrom: wire.EncodeTime(f.From), CreatedTo: wire.EncodeTime(f.To), ReasonGroup: f.ReasonGroup,
		Job: f.Job, ChangedFrom: wire.EncodeTime(f.ChangedFrom), ChangedTo: wire.EncodeTime(f.ChangedTo),
		WithoutDeliveries: f.WithoutDeliveries, ExactReason: f.ExactReason, ReasonText: f.ReasonText,
	}
}

// DecodeFilter is the inverse of Encode. Nil gives the zero value.
func DecodeFilter(f *adminpb.Filter) Filter {
	f = cmp.Or(f, &adminpb.Filter{})
	return Filter{
		ID: f.Id, Key: f.Key, Queue: f.Queue, Topic: f.Topic, State: spec.State(f.State),
		From: wire.DecodeTime(f.CreatedFrom), To: wire.DecodeTime(f.CreatedTo), ReasonGroup: f.ReasonGroup,
		Job: f.Job, ChangedFrom: wire.DecodeTime(f.ChangedFrom), ChangedTo: wire.DecodeTime(f.ChangedTo),
		WithoutDeliveries: f.WithoutDeliveries, ExactReason: f.ExactReason, ReasonText: f.ReasonText,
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
	ChangedAt   time.Time  `json:"changed_at" doc:"When it entered its state, or an operator last acted on it. For a dead message, its death."`
	FinishedAt  time.Time  `json:"finished_at,omitzero"`
	ParentID    string     `json:"parent_id,omitempty"`
}

// DecodeSummary converts a reply.
func DecodeSummary(m *adminpb.MessageSummary) Summary {
	return Summary{
		ID: m.Id, State: spec.State(m.State), Queue: m.Queue, Topic: m.Topic, RoutingKey: m.RoutingKey, Key: m.Key,
		Producer: m.Producer, Attempts: int(m.Attempts), Checks: int(m.Checks), Reason: m.Reason, ParentID: m.ParentId,
		CreatedAt: wire.DecodeTime(m.CreatedAt), ConfirmedAt: wire.DecodeTime(m.ConfirmedAt), FinishedAt: wire.DecodeTime(m.FinishedAt),
		ChangedAt: wire.DecodeTime(m.ChangedAt),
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

// Story is the timeline for people. It leaves out the finish that only repeats an operator's cancel or discard.
func (m Message) Story() []Event {
	return slices.DeleteFunc(slices.Clone(m.Timeline), func(end Event) bool {
		return end.Kind == EventFinished && slices.ContainsFunc(m.Timeline, func(e Event) bool { return e.Kind == end.Detail && e.At.Equal(end.At) })
	})
}

// DecodeMessage converts a reply.
func DecodeMessage(d *adminpb.MessageDetail) Message {
	m := Message{
		Summary: DecodeSummary(d.Summary), Content: DecodeContent(d.Content), MaxAttempts: int(d.MaxAttempts),
		Next:    decodeNextStep(d.Next),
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
