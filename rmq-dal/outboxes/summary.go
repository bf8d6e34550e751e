package outboxes

import (
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// maxDestinations leaves room for all that one report can name.
const maxDestinations = 2 * spec.MaxRelayDestinations

// Summary is what relays say of their outbox. It is stored as JSON.
type Summary struct {
	Name string `json:"name"`
	// Destinations lists the queues and topics that its relays send to. The most recently reported come first.
	Destinations []string `json:"destinations"`
	// Incomplete says that a report may have left a destination out.
	Incomplete bool `json:"incomplete"`
	// Backlog is nil if no relay has counted the rows.
	Backlog *Backlog `json:"backlog"`
}

// Backlog is the rows of an outbox at one time.
type Backlog struct {
	CountedAt int64 `json:"counted_at"`
	Waiting   int64 `json:"waiting"`
	Parked    int64 `json:"parked"`
	// Oldest is nil if the outbox is empty.
	Oldest *Row    `json:"oldest"`
	Groups []Group `json:"groups"`
}

// Row is a row of an outbox.
type Row struct {
	MessageID   string `json:"message_id"`
	Destination string `json:"destination"`
	Since       int64  `json:"since"`
}

// Group is the parked rows that have one destination and one reason.
type Group struct {
	First   Row    `json:"first"`
	Count   int64  `json:"count"`
	Reason  string `json:"reason"`
	Retried bool   `json:"retried"`
}

// Rows returns each row that the backlog names.
func (b *Backlog) Rows() (rows []*Row) {
	if b == nil {
		return nil
	}
	if b.Oldest != nil {
		rows = append(rows, b.Oldest)
	}
	for i := range b.Groups {
		rows = append(rows, &b.Groups[i].First)
	}
	return rows
}

// after returns the summary of a report, completed from the stored one.
func (s Summary) after(stored Summary) Summary {
	if s.Backlog == nil {
		s.Backlog = stored.Backlog
	}
	for _, row := range s.Backlog.Rows() {
		// A relay that has restarted knows only how long it has watched a row.
		for _, earlier := range stored.Backlog.Rows() {
			if row.MessageID != "" && row.MessageID == earlier.MessageID {
				row.Since = min(row.Since, earlier.Since)
			}
		}
	}
	named := slices.Concat(s.Destinations, stored.Destinations)
	s.Destinations, s.Incomplete = nil, s.Incomplete || stored.Incomplete
	for _, name := range named {
		if name != "" && len(s.Destinations) < maxDestinations && !slices.Contains(s.Destinations, name) {
			s.Destinations = append(s.Destinations, name)
		}
	}
	s.Incomplete = s.Incomplete || len(s.Destinations) == maxDestinations
	return s
}
