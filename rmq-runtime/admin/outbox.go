package admin

import (
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// Outbox is an outbox as its relays report it, with the service's verdict.
type Outbox struct {
	ID           string        `json:"id"`
	Name         string        `json:"name"`
	State        string        `json:"state" doc:"working, failing, silent or stopped; or unknown while a relay still has time to report."`
	Troubles     []string      `json:"troubles" doc:"Why it needs attention: failing, silent or stopped, then parked, then overdue."`
	Text         string        `json:"text,omitempty" doc:"The troubles in English."`
	Error        string        `json:"error,omitempty" doc:"Why it is failing."`
	HeardAt      time.Time     `json:"heard_at" doc:"When a relay last reported."`
	CountedAt    time.Time     `json:"counted_at,omitzero" doc:"When a relay last reported the rows. Absent if none has."`
	Partial      bool          `json:"partial,omitempty" doc:"The caller's patterns cover only some of its destinations. Then waiting and errors are left out, and parked counts only the groups."`
	Waiting      *int64        `json:"waiting,omitempty" doc:"Rows that are not parked."`
	Parked       int64         `json:"parked"`
	Oldest       *WaitingRow   `json:"oldest,omitempty"`
	Groups       []ParkedGroup `json:"groups" doc:"The largest groups of parked rows, largest first."`
	Destinations []string      `json:"destinations"`
	Relays       []Relay       `json:"relays" doc:"Last heard first."`
	MayForget    bool          `json:"may_forget" doc:"None of its relays is running, and the caller may forget it."`
}

// WaitingRow is a row of an outbox.
type WaitingRow struct {
	MessageID   string    `json:"message_id"`
	Destination string    `json:"destination"`
	Since       time.Time `json:"since" doc:"It has waited since then, or longer."`
}

// ParkedGroup is the parked rows that have one destination and one reason.
type ParkedGroup struct {
	First   WaitingRow `json:"first"`
	Count   int64      `json:"count"`
	Reason  string     `json:"reason"`
	Retried bool       `json:"retried" doc:"The relay tries them again by itself. The others wait for a person."`
}

// Relay is one run of an outbox's relay.
type Relay struct {
	Name    string           `json:"name"`
	Status  spec.RelayStatus `json:"status" doc:"working, standing_by, failing, stopped or silent."`
	Error   string           `json:"error,omitempty"`
	HeardAt time.Time        `json:"heard_at"`
}

// DecodeOutbox converts a reply.
func DecodeOutbox(o *adminpb.Outbox) Outbox {
	outbox := Outbox{
		ID: o.Id, Name: o.Name, State: o.State, Troubles: orEmpty(o.Troubles), Text: o.Text, Error: o.Error,
		HeardAt: wire.DecodeTime(o.HeardAt), CountedAt: wire.DecodeTime(o.CountedAt), Partial: o.Partial, Waiting: o.Waiting, Parked: o.Parked,
		Destinations: orEmpty(o.Destinations), MayForget: o.MayForget,
		Groups: slice.Map(o.Groups, func(g *adminpb.ParkedGroup) ParkedGroup {
			return ParkedGroup{First: decodeWaitingRow(g.First), Count: g.Count, Reason: g.Reason, Retried: g.Retried}
		}),
		Relays: slice.Map(o.Relays, func(r *adminpb.Relay) Relay {
			return Relay{Name: r.Name, Status: spec.RelayStatus(r.Status), Error: r.Error, HeardAt: wire.DecodeTime(r.HeardAt)}
		}),
	}
	if o.Oldest != nil {
		outbox.Oldest = new(decodeWaitingRow(o.Oldest))
	}
	return outbox
}

func decodeWaitingRow(r *adminpb.WaitingRow) WaitingRow {
	return WaitingRow{MessageID: r.MessageId, Destination: r.Destination, Since: wire.DecodeTime(r.Since)}
}
