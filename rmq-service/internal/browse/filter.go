package browse

import (
	"cmp"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// Filter selects the messages that match every field that is set. Jobs and audit entries store its JSON.
type Filter struct {
	ID          string     `json:"id,omitempty"`
	Key         string     `json:"key,omitempty"`
	Queue       string     `json:"queue,omitempty"`
	Topic       string     `json:"topic,omitempty"`
	State       spec.State `json:"state,omitempty"`
	From        time.Time  `json:"from,omitzero"`
	To          time.Time  `json:"to,omitzero"`
	ReasonGroup string     `json:"reason_group,omitempty"`
}

// DecodeFilter returns the filter of a request. Nil selects all.
func DecodeFilter(f *adminpb.Filter) Filter {
	f = cmp.Or(f, &adminpb.Filter{})
	return Filter{
		ID: f.Id, Key: f.Key, Queue: f.Queue, Topic: f.Topic, State: spec.State(f.State),
		From: wire.DecodeTime(f.CreatedFrom), To: wire.DecodeTime(f.CreatedTo), ReasonGroup: f.ReasonGroup,
	}
}

// Encode returns f for a reply.
func (f Filter) Encode() *adminpb.Filter {
	return &adminpb.Filter{
		Id: f.ID, Key: f.Key, Queue: f.Queue, Topic: f.Topic, State: string(f.State),
		CreatedFrom: wire.EncodeTime(f.From), CreatedTo: wire.EncodeTime(f.To), ReasonGroup: f.ReasonGroup,
	}
}
