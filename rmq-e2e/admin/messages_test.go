package admin_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
)

func (r *replica) act(id, action, reason string) string {
	r.t.Helper()
	return must(r.t, r.ActOnMessage, &adminpb.ActionRequest{Token: root, MessageId: id, Action: action, Reason: reason}).State
}

func TestTheDetailTellsAMessagesStory(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(&rmqpb.Queue{Name: "q", Check: &rmqpb.Check{Url: check().Url, After: new(int64(1)), Timeout: new(int64(60_000)), MaxAttempts: new(int32(1))}, Resend: []int64{3_600_000}})
		send := sendTo("q")
		send.MessageBody, send.Headers = []byte("\x00\xff<b>"), map[string]string{"tenant": "七"}
		id := must(t, r.rmq.CreatePreMessage, send).MessageId
		next := func(code string, actions ...string) {
			t.Helper()
			m := r.message(id)
			require.Equal(t, code, m.Next.Code)
			require.NotContains(t, m.Next.Text, "{at}")
			require.ElementsMatch(t, actions, m.Actions)
		}
		next(admin.NextCheck, "recheck", "confirm", "cancel")

		var checks []*schedulepb.CheckCall
		eventually(t, "the check is due", func() bool {
			checks = must(t, r.schedule.ClaimChecks, &schedulepb.ClaimChecksRequest{Token: root, Limit: 1, LaneLimit: 1}).Checks
			return len(checks) == 1
		})
		must(t, r.schedule.ReportChecks, &schedulepb.ReportChecksRequest{Token: root, Answers: []*schedulepb.CheckAnswer{
			{MessageId: id, Number: checks[0].Number, Answer: "unknown", Detail: "status 502"},
		}})
		next(admin.NextDecide, "recheck", "confirm", "cancel")

		for _, action := range []string{"confirm", "cancel"} {
			require.Equal(t, "reason", refused(t, spec.Invalid, r.ActOnMessage, &adminpb.ActionRequest{Token: root, MessageId: id, Action: action, Reason: " \n"}))
		}
		refused(t, spec.Conflict, r.ActOnMessage, &adminpb.ActionRequest{Token: root, MessageId: id, Action: "resend"})
		require.Equal(t, "ready", r.act(id, "confirm", "the order\r\nexists"))
		next(admin.NextPull, "resend", "discard")
		must(t, r.PauseQueue, &adminpb.PauseRequest{Token: root, Name: "q", Paused: true})
		next(admin.NextPaused, "resend", "discard")
		must(t, r.PauseQueue, &adminpb.PauseRequest{Token: root, Name: "q"})
		r.pull("q")
		next(admin.NextResend, "resend", "discard")
		must(t, r.rmq.FailMessage, &rmqpb.FailRequest{Token: root, MessageId: id, Reason: "ledger is down"})
		next(admin.NextRetry, "resend", "discard")
		r.act(id, "resend", "")
		r.pull("q")
		next(admin.NextDie, "resend", "discard")
		must(t, r.rmq.FailMessage, &rmqpb.FailRequest{Token: root, MessageId: id, Reason: "still down"})
		next(admin.NextResolve, "resend", "discard")
		refused(t, spec.Conflict, r.DeleteQueue, &rmqpb.NameRequest{Token: root, Name: "q"})
		require.Equal(t, "discarded", r.act(id, "discard", "paid by hand"))
		next(admin.NextPurge, "resend")
		must(t, r.DeleteQueue, &rmqpb.NameRequest{Token: root, Name: "q"})
		next(admin.NextPurge)

		m := r.message(id)
		require.Equal(t, send.MessageBody, m.Content.Body)
		require.Equal(t, send.Headers, m.Content.Headers)
		story := slice.Map(m.Timeline, func(e *adminpb.Event) string { return e.Kind + ": " + e.Detail })
		require.Equal(t, "created: ", story[0])
		require.Equal(t, "finished: discarded", story[len(story)-1])
		told := []string{"check_unknown: status 502", "confirmed: the order exists", "failed: ledger is down", "failed: still down", "discarded: paid by hand"}
		require.Equal(t, told, slices.DeleteFunc(story, func(entry string) bool { return !slices.Contains(told, entry) }))
		require.Equal(t, []string{"message.discard: paid by hand", "message.resend: ", "message.confirm: the order exists"},
			slice.Map(r.audit(&adminpb.AuditRequest{Target: id}), func(e *adminpb.AuditEntry) string { return e.Action + ": " + e.Detail }))
		require.Equal(t, []string{id}, r.search(root, nil, 0), "the messages of a deleted queue can still be found")
	})
}

func TestAnOperatorCancelsOrRechecksAMessageInDoubt(t *testing.T) {
	r := onSQLite(t)
	ids := r.seed(r.signedQueue("q"), spec.InDoubt, "", 2)
	require.Equal(t, "cancelled", r.act(ids[0], "cancel", "no such order"))
	require.Equal(t, "prepared", r.act(ids[1], "recheck", "the producer is back"))
	require.Equal(t, "message.cancel", r.audit(&adminpb.AuditRequest{Target: ids[0]})[0].Action)
	require.Equal(t, "message.recheck", r.audit(&adminpb.AuditRequest{Target: ids[1]})[0].Action)
	refused(t, spec.Conflict, r.ActOnMessage, &adminpb.ActionRequest{Token: root, MessageId: ids[0], Action: "confirm", Reason: "oops"})
	refused(t, spec.NotFound, r.ActOnMessage, &adminpb.ActionRequest{Token: root, MessageId: "unknown", Action: "resend"})
}

func TestAWaitingMessageNamesTheHolderOfItsKey(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		batch := &rmqpb.BatchRequest{Token: root}
		for _, queue := range []string{"other", "q"} {
			send := sendTo(r.declare(&rmqpb.Queue{Name: queue, Ordered: new(true)}))
			send.Key = "account"
			batch.Items = append(batch.Items, slices.Repeat([]*rmqpb.BatchItem{{SaveAndSendMessage: send}}, 60)...)
		}
		results := must(t, r.rmq.Batch, batch).Results
		must(t, r.rmq.DeleteMessageById, &rmqpb.MessageRequest{Token: root, MessageId: r.pull("q")})
		holder := r.kill("q", "no")
		last := r.message(results[len(results)-1].Receipt.MessageId)
		require.Equal(t, admin.NextWaitsBehind, last.Next.Code)
		require.Equal(t, holder, last.WaitsBehind.Id)
		require.Nil(t, r.message(holder).WaitsBehind)
	})
}

func TestPatternsHoldForTopicsAndInFilters(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		scoped := r.token("scoped", r.role([]string{"mine.*"}, spec.Read, spec.ReadBodies, spec.Operate))
		publish := func(topic string) string {
			return must(t, r.rmq.SaveAndSendMessage, &rmqpb.SendRequest{Token: root, Topic: topic, Key: "k", MessageBody: []byte("shared")}).MessageId
		}
		mine := publish(r.topic("mine.t", r.queue("mine.q"), r.queue("foreign.q")))
		foreign := publish(r.topic("foreign.t", "foreign.q"))

		require.Len(t, r.message(mine).Deliveries, 2)
		deliveries := must(t, r.GetMessage, &rmqpb.MessageRequest{Token: scoped, MessageId: mine}).Deliveries
		require.Len(t, deliveries, 1)
		require.Equal(t, "mine.q", deliveries[0].Queue)
		require.Equal(t, "shared", string(must(t, r.GetMessage, &rmqpb.MessageRequest{Token: scoped, MessageId: deliveries[0].Id}).Content.Body))
		refused(t, spec.Forbidden, r.GetMessage, &rmqpb.MessageRequest{Token: scoped, MessageId: foreign})

		for _, filter := range []*adminpb.Filter{nil, {Key: "k"}} {
			require.ElementsMatch(t, []string{mine, deliveries[0].Id}, r.search(scoped, filter, 1))
		}
		require.Equal(t, []string{mine}, r.search(scoped, &adminpb.Filter{Topic: "*"}, 1))
		require.Empty(t, r.search(scoped, &adminpb.Filter{Id: foreign}, 1))
		for _, filter := range []*adminpb.Filter{{Queue: "foreign.q"}, {Queue: "foreign.undeclared"}, {Topic: "foreign.t"}} {
			refused(t, spec.Forbidden, r.SearchMessages, &adminpb.SearchRequest{Token: scoped, Filter: filter})
		}
		refused(t, spec.Forbidden, r.GetOverview, &adminpb.OverviewRequest{Token: scoped, Queue: "foreign.q"})
		require.Equal(t, map[string]*adminpb.Count{"ready": {Value: 1}, "routed": {Value: 1}},
			must(t, r.GetOverview, &adminpb.OverviewRequest{Token: scoped}).Totals)
		require.Equal(t, &adminpb.Count{Value: 1}, must(t, r.CountJob, &adminpb.BulkRequest{Token: scoped, Action: "discard"}).Count)

		nothing := r.token("nothing", r.role([]string{"none"}, spec.Read))
		require.Empty(t, must(t, r.GetOverview, &adminpb.OverviewRequest{Token: nothing}).Totals)
		require.Empty(t, r.search(nothing, nil, 1))
	})
}

func TestAnExportOfLargeBodiesComesWholeInPagesThatFit(t *testing.T) {
	r := onSQLite(t)
	r.queue("q")
	bodies := map[string][]byte{}
	for i, size := range []int{1, spec.MaxBody, 1 << 20, 5000, 1} {
		send := sendTo("q")
		send.MessageBody = bytes.Repeat([]byte{0xf0 + byte(i)}, size)
		send.MessageId = spec.NewID()
		bodies[send.MessageId] = send.MessageBody
		eventually(t, "the message is stored", func() bool { // a busy machine can miss a call's deadline
			_, err := r.rmq.SaveAndSendMessage(t.Context(), send)
			return err == nil
		})
	}
	for request := (&adminpb.SearchRequest{Token: root}); len(bodies) > 0; {
		page := must(t, r.ExportMessages, request)
		require.Less(t, page.BLength(), 8<<20)
		for _, m := range page.Items {
			require.True(t, bytes.Equal(bodies[m.Summary.Id], m.Content.Body), "the body of %s differs, or came twice", m.Summary.Id)
			delete(bodies, m.Summary.Id)
		}
		request.Cursor = page.NextCursor
		require.Equal(t, len(bodies) == 0, page.NextCursor == "")
	}
	require.Len(t, r.audit(&adminpb.AuditRequest{Action: "message.export"}), 1)
}

func TestBadPagingNamesItsField(t *testing.T) {
	r := onSQLite(t)
	for _, cursor := range []string{"!", "MTIz", "eCB5", "\x00"} {
		require.Equal(t, "cursor", refused(t, spec.Invalid, r.SearchMessages, &adminpb.SearchRequest{Token: root, Cursor: cursor}))
	}
	for _, limit := range []int32{-1, spec.MaxItems + 1} {
		require.Equal(t, "limit", refused(t, spec.Invalid, r.SearchMessages, &adminpb.SearchRequest{Token: root, Limit: limit}))
	}
}
