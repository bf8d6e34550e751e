package dal_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// publish sends a message whose copy reaches the broker, and lets a second pass.
func (r *replica) publish(id, queue string, priority int) {
	r.t.Helper()
	m := &spec.Message{ID: id, Queue: queue, Body: []byte("x"), Properties: spec.Properties{Priority: priority}}
	r.must(dal.StoreOp(dal.Send, m), about(dal.Published, id, 1))
	r.advance(time.Second)
}

// answer acknowledges a message, and raises its watermark as the service does.
func (r *replica) answer(id string) {
	r.t.Helper()
	m := r.row(id)
	r.must(op(dal.Ack, id))
	require.NoError(r.t, r.NoteAnswered(r.t.Context(), map[string]int64{m.Watermark(): m.LeasedAt}))
}

// sweepBacklog sweeps a queue with a backlog until an overtaken message has been through all its waits.
func (r *replica) sweepBacklog(queue string, in dal.BrokerQueue) {
	r.t.Helper()
	for range 3 {
		r.advance(time.Hour)
		for _, step := range []dal.Step{dal.StepGiveUp, dal.StepHeld} {
			from, err := r.WaitingFrom(r.t.Context(), step, queue, in)
			require.NoError(r.t, err)
			_, err = r.SweepUnanswered(r.t.Context(), step, queue, dal.Backlog{Reason: "backlog", WaitingFrom: from}, 2)
			require.NoError(r.t, err)
		}
	}
}

func TestOnlyAnAnswerThatCouldNotGoAheadOvertakesAMessage(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		strict, fromFour, interleaved := dal.Priorities{}, dal.Priorities{Default: 4}, dal.Priorities{Interleaved: true}
		for i, test := range []struct {
			first, answered int
			order           dal.Priorities
			want            spec.State
		}{
			{0, 0, strict, spec.Dead}, {5, 5, strict, spec.Dead}, {200, 30, strict, spec.Dead}, {1, 0, strict, spec.Dead}, {5, 0, strict, spec.Dead},
			{0, 1, strict, spec.Sent}, {30, 200, strict, spec.Sent},
			{3, 0, fromFour, spec.Sent}, {0, 3, fromFour, spec.Sent}, {4, 0, fromFour, spec.Dead}, {0, 0, fromFour, spec.Dead},
			{5, 0, interleaved, spec.Sent}, {9, 4, interleaved, spec.Sent}, {9, 5, interleaved, spec.Dead}, {4, 0, interleaved, spec.Dead},
		} {
			queue := fmt.Sprint("q", i)
			r.declare(spec.Queue{Name: queue, Resend: []spec.Duration{}})
			r.publish(queue+"first", queue, test.first)
			r.publish(queue+"answered", queue, test.answered)
			r.publish(queue+"last", queue, test.answered)
			r.answer(queue + "answered")
			// The one in the queue is either of them: the first may be lost, or the last may be with a consumer.
			r.sweepBacklog(queue, dal.BrokerQueue{Depth: 1, Priorities: test.order})
			require.Equal(t, test.want, r.row(queue+"first").State, "%+v", test)
			require.Equal(t, spec.Sent, r.row(queue+"last").State, "%+v", test)
		}
	})
}

func TestMessagesThatWaitBehindAPriorityDoNotHideALostOne(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Resend: []spec.Duration{}})
		low := []string{"low-1", "low-2", "low-3"} // more than one sweep takes
		for _, id := range low {
			r.publish(id, "q", 0)
		}
		r.publish("lost", "q", 9)
		r.publish("answered", "q", 9)
		r.sweepBacklog("q", dal.BrokerQueue{Depth: 5})
		r.answer("answered")
		r.sweepBacklog("q", dal.BrokerQueue{Depth: 4})
		require.Equal(t, dal.StepHeld, r.row("lost").Step, "the queue has a place for it")

		require.NoError(t, r.NoteAnswered(t.Context(), map[string]int64{r.row("lost").Watermark(): r.row("answered").LeasedAt}))
		version := r.row("low-1").Version
		r.sweepBacklog("q", dal.BrokerQueue{Depth: 3})
		require.Equal(t, spec.Dead, r.row("lost").State)
		for _, id := range low {
			require.Equal(t, dal.StepHeld, r.row(id).Step)
		}
		require.Equal(t, version, r.row("low-1").Version, "a held message is not written again")
	})
}

func TestAnEmptyQueueHasPassedEveryPriority(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Resend: []spec.Duration{}})
		r.publish("none", "q", 0)
		r.publish("low", "q", 2)
		r.publish("high", "q", 7)
		require.NoError(t, r.NoteEmpty(t.Context(), "q", r.Now()))
		r.publish("later", "q", 9)
		for range 2 { // they are more than one sweep takes
			r.sweepBacklog("q", dal.BrokerQueue{Depth: 1, Priorities: dal.Priorities{Default: 4, Interleaved: true}})
		}
		require.Equal(t, spec.Dead, r.row("high").State)
		require.Equal(t, []spec.State{spec.Dead, spec.Dead, spec.Sent}, []spec.State{r.row("none").State, r.row("low").State, r.row("later").State})
	})
}

func TestATopicsDeliveryHasItsPriority(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.bind("t", spec.Binding{Queue: "q"})
		r.publish("plain", "q", 7)
		r.must(dal.StoreOp(dal.Send, &spec.Message{ID: "a", Topic: "t", Body: []byte("x"), Properties: spec.Properties{Priority: 7}}))
		require.Equal(t, r.row("plain").Watermark(), r.row(dal.DeliveryID("a", "q")).Watermark())
	})
}

func TestADepthThatStaysUnreadableIsAFaultWhileItHoldsMessages(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		causes := func() (causes []string) {
			faults, err := r.Faults(t.Context())
			require.NoError(t, err)
			for _, f := range faults {
				causes = append(causes, fmt.Sprint(f.Queue, " ", f.Kind, " ", f.Cause))
			}
			return causes
		}
		fail := func(cause string) {
			r.sweepUnanswered("q", dal.UnknownBacklog(errors.New(cause)))
			r.advance(10 * time.Second)
		}
		r.declare(spec.Queue{Name: "q"})
		r.publish("a", "q", 0)
		r.advance(time.Hour)
		fail("too slow")
		require.True(t, r.row("a").HeldForUnknownDepth())
		require.Empty(t, causes(), "one failure may pass")
		held, err := r.Partitions(t.Context(), dal.StepHeld)
		require.NoError(t, err)
		require.Equal(t, r.Now(), held[0].DueAt, "the broker is asked again well before ack_timeout")
		fail("refused")
		require.Equal(t, []string{"q depth_unreadable refused"}, causes())

		r.sweepUnanswered("q", dal.Backlog{Reason: "backlog"})
		require.Empty(t, causes())
		require.False(t, r.row("a").HeldForUnknownDepth())

		fail("refused")
		fail("refused")
		require.Len(t, causes(), 1)
		r.answer("a")
		require.Empty(t, causes())

		r.publish("b", "q", 0)
		r.advance(time.Hour)
		fail("too slow")
		require.Empty(t, causes(), "the earlier fault's time does not count")
	})
}
