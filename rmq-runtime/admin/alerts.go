package admin

import (
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// The kinds of alert.
const (
	AlertDead       = "dead"
	AlertInDoubt    = "in_doubt"
	AlertPaused     = "paused"     // messages wait in a paused queue
	AlertUnattended = "unattended" // messages wait in the broker, with no consumer
	AlertStalled    = "stalled"    // messages wait, and none finishes
)

// Alert is about messages that are stuck.
type Alert struct {
	Kind      string    `json:"kind" doc:"dead, in_doubt, paused, unattended (in the broker, with no consumer) or stalled (the queue finishes nothing)."`
	Queue     string    `json:"queue,omitempty" doc:"Left out if the messages were sent to topics, and have reached no queue."`
	Count     Count     `json:"count"`
	Text      string    `json:"text"`
	Reason    string    `json:"reason,omitempty" doc:"The reason of one of the messages."`
	MessageID string    `json:"message_id,omitempty" doc:"In a stalled queue, a message that has failed or has waited long."`
	Since     time.Time `json:"since,omitzero" doc:"When that message began to wait."`
	Next      NextStep  `json:"next,omitzero"`
}

func decodeAlert(a *adminpb.Alert) Alert {
	return Alert{
		Kind: a.Kind, Queue: a.Queue, Count: decodeCount(a.Count), Text: a.Text, Reason: a.Reason,
		MessageID: a.MessageId, Since: wire.DecodeTime(a.Since), Next: decodeNextStep(a.Next),
	}
}
