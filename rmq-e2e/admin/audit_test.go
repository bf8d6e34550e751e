package admin_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb"
)

// story returns the actions and details about a target, oldest first.
func story(f *harness.Fixture, target string) []string {
	lines := slice.Map(audit(f, &adminpb.AuditRequest{Target: target}), func(e *adminpb.AuditEntry) string { return strings.TrimSpace(e.Action + " " + e.Detail) })
	slices.Reverse(lines)
	return lines
}

func TestAnEntryShowsWhatChanged(t *testing.T) {
	f := onSQLite(t)
	long := strings.Repeat("x", 1020)
	check := func(secret string) rmq.Check {
		return rmq.Check{Endpoint: rmq.Endpoint{URL: "http://127.0.0.1:1/?a&b", Secret: secret}}
	}
	for _, q := range []rmq.Queue{
		{Description: long + "a"}, {Description: long + "b"}, {Retention: hour, Paused: new(true)}, {Description: "a; rate: 1 → 2"},
		{Check: check("one")}, {Check: check("two")}, {Check: check("one")}, {Check: rmq.Check{Endpoint: rmq.Endpoint{RemovePreviousSecret: true}}},
	} {
		q.Name = "q"
		f.Declare(q)
	}
	lines := story(f, "q")
	require.Regexp(t, "^queue.declare created; .*retention: 24h", lines[0])
	require.Equal(t, []string{
		"queue.declare description: " + long + "a → " + long + "b",
		"queue.pause", "queue.declare retention: 24h → 1h",
		"queue.declare description: " + long + `b → "a; rate: 1 → 2"`,
		"queue.declare check.url: (none) → http://127.0.0.1:1/?a&b; check.secret: set",
		"queue.declare check.secret: new secret; check: also signed with the previous secret",
		"queue.declare check: no longer signed with a previous secret",
	}, lines[1:])

	topic := f.DeclareTopic(harness.Fanout("t", "q"))
	harness.Must(t, f.RMQ.UnbindQueue, &rmqpb.UnbindRequest{Token: root, Topic: topic, Queue: "q"})
	require.Equal(t, []string{`topic.bind {"queue":"q"}`, `topic.unbind {"queue":"q"}`}, story(f, topic)[1:])

	role := f.NewRole([]string{"a*"}, spec.Read)
	harness.Must(t, f.Admin.DeclareRole, &adminpb.RoleRequest{Token: root, Role: &adminpb.Role{Name: role, Permissions: []string{"read", "operate"}}})
	require.Equal(t, "role.declare permissions: read → read,operate", story(f, role)[1])
	f.NewToken("app", "viewer")
	harness.Must(t, f.Admin.UpdateToken, &adminpb.ApiTokenRequest{Token: root, Name: "app", Roles: []string{"operator"}, Secret: new(leakedSecret)})
	require.Equal(t, []string{"token.create roles: viewer", "token.update roles: viewer → operator; new secret"}, story(f, "app"))
}

func TestWhoDiscardedAMessageIsKnownWithoutItsTimeline(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		ids, others := seed(f, f.Declare(rmq.Queue{Name: "pay"}), spec.Dead, "no", 5), seed(f, f.Declare(rmq.Queue{Name: "mail"}), spec.Dead, "no", 1)
		night := f.NewToken("night", f.NewRole([]string{"pa*"}, spec.Operate))
		f.Operate("discard", ids[0])
		job := awaitJob(f, harness.Must(t, f.Admin.StartJob, &adminpb.BulkRequest{Token: night, Action: "discard", Reason: "refunded"}))
		require.Equal(t, []string{"pa*"}, job.Patterns)
		require.Regexp(t, `^job.start discard of 4 messages in the states \[.*dead.*\] matching {} within pa\*, unchanged since 2.*: refunded$`, story(f, job.Id)[0])
		f.Tables(t).DeleteTimelines()

		entry := audit(f, &adminpb.AuditRequest{Target: ids[3]})[0]
		require.Equal(t, &adminpb.AuditEntry{At: entry.At, Actor: "token:night", Action: "message.discard", Target: ids[3], Queue: "pay", Detail: "refunded (job " + job.Id + ")"}, entry)
		require.Empty(t, audit(f, &adminpb.AuditRequest{Target: others[0]}))
		all := func(request *adminpb.AuditRequest) (targets []string) {
			request.Token, request.Limit, request.Action = root, 2, "message.discard"
			for more := true; more; more = request.Cursor != "" {
				page := harness.Must(t, f.Admin.ListAudit, request)
				targets, request.Cursor = append(targets, slice.Map(page.Items, (*adminpb.AuditEntry).GetTarget)...), page.NextCursor
			}
			return targets
		}
		require.ElementsMatch(t, ids, all(&adminpb.AuditRequest{Queue: "pay"}))
		require.ElementsMatch(t, ids, all(&adminpb.AuditRequest{ForExport: true}))
		require.Len(t, audit(f, &adminpb.AuditRequest{Action: "audit.export"}), 1)
		require.Equal(t, ids[:1], all(&adminpb.AuditRequest{}), "a job's discards do not crowd the plain list")

		require.Equal(t, ids[3:4], all(&adminpb.AuditRequest{Target: ids[3], AtFrom: entry.At, AtTo: entry.At + 1}))
		require.Empty(t, all(&adminpb.AuditRequest{Target: ids[3], AtTo: entry.At}))
		require.Empty(t, all(&adminpb.AuditRequest{Target: ids[3], AtFrom: entry.At + 1}))
		routed := f.Send(rmq.Message{Topic: f.DeclareFanout("mail")})
		f.Operate("discard", f.Deliveries(routed)["mail"])
		require.Equal(t, []string{f.Deliveries(routed)["mail"]}, all(&adminpb.AuditRequest{Target: routed, Queue: "mail"}), "the producer knows only its own id")
		require.Equal(t, "action", harness.Refused(t, spec.Invalid, f.Admin.ListAudit, &adminpb.AuditRequest{Token: root, Action: "message.discrad"}))
	})
}

func TestADeedWhoseEntryCannotBeStoredDoesNotHappen(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		idle, ids := f.Declare(rmq.Queue{Name: "idle"}), seed(f, f.Declare(rmq.Queue{Name: "q"}), spec.Dead, "no", 9)
		job := harness.Must(t, f.Admin.StartJob, &adminpb.BulkRequest{Token: root, Action: "replay", Rate: spec.MinRate})
		f.Tables(t).RefuseAuditEntries()

		harness.Refused(t, spec.Internal, f.Admin.ActOnMessage, &adminpb.ActionRequest{Token: root, MessageId: ids[8], Action: "discard"})
		f.RequireState(rmq.Dead, ids[8])
		harness.Refused(t, spec.Internal, f.RMQ.DeclareQueue, &rmqpb.DeclareQueueRequest{Token: root, Queue: &rmqpb.Queue{Name: idle, Retention: new(time.Hour.Milliseconds())}})
		harness.Refused(t, spec.Internal, f.Admin.PauseQueue, &adminpb.PauseRequest{Token: root, Name: idle, Paused: true})
		harness.Refused(t, spec.Internal, f.Admin.DeleteQueue, &rmqpb.NameRequest{Token: root, Name: idle})
		queue := harness.Must(t, f.RMQ.GetQueue, &rmqpb.NameRequest{Token: root, Name: idle})
		require.False(t, queue.GetPaused())
		require.Equal(t, (24 * time.Hour).Milliseconds(), queue.GetRetention())
		harness.Refused(t, spec.Internal, f.Admin.StopJob, &adminpb.JobRequest{Token: root, JobId: job.Id})
		require.Equal(t, "running", getJob(f, job.Id).State)
		harness.Refused(t, spec.Internal, f.Imports.ImportMessages, &importpb.ImportRequest{Token: root, Messages: []*importpb.ImportedMessage{
			{MessageId: "imported", ConsumerQueue: "q", MessageBody: []byte("{}"), State: "ready"},
		}})
		require.Empty(t, f.States("imported"))
		harness.Refused(t, spec.Internal, f.Admin.ExportMessages, &adminpb.SearchRequest{Token: root})
	})
}
