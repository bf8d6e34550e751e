package admin_test

import (
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// warningsOf returns those with a code.
func warningsOf(f *harness.Fixture, code string) []*adminpb.Warning {
	return slices.DeleteFunc(overview(f).Warnings, func(w *adminpb.Warning) bool { return w.Code != code })
}

func TestTheOverviewCountsAndCharts(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		empty := overview(f)
		require.Equal(t, admin.BrokerNone, empty.Broker)
		require.Empty(t, empty.Totals)
		require.Len(t, empty.Activity, 60)

		f.Declare(rmq.Queue{Name: "idle"})
		f.Send(rmq.Message{Queue: f.Declare(rmq.Queue{Name: "q"})})
		f.FailNext("q", "no")
		harness.Must(t, f.RMQ.DeleteMessageById, &rmqpb.MessageRequest{Token: root, MessageId: f.Send(rmq.Message{Queue: "q"})})
		f.Prepare(rmq.Message{Queue: "q"})
		oldest := f.Send(rmq.Message{Queue: "q"})
		f.Pull("q", 1)
		f.Send(rmq.Message{Queue: "q"})
		harness.Must(t, f.RMQ.SaveAndSendMessage, &rmqpb.SendRequest{Token: root, Topic: f.DeclareTopic(harness.Fanout("t", "q")), MessageBody: []byte("{}")})

		sum := func(chart []*adminpb.Activity) (total adminpb.Activity) {
			for _, a := range chart {
				total.Confirmed, total.Done, total.Failed, total.Dead = total.Confirmed+a.Confirmed, total.Done+a.Done, total.Failed+a.Failed, total.Dead+a.Dead
			}
			return total
		}
		happened := adminpb.Activity{Confirmed: 5, Done: 1, Failed: 1, Dead: 1}
		f.Until("the chart is stored", func() bool { return sum(overview(f).Activity) == happened })
		o := overview(f)
		require.EqualValues(t, 2, o.QueueCount)
		q, counts := o.Queues[0], map[string]*adminpb.Count{"prepared": {Value: 1}, "ready": {Value: 2}, "sent": {Value: 1}, "done": {Value: 1}, "dead": {Value: 1}}
		require.Equal(t, counts, q.Counts)
		require.Equal(t, oldest, q.OldestWaitingId)
		require.Equal(t, happened, sum(q.Activity))
		require.Equal(t, counts, harness.Must(t, f.Admin.GetOverview, &adminpb.OverviewRequest{Token: root, Queue: "q"}).Totals)
		counts["routed"] = &adminpb.Count{Value: 1}
		require.Equal(t, counts, o.Totals)

		idle := harness.Must(t, f.Admin.GetOverview, &adminpb.OverviewRequest{Token: root, Search: "DL"})
		require.Len(t, idle.Queues, 1)
		require.Empty(t, idle.Totals)
		require.Zero(t, sum(idle.Activity))
	})
}

func TestTheOverviewWarnsUntilASchedulerCalls(t *testing.T) {
	f := onSQLite(t)
	other := anotherReplica(t, f)
	require.Len(t, warningsOf(f, admin.WarnNoScheduler), 1)
	harness.Must(t, other.Schedule.Purge, sweep())
	require.Empty(t, warningsOf(f, admin.WarnNoScheduler))
}

func TestTheOverviewShowsTheBrokerAndWarnsWhileItIsDown(t *testing.T) {
	broker := servertest.SharedBroker(t)
	link := servertest.NewLink(t, broker.URL)
	f := onSQLite(t, link.URL)
	q := f.Declare(rmq.Queue{Name: broker.Queue(nil)})
	f.Send(rmq.Message{Queue: q})
	f.Until("the depth shows", func() bool {
		depth := overview(f).Queues[0].Broker
		return depth != nil && *depth == adminpb.BrokerQueue{Depth: 1}
	})
	require.Equal(t, admin.BrokerUp, overview(f).Broker)
	require.Empty(t, warningsOf(f, admin.WarnBrokerDown))

	link.Cut()
	f.Until("the warning shows", func() bool { return len(warningsOf(f, admin.WarnBrokerDown)) == 1 })
	address, err := url.Parse(link.URL)
	require.NoError(t, err)
	secret, _ := address.User.Password()
	require.NotContains(t, warningsOf(f, admin.WarnBrokerDown)[0].Text, secret)
	require.Equal(t, admin.BrokerDown, overview(f).Broker)
	require.Equal(t, admin.NextBrokerDown, f.Message(f.Send(rmq.Message{Queue: q})).Next.Code)

	link.Restore()
	f.Until("the warning ends", func() bool { return len(warningsOf(f, admin.WarnBrokerDown)) == 0 })
}

func TestTheOverviewWarnsOfABrokerQueueThatDrainsWithoutAcknowledgements(t *testing.T) {
	broker := servertest.SharedBroker(t)
	f := onSQLite(t, broker.URL)
	q := f.Declare(rmq.Queue{Name: broker.Queue(nil), AckTimeout: millisecond, Resend: []rmq.Duration{}})
	id := f.Send(rmq.Message{Queue: q})
	f.Until("the message waits in the broker", func() bool {
		depth := overview(f).Queues[0].Broker
		return depth != nil && depth.Depth == 1 && f.Message(id).Summary.State == "sent"
	})
	require.Empty(t, warningsOf(f, admin.WarnConsumersSilent), "nobody has taken it")

	require.Len(t, broker.Take(q), 1)
	warned := func() bool { return len(warningsOf(f, admin.WarnConsumersSilent)) == 1 }
	f.Until("the warning shows", warned)
	warning := warningsOf(f, admin.WarnConsumersSilent)[0]
	require.Equal(t, q, warning.Queue)
	require.Contains(t, warning.Text, "done_on: broker")

	f.Until("the message is given up", func() bool {
		return harness.Must(t, f.Schedule.MarkDead, sweep()).Count > 0 && f.Message(id).Summary.State == "dead"
	})
	f.Until("the warning outlasts the sweep", warned)

	harness.Must(t, f.RMQ.DeleteMessageById, &rmqpb.MessageRequest{Token: root, MessageId: id})
	require.False(t, warned())
}

func TestConsumersThatReportFailuresAreNotSilent(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		for _, name := range []string{"failing", "silent"} {
			f.Send(rmq.Message{Queue: f.Declare(rmq.Queue{Name: name, AckTimeout: millisecond})})
			f.Pull(name, 1)
		}
		f.Send(rmq.Message{Queue: "failing"})
		f.FailNext("failing", "no")
		f.Send(rmq.Message{Queue: f.Declare(rmq.Queue{Name: "patient"})})
		f.Pull("patient", 1)
		seed(f, "patient", spec.Dead, "long ago", 1)
		var warnings []*adminpb.Warning
		f.Until("the later of the two timeouts has passed", func() bool {
			warnings = warningsOf(f, admin.WarnConsumersSilent)
			return slices.ContainsFunc(warnings, func(w *adminpb.Warning) bool { return w.Queue == "silent" })
		})
		require.Len(t, warnings, 1)
		require.Equal(t, "silent", warnings[0].Queue)
		require.NotContains(t, warnings[0].Text, "done_on", "a pull queue has no broker")
	})
}
