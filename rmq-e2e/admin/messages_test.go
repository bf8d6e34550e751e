package admin_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
)

func act(f *harness.Fixture, id, action, reason string) string {
	f.Helper()
	return harness.Must(f, f.Admin.ActOnMessage, &adminpb.ActionRequest{Token: root, MessageId: id, Action: action, Reason: reason}).State
}

func TestTheDetailTellsAMessagesStory(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		f.Declare(rmq.Queue{
			Name: "q", Resend: []rmq.Duration{hour},
			Check: rmq.Check{Endpoint: rmq.Endpoint{URL: checkURL}, After: millisecond, Timeout: rmq.Duration(time.Minute), MaxAttempts: 1},
		})
		send := sendTo("q")
		send.MessageBody, send.Headers = []byte("\x00\xff<b>"), map[string]string{"tenant": "七"}
		id := harness.Must(t, f.RMQ.CreatePreMessage, send).MessageId
		next := func(code string, actions ...string) {
			t.Helper()
			m := f.Message(id)
			require.Equal(t, code, m.Next.Code)
			require.NotContains(t, m.Next.Text, "{at}")
			require.ElementsMatch(t, actions, m.Actions)
		}
		next(admin.NextCheck, "recheck", "confirm", "cancel")

		var checks []*schedulepb.CheckCall
		f.Until("the check is due", func() bool {
			checks = harness.Must(t, f.Schedule.ClaimChecks, &schedulepb.ClaimChecksRequest{Token: root, Limit: 1, PartitionLimit: 1}).Checks
			return len(checks) == 1
		})
		harness.Must(t, f.Schedule.ReportChecks, &schedulepb.ReportChecksRequest{Token: root, Answers: []*schedulepb.CheckAnswer{
			{MessageId: id, Number: checks[0].Number, Answer: "unknown", Detail: "status 502"},
		}})
		next(admin.NextDecide, "recheck", "confirm", "cancel")

		for _, action := range []string{"confirm", "cancel"} {
			require.Equal(t, "reason", harness.Refused(t, spec.Invalid, f.Admin.ActOnMessage, &adminpb.ActionRequest{Token: root, MessageId: id, Action: action, Reason: " \n"}))
		}
		harness.Refused(t, spec.Conflict, f.Admin.ActOnMessage, &adminpb.ActionRequest{Token: root, MessageId: id, Action: "resend"})
		require.Equal(t, "ready", act(f, id, "confirm", "the order\r\nexists"))
		next(admin.NextPull, "resend", "discard")
		harness.Must(t, f.Admin.PauseQueue, &adminpb.PauseRequest{Token: root, Name: "q", Paused: true})
		next(admin.NextPaused, "resend", "discard")
		harness.Must(t, f.Admin.PauseQueue, &adminpb.PauseRequest{Token: root, Name: "q"})
		f.Pull("q", 1)
		next(admin.NextResend, "resend", "discard")
		harness.Must(t, f.RMQ.FailMessage, &rmqpb.FailRequest{Token: root, MessageId: id, Reason: "ledger is down"})
		next(admin.NextRetry, "resend", "discard")
		act(f, id, "resend", "")
		f.Pull("q", 1)
		next(admin.NextDie, "resend", "discard")
		harness.Must(t, f.RMQ.FailMessage, &rmqpb.FailRequest{Token: root, MessageId: id, Reason: "still down"})
		next(admin.NextResolve, "resend", "discard")
		harness.Refused(t, spec.Conflict, f.Admin.DeleteQueue, &rmqpb.NameRequest{Token: root, Name: "q"})
		require.Equal(t, "discarded", act(f, id, "discard", "paid by hand"))
		next(admin.NextPurge, "resend")
		harness.Must(t, f.Admin.DeleteQueue, &rmqpb.NameRequest{Token: root, Name: "q"})
		next(admin.NextPurge)

		m := f.Message(id)
		require.Equal(t, send.MessageBody, m.Content.Body)
		require.Equal(t, send.Headers, m.Content.Headers)
		story := slice.Map(m.Timeline, func(e *adminpb.Event) string { return e.Kind + ": " + e.Detail })
		require.Equal(t, "created: ", story[0])
		require.Equal(t, "finished: discarded", story[len(story)-1])
		told := []string{"check_unknown: status 502", "confirmed: the order exists", "failed: ledger is down", "failed: still down", "discarded: paid by hand"}
		require.Equal(t, told, slices.DeleteFunc(story, func(entry string) bool { return !slices.Contains(told, entry) }))
		require.Equal(t, []string{"message.discard: paid by hand", "message.resend: ", "message.confirm: the order exists"},
			slice.Map(audit(f, &adminpb.AuditRequest{Target: id}), func(e *adminpb.AuditEntry) string { return e.Action + ": " + e.Detail }))
		require.Equal(t, []string{id}, search(f, root, nil, 0), "the messages of a deleted queue can still be found")
	})
}

func TestAnOperatorCancelsOrRechecksAMessageInDoubt(t *testing.T) {
	f := onSQLite(t)
	ids := seed(f, signedQueue(f, "q"), spec.InDoubt, "", 2)
	require.Equal(t, "cancelled", act(f, ids[0], "cancel", "no such order"))
	require.Equal(t, "prepared", act(f, ids[1], "recheck", "the producer is back"))
	require.Equal(t, "message.cancel", audit(f, &adminpb.AuditRequest{Target: ids[0]})[0].Action)
	require.Equal(t, "message.recheck", audit(f, &adminpb.AuditRequest{Target: ids[1]})[0].Action)
	harness.Refused(t, spec.Conflict, f.Admin.ActOnMessage, &adminpb.ActionRequest{Token: root, MessageId: ids[0], Action: "confirm", Reason: "oops"})
	harness.Refused(t, spec.NotFound, f.Admin.ActOnMessage, &adminpb.ActionRequest{Token: root, MessageId: "unknown", Action: "resend"})
}

func TestAWaitingMessageNamesTheHolderOfItsKey(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		batch := &rmqpb.BatchRequest{Token: root}
		for _, queue := range []string{"other", "q"} {
			send := sendTo(f.Declare(rmq.Queue{Name: queue, Ordered: true}))
			send.Key = "account"
			batch.Items = append(batch.Items, slices.Repeat([]*rmqpb.BatchItem{{SaveAndSendMessage: send}}, 60)...)
		}
		results := harness.Must(t, f.RMQ.Batch, batch).Results
		harness.Must(t, f.RMQ.DeleteMessageById, &rmqpb.MessageRequest{Token: root, MessageId: f.Pull("q", 1)[0].ID})
		holder := f.FailNext("q", "no")
		last := f.Message(results[len(results)-1].Receipt.MessageId)
		require.Equal(t, admin.NextWaitsBehind, last.Next.Code)
		require.Equal(t, holder, last.WaitsBehind.Id)
		require.Nil(t, f.Message(holder).WaitsBehind)
	})
}

func TestPatternsHoldForTopicsAndInFilters(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		scoped := f.NewToken("scoped", f.NewRole([]string{"mine.*"}, spec.Read, spec.ReadBodies, spec.Operate))
		publish := func(topic string) string {
			return harness.Must(t, f.RMQ.SaveAndSendMessage, &rmqpb.SendRequest{Token: root, Topic: topic, Key: "k", MessageBody: []byte("shared")}).MessageId
		}
		mine := publish(f.DeclareTopic(harness.Fanout("mine.t", f.Declare(rmq.Queue{Name: "mine.q"}), f.Declare(rmq.Queue{Name: "foreign.q"}))))
		foreign := publish(f.DeclareTopic(harness.Fanout("foreign.t", "foreign.q")))

		require.Len(t, f.Message(mine).Deliveries, 2)
		deliveries := harness.Must(t, f.Admin.GetMessage, &rmqpb.MessageRequest{Token: scoped, MessageId: mine}).Deliveries
		require.Len(t, deliveries, 1)
		require.Equal(t, "mine.q", deliveries[0].Queue)
		require.Equal(t, "shared", string(harness.Must(t, f.Admin.GetMessage, &rmqpb.MessageRequest{Token: scoped, MessageId: deliveries[0].Id}).Content.Body))
		harness.Refused(t, spec.Forbidden, f.Admin.GetMessage, &rmqpb.MessageRequest{Token: scoped, MessageId: foreign})

		for _, filter := range []*adminpb.Filter{nil, {Key: "k"}} {
			require.ElementsMatch(t, []string{mine, deliveries[0].Id}, search(f, scoped, filter, 1))
		}
		require.ElementsMatch(t, []string{mine, deliveries[0].Id}, search(f, scoped, &adminpb.Filter{Topic: "*"}, 1))
		require.Equal(t, []string{mine}, search(f, scoped, &adminpb.Filter{Topic: "*", WithoutDeliveries: true}, 1))
		require.Empty(t, search(f, scoped, &adminpb.Filter{Id: foreign}, 1))
		for _, filter := range []*adminpb.Filter{{Queue: "foreign.q"}, {Queue: "foreign.undeclared"}, {Topic: "foreign.t"}} {
			harness.Refused(t, spec.Forbidden, f.Admin.SearchMessages, &adminpb.SearchRequest{Token: scoped, Filter: filter})
		}
		harness.Refused(t, spec.Forbidden, f.Admin.GetOverview, &adminpb.OverviewRequest{Token: scoped, Queue: "foreign.q"})
		require.Equal(t, map[string]*adminpb.Count{"ready": {Value: 1}, "routed": {Value: 1}},
			harness.Must(t, f.Admin.GetOverview, &adminpb.OverviewRequest{Token: scoped}).Totals)
		require.Equal(t, &adminpb.Count{Value: 1}, harness.Must(t, f.Admin.CountJob, &adminpb.BulkRequest{Token: scoped, Action: "discard"}).Count)

		nothing := f.NewToken("nothing", f.NewRole([]string{"none"}, spec.Read))
		require.Empty(t, harness.Must(t, f.Admin.GetOverview, &adminpb.OverviewRequest{Token: nothing}).Totals)
		require.Empty(t, search(f, nothing, nil, 1))
	})
}

func TestAnExportOfLargeBodiesComesWholeInPagesThatFit(t *testing.T) {
	f := onSQLite(t)
	f.Declare(rmq.Queue{Name: "q"})
	bodies := map[string][]byte{}
	for i, size := range []int{1, spec.MaxBody, 1 << 20, 5000, 1} {
		send := sendTo("q")
		send.MessageBody = bytes.Repeat([]byte{0xf0 + byte(i)}, size)
		send.MessageId = spec.NewID()
		bodies[send.MessageId] = send.MessageBody
		harness.Must(t, f.RMQ.SaveAndSendMessage, send)
	}
	for request := (&adminpb.SearchRequest{Token: root}); len(bodies) > 0; {
		page := harness.Must(t, f.Admin.ExportMessages, request)
		require.Less(t, page.BLength(), 8<<20)
		for _, m := range page.Items {
			require.True(t, bytes.Equal(bodies[m.Summary.Id], m.Content.Body), "the body of %s differs, or came twice", m.Summary.Id)
			delete(bodies, m.Summary.Id)
		}
		request.Cursor = page.NextCursor
		require.Equal(t, len(bodies) == 0, page.NextCursor == "")
	}
	require.Len(t, audit(f, &adminpb.AuditRequest{Action: "message.export"}), 1)
}

func TestBadPagingNamesItsField(t *testing.T) {
	f := onSQLite(t)
	for _, cursor := range []string{"!", "MTIz", "eCB5", "\x00"} {
		require.Equal(t, "cursor", harness.Refused(t, spec.Invalid, f.Admin.SearchMessages, &adminpb.SearchRequest{Token: root, Cursor: cursor}))
	}
	for _, limit := range []int32{-1, spec.MaxItems + 1} {
		require.Equal(t, "limit", harness.Refused(t, spec.Invalid, f.Admin.SearchMessages, &adminpb.SearchRequest{Token: root, Limit: limit}))
	}
}
