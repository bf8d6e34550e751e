package dal

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

// EventKind names something unusual that happened to a message. The happy path writes no event.
type EventKind string

// The kinds of event.
const (
	EventCheckYes     EventKind = "check_yes"
	EventCheckNo      EventKind = "check_no"
	EventCheckUnknown EventKind = "check_unknown"
	EventInDoubt      EventKind = "in_doubt"
	EventLateConfirm  EventKind = "late_confirm"  // the producer confirmed what somebody else had cancelled
	EventCalledOff    EventKind = "called_off"    // the producer cancelled a delayed message
	EventLateCallOff  EventKind = "late_call_off" // the producer called off a message that was done
	EventLateAck      EventKind = "late_ack"      // a consumer acknowledged a discarded message
	EventFailed       EventKind = "failed"        // the consumer reported a failure
	EventRefused      EventKind = "refused"       // the broker or the webhook said no
	EventAckTimeout   EventKind = "silence"
	EventHeld         EventKind = "held"
	EventRecovered    EventKind = "recovered"     // a lease ran out
	EventLeaseExpired EventKind = "lease_expired" // a consumer's lease ran out, at no cost of an attempt
	EventHandedOver   EventKind = "handed_over"   // a consumer gave RMQ a copy that only RabbitMQ held
	EventDead         EventKind = "dead"

	// What operators do.
	EventConfirmed   EventKind = "confirmed"
	EventCancelled   EventKind = "cancelled"
	EventRechecked   EventKind = "rechecked"
	EventResent      EventKind = "resent"
	EventRestored    EventKind = "restored"    // a discard was taken back
	EventRedelivered EventKind = "redelivered" // an inbox that has had the message skips it
	EventRunAgain    EventKind = "run_again"   // a redelivery that an inbox handles again
	EventBackfilled  EventKind = "backfilled"
	EventReplayed    EventKind = "replayed"
	EventDiscarded   EventKind = "discarded"

	// earlierFinish keeps the time and the account of a finish that a redelivery has replaced.
	earlierFinish EventKind = "finished"
)

// Event is an entry in a message's timeline.
type Event struct {
	bun.BaseModel `bun:"table:rmq_events"`

	MessageID string
	// Version orders the events of one message.
	Version   int64
	CreatedAt int64
	Kind      EventKind
	// Actor is the account that caused it, if any.
	Actor  string
	Detail string
}

// Events returns the latest events of a message, oldest first.
func (s *Store) Events(ctx context.Context, id string) ([]Event, error) {
	const most = 2000
	latest := s.db.Reads.NewSelect().Model((*Event)(nil)).Where("message_id = ?", id).Order("version DESC").Limit(most)
	var events []Event
	err := s.db.Reads.NewRaw("SELECT * FROM (?) latest ORDER BY version", latest).Scan(database.Routed(ctx), &events)
	return events, s.db.Safe(err)
}

// LatestEvents returns, for those of the messages that have an event of a kind, the time of the latest.
func (s *Store) LatestEvents(ctx context.Context, ids []string, kind EventKind) (map[string]int64, error) {
	var events []Event
	err := s.db.Reads.NewRaw("SELECT message_id, MAX(created_at) AS created_at FROM rmq_events WHERE message_id IN (?) AND kind = ? GROUP BY message_id",
		bun.List(ids), kind).Scan(database.Routed(ctx), &events)
	latest := make(map[string]int64, len(events))
	for _, e := range events {
		latest[e.MessageID] = e.CreatedAt
	}
	return latest, s.db.Safe(err)
}
