package admin_test

import (
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/settings"
)

// warnings returns those with a code.
func (r *replica) warnings(code string) []*adminpb.Warning {
	return slices.DeleteFunc(r.overview().Warnings, func(w *adminpb.Warning) bool { return w.Code != code })
}

func TestTheOverviewCountsAndCharts(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		empty := r.overview()
		require.Equal(t, admin.BrokerNone, empty.Broker)
		require.Empty(t, empty.Totals)
		require.Len(t, empty.Activity, 60)

		r.queue("idle")
		r.send(r.queue("q"))
		r.kill("q", "no")
		must(t, r.rmq.DeleteMessageById, &rmqpb.MessageRequest{Token: root, MessageId: r.send("q")})
		r.prepare("q")
		oldest := r.send("q")
		r.pull("q")
		r.send("q")
		must(t, r.rmq.SaveAndSendMessage, &rmqpb.SendRequest{Token: root, Topic: r.topic("t", "q"), MessageBody: []byte("{}")})

		sum := func(chart []*adminpb.Activity) (total adminpb.Activity) {
			for _, a := range chart {
				total.Confirmed, total.Done, total.Failed, total.Dead = total.Confirmed+a.Confirmed, total.Done+a.Done, total.Failed+a.Failed, total.Dead+a.Dead
			}
			return total
		}
		happened := adminpb.Activity{Confirmed: 5, Done: 1, Failed: 1, Dead: 1}
		eventually(t, "the chart is stored", func() bool { return sum(r.overview().Activity) == happened })
		o := r.overview()
		require.EqualValues(t, 2, o.QueueCount)
		q, counts := o.Queues[0], map[string]*adminpb.Count{"prepared": {Value: 1}, "ready": {Value: 2}, "sent": {Value: 1}, "done": {Value: 1}, "dead": {Value: 1}}
		require.Equal(t, counts, q.Counts)
		require.Equal(t, oldest, q.OldestWaitingId)
		require.Equal(t, happened, sum(q.Activity))
		require.Equal(t, counts, must(t, r.GetOverview, &adminpb.OverviewRequest{Token: root, Queue: "q"}).Totals)
		counts["routed"] = &adminpb.Count{Value: 1}
		require.Equal(t, counts, o.Totals)

		idle := must(t, r.GetOverview, &adminpb.OverviewRequest{Token: root, Search: "DL"})
		require.Len(t, idle.Queues, 1)
		require.Empty(t, idle.Totals)
		require.Zero(t, sum(idle.Activity))
	})
}

func TestTheOverviewWarnsUntilASchedulerCalls(t *testing.T) {
	r := onSQLite(t)
	other := start(t, r.url)
	require.Len(t, r.warnings(admin.WarnNoScheduler), 1)
	must(t, other.schedule.Purge, sweep())
	require.Empty(t, r.warnings(admin.WarnNoScheduler))
}

func TestTheOverviewShowsTheBrokerAndWarnsWhileItIsDown(t *testing.T) {
	broker := servertest.SharedBroker(t)
	link := servertest.NewLink(t, broker.URL)
	r := onSQLite(t, settings.Secret(link.URL))
	q := r.queue(broker.Queue(nil))
	r.send(q)
	eventually(t, "the depth shows", func() bool {
		depth := r.overview().Queues[0].Broker
		return depth != nil && *depth == adminpb.BrokerQueue{Depth: 1}
	})
	require.Equal(t, admin.BrokerUp, r.overview().Broker)
	require.Empty(t, r.warnings(admin.WarnBrokerDown))

	link.Cut()
	eventually(t, "the warning shows", func() bool { return len(r.warnings(admin.WarnBrokerDown)) == 1 })
	address, err := url.Parse(link.URL)
	require.NoError(t, err)
	secret, _ := address.User.Password()
	require.NotContains(t, r.warnings(admin.WarnBrokerDown)[0].Text, secret)
	require.Equal(t, admin.BrokerDown, r.overview().Broker)
	require.Equal(t, admin.NextBrokerDown, r.message(r.send(q)).Next.Code)

	link.Mend()
	eventually(t, "the warning ends", func() bool { return len(r.warnings(admin.WarnBrokerDown)) == 0 })
}

func TestTheOverviewWarnsOfABrokerQueueThatDrainsInSilence(t *testing.T) {
	broker := servertest.SharedBroker(t)
	r := onSQLite(t, settings.Secret(broker.URL))
	q := r.declare(&rmqpb.Queue{Name: broker.Queue(nil), AckTimeout: new(int64(1)), Resend: []int64{}})
	id := r.send(q)
	eventually(t, "the message waits in the broker", func() bool {
		depth := r.overview().Queues[0].Broker
		return depth != nil && depth.Depth == 1 && r.message(id).Summary.State == "sent"
	})
	require.Empty(t, r.warnings(admin.WarnConsumersSilent), "nobody has taken it")

	require.Len(t, broker.Take(q), 1)
	warned := func() bool { return len(r.warnings(admin.WarnConsumersSilent)) == 1 }
	eventually(t, "the warning shows", warned)
	warning := r.warnings(admin.WarnConsumersSilent)[0]
	require.Equal(t, q, warning.Queue)
	require.Contains(t, warning.Text, "done_on: broker")

	eventually(t, "the message is given up", func() bool {
		return must(t, r.schedule.MarkDead, sweep()).Count > 0 && r.message(id).Summary.State == "dead"
	})
	eventually(t, "the warning outlasts the sweep", warned)

	must(t, r.rmq.DeleteMessageById, &rmqpb.MessageRequest{Token: root, MessageId: id})
	require.False(t, warned())
}

func TestConsumersThatReportFailuresAreNotSilent(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		for _, name := range []string{"silent", "failing"} {
			r.send(r.declare(&rmqpb.Queue{Name: name, AckTimeout: new(int64(1))}))
			r.pull(name)
		}
		r.send("failing")
		r.kill("failing", "no")
		r.send(r.queue("patient"))
		r.pull("patient")
		r.seed("patient", spec.Dead, "long ago", 1)
		time.Sleep(2 * time.Millisecond) // ack_timeout
		warnings := r.warnings(admin.WarnConsumersSilent)
		require.Len(t, warnings, 1)
		require.Equal(t, "silent", warnings[0].Queue)
		require.NotContains(t, warnings[0].Text, "done_on", "a pull queue has no broker")
	})
}
