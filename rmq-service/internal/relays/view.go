package relays

import (
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/outboxes"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// Scope reports whether it covers a queue or topic. Only a scope without limits covers "*". Nil covers nothing.
type Scope func(name string) bool

// some reports whether an outbox concerns the scope.
func (covers Scope) some(o outboxes.Outbox) bool {
	return covers.all(o) || covers != nil && slices.ContainsFunc(o.Destinations, covers)
}

// all reports whether an outbox concerns nobody else.
func (covers Scope) all(o outboxes.Outbox) bool {
	if covers == nil {
		return false
	}
	known := len(o.Destinations) > 0 && !o.Incomplete
	return covers("*") || known && !slices.ContainsFunc(o.Destinations, func(name string) bool { return !covers(name) })
}

// Reader says for which names someone has the permissions read and operate.
type Reader struct{ Reads, Operates Scope }

// ReaderOf returns a caller's scopes.
func ReaderOf(caller *access.Principal) Reader {
	return Reader{
		Reads:    func(name string) bool { return caller.Covers(spec.Read, name) },
		Operates: func(name string) bool { return caller.Covers(spec.Operate, name) },
	}
}

// view returns the part of an outbox that the reader may see, and the verdict on that part.
func (r Reader) view(o outboxes.Outbox, at moment) *adminpb.Outbox {
	v := &adminpb.Outbox{
		Id: o.ID, Name: o.Name, HeardAt: o.Relays[0].HeardAt, Partial: !r.Reads.all(o),
		MayForget: r.Operates.all(o) && len(running(o, at.now)) == 0,
	}
	visible := func(name string) bool { return !v.Partial || r.Reads(name) }
	// An error is free text, and may name any destination.
	safe := func(failure string) string {
		if v.Partial {
			return ""
		}
		return failure
	}
	state, failure := stateOf(o, at)
	v.State, v.Error = state, safe(failure)
	v.Destinations = slices.DeleteFunc(slices.Sorted(slices.Values(o.Destinations)), func(name string) bool { return !visible(name) })
	for _, relay := range o.Relays {
		if v.HeardAt-relay.HeardAt > outboxes.RelayRetention.Milliseconds() {
			break
		}
		if relay.Status != spec.RelayStopped && !isRunning(relay, at.now) {
			relay.Status = admin.RelaySilent
		}
		v.Relays = append(v.Relays, &adminpb.Relay{Name: relay.Name, Status: string(relay.Status), Error: safe(relay.Failure), HeardAt: relay.HeardAt})
	}
	if o.Backlog != nil {
		showBacklog(v, o.Backlog, visible)
	}
	judge(v, at.now)
	return v
}

func showBacklog(v *adminpb.Outbox, b *outboxes.Backlog, visible func(name string) bool) {
	v.CountedAt = b.CountedAt
	if b.Oldest != nil && visible(b.Oldest.Destination) {
		v.Oldest = encodeRow(*b.Oldest)
	}
	for _, g := range b.Groups {
		if visible(g.First.Destination) {
			v.Groups = append(v.Groups, &adminpb.ParkedGroup{First: encodeRow(g.First), Count: g.Count, Reason: g.Reason, Retried: g.Retried})
			v.Parked += g.Count
		}
	}
	if !v.Partial {
		v.Waiting, v.Parked = &b.Waiting, max(v.Parked, b.Parked)
	}
}

func encodeRow(r outboxes.Row) *adminpb.WaitingRow {
	return &adminpb.WaitingRow{MessageId: r.MessageID, Destination: r.Destination, Since: r.Since}
}
