package bulk

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// sendInOrder confirms count messages on two keys of an ordered queue, in one millisecond. Their ids are in no order.
func (f *fixture) sendInOrder(count int) (ids []string) { return f.sendInOrderTo("ordered", "", count) }

func (f *fixture) sendInOrderTo(queue, topic string, count int) (ids []string) {
	f.t.Helper()
	_, _, err := f.store.Declarations().DeclareQueue(f.t.Context(), spec.Queue{Name: "ordered", Ordered: true}.Patch(), false)
	require.NoError(f.t, err)
	var prepares, confirms []dal.Op
	for i, n := range rand.New(rand.NewPCG(1, 2)).Perm(count) {
		id := fmt.Sprintf("o%04d", n)
		ids, confirms = append(ids, id), append(confirms, dal.Op{Verb: dal.Confirm, ID: id})
		prepares = append(prepares, dal.StoreOp(dal.Prepare, &spec.Message{ID: id, Queue: queue, Topic: topic, Key: fmt.Sprint(i % 2), Body: []byte("x")}))
	}
	slices.Reverse(prepares)
	for part := range slices.Chunk(prepares, count/2) {
		f.do(part...)
		f.clock.Add(1)
	}
	f.do(confirms...)
	return ids
}

// drain pulls and acknowledges the ordered queue, and returns the ids of each key in the order of their delivery.
func (f *fixture) drain() map[string][]string {
	f.t.Helper()
	delivered := map[string][]string{}
	for {
		changes, err := f.store.Pull(f.t.Context(), dal.Pull{Queue: "ordered", Capacity: dal.Capacity{Count: 10, Bytes: 1 << 20}})
		require.NoError(f.t, err)
		if len(changes) == 0 {
			return delivered
		}
		for _, c := range changes {
			delivered[c.After.Key] = append(delivered[c.After.Key], cmp.Or(c.After.ParentID, c.After.ID))
			f.do(dal.Op{Verb: dal.Ack, ID: c.After.ID})
		}
	}
}

func TestADiscardLetsNoMessageOfAKeyGoOutBeforeItsTurn(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		f := newFixture(t, url, 0)
		f.sendInOrder(20)
		held, err := f.store.Pull(t.Context(), dal.Pull{Queue: "ordered", Capacity: dal.Capacity{Count: 10, Bytes: 1 << 20}})
		require.NoError(t, err)
		require.Len(t, held, 2)

		id := f.start(&adminpb.BulkRequest{Action: admin.BulkDiscard, Rate: stepsPerSecond})
		for range 25 {
			f.after(time.Second/stepsPerSecond, id)
			require.Empty(t, f.drain())
		}
		require.Equal(t, "done: 20 changed and 0 skipped of 20", f.after(time.Second, id))
	})
}

func TestADiscardWithALimitTakesTheOldestOfAKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t, daltest.URL(t, daltest.SQLite), 0)
	_, _, err := f.store.Declarations().DeclareQueue(t.Context(), spec.Queue{Name: "ordered", Ordered: true}.Patch(), false)
	require.NoError(t, err)
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		f.do(dal.StoreOp(dal.Send, &spec.Message{ID: id, Queue: "ordered", Key: "k", Body: []byte("x")}))
	}
	require.Equal(t, "done: 3 changed and 0 skipped of 3", f.after(time.Second, f.start(&adminpb.BulkRequest{Action: admin.BulkDiscard, Limit: 3})))
	require.Equal(t, map[string][]string{"k": {"d", "e"}}, f.drain())
}

func (f *fixture) bind(queue string) {
	_, _, err := f.store.Declarations().DeclareTopic(f.t.Context(), spec.TopicPatch{Name: "t", Type: spec.TypeFanout, Bindings: []spec.Binding{{Queue: queue}}})
	require.NoError(f.t, err)
}

// finish runs a job to its end, and demands that it changes count messages.
func (f *fixture) finish(request *adminpb.BulkRequest, count int) (id string) {
	f.t.Helper()
	id = f.start(request)
	for strings.HasPrefix(f.after(time.Second, id), spec.JobRunning) {
		require.Less(f.t, f.clock.Load(), time.Now().Add(time.Hour).UnixMilli(), "the job does not end")
	}
	require.Equal(f.t, fmt.Sprintf("done: %d changed and 0 skipped of %[1]d", count), f.after(0, id))
	return id
}

func TestJobsKeepTheOrderOfTheConfirms(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		const count = 12
		f, want := newFixture(t, url, 0), map[string][]string{}
		f.bind("q")
		for i, id := range f.sendInOrderTo("", "t", count) {
			want[fmt.Sprint(i%2)] = append(want[fmt.Sprint(i%2)], id)
		}
		f.bind("ordered")
		f.finish(&adminpb.BulkRequest{Action: admin.BulkBackfill, Filter: &adminpb.Filter{Topic: "t"}, ToQueue: "ordered", Rate: 3 * stepsPerSecond}, count)
		ordered := &adminpb.Filter{Queue: "ordered"}
		for _, rate := range []float64{0, 3 * stepsPerSecond} { // in one step, and in many
			f.finish(&adminpb.BulkRequest{Action: admin.BulkDiscard, Filter: ordered}, count)
			f.finish(&adminpb.BulkRequest{Action: admin.BulkReplay, Filter: &adminpb.Filter{State: string(spec.Discarded)}, Rate: rate}, count)
			discard := f.finish(&adminpb.BulkRequest{Action: admin.BulkDiscard, Filter: ordered}, count)
			f.finish(&adminpb.BulkRequest{Action: admin.BulkUndo, Filter: &adminpb.Filter{Job: discard}, Rate: rate}, count)
			require.Equal(t, want, f.drain())
			f.finish(&adminpb.BulkRequest{Action: admin.BulkRedeliver, Inbox: admin.InboxSkip, Filter: ordered, Rate: rate}, count)
		}
		require.Equal(t, want, f.drain())
	})
}

func TestADeadMessageThatIsRestoredHoldsUpItsKeyAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, daltest.URL(t, daltest.SQLite), 0)
	ids := f.sendInOrder(4)
	_, err := f.store.Pull(t.Context(), dal.Pull{Queue: "ordered", Capacity: dal.Capacity{Count: 10, Bytes: 1 << 20}})
	require.NoError(t, err)
	f.do(dal.Op{Verb: dal.Fail, ID: ids[0], Permanent: true})
	discard := f.finish(&adminpb.BulkRequest{Action: admin.BulkDiscard}, 4)
	f.finish(&adminpb.BulkRequest{Action: admin.BulkUndo, Filter: &adminpb.Filter{Job: discard}}, 4)
	require.Equal(t, map[string][]string{"1": {ids[1], ids[3]}}, f.drain())
	f.do(dal.Op{Verb: dal.Resend, ID: ids[0]})
	require.Equal(t, map[string][]string{"0": {ids[0], ids[2]}}, f.drain())

	require.NoError(t, f.jobs.Purge(t.Context(), f.clock.Load()+1))
	listed, err := f.jobs.HasChanges(t.Context(), discard)
	require.NoError(t, err)
	require.False(t, listed, "a job's list of messages goes with it")
}

func TestAReplayLeavesAloneWhatItsProducerCalledOff(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		f := newFixture(t, url, 2)
		f.do(dal.StoreOp(dal.Send, &spec.Message{ID: "off", Queue: "q", Body: []byte("x"), Delay: time.Hour}), dal.Op{Verb: dal.Cancel, ID: "off"})
		f.after(time.Second, f.start(&adminpb.BulkRequest{Action: admin.BulkDiscard}))
		id := f.start(&adminpb.BulkRequest{Action: admin.BulkReplay, Filter: &adminpb.Filter{State: string(spec.Discarded)}})
		require.Equal(t, "done: 2 changed and 0 skipped of 2", f.after(time.Second, id))
		require.Equal(t, spec.Discarded, f.message("off").State)
	})
}
