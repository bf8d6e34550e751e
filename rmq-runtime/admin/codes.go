// Package admin holds the vocabulary of AdminService and the JSON form of its replies, which the
// HTTP API, the CLI and exports share: snake_case names, and times in RFC 3339.
package admin

import (
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// What an operator can do to one message.
const (
	ActionResend  = "resend" // replays a dead or discarded message, or hastens a waiting one
	ActionDiscard = "discard"
	ActionConfirm = "confirm"
	ActionCancel  = "cancel"
	ActionRecheck = "recheck"
)

// What a job can do to many messages.
const (
	BulkReplay  = "replay"
	BulkRetry   = "retry"
	BulkRecheck = "recheck"
	BulkDiscard = "discard"
)

// BulkStates returns the states that a bulk action takes, or nil for an unknown action.
// A replay takes discarded messages only when its filter names that state.
func BulkStates(action string) []spec.State {
	switch action {
	case BulkReplay:
		return []spec.State{spec.Dead, spec.Discarded}
	case BulkRetry:
		return []spec.State{spec.Ready, spec.Sent}
	case BulkRecheck:
		return []spec.State{spec.InDoubt}
	case BulkDiscard:
		return []spec.State{spec.Ready, spec.Sent, spec.Dead}
	}
	return nil
}

// The codes of warnings.
const (
	WarnBrokerDown      = "broker_down"
	WarnNoScheduler     = "no_scheduler"
	WarnConsumersSilent = "consumers_silent" // the queue drains, but nothing is acknowledged
)

// The states of the broker in an overview.
const (
	BrokerUp   = "up"
	BrokerDown = "down"
	BrokerNone = "none"
)

// The kinds of identity.
const (
	KindUser  = "user"
	KindToken = "token"
)

// EveryTopic as Filter.Topic selects the messages of all topics.
const EveryTopic = "*"

// The codes of a message's next step. Those marked "at" come with a time.
const (
	NextCheck       = "check"        // at: RMQ asks the producer, unless it confirms or cancels first
	NextDoubt       = "doubt"        // at: it becomes in_doubt, for there is nobody to ask or no check left
	NextDecide      = "decide"       // an operator must confirm, cancel or re-check
	NextDeliver     = "deliver"      // it is going out now
	NextDelayed     = "delayed"      // at: its delay ends
	NextRetry       = "retry"        // at: its next attempt
	NextPaused      = "paused"       // it goes out when its queue is resumed
	NextWaitsBehind = "waits_behind" // it goes out after an earlier message of its key
	NextPull        = "pull"         // it waits for a consumer to pull it
	NextHandedOver  = "handed_over"  // it waits for the account that handed it over, which is its consumer
	NextBrokerDown  = "broker_down"  // it goes out when the broker is back
	NextHeld        = "held"         // at: since then it has been waiting inside a consumer
	NextRunning     = "running"      // at: since then a consumer's handler has been running
	NextResend      = "resend"       // at: it is sent again, unless a consumer acknowledges it
	NextDie         = "die"          // at: it becomes dead, unless a consumer acknowledges it
	NextMend        = "mend"         // an operator must resend or discard it
	NextDeliveries  = "deliveries"   // its deliveries go their own ways; it is purged after them
	NextPurge       = "purge"        // at: it is deleted
)

// The kinds of timeline entry that come from a message's own timestamps.
// Each other entry has the kind of its stored event.
const (
	EventCreated   = "created"
	EventConfirmed = "confirmed"
	EventSent      = "sent"
	EventFinished  = "finished" // its detail is the final state
)
