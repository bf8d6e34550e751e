package bulk

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
)

// rig runs jobs step by step, on a clock that the test moves. Its messages are m0000, m0001 and so on.
type rig struct {
	*Jobs
	t      *testing.T
	clock  atomic.Int64
	caller *access.Principal
	// afterCommit, if set, is called once, when messages have been changed and the job does not say so yet.
	afterCommit atomic.Pointer[func()]
}

func newRig(t *testing.T, url string, messages int) *rig {
	t.Helper()
	ctx, logger, r := t.Context(), slog.New(slog.DiscardHandler), &rig{t: t}
	r.clock.Store(time.Now().UnixMilli())
	store, err := dal.Open(ctx, dal.Config{URL: url, Target: daltest.Target, Now: func() time.Time { return time.UnixMilli(r.clock.Load()) }, Observe: func([]dal.Change) {
		if call := r.afterCommit.Swap(nil); call != nil {
			(*call)()
		}
	}})
	require.NoError(t, err)
	committer, auth := commit.New(store), access.New(store.DB(), logger)
	t.Cleanup(func() {
		committer.Wait()
		require.NoError(t, store.Close())
	})
	r.Jobs = New(store, committer, auth, fault.NewLog(logger))
	require.NoError(t, auth.Bootstrap(ctx, access.Bootstrap{Token: "root-token-of-the-tests"}))
	r.caller, err = auth.Authenticate(ctx, "root-token-of-the-tests")
	require.NoError(t, err)
	_, _, err = store.DeclareQueue(ctx, spec.QueuePatch{Name: "q"}, false)
	require.NoError(t, err)
	ops := make([]dal.Op, messages)
	for i := range ops {
		ops[i] = send(fmt.Sprintf("m%04d", i))
	}
	r.do(ops...)
	return r
}

func send(id string) dal.Op {
	return dal.StoreOp(dal.Send, &spec.Message{ID: id, Queue: "q", Body: []byte("x")})
}

func (r *rig) do(ops ...dal.Op) {
	r.t.Helper()
	for _, result := range r.committer.Do(r.t.Context(), ops...) {
		require.NoError(r.t, result.Err)
	}
}

func (r *rig) start(request Request) string {
	r.t.Helper()
	job, err := r.Start(r.t.Context(), r.caller, request)
	require.NoError(r.t, err)
	return job.ID
}

// after moves the clock, takes every step that is due, and returns the job's state and counts.
func (r *rig) after(d time.Duration, id string) string {
	r.t.Helper()
	r.clock.Add(d.Milliseconds())
	for wait := time.Duration(0); wait == 0; {
		var err error
		wait, err = r.Advance(r.t.Context())
		require.NoError(r.t, err)
	}
	job, err := r.Get(r.t.Context(), r.caller, id)
	require.NoError(r.t, err)
	return fmt.Sprintf("%s: %d changed and %d skipped of %s", job.State, job.Changed, job.Skipped, job.Total)
}

func (r *rig) message(id string) *dal.Message {
	r.t.Helper()
	m, err := r.store.Message(r.t.Context(), id)
	require.NoError(r.t, err)
	return m
}

func TestAStepThatWasCutOffIsRepeatedWithoutActingTwice(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		r := newRig(t, url, 5)
		id := r.start(Request{Action: admin.BulkRetry, Rate: 3 * stepsPerSecond})
		dying, die := context.WithCancel(t.Context())
		defer die()
		r.afterCommit.Store(new(func() { die() }))
		r.clock.Add(1)
		_, err := r.Advance(dying)
		require.ErrorIs(t, err, spec.Unavailable)

		require.Equal(t, "running: 0 changed and 0 skipped of 5", r.after(stepLease-time.Millisecond, id))
		require.Equal(t, "running: 3 changed and 0 skipped of 5", r.after(time.Millisecond, id))
		require.Equal(t, "done: 5 changed and 0 skipped of 5", r.after(time.Second, id))
		for i := range 5 {
			events, err := r.store.Events(t.Context(), fmt.Sprintf("m%04d", i))
			require.NoError(t, err)
			require.Len(t, events, 1)
		}
	})
}

func TestAJobLeavesWhatChangedOrCameAfterItsStart(t *testing.T) {
	t.Parallel()
	r := newRig(t, daltest.URL(t, daltest.SQLite), 3)
	id := r.start(Request{Action: admin.BulkDiscard})
	r.clock.Add(1)
	r.do(send("later"), dal.Op{Verb: dal.Ack, ID: "m0000"}, dal.Op{Verb: dal.Resend, ID: "m0001", Actor: "user:ann"})
	require.Equal(t, "done: 1 changed and 2 skipped of 3", r.after(0, id))
	for id, state := range map[string]spec.State{"later": spec.Ready, "m0000": spec.Done, "m0001": spec.Ready, "m0002": spec.Discarded} {
		require.Equal(t, state, r.message(id).State, id)
	}
}

func TestARateSpacesTheStepsAndAStopEndsThem(t *testing.T) {
	t.Parallel()
	r := newRig(t, daltest.URL(t, daltest.SQLite), 5)
	id := r.start(Request{Action: admin.BulkDiscard, Rate: 0.5})
	require.Equal(t, "running: 1 changed and 0 skipped of 5", r.after(time.Millisecond, id))
	require.Equal(t, "running: 1 changed and 0 skipped of 5", r.after(2*time.Second-time.Millisecond, id))
	require.Equal(t, "running: 2 changed and 0 skipped of 5", r.after(time.Millisecond, id))
	require.Equal(t, "running: 3 changed and 0 skipped of 5", r.after(time.Hour, id), "a pause is not made up for with a burst")
	_, err := r.Stop(t.Context(), r.caller, id)
	require.NoError(t, err)
	require.Equal(t, "stopped: 3 changed and 0 skipped of 5", r.after(time.Hour, id))

	require.NoError(t, r.jobs.Purge(t.Context(), r.store.Now()))
	_, err = r.Get(t.Context(), r.caller, id)
	require.ErrorIs(t, err, spec.NotFound)
}

func TestALimitHoldsOverSeveralSteps(t *testing.T) {
	t.Parallel()
	r := newRig(t, daltest.URL(t, daltest.SQLite), 10)
	id := r.start(Request{Action: admin.BulkDiscard, Limit: 7, Rate: 5 * stepsPerSecond})
	require.Equal(t, "running: 5 changed and 0 skipped of 7", r.after(time.Millisecond, id))
	require.Equal(t, "done: 7 changed and 0 skipped of 7", r.after(time.Second, id))
	require.Equal(t, []spec.State{spec.Discarded, spec.Ready}, []spec.State{r.message("m0006").State, r.message("m0007").State})
}

func TestAJobTakesOnlyWhatWasCounted(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		r := newRig(t, url, 3)
		count, err := r.Count(t.Context(), r.caller, Request{Action: admin.BulkDiscard})
		require.NoError(t, err)
		require.EqualValues(t, 3, count.Value)
		r.clock.Add(1)
		r.do(send("late"), dal.Op{Verb: dal.Resend, ID: "m0000", Actor: "someone"})
		id := r.start(Request{Action: admin.BulkDiscard, AsOf: count.AsOf.UnixMilli()})
		require.Equal(t, "done: 2 changed and 1 skipped of 3", r.after(time.Second, id))
		require.Equal(t, spec.Ready, r.message("late").State)
	})
}
