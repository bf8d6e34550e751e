package admin_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func runJob(f *harness.Fixture, request *adminpb.BulkRequest) *adminpb.Job {
	f.Helper()
	if request.Token == "" {
		request.Token = root
	}
	job := awaitJob(f, harness.Must(f, f.Admin.StartJob, request))
	require.Equal(f, spec.JobDone, job.State, job.Error)
	return job
}

// actors returns a message's timeline as "kind actor".
func actors(f *harness.Fixture, id string) []string {
	return slice.Map(f.Message(id).Timeline, func(e *adminpb.Event) string { return e.Kind + " " + e.Actor })
}

func TestATimelineNamesWhoSentDecidedAndAcknowledged(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		as := func(name, role string) *rmq.Client {
			token := f.NewToken(name, role)
			return f.ClientWith(func(c *rmq.Config) { c.Token = token })
		}
		shop, night, bank := as("shop", "producer"), as("night", "producer"), as("bank", "consumer")
		queue := f.Declare(rmq.Queue{Resend: []rmq.Duration{0}})
		m := harness.WithBody(rmq.Message{Topic: f.DeclareFanout(queue)})
		ids := f.BatchOn(shop, rmq.PrepareOp(m), rmq.PrepareOp(m))
		f.BatchOn(night, rmq.ConfirmOp(ids[0]), rmq.CancelOp(ids[1]))
		f.BatchOn(bank, rmq.FailOp(f.Pull(queue, 1)[0], spec.Internal))
		delivery := f.BatchOn(bank, rmq.AckOp(f.Pull(queue, 1)[0].ID))[0]

		require.Equal(t, []string{"created token:shop", "confirmed token:night", "finished "}, actors(f, ids[0]))
		require.Equal(t, []string{"created token:shop", "finished token:night"}, actors(f, ids[1]))
		require.Equal(t, []string{"created token:shop", "confirmed token:night", "failed token:bank", "sent ", "finished token:bank"}, actors(f, delivery))
		require.Equal(t, []string{"created token:shop", "confirmed token:shop", "finished "}, actors(f, f.BatchOn(shop, rmq.SendOp(m))[0]))
	})
}

func TestAnUndoBringsBackExactlyAJobsDiscards(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{})
		send := func(id string) string { return f.Send(rmq.Message{ID: id, Queue: queue, Key: id}) }
		send("dead")
		f.FailNext(queue, "HTTP 402")
		send("handled")
		f.Pull(queue, 1)
		f.Operate("discard", send("earlier"))
		send("waiting")
		send("again")
		discard := runJob(f, &adminpb.BulkRequest{Action: admin.BulkDiscard, Filter: &adminpb.Filter{Queue: queue}})
		require.Contains(t, f.Message("dead").Summary.Reason, "it had died of: HTTP 402")
		_, err := f.Client.Ack(t.Context(), "handled")
		require.ErrorIs(t, err, rmq.ErrConflict)
		f.Until("the clock has moved", func() bool { return time.Now().UnixMilli() > discard.FinishedAt })
		f.Operate("resend", "again")
		f.Operate("discard", "again")
		f.Operate("discard", send("later"))

		require.ElementsMatch(t, []string{"dead", "handled", "waiting", "again"}, search(f, root, &adminpb.Filter{Job: discard.Id}, 3))
		require.Equal(t, []string{"dead"}, search(f, root, &adminpb.Filter{Job: discard.Id, Key: "dead"}, 3))
		require.Empty(t, search(f, root, &adminpb.Filter{Job: discard.Id, Id: "earlier"}, 3))
		require.Empty(t, search(f, f.NewToken("other", f.NewRole([]string{"other"}, spec.Read)), &adminpb.Filter{Job: discard.Id}, 3))

		undo := runJob(f, &adminpb.BulkRequest{Action: admin.BulkUndo, Filter: &adminpb.Filter{Job: discard.Id}})
		require.Equal(t, []int64{3, 3, 0}, []int64{undo.Total.Value, undo.Changed, undo.Skipped})
		require.Equal(t, map[string]rmq.State{
			"dead": rmq.Dead, "handled": rmq.Done, "waiting": rmq.Ready, "again": rmq.Discarded, "earlier": rmq.Discarded, "later": rmq.Discarded,
		}, f.States("dead", "handled", "waiting", "again", "earlier", "later"))
		require.Equal(t, "HTTP 402", f.Message("dead").Summary.Reason)
		require.Equal(t, "waiting", f.PullExactly(queue, 1)[0].ID)
		require.Zero(t, runJob(f, &adminpb.BulkRequest{Action: admin.BulkUndo, Filter: &adminpb.Filter{Job: discard.Id}}).Changed)

		for code, job := range map[spec.Code]string{spec.Invalid: undo.Id, spec.NotFound: "mistyped", spec.Conflict: slowJob(f, "slow")} {
			harness.Refused(f, code, f.Admin.StartJob, &adminpb.BulkRequest{Token: root, Action: admin.BulkUndo, Filter: &adminpb.Filter{Job: job}})
		}
	})
}

func TestARedeliveryRunsAgainOnlyIfTheOperatorSaysSo(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{})
		topic := f.DeclareFanout(queue)
		f.SendMany(2, rmq.Message{Topic: topic})
		copies := f.Pull(queue, 2)
		f.Ack(copies[0].ID)
		deploy := f.Message(copies[0].ID).Summary.FinishedAt + 1
		f.Until("the clock has moved", func() bool { return time.Now().UnixMilli() >= deploy })
		first := copies[1]
		f.Ack(first.ID)

		byID := &adminpb.ActionRequest{Token: root, MessageId: first.ID, Action: admin.ActionRedeliver}
		byTime := &adminpb.BulkRequest{Token: root, Action: admin.BulkRedeliver, Filter: &adminpb.Filter{Queue: queue, ChangedFrom: deploy}}
		require.Equal(t, "inbox", harness.Refused(f, spec.Invalid, f.Admin.ActOnMessage, byID))
		require.Equal(t, "inbox", harness.Refused(f, spec.Invalid, f.Admin.StartJob, byTime))
		require.EqualValues(t, 1, harness.Must(f, f.Admin.CountJob, byTime).Count.Value)
		redelivered := func(run int) {
			t.Helper()
			_, err := f.Client.Ack(t.Context(), first.ID)
			require.ErrorIs(t, err, rmq.ErrConflict, "an earlier copy's acknowledgement does not end the redelivery")
			d := f.PullExactly(queue, 1)[0]
			require.Equal(t, []string{first.ID, first.OriginID, string(first.Body)}, []string{d.ID, d.OriginID, string(d.Body)})
			require.Equal(t, []int{run, 1}, []int{d.Run, d.Attempt})
			f.Ack(d.ID)
		}
		byID.Inbox, byTime.Inbox = admin.InboxSkip, admin.InboxRun
		harness.Must(f, f.Admin.ActOnMessage, byID)
		harness.Refused(f, spec.Conflict, f.Admin.ActOnMessage, byID)
		redelivered(0)
		require.Equal(t, "changed_to", harness.Refused(f, spec.Invalid, f.Admin.StartJob, byTime))
		byTime.Filter.ChangedTo = f.Message(first.ID).Summary.FinishedAt + 1
		runJob(f, byTime)
		redelivered(1)
		require.Zero(t, runJob(f, byTime).Changed, "a repeat runs nothing a third time")
		runJob(f, &adminpb.BulkRequest{Action: admin.BulkRedeliver, Inbox: admin.InboxSkip, Filter: &adminpb.Filter{Queue: queue, Id: first.OriginID}})
		redelivered(1)

		require.Len(t, f.Events(first.ID, admin.EventFinished), 4, "the timeline keeps each finish")
		entry := audit(f, &adminpb.AuditRequest{Target: first.OriginID})[0]
		require.Equal(t, "message.redeliver: an inbox skips what it has had", entry.Action+": "+entry.Detail)
	})
}

func TestABackfillGivesANewSubscriberWhatItsBindingMatchesOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		old, late := f.Declare(rmq.Queue{Name: "old"}), f.Declare(rmq.Queue{Name: "late", Ordered: true, Retention: rmq.Duration(time.Millisecond)})
		topic := f.DeclareTopic(rmq.Topic{Name: "orders", Type: rmq.TypeTopic, Bindings: []rmq.Binding{{Queue: old, Key: "eu.*"}}})
		message := func(id, routingKey string) rmq.Message {
			return rmq.Message{ID: id, Topic: topic, RoutingKey: routingKey, Key: "account", Body: []byte(id), Headers: map[string]string{"of": id}}
		}
		f.Prepare(message("second", "eu.paid"))
		f.Send(message("first", "eu.paid"))
		f.Confirm("second")
		f.Send(message("unmatched", "eu.refunded"))
		f.Send(message("unrouted", "us.paid"))
		f.Batch(rmq.CancelOp(f.Prepare(message("cancelled", "eu.paid"))))
		f.Send(rmq.Message{Topic: f.DeclareFanout(old), RoutingKey: "eu.paid"})

		request := &adminpb.BulkRequest{Token: root, Action: admin.BulkBackfill, Filter: &adminpb.Filter{Topic: topic}, ToQueue: late}
		harness.Refused(f, spec.Conflict, f.Admin.StartJob, request)
		f.DeclareTopic(rmq.Topic{Name: topic, Type: rmq.TypeTopic, Bindings: []rmq.Binding{{Queue: late, Key: "*.paid"}}})
		f.Send(message("live", "eu.paid"))

		own := f.NewRole([]string{late}, spec.Read, spec.Operate)
		request.Token = f.NewToken("stranger", own)
		harness.Refused(f, spec.Forbidden, f.Admin.StartJob, request)
		request.Token = f.NewToken("subscriber", own, f.NewRole([]string{topic}, spec.Subscribe))
		job := runJob(f, request)
		require.Equal(t, []int64{3, 3, 0}, []int64{job.Total.Value, job.Changed, job.Skipped})
		require.Len(t, search(f, request.Token, &adminpb.Filter{Job: job.Id}, 10), 3)
		harness.Must(f, f.Admin.GetJob, &adminpb.JobRequest{Token: request.Token, JobId: job.Id})
		f.RequireState(rmq.Dead, "unrouted") // a subscriber does not resolve the topic's troubles

		var last string
		for _, id := range []string{"first", "second", "unrouted", "live"} {
			d := f.PullExactly(late, 1)[0]
			require.Equal(t, []string{id, id, id}, []string{d.OriginID, string(d.Body), d.Headers["of"]})
			f.Ack(d.ID)
			last = d.ID
		}
		purgeUntilGone(f, last)
		require.Zero(t, runJob(f, request).Changed, "a second run adds nothing, even once the deliveries are purged")
		f.Operate("resend", "unrouted")
		f.RequireNothingToPull(late)
		require.Len(t, f.PullExactly(old, 5), 5)

		f.Send(message("missed", "asia.refunded"))
		f.DeclareTopic(rmq.Topic{Name: topic, Type: rmq.TypeTopic, Bindings: []rmq.Binding{{Queue: old, Key: "asia.*"}}})
		runJob(f, &adminpb.BulkRequest{Action: admin.BulkBackfill, Filter: &adminpb.Filter{Topic: topic}, ToQueue: old})
		f.RequireState(rmq.Routed, "missed")
	})
}
