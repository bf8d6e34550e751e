package dal_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

func TestHappyPathLeasesAtConfirmAndWritesNoEvent(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		require.Equal(t, spec.Prepared, r.must(prepareOp("a", "q")))
		require.Empty(t, r.claim("q"), "an unconfirmed message never goes out")
		require.Equal(t, spec.Ready, r.must(op(dal.Confirm, "a")))
		require.True(t, r.row("a").Is(dal.Leased))

		// Repeats change nothing, so they publish nothing.
		before := r.row("a")
		require.Equal(t, spec.Ready, r.must(prepareOp("a", "q"), op(dal.Confirm, "a")))
		require.Equal(t, before, r.row("a"))

		require.Equal(t, spec.Sent, r.must(about(dal.Published, "a", 1)))
		require.Equal(t, spec.Done, r.must(op(dal.Ack, "a"), op(dal.Ack, "a")))
		require.Empty(t, r.timeline("a"))
	})
}

func TestSameIDWithOtherContentIsAConflict(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.declare(spec.Queue{Name: "other"})
		message := func(change func(*spec.Message)) *spec.Message {
			m := &spec.Message{ID: "a", Queue: "q", Body: []byte("x"), Key: "k", Headers: map[string]string{"h": "1", "traceparent": "one"}}
			change(m)
			return m
		}
		r.must(dal.StoreOp(dal.Prepare, message(func(*spec.Message) {})))
		r.must(dal.StoreOp(dal.Prepare, message(func(m *spec.Message) { m.Headers["traceparent"] = "two" })))
		r.refuses(spec.Conflict, dal.StoreOp(dal.Send, message(func(*spec.Message) {})))
		for _, change := range []func(*spec.Message){
			func(m *spec.Message) { m.Queue = "other" },
			func(m *spec.Message) { m.Body = []byte("y") },
			func(m *spec.Message) { m.Key = "K" },
			func(m *spec.Message) { m.Headers["h"] = "2" },
			func(m *spec.Message) { m.Delay = time.Second },
			func(m *spec.Message) { m.Priority = 1 },
			func(m *spec.Message) { m.CorrelationID = "c" },
			func(m *spec.Message) { m.ReplyTo = "c" },
			func(m *spec.Message) { m.Type = "c" },
			func(m *spec.Message) { m.ContentEncoding = "c" },
		} {
			r.refuses(spec.Conflict, dal.StoreOp(dal.Prepare, message(change)))
		}
		require.Equal(t, []byte("x"), r.row("a").Body)
	})
}

func TestReportThatBeatsTheBrokersConfirmIsNotOverwritten(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.must(sendOp("acked", "q"), sendOp("failed", "q"))
		r.another().must(op(dal.Ack, "acked"), about(dal.Fail, "failed", 1))

		require.Equal(t, spec.Done, r.must(about(dal.Published, "acked", 1)))
		require.Equal(t, spec.Ready, r.must(about(dal.Published, "failed", 1), about(dal.Fail, "failed", 1)))
		failed := r.row("failed")
		require.Equal(t, r.Now()+10_000, failed.DueAt)
		require.Equal(t, "because", failed.Reason)
		require.Equal(t, []dal.EventKind{dal.EventFailed}, r.timeline("failed"))
	})
}

func TestCheckBacksDoubleTheirGapsAndEndInDoubt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Check: checked(3)})
		r.must(prepareOp("a", "q"))
		for number, gap := range []time.Duration{10 * time.Second, 20 * time.Second, 40 * time.Second} {
			r.advance(gap - time.Millisecond)
			require.Empty(t, r.claimChecks("queue/q"))
			r.advance(time.Millisecond)
			require.Len(t, r.claimChecks("queue/q"), 1)
			require.Empty(t, r.claimChecks("queue/q"), "one scheduler has it")
			unknown := answerOp("a", int64(number+1), spec.Unknown)
			r.must(unknown, unknown)
		}
		require.Equal(t, spec.InDoubt, r.row("a").State)
		require.Contains(t, r.row("a").Reason, "3 checks")
		require.Equal(t, []dal.EventKind{dal.EventCheckUnknown, dal.EventCheckUnknown, dal.EventCheckUnknown, dal.EventInDoubt}, r.timeline("a"))

		require.Equal(t, spec.Prepared, r.must(op(dal.Recheck, "a")))
		require.Len(t, r.claimChecks("queue/q"), 1)
		r.advance(15 * time.Second) // that scheduler died
		require.Len(t, r.claimChecks("queue/q"), 1)
		require.Equal(t, spec.Ready, r.must(answerOp("a", 2, spec.Yes)))
	})
}

func TestPreMessageIsCheckedAtItsProducerOrElseEndsInDoubt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		named := dal.StoreOp(dal.Prepare, &spec.Message{ID: "named", Queue: "q", Producer: "p", Body: []byte("x")})
		r.refuses(spec.NotFound, named)
		_, _, err := r.DeclareProducer(t.Context(), spec.Producer{Name: "p", Check: checked(1)}.Patch())
		require.NoError(t, err)
		r.must(named, prepareOp("plain", "q"))

		r.advance(10 * time.Second)
		partitions, err := r.Partitions(t.Context(), dal.StepCheck)
		require.NoError(t, err)
		require.ElementsMatch(t, []dal.Partition{{Name: "producer/p", DueAt: r.Now()}, {Name: "queue/q", DueAt: r.Now()}}, partitions)
		require.Len(t, r.claimChecks("producer/p"), 1)
		require.Empty(t, r.claimChecks("queue/q"))
		require.Equal(t, spec.InDoubt, r.row("plain").State)
		require.Contains(t, r.row("plain").Reason, "no check URL")

		require.Equal(t, spec.InDoubt, r.must(answerOp("named", 1, spec.Unknown)))
		require.ErrorIs(t, r.Delete(t.Context(), dal.KindProducer, "p"), spec.Conflict)
		r.must(op(dal.DecideNo, "named"))
		require.NoError(t, r.Delete(t.Context(), dal.KindProducer, "p"))
	})
}

func TestLateConfirmOverridesCheckBack(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		require.Equal(t, spec.Cancelled, r.must(prepareOp("a", "q"), answerOp("a", 1, spec.No)))
		r.refuses(spec.Conflict, op(dal.DecideYes, "a"))
		require.Equal(t, spec.Ready, r.must(op(dal.Confirm, "a")))
		require.Equal(t, []dal.EventKind{dal.EventCheckNo, dal.EventLateConfirm}, r.timeline("a"))
	})
}

func TestRetryScheduleSpacesAttemptsAndEndsDead(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Resend: waits(time.Second, time.Hour), AckTimeout: spec.Duration(time.Minute)})
		r.must(sendOp("a", "q"))
		for number, wait := range []time.Duration{time.Minute, time.Hour, time.Minute} {
			r.must(about(dal.Published, "a", int64(number+1)))
			r.advance(wait - time.Millisecond)
			require.Zero(t, r.sweepUnanswered("q", dal.Backlog{}))
			r.advance(time.Millisecond)
			require.Equal(t, 1, r.sweepUnanswered("q", dal.Backlog{}))
			require.Equal(t, spec.Sent, r.row("a").State, "a consumer that has only just taken it gets the time to say so")
			r.advance(3 * time.Second)
			require.Equal(t, 1, r.sweepUnanswered("q", dal.Backlog{}))
		}
		dead := r.row("a")
		require.Equal(t, spec.Dead, dead.State)
		require.EqualValues(t, 3, dead.Attempts)
		require.NotEmpty(t, dead.Reason)

		r.must(op(dal.Resend, "a"))
		replayed := r.row("a")
		require.EqualValues(t, 1, replayed.Attempts)
		require.EqualValues(t, 4, replayed.Delivery)
	})
}

func TestUnreachableBrokerAndCrashedReplicaCostNoAttempt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Resend: waits()})
		r.must(sendOp("a", "q"), about(dal.Released, "a", 1))
		r.advance(time.Second)
		require.Equal(t, []string{"a"}, r.claim("q"))

		survivor := r.another()
		require.Empty(t, survivor.claim("q"))
		r.advance(10 * time.Second)
		require.Equal(t, []string{"a"}, survivor.claim("q"))
		require.Equal(t, spec.Ready, r.must(about(dal.Refused, "a", 2)), "the first replica's lease has ended")
		require.EqualValues(t, 1, r.row("a").Attempts)
		require.Equal(t, spec.Dead, survivor.must(about(dal.Refused, "a", 3)))
	})
}

func TestBacklogHoldsTheResendUntilTheMessageIsOvertaken(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Resend: waits(time.Second)})
		r.must(sendOp("a", "q"), about(dal.Published, "a", 1))
		backlog := dal.Backlog{Reason: "backlog", WaitingFrom: map[int]int64{0: r.Now()}}
		for _, written := range []int{1, 0, 0} { // an outage costs one write, however long it lasts
			r.advance(24 * time.Hour)
			require.Equal(t, written, r.sweepUnanswered("q", backlog))
		}
		held, err := r.Partitions(t.Context(), dal.StepHeld)
		require.NoError(t, err)
		require.Equal(t, []dal.Partition{{Name: "q", DueAt: r.Now() + spec.DefaultAckTimeout.Milliseconds()}}, held)
		r.advance(-time.Hour) // the clock was ahead
		held, err = r.Partitions(t.Context(), dal.StepHeld)
		require.NoError(t, err)
		require.LessOrEqual(t, held[0].DueAt, r.Now())
		r.advance(time.Hour)
		require.Equal(t, "held: backlog", r.row("a").Reason)
		require.Zero(t, r.sweepUnanswered("q", dal.Backlog{Reason: "no broker"}))
		require.Equal(t, "held: no broker", r.another().row("a").Reason)
		require.Equal(t, []dal.EventKind{dal.EventHeld}, r.timeline("a"))

		backlog.WaitingFrom[0]++
		for _, delivery := range []int64{1, 2} { // a consumer that just took it gets one whole timeout
			r.advance(4 * time.Minute)
			r.sweepUnanswered("q", backlog)
			require.Equal(t, delivery, r.row("a").Delivery)
		}
	})
}

func TestDelayCountsFromTheConfirmAndCanBeCalledOff(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		for _, id := range []string{"kept", "off"} {
			r.must(dal.StoreOp(dal.Prepare, &spec.Message{ID: id, Queue: "q", Body: []byte("x"), Delay: time.Minute}))
		}
		r.advance(time.Hour)
		r.must(op(dal.Confirm, "kept"), op(dal.Confirm, "off"))
		r.advance(time.Minute)
		require.Empty(t, r.claim("q"))
		r.refuses(spec.Conflict, op(dal.Resend, "kept"))
		require.Equal(t, spec.Discarded, r.must(op(dal.Cancel, "off"), op(dal.Cancel, "off")))
		r.refuses(spec.Conflict, dal.StoreOp(dal.Prepare, &spec.Message{ID: "off", Queue: "q", Body: []byte("x"), Delay: time.Minute}))
		r.advance(time.Millisecond)
		r.refuses(spec.Conflict, op(dal.Cancel, "kept"))
		require.Equal(t, []string{"kept"}, r.claim("q"))
	})
}

func TestPulledMessageThatWentUnansweredComesAlone(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Target: spec.Target{Kind: spec.Pull}})
		r.must(sendOp("a", "q"), sendOp("b", "q"))
		require.Equal(t, []string{"a", "b"}, r.claim("q"))
		require.Equal(t, spec.Sent, r.row("a").State)
		r.advance(4 * time.Minute)
		r.sweepUnanswered("q", dal.Backlog{})
		r.advance(time.Second)
		r.must(sendOp("c", "q"), sendOp("d", "q"))
		require.Len(t, r.claim("q"), 1)
		require.Len(t, r.claim("q"), 1)
		require.Equal(t, []string{"c", "d"}, r.claim("q"))
	})
}

func TestPauseAndRateHoldAcrossReplicas(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Rate: 20, Paused: new(true)})
		r.declare(spec.Queue{Name: "q", Rate: 20})
		var ops []dal.Op
		for range 100 {
			ops = append(ops, sendOp(spec.NewID(), "q"))
		}
		r.must(ops...)
		require.Empty(t, r.claim("q"), "declaring again leaves the pause")
		_, _, err := r.PauseQueue(t.Context(), "q", false)
		require.NoError(t, err)

		other, taken := r.another(), len(r.claim("q"))
		require.Equal(t, 6, taken, "a quarter of a second's worth, and the one that is due now")
		for range 20 {
			r.advance(100 * time.Millisecond)
			taken += len(other.claim("q")) + len(r.claim("q"))
		}
		require.Equal(t, 6+40, taken)
	})
}

func TestPurgeTakesOnlyWhatIsPastItsRetention(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Resend: waits()})
		r.must(sendOp("dead", "q"), about(dal.Fail, "dead", 1), prepareOp("cancelled", "q"), op(dal.Cancel, "cancelled"))
		r.must(sendOp("done", "q"), about(dal.Fail, "done", 1), op(dal.Ack, "done"))
		var ops []dal.Op
		for range 250 {
			id := spec.NewID()
			ops = append(ops, sendOp(id, "q"), op(dal.Ack, id))
		}
		r.must(ops...)

		r.advance(24*time.Hour - time.Millisecond)
		require.Zero(t, r.purge())
		r.advance(time.Millisecond)
		require.Equal(t, 251, r.purge())
		require.Empty(t, r.timeline("done"))
		r.advance(6 * 24 * time.Hour)
		require.Equal(t, 1, r.purge())
		require.False(t, r.exists("cancelled"))
		require.True(t, r.exists("dead"))
	})
}

func TestReleaseGivesTheAttemptBackOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Target: spec.Target{Kind: spec.Pull}, Resend: waits()})
		r.must(sendOp("a", "q"))
		require.Equal(t, []string{"a"}, r.claim("q"))
		release := dal.Op{Verb: dal.Fail, ID: "a", Number: 1, Release: true}
		require.Equal(t, spec.Ready, r.must(release, release))
		require.Zero(t, r.row("a").Attempts)

		r.advance(time.Second)
		require.Equal(t, []string{"a"}, r.claim("q"))
		require.Equal(t, spec.Sent, r.must(release))
		require.EqualValues(t, 1, r.row("a").Attempts)
	})
}

func TestAcknowledgementAfterADiscardIsAConflictAndIsNotedOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.must(sendOp("a", "q"), about(dal.Published, "a", 1), dal.Op{Verb: dal.Discard, ID: "a", Actor: "ops"})
		r.another().refuses(spec.Conflict, op(dal.Ack, "a"))
		r.refuses(spec.Conflict, op(dal.Ack, "a"))
		require.Equal(t, spec.Discarded, r.row("a").State)
		require.Equal(t, "a consumer has acknowledged it, so a replay would repeat its effect; discarded by ops", r.row("a").Reason)
		require.Equal(t, []dal.EventKind{dal.EventDiscarded, dal.EventLateAck}, r.timeline("a"))

		r.must(op(dal.Resend, "a"), op(dal.Discard, "a"))
		r.refuses(spec.Conflict, op(dal.Ack, "a"))
		require.Contains(t, r.row("a").Reason, "has acknowledged it")
	})
}
