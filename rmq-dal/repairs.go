package dal

import "github.com/reliable-message/rmq/rmq-api/spec"

// Repairs is what a message keeps of operators' discards and redeliveries. It is empty on the usual path.
type Repairs struct {
	// DiedOf and DiedAt are the reason and the time of death of a message that was dead when it was discarded.
	DiedOf string `json:"died_of,omitempty"`
	DiedAt int64  `json:"died_at,omitempty"`
	// Run counts the redeliveries that an inbox is to handle again.
	Run int32 `json:"run,omitempty"`
	// FirstCopy is the delivery number at which the latest redelivery starts.
	FirstCopy int64 `json:"first_copy,omitempty"`
	// RestartedAt is when it was last replayed, restored, redelivered or backfilled.
	RestartedAt int64 `json:"restarted_at,omitempty"`
}

// FullReason is m's reason, with the one that it died of if it was discarded since.
func (m *Message) FullReason() string {
	if m.Repairs.DiedOf == "" {
		return m.Reason
	}
	return m.Reason + "; it had died of: " + m.Repairs.DiedOf
}

// StateTime is the time of a message's last change as operators see it. That is ChangedAt, except that a dead message
// keeps its time of death when its discard is undone. Jobs guard by ChangedAt, which the undo does move.
func StateTime(state spec.State, changedAt, dueAt int64) int64 {
	if state == spec.Dead && dueAt > 0 {
		return dueAt
	}
	return changedAt
}

// Scan implements sql.Scanner.
func (r *Repairs) Scan(value any) error { return scanJSON(r, value) }
