package admin_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func getJob(f *harness.Fixture, id string) *adminpb.Job {
	f.Helper()
	return harness.Must(f, f.Admin.GetJob, &adminpb.JobRequest{Token: root, JobId: id})
}

func awaitJob(f *harness.Fixture, job *adminpb.Job) *adminpb.Job {
	f.Helper()
	f.Until("the job has ended", func() bool {
		job = getJob(f, job.Id)
		return job.State != "running"
	})
	require.Equal(f, "done", job.State, job.Error)
	return job
}

func inState(f *harness.Fixture, queue string, state spec.State) []string {
	return search(f, root, &adminpb.Filter{Queue: queue, State: string(state)}, spec.MaxItems)
}

func TestAGroupIsCountedTriedOnAFewAndThenReplayed(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		f.Declare(rmq.Queue{Name: "pay"})
		var closed []string
		for _, reason := range []string{"account 17 is closed", "timeout after 5s", "account 4711 is closed", "account 9 is closed"} {
			f.Send(rmq.Message{Queue: "pay"})
			if id := f.FailNext("pay", reason); reason[0] == 'a' {
				closed = append(closed, id)
			}
		}
		seed(f, f.Declare(rmq.Queue{Name: "mail"}), spec.Dead, "account 5 is closed", 2)
		groups := harness.Must(t, f.Admin.GroupDeadMessages, &adminpb.FilterRequest{Token: root})
		require.False(t, groups.Capped)
		require.Len(t, groups.Items, 3)
		group := groups.Items[0]
		require.Equal(t, &adminpb.DeadGroup{
			Queue: "pay", Reason: "account # is closed", Count: 3, ExampleId: closed[2], ExampleReason: "account 9 is closed",
			FirstAt: f.Message(closed[0]).Summary.ChangedAt, LastAt: f.Message(closed[2]).Summary.ChangedAt, Reasons: 3,
		}, group)

		request := &adminpb.BulkRequest{Token: root, Action: "replay", Filter: &adminpb.Filter{Queue: "pay", ReasonGroup: group.Reason}, Reason: "reopened"}
		require.Equal(t, &adminpb.Count{Value: 3}, harness.Must(t, f.Admin.CountJob, request).Count)
		require.Empty(t, inState(f, "pay", spec.Ready), "a count changes nothing")

		request.Limit = 1
		trial := awaitJob(f, harness.Must(t, f.Admin.StartJob, request))
		require.Equal(t, []int64{1, 1, 0}, []int64{trial.Total.Value, trial.Changed, trial.Skipped})
		require.Equal(t, closed[:1], inState(f, "pay", spec.Ready))

		request.Limit = 0
		rest := awaitJob(f, harness.Must(t, f.Admin.StartJob, request))
		require.Equal(t, []int64{2, 2, 0}, []int64{rest.Total.Value, rest.Changed, rest.Skipped})
		require.ElementsMatch(t, closed, inState(f, "pay", spec.Ready))
		require.Len(t, inState(f, "", spec.Dead), 3)

		timeline := f.Message(closed[2]).Timeline
		last := timeline[len(timeline)-1]
		require.Equal(t, &adminpb.Event{At: last.At, Kind: "replayed", Actor: "token:bootstrap", Detail: "reopened (job " + rest.Id + ")"}, last)
		require.Contains(t, audit(f, &adminpb.AuditRequest{Target: rest.Id})[0].Detail, "replay of 2 messages")

		first := harness.Must(t, f.Admin.ListJobs, &adminpb.PageRequest{Token: root, Limit: 1})
		second := harness.Must(t, f.Admin.ListJobs, &adminpb.PageRequest{Token: root, Limit: 1, Cursor: first.NextCursor})
		require.Equal(t, []*adminpb.Job{rest, trial}, append(first.Items, second.Items...))
		require.Empty(t, second.NextCursor)
	})
}

func TestEachBulkActionTakesItsOwnStates(t *testing.T) {
	f := onSQLite(t)
	q := signedQueue(f, "q")
	dead, ready, inDoubt := seed(f, q, spec.Dead, "no", 1), seed(f, q, spec.Ready, "", 2), seed(f, q, spec.InDoubt, "who knows", 4)
	run := func(action, state string) int64 {
		return awaitJob(f, harness.Must(t, f.Admin.StartJob, &adminpb.BulkRequest{Token: root, Action: action, Filter: &adminpb.Filter{State: state}})).Changed
	}
	f.Pull(q, 1)
	require.EqualValues(t, 2, run("retry", ""))
	require.ElementsMatch(t, ready, inState(f, q, spec.Ready))
	require.EqualValues(t, 3, run("discard", ""))
	require.EqualValues(t, 4, run("recheck", ""))
	require.ElementsMatch(t, inDoubt, inState(f, q, spec.Prepared))
	require.Zero(t, run("replay", ""), "discarded messages come back only when asked for")
	require.EqualValues(t, 3, run("replay", "discarded"))
	require.ElementsMatch(t, append(dead, ready...), inState(f, q, spec.Ready))
}

func TestABadBulkRequestNamesItsField(t *testing.T) {
	f := onSQLite(t)
	for _, bad := range []struct {
		field   string
		request adminpb.BulkRequest
	}{
		{"action", adminpb.BulkRequest{Action: "confirm"}},
		{"state", adminpb.BulkRequest{Action: "replay", Filter: &adminpb.Filter{State: "done"}}},
		{"reason_group", adminpb.BulkRequest{Action: "retry", Filter: &adminpb.Filter{ReasonGroup: "x"}}},
		{"topic", adminpb.BulkRequest{Action: "replay", Filter: &adminpb.Filter{Queue: "q", Topic: "t", WithoutDeliveries: true}}},
		{"to", adminpb.BulkRequest{Action: "replay", Filter: &adminpb.Filter{CreatedFrom: 2, CreatedTo: 1}}},
		{"from", adminpb.BulkRequest{Action: "replay", Filter: &adminpb.Filter{CreatedFrom: math.MaxInt64}}},
		{"key", adminpb.BulkRequest{Action: "replay", Filter: &adminpb.Filter{Key: "a\x00"}}},
		{"as_of", adminpb.BulkRequest{Action: "replay", AsOf: -1}},
		{"counted", adminpb.BulkRequest{Action: "replay", Counted: 5}},
		{"limit", adminpb.BulkRequest{Action: "replay", Limit: -1}},
		{"rate", adminpb.BulkRequest{Action: "replay", Rate: -1}},
		{"rate", adminpb.BulkRequest{Action: "replay", Rate: math.NaN()}},
	} {
		bad.request.Token = root
		require.Equal(t, bad.field, harness.Refused(t, spec.Invalid, f.Admin.StartJob, &bad.request))
	}
	require.Empty(t, harness.Must(t, f.Admin.ListJobs, &adminpb.PageRequest{Token: root}).Items)
}

func TestAJobKeepsItsRateAndOutlivesItsReplica(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		const count, rate = 24, 8
		ids := seed(f, f.Declare(rmq.Queue{Name: "q"}), spec.Dead, "no", count)
		job := harness.Must(t, f.Admin.StartJob, &adminpb.BulkRequest{Token: root, Action: "replay", Rate: rate})
		f.Until("the job shows progress", func() bool { return getJob(f, job.Id).Changed > 0 })
		f.Services[0].Stop()

		f = anotherReplica(t, f)
		anotherReplica(t, f) // two replicas share the rest
		job = awaitJob(f, job)
		require.Equal(t, []int64{count, count, 0}, []int64{job.Total.Value, job.Changed, job.Skipped})
		require.ElementsMatch(t, ids, inState(f, "q", spec.Ready))
		require.Equal(t, count, f.Tables(t).CountEvents("replayed"))
		// Its last step, of a quarter of a second, waits for nothing.
		require.GreaterOrEqual(t, spec.Millis(job.FinishedAt-job.CreatedAt), count/rate*time.Second-time.Second/4)
	})
}

func TestAStoppedJobLeavesTheRest(t *testing.T) {
	f := onSQLite(t)
	id := slowJob(f, "q")
	f.Until("the first step is over", func() bool { return getJob(f, id).Changed == 1 })
	stopped := harness.Must(t, f.Admin.StopJob, &adminpb.JobRequest{Token: root, JobId: id})
	require.Equal(t, "stopped", stopped.State)
	require.NotZero(t, stopped.FinishedAt)
	require.Equal(t, stopped, harness.Must(t, f.Admin.StopJob, &adminpb.JobRequest{Token: root, JobId: id}))
	require.Len(t, audit(f, &adminpb.AuditRequest{Action: "job.stop"}), 1)
	require.Len(t, inState(f, "q", spec.Dead), 2)
}
