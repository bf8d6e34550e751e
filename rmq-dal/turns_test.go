package dal_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

func TestPartsThatALateCallLeavesOutGoFirstInTheNext(t *testing.T) {
	var turns dal.Turns
	take := func(timeFor int) (parts []int) {
		leftOut := turns.Take(4, func() bool { return len(parts) >= timeFor }, func(part int) { parts = append(parts, part) })
		require.Equal(t, len(parts) < 4, leftOut)
		return parts
	}
	require.Equal(t, []int{0}, take(0))
	require.Equal(t, []int{1, 2}, take(2))
	require.Equal(t, []int{3, 0, 1, 2}, take(4))
	require.Equal(t, []int{0, 1, 2, 3}, take(4))
}

// lateCall has no time left when it is first asked, as if the database were slow. Its statements still have all that they need.
type lateCall struct {
	context.Context //nolint:containedctx // it is a context
	asked           atomic.Bool
}

func (c *lateCall) Deadline() (time.Time, bool) {
	return time.Now().Add(-time.Second), !c.asked.Swap(true)
}

func TestOnASlowDatabaseThePurgeStopsInTimeAndReachesEveryPart(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		for _, queue := range []string{"a", "b", "c", "d"} {
			r.declare(spec.Queue{Name: queue})
			for range 10 {
				id := spec.NewID()
				r.must(sendOp(id, queue), op(dal.Ack, id))
			}
		}
		r.must(prepareOp("cancelled", "a"), op(dal.Cancel, "cancelled"))
		r.advance(8 * 24 * time.Hour)

		total := 0
		for range 2 * len(r.DB().Shards()) {
			deleted, more, err := r.Purge(&lateCall{Context: t.Context()}, 10000)
			require.NoError(t, err)
			require.LessOrEqual(t, deleted, 10, "a late call makes one transaction")
			require.Equal(t, deleted > 0, more)
			total += deleted
		}
		require.False(t, r.exists("cancelled"), "it has waited for the done messages")
		require.Equal(t, 41, total+r.purge())
	})
}
