package dal_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

func timerOp(verb dal.Verb, id, queue string) dal.Op {
	return dal.StoreOp(verb, &spec.Message{ID: id, Queue: queue, Key: "k", Delay: time.Minute, Body: []byte("x")})
}

func callOffOp(id, queue, preMessageID string) dal.Op {
	return dal.CallOffOp(&spec.Message{ID: id, Queue: queue}, preMessageID)
}

// forwarded makes ops those of a relay, each of which follows the one before it.
func forwarded(ops ...dal.Op) []dal.Op {
	for i := range ops {
		if ops[i].Forwarded = true; i > 0 {
			ops[i].Previous = new(ops[i-1])
		}
	}
	return ops
}

func TestACallOffStopsAMessageInEveryUnfinishedState(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.must(timerOp(dal.Send, "out", "q"), timerOp(dal.Send, "dead", "q"), timerOp(dal.Send, "done", "q"))
		r.advance(2 * time.Minute)
		require.Len(t, r.claim("q"), 3)
		r.must(dal.Op{Verb: dal.Fail, ID: "dead", Permanent: true}, op(dal.Ack, "done"), timerOp(dal.Send, "waiting", "q"), timerOp(dal.Prepare, "undecided", "q"))

		for id, want := range map[string]spec.State{
			"out": spec.Discarded, "dead": spec.Discarded, "waiting": spec.Discarded, "undecided": spec.Cancelled, "unknown": spec.Cancelled, "done": spec.Done,
		} {
			require.Equal(t, want, r.another().must(callOffOp(id, "q", "")), id)
			require.Equal(t, want, r.must(callOffOp(id, "q", "")), "a repeat, of %s", id)
		}
		r.refuses(spec.Conflict, op(dal.Confirm, "undecided"))
		r.refuses(spec.Conflict, op(dal.Ack, "out"))
		require.Equal(t, []dal.EventKind{dal.EventCalledOff}, r.timeline("waiting"))
		require.Contains(t, r.timeline("done"), dal.EventLateCallOff)
		r.advance(time.Hour)
		require.Empty(t, r.claim("q"))
		r.advance(spec.AbandonedRetention)
		require.Equal(t, 6, r.purge())
	})
}

func TestACallOffThatComesFirstTurnsAwayOnlyTheMessageThatItNames(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.declare(spec.Queue{Name: "other"})
		r.must(callOffOp("m", "q", ""))
		require.Equal(t, spec.Cancelled, r.must(forwarded(timerOp(dal.Send, "m", "q"))...))
		r.refuses(spec.Conflict, timerOp(dal.Send, "m", "q"))
		r.refuses(spec.Conflict, timerOp(dal.Prepare, "m", "q"))
		r.refuses(spec.Conflict, forwarded(timerOp(dal.Send, "m", "other"))[0])
		r.refuses(spec.Conflict, forwarded(sendOp("m", "q"))[0])

		r.must(sendOp("prompt", "q"), timerOp(dal.Send, "elsewhere", "other"))
		for _, preMessageID := range []string{"", "pre"} {
			r.refuses(spec.Conflict, callOffOp("prompt", "q", preMessageID))
			r.refuses(spec.Conflict, callOffOp("elsewhere", "q", preMessageID))
			r.refuses(spec.NotFound, callOffOp("any", "undeclared", preMessageID))
		}
	})
}

func TestACallOffOfATopicsMessageStopsTheDeliveriesThatAreLeft(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "a"})
		r.declare(spec.Queue{Name: "b"})
		r.bind("t", spec.Binding{Queue: "a", Key: "k"}, spec.Binding{Queue: "b", Key: "k"})
		r.must(topicOp(dal.Send, "half", "k", time.Minute), topicOp(dal.Send, "all", "k", time.Minute))
		r.advance(2 * time.Minute)
		r.must(op(dal.Ack, dal.DeliveryID("half", "a")), op(dal.Ack, dal.DeliveryID("all", "a")), op(dal.Ack, dal.DeliveryID("all", "b")))

		require.Equal(t, spec.Discarded, r.must(dal.CallOffOp(&spec.Message{ID: "half", Topic: "t"}, "")))
		require.Equal(t, spec.Done, r.row(dal.DeliveryID("half", "a")).State)
		require.Equal(t, spec.Discarded, r.row(dal.DeliveryID("half", "b")).State)
		require.Equal(t, spec.Routed, r.must(dal.CallOffOp(&spec.Message{ID: "all", Topic: "t"}, "")))
		require.Equal(t, []dal.EventKind{dal.EventLateCallOff}, r.timeline("all"))
	})
}

func TestAPreparedCallOffHoldsOnlyOnceItIsConfirmed(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.must(timerOp(dal.Send, "kept", "q"), timerOp(dal.Send, "stopped", "q"))
		r.must(callOffOp("kept", "q", "rolled back"), callOffOp("stopped", "q", "committed"), callOffOp("prompt", "q", "refused"), sendOp("prompt", "q"))
		require.Equal(t, spec.Ready, r.row("stopped").State)

		other := r.another()
		require.Equal(t, spec.Cancelled, other.must(op(dal.Cancel, "rolled back")))
		require.Equal(t, spec.Done, other.must(op(dal.Confirm, "committed"), op(dal.Confirm, "committed")))
		require.Equal(t, spec.Dead, other.must(op(dal.Confirm, "refused")))
		require.Contains(t, r.row("refused").Reason, "not delayed")
		r.must(op(dal.Ack, "prompt"))
		r.advance(2 * time.Minute)
		require.Equal(t, []string{"kept"}, r.claim("q"))
	})
}

func TestARelaysMessageIsStoredOnlyAfterAllBeforeIt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.must(sendOp("taken", "q"), keyedOp("repeat", "q", "k"), callOffOp("called off", "q", ""))
		chain := func(second dal.Op) []dal.Op {
			return forwarded(keyedOp("first", "q", "k"), second, keyedOp("repeat", "q", "k"), timerOp(dal.Send, "called off", "q"), keyedOp("last", "q", "k"))
		}
		for _, second := range []dal.Op{keyedOp("taken", "q", "k"), keyedOp("second", "undeclared", "k")} {
			ops := chain(second)
			results := r.try(ops...)
			require.NoError(t, results[0].Err)
			require.Error(t, results[1].Err)
			require.ErrorIs(t, results[4].Err, dal.ErrPreviousNotStored)
			require.ErrorIs(t, r.another().try(ops[4])[0].Err, dal.ErrPreviousNotStored, "in a commit of its own")
		}
		require.False(t, r.exists("last"))

		ops := chain(keyedOp("second", "q", "k"))
		r.must(ops[:4]...)
		r.another().must(ops[4])
		require.True(t, r.exists("last"))
	})
}
