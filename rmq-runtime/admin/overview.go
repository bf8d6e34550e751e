package admin

import (
	"slices"
	"strconv"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// Count is a number of messages.
type Count struct {
	Value  int64 `json:"value"`
	Capped bool  `json:"capped,omitempty" doc:"Counting stopped early: there are at least this many."`
}

// String writes a capped count with a plus sign, as in "100000+".
func (c Count) String() string {
	if c.Capped {
		return strconv.FormatInt(c.Value, 10) + "+"
	}
	return strconv.FormatInt(c.Value, 10)
}

func decodeCount(c *adminpb.Count) Count {
	if c == nil {
		return Count{}
	}
	return Count(*c)
}

// Activity is what happened in one minute.
type Activity struct {
	At        time.Time `json:"at"`
	Confirmed int64     `json:"confirmed"`
	Done      int64     `json:"done"`
	Failed    int64     `json:"failed"`
	Dead      int64     `json:"dead"`
}

// Warning is something that an operator should resolve.
type Warning struct {
	Code  string `json:"code"`
	Queue string `json:"queue,omitempty"`
	Text  string `json:"text"`

	Outbox     string `json:"outbox,omitempty" doc:"The id of the outbox that it is about."`
	OutboxName string `json:"outbox_name,omitempty"`
	Reason     string `json:"reason,omitempty" doc:"The cause of that queue's fault; or that outbox's error, or why most of its parked rows were refused."`
	Shard      string `json:"shard,omitempty" doc:"The shard of the database that is down. Every count is then a lower bound."`
}

// QueueStatus is one queue's part of the overview.
type QueueStatus struct {
	Name            string               `json:"name"`
	Description     string               `json:"description,omitempty"`
	TargetKind      spec.TargetKind      `json:"target_kind"`
	Paused          bool                 `json:"paused"`
	Ordered         bool                 `json:"ordered"`
	Counts          map[spec.State]Count `json:"counts"`
	OldestWaitingID string               `json:"oldest_waiting_id,omitempty"`
	OldestWaitingAt time.Time            `json:"oldest_waiting_at,omitzero" doc:"When the longest wait began. A wait starts anew at a replay, a resume or the end of a delay."`
	Alerts          []string             `json:"alerts,omitempty" doc:"The kinds of its alerts."`
	Broker          *adminpb.BrokerQueue `json:"broker,omitempty"`
	Activity        []Activity           `json:"activity"`
}

// Overview is the state of the system, with one page of its queues.
type Overview struct {
	Now             time.Time            `json:"now"`
	Warnings        []Warning            `json:"warnings"`
	Alerts          []Alert              `json:"alerts" doc:"What is stuck, over all pages. There are at most 10, with each kind among them."`
	Omitted         int                  `json:"omitted" doc:"How many alerts and warnings were left out."`
	Unchecked       int                  `json:"unchecked" doc:"How many queues the broker has not told about."`
	Broker          string               `json:"broker" doc:"up, down, or none when the service has no broker."`
	SchedulerSeenAt time.Time            `json:"scheduler_seen_at,omitzero"`
	Totals          map[spec.State]Count `json:"totals"`
	TopicCounts     map[spec.State]Count `json:"topic_counts"`
	Activity        []Activity           `json:"activity"`
	QueueCount      int                  `json:"queue_count"`
	Queues          []QueueStatus        `json:"queues"`
	NextCursor      string               `json:"next_cursor"`
}

// Fine reports whether it is known that nothing is stuck.
func (o Overview) Fine() bool { return len(o.Warnings)+len(o.Alerts)+o.Omitted+o.Unchecked == 0 }

// Warns reports whether the overview has a warning with one of the codes.
func (o Overview) Warns(codes ...string) bool {
	return slices.ContainsFunc(o.Warnings, func(w Warning) bool { return slices.Contains(codes, w.Code) })
}

// DecodeOverview converts a reply.
func DecodeOverview(o *adminpb.Overview) Overview {
	return Overview{
		Now: wire.DecodeTime(o.Now), Broker: o.Broker, SchedulerSeenAt: wire.DecodeTime(o.SchedulerSeenAt),
		Totals: decodeCounts(o.Totals), TopicCounts: decodeCounts(o.TopicCounts), Activity: slice.Map(o.Activity, decodeActivity),
		QueueCount: int(o.QueueCount), Queues: slice.Map(o.Queues, decodeQueueStatus), NextCursor: o.NextCursor,
		Warnings: slice.Map(o.Warnings, func(w *adminpb.Warning) Warning { return Warning(*w) }),
		Alerts:   slice.Map(o.Alerts, decodeAlert), Omitted: int(o.Omitted), Unchecked: int(o.Unchecked),
	}
}

func decodeQueueStatus(q *adminpb.QueueStatus) QueueStatus {
	return QueueStatus{
		Name: q.Name, Description: q.Description, TargetKind: spec.TargetKind(q.TargetKind), Paused: q.Paused,
		Ordered: q.Ordered, Counts: decodeCounts(q.Counts), Activity: slice.Map(q.Activity, decodeActivity),
		OldestWaitingID: q.OldestWaitingId, OldestWaitingAt: wire.DecodeTime(q.OldestWaitingAt), Broker: q.Broker, Alerts: q.Alerts,
	}
}

func decodeActivity(a *adminpb.Activity) Activity {
	return Activity{At: wire.DecodeTime(a.At), Confirmed: a.Confirmed, Done: a.Done, Failed: a.Failed, Dead: a.Dead}
}

func decodeCounts(counts map[string]*adminpb.Count) map[spec.State]Count {
	out := make(map[spec.State]Count, len(counts))
	for state, count := range counts {
		out[spec.State(state)] = decodeCount(count)
	}
	return out
}
