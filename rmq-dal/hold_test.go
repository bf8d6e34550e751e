package dal_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

func extendOp(id, consumer string, status spec.LeaseStatus) dal.Op {
	return dal.Op{Verb: dal.Extend, ID: id, Lease: &dal.Lease{Consumer: consumer, Status: status, Length: 6 * time.Second}}
}

// loseConsumer lets every lease on a queue run out.
func (r *replica) loseConsumer(queue string) {
	for _, wait := range []time.Duration{6 * time.Second, 3 * time.Second} {
		r.advance(wait)
		r.sweepUnanswered(queue, dal.Backlog{})
	}
}

func TestALeaseOutlastsAnOutageAndAFastClock(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Resend: waits()})
		r.must(sendOp("a", "q"), extendOp("a", "host#1", spec.LeaseRunning))
		since := r.Now()
		fast := openReplica(t, r.url, newClock())
		fast.advance(time.Hour)
		for range 5 {
			fast.sweepUnanswered("q", dal.Backlog{})
			r.advance(2 * time.Second)
			fast.advance(2 * time.Second)
			fast.sweepUnanswered("q", dal.Backlog{})
			r.must(extendOp("a", "host#1", spec.LeaseRunning))
		}
		r.refuses(spec.Conflict, extendOp("a", "host#2", spec.LeaseRunning))
		m := r.row("a")
		require.Equal(t, "host", m.Holder.ConsumerName())
		require.Equal(t, since, m.Holder.Since)
		require.Empty(t, r.timeline("a"))
	})
}

func TestOnlyAMessageThatRanAlonePaysForACrash(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Resend: waits()})
		for _, status := range []spec.LeaseStatus{spec.LeaseWaiting, spec.LeaseShared, spec.LeaseRunning} {
			r.must(sendOp(string(status), "q"), extendOp(string(status), "c", status))
		}
		r.loseConsumer("q")
		require.Equal(t, spec.Dead, r.row("running").State)
		for id, crashes := range map[string]int32{"waiting": 0, "shared": 1} {
			held := r.try(extendOp(id, "next", spec.LeaseShared))[0].Held
			require.Equal(t, fmt.Sprint(1, 2, crashes), fmt.Sprint(held.Attempts, held.Delivery, held.Holder.Crashes), id)
		}

		// A consumer that never runs it alone does not get it for ever.
		for range 10 {
			r.must(extendOp("shared", "next", spec.LeaseShared))
			r.loseConsumer("q")
			r.advance(5 * time.Second)
			r.claim("q")
		}
		require.Equal(t, spec.Dead, r.row("shared").State)
	})
}

func TestDiscardCountRisesOnlyForAMessageThatWentOut(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.must(sendOp("out", "q"))
		r.hasCapacity.Store(false)
		r.must(sendOp("stored", "q"), sendOp("next", "q"))
		for want, id := range []string{"stored", "out"} {
			r.another().must(op(dal.Discard, id))
			count, err := r.DiscardCount(t.Context())
			require.NoError(t, err)
			require.EqualValues(t, want, count)
		}
		r.refuses(spec.Conflict, extendOp("out", "c", spec.LeaseShared))
		changes, err := r.Claim(t.Context(), "q", plenty)
		require.NoError(t, err)
		require.EqualValues(t, 1, changes[0].DiscardCount)
	})
}

func TestHandedOverContentReturnsOnlyToItsAccountUntilAnOperatorResendsIt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", DoneOn: spec.DoneOnBroker, Resend: waits(0)})
		own, open := dal.Handover{BrokerQueue: "q", Account: "token:a"}, dal.Handover{BrokerQueue: "q"}
		handOver := func(id string) dal.Op {
			op := dal.StoreOp(dal.HandOver, &spec.Message{ID: id, Queue: "q", Body: []byte("from the consumer")})
			op.Lease, op.Handover = &dal.Lease{Consumer: "c", Status: spec.LeaseWaiting}, &own
			return op
		}
		pull := func(from dal.Handover) (bodies []string) {
			changes, err := r.Pull(t.Context(), dal.Pull{Queue: "q", Handover: from, Capacity: plenty})
			require.NoError(t, err)
			for _, c := range changes {
				bodies = append(bodies, string(c.After.Body))
			}
			return bodies
		}
		require.Equal(t, spec.Done, r.must(sendOp("stored", "q"), about(dal.Published, "stored", 1)))
		require.Equal(t, spec.Sent, r.must(handOver("stored"), handOver("stored")))
		made := r.try(handOver("direct"))[0].Held.ID
		require.False(t, r.exists("direct"), "a consumer cannot take a producer's id")

		r.must(about(dal.Fail, "stored", 1), about(dal.Fail, made, 1))
		require.Empty(t, r.claim("q"), "neither is published again")
		require.Equal(t, []string{"body"}, pull(open))
		require.Empty(t, pull(dal.Handover{BrokerQueue: "q", Account: "token:b"}))
		require.Equal(t, []string{"from the consumer"}, pull(own))

		require.Equal(t, spec.Dead, r.must(about(dal.Fail, made, 2)))
		r.must(op(dal.Resend, made), op(dal.Ack, "stored"))
		require.Equal(t, []string{"from the consumer"}, pull(open))
		r.refuses(spec.Conflict, handOver("stored"))
	})
}

func TestAStrayAnswerOrAFastClockDoesNotOvertakeABacklog(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		first := r.Now()
		for i := range 10 {
			r.must(sendOp(fmt.Sprint(i), "q"), about(dal.Published, fmt.Sprint(i), 1))
			r.advance(time.Second)
		}
		r.advance(time.Hour)
		waitingFrom := func(answered int64, depth int) int64 {
			require.NoError(t, r.NoteAnswered(t.Context(), map[string]int64{"q": answered}))
			from, err := r.WaitingFrom(t.Context(), dal.StepResend, "q", dal.BrokerQueue{Depth: depth})
			require.NoError(t, err)
			return from[0]
		}
		require.LessOrEqual(t, waitingFrom(r.Now()+time.Hour.Milliseconds(), 10), first)
		require.LessOrEqual(t, waitingFrom(first+9000, 11), first)
		require.Equal(t, first+2000, waitingFrom(first+2000, 5), "only what a later answer has passed is missing")
		require.Equal(t, first+3000, waitingFrom(first+9000, 7), "and only what the queue has no place for")
	})
}

func TestAConsumerCannotRunAMessageAgainOrUnderAnotherID(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "acked"})
		r.declare(spec.Queue{Name: "unanswered", DoneOn: spec.DoneOnBroker})
		handOver := func(id string) *dal.Message {
			r.must(sendOp(id, id), op(dal.Ack, id))
			op := dal.StoreOp(dal.HandOver, &spec.Message{ID: id, Queue: id, Body: []byte("x")})
			op.Lease = &dal.Lease{Consumer: "c", Status: spec.LeaseWaiting}
			op.Handover = &dal.Handover{BrokerQueue: id, Account: "token:a", MessageID: "forged"}
			return r.try(op)[0].Held
		}
		require.Equal(t, "token:a", handOver("acked").Holder.Handover.Account)
		require.Equal(t, spec.Done, r.row("acked").State)
		require.Equal(t, "unanswered", handOver("unanswered").Holder.Handover.MessageID)
	})
}
