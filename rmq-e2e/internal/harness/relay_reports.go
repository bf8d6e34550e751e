package harness

import (
	"cmp"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// RelayReport returns a report on the outbox with a name. It has one parked row for each destination, whose id and reason name that.
func RelayReport(name string, status spec.RelayStatus, parkedFor ...string) *rmqpb.RelayReport {
	backlog := &rmqpb.OutboxBacklog{Parked: int64(len(parkedFor))}
	for _, destination := range parkedFor {
		row := &rmqpb.OutboxRow{MessageId: "row-of-" + destination, Destination: destination}
		backlog.Oldest = cmp.Or(backlog.Oldest, row)
		backlog.Groups = append(backlog.Groups, &rmqpb.ParkedRows{First: row, Count: 1, Reason: destination + " is not declared"})
	}
	return &rmqpb.RelayReport{OutboxId: "secret-of-" + name, OutboxName: name, Relay: "host-1#start-1", Status: string(status), Backlog: backlog}
}

// Report sends a report as a relay would, and returns the id under which operators know its outbox.
func (f *Fixture) Report(r *rmqpb.RelayReport) string {
	f.Helper()
	r.Token = cmp.Or(r.Token, f.Token)
	Must(f, f.RMQ.ReportRelay, r)
	all := Must(f, f.Admin.ListOutboxes, &adminpb.PageRequest{Token: f.Token, Limit: spec.MaxItems}).Items
	at := slices.IndexFunc(all, func(o *adminpb.Outbox) bool { return o.Name == r.OutboxName })
	require.GreaterOrEqual(f, at, 0, "outbox %s is not listed", r.OutboxName)
	return all[at].Id
}
