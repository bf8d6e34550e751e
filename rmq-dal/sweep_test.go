package dal_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
)

func (r *replica) sendMany(count int, queue string) {
	r.t.Helper()
	var ops []dal.Op
	for range count {
		ops = append(ops, sendOp(spec.NewID(), queue))
	}
	r.must(ops...)
}

func TestRateHoldsThoughClocksDisagree(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, ahead *replica) {
		ahead.declare(spec.Queue{Name: "q", Rate: 10})
		ahead.sendMany(100, "q")
		behind := openReplica(t, ahead.url, newClock())
		ahead.advance(5 * time.Second)

		taken := len(ahead.claim("q"))
		for range 20 {
			ahead.advance(100 * time.Millisecond)
			behind.advance(100 * time.Millisecond)
			taken += len(behind.claim("q")) + len(ahead.claim("q"))
		}
		require.Equal(t, 3+20, taken)
	})
}

func TestRaisedRateHoldsAtOnce(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Rate: 0.1})
		r.sendMany(10, "q")
		require.Len(t, r.claim("q"), 1)
		require.Empty(t, r.claim("q"))
		r.declare(spec.Queue{Name: "q", Rate: 1000})
		require.Len(t, r.claim("q"), 9)
	})
}

func TestCheckURLThatAReplicaHasNotSeenYetKeepsTheLimitOnRequests(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.must(prepareOp("a", "q"), prepareOp("b", "q"), prepareOp("c", "q"))
		r.another().declare(spec.Queue{Name: "q", Check: checked(1)})
		r.advance(10 * time.Second)
		checks, count, err := r.ClaimChecks(t.Context(), "queue/q", dal.Capacity{Count: 2, Bytes: 1 << 20})
		require.NoError(t, err)
		require.Len(t, checks, 2)
		require.Equal(t, 2, count)
	})
}

func TestEmptyQueueSaysNothingAboutACopyThatWentOutSince(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Resend: waits(0), AckTimeout: spec.Duration(time.Second)})
		r.must(sendOp("a", "q"), about(dal.Published, "a", 1))
		r.advance(time.Second)
		r.sweepUnanswered("q", dal.Backlog{}) // which gives it one more second
		r.advance(time.Second)
		empty := dal.Backlog{AsOf: r.Now()} // as two schedulers find it
		require.Equal(t, 1, r.sweepUnanswered("q", empty))
		r.must(about(dal.Published, "a", 2))
		r.advance(time.Second)
		require.Zero(t, r.sweepUnanswered("q", empty))
	})
}

func TestOnlyACopyThatWasTakenCountsAsSent(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.must(sendOp("a", "q"))
		for number, verb := range []dal.Verb{dal.Released, dal.Refused} {
			require.Zero(t, r.row("a").SentAt())
			r.must(about(verb, "a", int64(number+1)))
			require.Zero(t, r.row("a").SentAt())
			r.advance(time.Minute)
			r.claim("q")
		}
		r.must(about(dal.Published, "a", 3))
		require.Equal(t, r.Now(), r.row("a").SentAt())
	})
}

func TestClaimDoesNotWaitForAFrozenReplicaThatHoldsTheRate(t *testing.T) {
	t.Parallel()
	for _, kind := range []daltest.Kind{daltest.Postgres, daltest.MySQL} { // SQLite has no row locks
		r := openReplica(t, daltest.URL(t, kind), newClock())
		r.declare(spec.Queue{Name: "q", Rate: 10})
		r.sendMany(1, "q")
		frozen, err := daltest.Connect(t, r.url).BeginTx(t.Context(), nil)
		require.NoError(t, err)
		_, err = frozen.ExecContext(t.Context(), "SELECT queue FROM rmq_watermarks FOR UPDATE")
		require.NoError(t, err)
		require.Empty(t, r.claim("q"))
		require.NoError(t, frozen.Rollback())
		require.Len(t, r.claim("q"), 1)
	}
}
