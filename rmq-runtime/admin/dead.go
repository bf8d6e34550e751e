package admin

import (
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// DeadGroup is the dead messages of one queue or topic whose reasons differ only in ids and numbers.
type DeadGroup struct {
	Queue         string    `json:"queue,omitempty"`
	Topic         string    `json:"topic,omitempty"`
	Reason        string    `json:"reason" doc:"A filter's reason_group, or after an exact request its exact_reason."`
	Reasons       int       `json:"reasons" doc:"How many different reasons it holds."`
	Count         int64     `json:"count"`
	Capped        bool      `json:"capped,omitempty" doc:"Only the newest dead messages of its queue were read, so the count is a lower bound."`
	ExampleID     string    `json:"example_id"`
	ExampleReason string    `json:"example_reason"`
	FirstAt       time.Time `json:"first_at" doc:"The first death."`
	LastAt        time.Time `json:"last_at" doc:"The last death."`
}

// DeadGroups lists groups, largest first.
type DeadGroups struct {
	Items   []DeadGroup `json:"items"`
	Capped  bool        `json:"capped" doc:"Some dead messages are in none of the groups."`
	Omitted int         `json:"omitted,omitempty" doc:"How many smaller groups were left out."`
}

// DecodeDeadGroups converts a reply.
func DecodeDeadGroups(groups *adminpb.DeadGroups) DeadGroups {
	return DeadGroups{Capped: groups.Capped, Omitted: int(groups.Omitted), Items: slice.Map(groups.Items, func(g *adminpb.DeadGroup) DeadGroup {
		return DeadGroup{
			Queue: g.Queue, Topic: g.Topic, Reason: g.Reason, Reasons: int(g.Reasons), Count: g.Count, Capped: g.Capped, ExampleID: g.ExampleId,
			ExampleReason: g.ExampleReason, FirstAt: wire.DecodeTime(g.FirstAt), LastAt: wire.DecodeTime(g.LastAt),
		}
	})}
}
