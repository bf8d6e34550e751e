package bulk

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
)

// fixture runs jobs step by step, on a clock that the test moves. Its messages are m0000, m0001 and so on.
type fixture struct {
	*Jobs
	t      *testing.T
	clock  atomic.Int64
	caller *access.Principal
	// afterCommit, if set, is called once, when messages have been changed and the job does not say so yet.
	afterCommit atomic.Pointer[func()]
}

func newFixture(t *testing.T, url string, messages int) *fixture {
	t.Helper()
	ctx, logger, f := t.Context(), slog.New(slog.DiscardHandler), &fixture{t: t}
	f.clock.Store(time.Now().UnixMilli())
	store, err := dal.Open(ctx, dal.Config{URL: url, Target: daltest.Target, Now: func() time.Time { return time.UnixMilli(f.clock.Load()) }, Observe: func([]dal.Change) {
		if call := f.afterCommit.Swap(nil); call != nil {
			(*call)()
		}
	}, Route: func(topic *spec.Topic, _ string, _ map[string]string) []string {
		return slice.Map(topic.Bindings, func(b spec.Binding) string { return b.Queue })
	}})
	require.NoError(t, err)
	committer, auth := commit.New(store), access.New(store.DB(), logger)
	t.Cleanup(func() {
		committer.Wait()
		require.NoError(t, store.Close())
	})
	f.Jobs = New(store, committer, auth, fault.NewLog(logger))
	require.NoError(t, auth.Bootstrap(ctx, access.Bootstrap{Token: "root-token-of-the-tests"}))
	f.caller, err = auth.Authenticate(ctx, "root-token-of-the-tests")
	require.NoError(t, err)
	_, _, err = store.Declarations().DeclareQueue(ctx, spec.QueuePatch{Name: "q"}, false)
	require.NoError(t, err)
	ops := make([]dal.Op, messages)
	for i := range ops {
		ops[i] = send(fmt.Sprintf("m%04d", i))
	}
	f.do(ops...)
	return f
}

func send(id string) dal.Op {
	return dal.StoreOp(dal.Send, &spec.Message{ID: id, Queue: "q", Body: []byte("x")})
}

func (f *fixture) do(ops ...dal.Op) {
	f.t.Helper()
	for _, result := range f.committer.Do(f.t.Context(), ops...) {
		require.NoError(f.t, result.Err)
	}
}

func (f *fixture) start(request *adminpb.BulkRequest) string {
	f.t.Helper()
	job, err := f.Start(f.t.Context(), f.caller, request)
	require.NoError(f.t, err)
	return job.Id
}

// after moves the clock, takes every step that is due, and returns the job's state and counts.
func (f *fixture) after(d time.Duration, id string) string {
	f.t.Helper()
	f.clock.Add(d.Milliseconds())
	for wait := time.Duration(0); wait == 0; {
		var err error
		wait, err = f.Advance(f.t.Context())
		require.NoError(f.t, err)
	}
	job, err := f.Get(f.t.Context(), f.caller, id)
	require.NoError(f.t, err)
	require.False(f.t, job.Total.Capped)
	return fmt.Sprintf("%s: %d changed and %d skipped of %d", job.State, job.Changed, job.Skipped, job.Total.Value)
}

func (f *fixture) message(id string) *dal.Message {
	f.t.Helper()
	m, err := f.store.Message(f.t.Context(), id)
	require.NoError(f.t, err)
	return m
}

func TestAStepThatWasCutOffIsRepeatedWithoutActingTwice(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		f := newFixture(t, url, 5)
		id := f.start(&adminpb.BulkRequest{Action: admin.BulkRetry, Rate: 3 * stepsPerSecond})
		dying, die := context.WithCancel(t.Context())
		defer die()
		f.afterCommit.Store(new(func() { die() }))
		f.clock.Add(1)
		_, err := f.Advance(dying)
		require.ErrorIs(t, err, spec.Unavailable)

		require.Equal(t, "running: 0 changed and 0 skipped of 5", f.after(stepLease-time.Millisecond, id))
		require.Equal(t, "running: 3 changed and 0 skipped of 5", f.after(time.Millisecond, id))
		require.Equal(t, "done: 5 changed and 0 skipped of 5", f.after(time.Second, id))
		for i := range 5 {
			events, err := f.store.Events(t.Context(), fmt.Sprintf("m%04d", i))
			require.NoError(t, err)
			require.Len(t, events, 1)
		}
	})
}

func TestAJobLeavesWhatChangedOrCameAfterItsStart(t *testing.T) {
	t.Parallel()
	f := newFixture(t, daltest.URL(t, daltest.SQLite), 3)
	id := f.start(&adminpb.BulkRequest{Action: admin.BulkDiscard})
	f.clock.Add(1)
	f.do(send("later"), dal.Op{Verb: dal.Ack, ID: "m0000"}, dal.Op{Verb: dal.Resend, ID: "m0001", Actor: "user:ann"})
	require.Equal(t, "done: 1 changed and 2 skipped of 3", f.after(0, id))
	for id, state := range map[string]spec.State{"later": spec.Ready, "m0000": spec.Done, "m0001": spec.Ready, "m0002": spec.Discarded} {
		require.Equal(t, state, f.message(id).State, id)
	}
}

func TestARateSpacesTheStepsAndAStopEndsThem(t *testing.T) {
	t.Parallel()
	f := newFixture(t, daltest.URL(t, daltest.SQLite), 5)
	id := f.start(&adminpb.BulkRequest{Action: admin.BulkDiscard, Rate: 0.5})
	require.Equal(t, "running: 1 changed and 0 skipped of 5", f.after(time.Millisecond, id))
	require.Equal(t, "running: 1 changed and 0 skipped of 5", f.after(2*time.Second-time.Millisecond, id))
	require.Equal(t, "running: 2 changed and 0 skipped of 5", f.after(time.Millisecond, id))
	require.Equal(t, "running: 3 changed and 0 skipped of 5", f.after(time.Hour, id), "a pause is not made up for with a burst")
	_, err := f.Stop(t.Context(), f.caller, id)
	require.NoError(t, err)
	require.Equal(t, "stopped: 3 changed and 0 skipped of 5", f.after(time.Hour, id))

	require.NoError(t, f.jobs.Purge(t.Context(), f.store.Now()))
	_, err = f.Get(t.Context(), f.caller, id)
	require.ErrorIs(t, err, spec.NotFound)
}

func TestALimitHoldsOverSeveralSteps(t *testing.T) {
	t.Parallel()
	f := newFixture(t, daltest.URL(t, daltest.SQLite), 10)
	id := f.start(&adminpb.BulkRequest{Action: admin.BulkDiscard, Limit: 7, Rate: 5 * stepsPerSecond})
	require.Equal(t, "running: 5 changed and 0 skipped of 7", f.after(time.Millisecond, id))
	require.Equal(t, "done: 7 changed and 0 skipped of 7", f.after(time.Second, id))
	require.Equal(t, []spec.State{spec.Discarded, spec.Ready}, []spec.State{f.message("m0006").State, f.message("m0007").State})
}

func TestAJobTakesOnlyWhatWasCounted(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		f := newFixture(t, url, 3)
		count, err := f.Count(t.Context(), f.caller, &adminpb.BulkRequest{Action: admin.BulkDiscard})
		require.NoError(t, err)
		require.EqualValues(t, 3, count.Count.Value)
		f.clock.Add(1)
		f.do(send("late"), dal.Op{Verb: dal.Resend, ID: "m0000", Actor: "someone"})
		id := f.start(&adminpb.BulkRequest{Action: admin.BulkDiscard, AsOf: count.AsOf, Counted: count.Count.Value})
		require.Equal(t, "done: 2 changed and 1 skipped of 3", f.after(time.Second, id))
		require.Equal(t, spec.Ready, f.message("late").State)
	})
}
