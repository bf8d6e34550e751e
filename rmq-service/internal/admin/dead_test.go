package admin

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

var pulled = spec.Target{Kind: spec.Pull}

func (f *fixture) kill(queue, reason string, count int) {
	f.t.Helper()
	for range count {
		f.put(dal.Send, spec.Message{ID: spec.NewID(), Queue: queue})
	}
	f.fail(queue, dal.Op{Permanent: true, Reason: reason})
}

func (f *fixture) groupsOf(filter admin.Filter, exact bool) []*adminpb.DeadGroup {
	f.t.Helper()
	groups, err := f.GroupDeadMessages(f.t.Context(), &adminpb.FilterRequest{Token: root, Filter: filter.Encode(), Exact: exact})
	require.NoError(f.t, err)
	return groups.Items
}

// found returns how many messages a search finds, after it has checked that a job would take as many.
func (f *fixture) found(filter admin.Filter) int {
	f.t.Helper()
	filter.State = spec.Dead
	page, err := f.SearchMessages(f.t.Context(), &adminpb.SearchRequest{Token: root, Filter: filter.Encode()})
	require.NoError(f.t, err)
	count, err := f.CountJob(f.t.Context(), &adminpb.BulkRequest{Token: root, Action: admin.BulkReplay, Filter: filter.Encode()})
	require.NoError(f.t, err)
	require.Equal(f.t, &adminpb.Count{Value: int64(len(page.Items))}, count.Count)
	return len(page.Items)
}

func (f *fixture) runJob(r *adminpb.BulkRequest) *adminpb.Job {
	f.t.Helper()
	r.Token = root
	job, err := f.StartJob(f.t.Context(), r)
	require.NoError(f.t, err)
	for f.pass(time.Second); job.State == spec.JobRunning; {
		_, err = f.jobs.Advance(f.t.Context())
		require.NoError(f.t, err)
		job, err = f.GetJob(f.t.Context(), &adminpb.JobRequest{Token: root, JobId: job.Id})
		require.NoError(f.t, err)
	}
	return job
}

func TestAGroupOpensIntoItsExactReasons(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		f, trace := newFixture(t, url), strings.Repeat("at frame\r\n", 40)
		f.declare(spec.Queue{Name: "q", Target: pulled})
		f.kill("q", "HTTP 503", 4)
		f.kill("q", "HTTP 402", 3)
		f.kill("q", trace+"disk full", 2)
		f.kill("q", trace+"no route", 1)
		groups := f.groupsOf(admin.Filter{}, false)
		require.Len(t, groups, 2)
		for i, counts := range [][]int{{4, 3}, {2, 1}} {
			assert.EqualValues(t, 2, groups[i].Reasons)
			exact := f.groupsOf(admin.Filter{ReasonGroup: groups[i].Reason}, true)
			assert.Equal(t, counts, slice.Map(exact, func(g *adminpb.DeadGroup) int { return int(g.Count) }))
			assert.Equal(t, counts, slice.Map(exact, func(g *adminpb.DeadGroup) int { return f.found(admin.Filter{ExactReason: g.Reason}) }))
		}
		assert.Equal(t, 3, f.found(admin.Filter{ReasonText: "http 402"}))
		assert.Equal(t, 2, f.found(admin.Filter{ReasonText: "frame\nDisk"}))
		assert.Equal(t, 0, f.found(admin.Filter{ExactReason: "HTTP 40"}))
	})
}

func TestAGroupHasTheTimesOfDeath(t *testing.T) {
	t.Parallel()
	f := newFixture(t, daltest.URL(t, daltest.SQLite))
	f.declare(spec.Queue{Name: "q", Target: pulled})
	f.put(dal.Send, spec.Message{ID: "older", Queue: "q", Delay: time.Hour})
	f.pass(time.Minute)
	f.kill("q", "no", 1)
	first := f.store.Now()
	f.pass(time.Hour)
	f.kill("q", "no", 0)
	g := f.groupsOf(admin.Filter{}, false)[0]
	assert.Equal(t, []int64{first, f.store.Now()}, []int64{g.FirstAt, g.LastAt})
	assert.Equal(t, "older", g.ExampleId)
}

func TestAnUndoneDiscardKeepsTheTimeOfDeath(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		f.declare(spec.Queue{Name: "q", Target: pulled, Ordered: true})
		f.put(dal.Send, spec.Message{ID: "m", Queue: "q", Key: "k"})
		f.kill("q", "no", 1)
		died := f.store.Now()
		for range 2 {
			f.pass(time.Hour)
			discard := f.runJob(&adminpb.BulkRequest{Action: admin.BulkDiscard})
			counted := f.store.Now()
			f.pass(time.Hour)
			require.EqualValues(t, 2, f.runJob(&adminpb.BulkRequest{Action: admin.BulkUndo, Filter: &adminpb.Filter{Job: discard.Id}}).Changed)
			assert.Zero(t, f.runJob(&adminpb.BulkRequest{Action: admin.BulkReplay, AsOf: counted}).Changed, "they came back after that count")

			g, after := f.groupsOf(admin.Filter{}, false)[0], time.UnixMilli(died+1)
			assert.Equal(t, []int64{died, died, died}, []int64{g.FirstAt, g.LastAt, f.detailOf("m").Summary.ChangedAt})
			assert.Equal(t, 2, f.found(admin.Filter{ChangedFrom: time.UnixMilli(died), ChangedTo: after}))
			assert.Equal(t, 1, f.found(admin.Filter{ChangedTo: after, Key: "k"}))
			assert.Zero(t, f.found(admin.Filter{ChangedFrom: after}))
		}
	})
}

func TestATopicsFilterFindsItsDeliveries(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		f.declare(spec.Queue{Name: "a", Target: pulled, Ordered: true})
		f.declare(spec.Queue{Name: "b", Target: pulled})
		for _, name := range []string{"t", "other"} {
			_, _, err := f.store.Declarations().DeclareTopic(t.Context(), spec.TopicPatch{
				Name: name, Type: spec.TypeDirect, Bindings: []spec.Binding{{Queue: "a", Key: "k"}, {Queue: "b", Key: "k"}},
			})
			require.NoError(t, err)
			f.put(dal.Send, spec.Message{ID: name, Topic: name, RoutingKey: "k", Key: name})
			f.put(dal.Send, spec.Message{ID: name + "-unroutable", Topic: name})
		}
		f.kill("a", "no", 1)
		f.kill("b", "no", 1)
		for filter, want := range map[admin.Filter]int{
			{Topic: "t"}: 3, {Topic: "t", Queue: "a"}: 1, {Topic: "t", WithoutDeliveries: true}: 1, {Topic: "*"}: 6, {Topic: "t", Key: "t"}: 2, {}: 8,
		} {
			assert.Equal(t, want, f.found(filter), filter)
		}
		assert.Len(t, f.groupsOf(admin.Filter{Topic: "t"}, false), 3)

		// A replay to an ordered queue reads the messages of each key once more.
		f.pass(time.Second)
		discard := f.runJob(&adminpb.BulkRequest{Action: admin.BulkDiscard, Filter: &adminpb.Filter{Topic: "t"}})
		replay := f.runJob(&adminpb.BulkRequest{Action: admin.BulkReplay, Filter: &adminpb.Filter{Topic: "t", State: "discarded"}})
		assert.Equal(t, []int64{3, 2}, []int64{discard.Changed, replay.Changed})
		assert.Equal(t, []*adminpb.Skip{{Count: 1, Reason: admin.SkipDiedAgain}}, replay.Skips, "the unroutable one")
		assert.Equal(t, 3, f.found(admin.Filter{Topic: "other"}))
	})
}

func TestAJobGivesItsTrueTotalAndTheReasonForEachSkip(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		f := newFixture(t, url)
		f.declare(spec.Queue{Name: "q", Target: pulled})
		f.kill("q", "no", 10)
		for i := range 20 {
			f.put(dal.Send, spec.Message{ID: fmt.Sprint("later", i), Queue: "q"})
		}
		counted := f.store.Now()
		f.pass(time.Second)
		f.kill("q", "no", 0)
		job := f.runJob(&adminpb.BulkRequest{Action: admin.BulkReplay, AsOf: counted})
		assert.Equal(t, []int64{10, 10, 0}, []int64{job.Total.Value, job.Changed, job.Skipped})

		for i := range 3 {
			f.put(dal.Send, spec.Message{ID: fmt.Sprint("delayed", i), Queue: "q", Delay: time.Hour})
		}
		job, err := f.StartJob(t.Context(), &adminpb.BulkRequest{Token: root, Action: admin.BulkRetry})
		require.NoError(t, err)
		f.pass(time.Second)
		f.do(dal.Op{Verb: dal.Discard, ID: "delayed0"})
		f.runJob(&adminpb.BulkRequest{Action: admin.BulkRecheck}) // which also lets the earlier job run
		job, err = f.GetJob(t.Context(), &adminpb.JobRequest{Token: root, JobId: job.Id})
		require.NoError(t, err)
		assert.Equal(t, []int64{13, 10, 3}, []int64{job.Total.Value, job.Changed, job.Skipped})
		assert.Equal(t, []*adminpb.Skip{{Count: 2, Reason: `message "delayed1" is delayed, and never goes out early`}, {Count: 1, Reason: admin.SkipUnmet}}, job.Skips)
	})
}

func TestATopicsSearchPassesOverOtherQueuesButNotAFormerSubscriber(t *testing.T) {
	t.Parallel()
	f := newFixture(t, daltest.URL(t, daltest.SQLite))
	f.declare(spec.Queue{Name: "former", Target: pulled})
	_, _, err := f.store.Declarations().DeclareTopic(t.Context(), spec.TopicPatch{Name: "t", Type: spec.TypeFanout, Bindings: []spec.Binding{{Queue: "former"}}})
	require.NoError(t, err)
	f.put(dal.Send, spec.Message{ID: "m", Topic: "t"})
	require.NoError(t, f.store.Declarations().Delete(t.Context(), dal.KindTopic, "t"))
	f.pass(time.Second)
	for i := range 21 {
		f.declare(spec.Queue{Name: fmt.Sprint("busy", i), Target: pulled})
		for range 18 {
			f.put(dal.Send, spec.Message{ID: spec.NewID(), Queue: fmt.Sprint("busy", i)})
		}
	}
	page, err := f.SearchMessages(t.Context(), &adminpb.SearchRequest{Token: root, Filter: &adminpb.Filter{Topic: "t"}})
	require.NoError(t, err)
	assert.Len(t, page.Items, 2)
}
