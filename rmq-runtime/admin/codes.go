// Package admin holds the vocabulary of AdminService and the JSON form of its replies, which the HTTP API,
// the CLI, the console and exports share. The generated structs cannot be that form: it has snake_case names,
// times in RFC 3339 and no empty fields. So each subject has one type here, and one converter.
package admin

import (
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// What an operator can do to one message.
const (
	ActionResend    = "resend" // replays a dead or discarded message, or hastens a waiting one
	ActionDiscard   = "discard"
	ActionConfirm   = "confirm"
	ActionCancel    = "cancel"
	ActionRecheck   = "recheck"
	ActionRedeliver = "redeliver" // delivers a done message again
)

// What a job can do to many messages.
const (
	BulkReplay    = "replay"
	BulkRetry     = "retry"
	BulkRecheck   = "recheck"
	BulkDiscard   = "discard"
	BulkRedeliver = "redeliver"
	BulkUndo      = "undo"     // takes back the discards of a job
	BulkBackfill  = "backfill" // gives a topic's stored messages to a queue
)

// What an inbox does with a redelivered message that it has had.
const (
	InboxRun  = "run"
	InboxSkip = "skip"
)

// ValidateInbox makes whoever redelivers choose, since either choice can cost money.
func ValidateInbox(redelivers bool, inbox string) error {
	switch {
	case redelivers && inbox != InboxRun && inbox != InboxSkip:
		return spec.Invalid.Fieldf("inbox", "must be run, to have the effect again even if an inbox has recorded the message, or skip, to have it only if none has")
	case !redelivers && inbox != "":
		return spec.Invalid.Fieldf("inbox", "goes only with redeliver")
	}
	return nil
}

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
	case BulkRedeliver:
		return []spec.State{spec.Done}
	case BulkUndo:
		return []spec.State{spec.Discarded}
	case BulkBackfill:
		return []spec.State{spec.Routed, spec.Dead}
	}
	return nil
}

// What the list of a reconciliation holds.
const (
	ListOfIDs  = "ids"
	ListOfKeys = "keys"
)

// What a reconciliation finds to have become of a message.
const (
	FateDone           = "done"
	FateOnItsWay       = "on_its_way" // undecided, ready or sent
	FateDead           = "dead"
	FateDiscarded      = "discarded"
	FateCancelled      = "cancelled" // or called off by its producer
	FateUnknown        = "unknown"
	FatePossiblyPurged = "possibly_purged"
)

// Fates lists them in the order of a report.
func Fates() []string {
	return []string{FateDone, FateOnItsWay, FateDead, FateDiscarded, FateCancelled, FateUnknown, FatePossiblyPurged}
}

// The codes of warnings.
const (
	WarnBrokerDown      = "broker_down"
	WarnNoScheduler     = "no_scheduler"
	WarnShardDown       = "shard_down"       // the counts leave out its messages
	WarnFirstShardDown  = "first_shard_down" // the same, and the charts and the other warnings are missing
	WarnConsumersSilent = "consumers_silent" // the queue drains, but nothing is acknowledged
	WarnDepthUnreadable = "depth_unreadable" // the queue's unanswered messages are held, because the broker does not give its depth
	WarnQueueMismatch   = "queue_mismatch"   // the RabbitMQ queue has another type or other priorities than the settings name
)

// OutboxWarning returns the code of the warning about an outbox, given the first of its troubles.
func OutboxWarning(trouble string) string { return "outbox_" + trouble }

// The states of an outbox.
const (
	OutboxWorking = "working"
	OutboxFailing = "failing" // a relay fails, and none works
	OutboxSilent  = "silent"  // no relay reports
	OutboxStopped = "stopped" // the last relay stopped cleanly, and none has followed
	OutboxUnknown = "unknown" // no relay is running, but one still has time to report
)

// Why an outbox needs attention, beside the states failing, silent and stopped.
const (
	TroubleParked  = "parked"
	TroubleOverdue = "overdue" // its oldest row has waited too long
)

// RelaySilent is the status of a relay that reports no more, and never said that it stopped.
const RelaySilent spec.RelayStatus = "silent"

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

// The kinds of timeline entry that come from a message's own timestamps.
// Each other entry has the kind of its stored event.
const (
	EventCreated   = "created"
	EventConfirmed = "confirmed"
	EventSent      = "sent"
	EventFinished  = "finished" // its detail is the final state
)
