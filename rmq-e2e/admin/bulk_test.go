package admin_test

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func (r *replica) job(id string) *adminpb.Job {
	r.t.Helper()
	return must(r.t, r.GetJob, &adminpb.JobRequest{Token: root, JobId: id})
}

func (r *replica) finish(job *adminpb.Job) *adminpb.Job {
	r.t.Helper()
	eventually(r.t, "the job has ended", func() bool {
		job = r.job(job.Id)
		return job.State != "running"
	})
	require.Equal(r.t, "done", job.State, job.Error)
	return job
}

func (r *replica) inState(queue string, state spec.State) []string {
	return r.search(root, &adminpb.Filter{Queue: queue, State: string(state)}, spec.MaxItems)
}

func TestAGroupIsCountedTriedOnAFewAndThenReplayed(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.queue("pay")
		var closed []string
		for _, reason := range []string{"account 17 is closed", "timeout after 5s", "account 4711 is closed", "account 9 is closed"} {
			r.send("pay")
			if id := r.kill("pay", reason); reason[0] == 'a' {
				closed = append(closed, id)
			}
		}
		r.seed(r.queue("mail"), spec.Dead, "account 5 is closed", 2)
		groups := must(t, r.GroupDeadMessages, &adminpb.FilterRequest{Token: root})
		require.False(t, groups.Capped)
		require.Len(t, groups.Items, 3)
		group := groups.Items[0]
		require.Equal(t, &adminpb.DeadGroup{
			Queue: "pay", Reason: "account # is closed", Count: 3, ExampleId: closed[2], ExampleReason: "account 9 is closed",
			FirstAt: r.message(closed[0]).Summary.CreatedAt, LastAt: r.message(closed[2]).Summary.CreatedAt,
		}, group)

		request := &adminpb.BulkRequest{Token: root, Action: "replay", Filter: &adminpb.Filter{Queue: "pay", ReasonGroup: group.Reason}, Reason: "reopened"}
		require.Equal(t, &adminpb.Count{Value: 3}, must(t, r.CountJob, request).Count)
		require.Empty(t, r.inState("pay", spec.Ready), "a count changes nothing")

		request.Limit = 1
		trial := r.finish(must(t, r.StartJob, request))
		require.Equal(t, []int64{1, 1, 0}, []int64{trial.Total.Value, trial.Changed, trial.Skipped})
		require.Equal(t, closed[:1], r.inState("pay", spec.Ready))

		request.Limit = 0
		rest := r.finish(must(t, r.StartJob, request))
		require.Equal(t, []int64{2, 2, 0}, []int64{rest.Total.Value, rest.Changed, rest.Skipped})
		require.ElementsMatch(t, closed, r.inState("pay", spec.Ready))
		require.Len(t, r.inState("", spec.Dead), 3)

		timeline := r.message(closed[2]).Timeline
		last := timeline[len(timeline)-1]
		require.Equal(t, &adminpb.Event{At: last.At, Kind: "replayed", Actor: "token:bootstrap", Detail: "reopened (job " + rest.Id + ")"}, last)
		require.Contains(t, r.audit(&adminpb.AuditRequest{Target: rest.Id})[0].Detail, "replay of 2 messages")

		first := must(t, r.ListJobs, &adminpb.PageRequest{Token: root, Limit: 1})
		second := must(t, r.ListJobs, &adminpb.PageRequest{Token: root, Limit: 1, Cursor: first.NextCursor})
		require.Equal(t, []*adminpb.Job{rest, trial}, append(first.Items, second.Items...))
		require.Empty(t, second.NextCursor)
	})
}

func TestEachBulkActionTakesItsOwnStates(t *testing.T) {
	r := onSQLite(t)
	q := r.signedQueue("q")
	dead, ready, inDoubt := r.seed(q, spec.Dead, "no", 1), r.seed(q, spec.Ready, "", 2), r.seed(q, spec.InDoubt, "who knows", 4)
	run := func(action, state string) int64 {
		return r.finish(must(t, r.StartJob, &adminpb.BulkRequest{Token: root, Action: action, Filter: &adminpb.Filter{State: state}})).Changed
	}
	r.pull(q)
	require.EqualValues(t, 2, run("retry", ""))
	require.ElementsMatch(t, ready, r.inState(q, spec.Ready))
	require.EqualValues(t, 3, run("discard", ""))
	require.EqualValues(t, 4, run("recheck", ""))
	require.ElementsMatch(t, inDoubt, r.inState(q, spec.Prepared))
	require.Zero(t, run("replay", ""), "discarded messages come back only when asked for")
	require.EqualValues(t, 3, run("replay", "discarded"))
	require.ElementsMatch(t, append(dead, ready...), r.inState(q, spec.Ready))
}

func TestABadBulkRequestNamesItsField(t *testing.T) {
	r := onSQLite(t)
	for _, bad := range []struct {
		field   string
		request adminpb.BulkRequest
	}{
		{"action", adminpb.BulkRequest{Action: "confirm"}},
		{"state", adminpb.BulkRequest{Action: "replay", Filter: &adminpb.Filter{State: "done"}}},
		{"reason_group", adminpb.BulkRequest{Action: "retry", Filter: &adminpb.Filter{ReasonGroup: "x"}}},
		{"topic", adminpb.BulkRequest{Action: "replay", Filter: &adminpb.Filter{Queue: "q", Topic: "t"}}},
		{"to", adminpb.BulkRequest{Action: "replay", Filter: &adminpb.Filter{CreatedFrom: 2, CreatedTo: 1}}},
		{"from", adminpb.BulkRequest{Action: "replay", Filter: &adminpb.Filter{CreatedFrom: math.MaxInt64}}},
		{"key", adminpb.BulkRequest{Action: "replay", Filter: &adminpb.Filter{Key: "a\x00"}}},
		{"as_of", adminpb.BulkRequest{Action: "replay", AsOf: -1}},
		{"limit", adminpb.BulkRequest{Action: "replay", Limit: -1}},
		{"rate", adminpb.BulkRequest{Action: "replay", Rate: -1}},
		{"rate", adminpb.BulkRequest{Action: "replay", Rate: math.NaN()}},
	} {
		bad.request.Token = root
		require.Equal(t, bad.field, refused(t, spec.Invalid, r.StartJob, &bad.request))
	}
	require.Empty(t, must(t, r.ListJobs, &adminpb.PageRequest{Token: root}).Items)
}

func TestAJobKeepsItsRateAndOutlivesItsReplica(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		const count, rate = 24, 8
		ids := r.seed(r.queue("q"), spec.Dead, "no", count)
		job := must(t, r.StartJob, &adminpb.BulkRequest{Token: root, Action: "replay", Rate: rate})
		eventually(t, "the job shows progress", func() bool { return r.job(job.Id).Changed > 0 })
		r.stop()

		r = start(t, r.url)
		start(t, r.url) // two replicas share the rest
		job = r.finish(job)
		require.Equal(t, []int64{count, count, 0}, []int64{job.Total.Value, job.Changed, job.Skipped})
		require.ElementsMatch(t, ids, r.inState("q", spec.Ready))
		require.Equal(t, count, (&harness.System{DB: r.url}).Tables(t).CountEvents("replayed"))
		// Its last step, of a quarter of a second, waits for nothing.
		require.GreaterOrEqual(t, spec.Millis(job.FinishedAt-job.CreatedAt), count/rate*time.Second-time.Second/4)
	})
}

func TestAStoppedJobLeavesTheRest(t *testing.T) {
	r := onSQLite(t)
	id := r.slowJob("q")
	eventually(t, "the first step is over", func() bool { return r.job(id).Changed == 1 })
	stopped := must(t, r.StopJob, &adminpb.JobRequest{Token: root, JobId: id})
	require.Equal(t, "stopped", stopped.State)
	require.NotZero(t, stopped.FinishedAt)
	require.Equal(t, stopped, must(t, r.StopJob, &adminpb.JobRequest{Token: root, JobId: id}))
	require.Len(t, r.audit(&adminpb.AuditRequest{Action: "job.stop"}), 1)
	require.Len(t, r.inState("q", spec.Dead), 2)
}
