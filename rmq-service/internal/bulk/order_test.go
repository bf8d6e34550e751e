package bulk

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// sendInOrder confirms count messages on two keys of an ordered queue, in one millisecond. Their ids are in no order.
func (r *rig) sendInOrder(count int) (ids []string) {
	r.t.Helper()
	_, _, err := r.store.DeclareQueue(r.t.Context(), spec.Queue{Name: "ordered", Ordered: true}.Patch(), false)
	require.NoError(r.t, err)
	var prepares, confirms []dal.Op
	for i, n := range rand.New(rand.NewPCG(1, 2)).Perm(count) {
		id := fmt.Sprintf("o%04d", n)
		ids, confirms = append(ids, id), append(confirms, dal.Op{Verb: dal.Confirm, ID: id})
		prepares = append(prepares, dal.StoreOp(dal.Prepare, &spec.Message{ID: id, Queue: "ordered", Key: fmt.Sprint(i % 2), Body: []byte("x")}))
	}
	slices.Reverse(prepares)
	for part := range slices.Chunk(prepares, count/2) {
		r.do(part...)
		r.clock.Add(1)
	}
	r.do(confirms...)
	return ids
}

// drain pulls and acknowledges the ordered queue, and returns the ids of each key in the order of their delivery.
func (r *rig) drain() map[string][]string {
	r.t.Helper()
	delivered := map[string][]string{}
	for {
		changes, err := r.store.Pull(r.t.Context(), dal.Pull{Queue: "ordered", Capacity: dal.Capacity{Count: 10, Bytes: 1 << 20}})
		require.NoError(r.t, err)
		if len(changes) == 0 {
			return delivered
		}
		for _, c := range changes {
			delivered[c.After.Key] = append(delivered[c.After.Key], c.After.ID)
			r.do(dal.Op{Verb: dal.Ack, ID: c.After.ID})
		}
	}
}

func TestADiscardLetsNoMessageOfAKeyGoOutBeforeItsTurn(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		r := newRig(t, url, 0)
		r.sendInOrder(20)
		held, err := r.store.Pull(t.Context(), dal.Pull{Queue: "ordered", Capacity: dal.Capacity{Count: 10, Bytes: 1 << 20}})
		require.NoError(t, err)
		require.Len(t, held, 2)

		id := r.start(Request{Action: admin.BulkDiscard, Rate: stepsPerSecond})
		for range 25 {
			r.after(time.Second/stepsPerSecond, id)
			require.Empty(t, r.drain())
		}
		require.Equal(t, "done: 20 changed and 0 skipped of 20", r.after(time.Second, id))
	})
}

func TestADiscardWithALimitTakesTheOldestOfAKey(t *testing.T) {
	t.Parallel()
	r := newRig(t, daltest.URL(t, daltest.SQLite), 0)
	_, _, err := r.store.DeclareQueue(t.Context(), spec.Queue{Name: "ordered", Ordered: true}.Patch(), false)
	require.NoError(t, err)
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		r.do(dal.StoreOp(dal.Send, &spec.Message{ID: id, Queue: "ordered", Key: "k", Body: []byte("x")}))
	}
	require.Equal(t, "done: 3 changed and 0 skipped of 3", r.after(time.Second, r.start(Request{Action: admin.BulkDiscard, Limit: 3})))
	require.Equal(t, map[string][]string{"k": {"d", "e"}}, r.drain())
}

func TestAReplayKeepsTheOrderOfTheConfirms(t *testing.T) {
	t.Parallel()
	for _, kind := range daltest.Kinds() {
		for _, rate := range []float64{0, 3 * stepsPerSecond} { // in one step, and in many
			r := newRig(t, daltest.URL(t, kind), 0)
			want := map[string][]string{}
			for i, id := range r.sendInOrder(20) {
				want[fmt.Sprint(i%2)] = append(want[fmt.Sprint(i%2)], id)
			}
			r.after(time.Second, r.start(Request{Action: admin.BulkDiscard}))
			id := r.start(Request{Action: admin.BulkReplay, Filter: admin.Filter{State: spec.Discarded}, Rate: rate})
			for range 20 {
				r.after(time.Second, id)
			}
			require.Equal(t, "done: 20 changed and 0 skipped of 20", r.after(time.Second, id))
			require.Equal(t, want, r.drain())
		}
	}
}

func TestAReplayLeavesAloneWhatItsProducerCalledOff(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		r := newRig(t, url, 2)
		r.do(dal.StoreOp(dal.Send, &spec.Message{ID: "off", Queue: "q", Body: []byte("x"), Delay: time.Hour}), dal.Op{Verb: dal.Cancel, ID: "off"})
		r.after(time.Second, r.start(Request{Action: admin.BulkDiscard}))
		id := r.start(Request{Action: admin.BulkReplay, Filter: admin.Filter{State: spec.Discarded}})
		require.Equal(t, "done: 2 changed and 0 skipped of 2", r.after(time.Second, id))
		require.Equal(t, spec.Discarded, r.message("off").State)
	})
}
