package dal_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

func topicOp(verb dal.Verb, id, key string, delay time.Duration) dal.Op {
	return dal.StoreOp(verb, &spec.Message{
		ID: id, Topic: "t", RoutingKey: key, Delay: delay, Body: []byte("shared"), Headers: map[string]string{"h": "v"},
	})
}

// Reconciliation relies on this to tell a purged delivery from a lost one.
func TestDeliveryIsNotCreatedBeforeTheConfirmHoweverLongThatWaitsForItsCommit(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "a"})
		r.bind("t", spec.Binding{Queue: "a", Key: "k"})
		r.must(topicOp(dal.Prepare, "prepared", "k", 0))
		waiting := r.InOrder([]dal.Op{topicOp(dal.Send, "sent", "k", 0), op(dal.Confirm, "prepared")})
		r.advance(time.Second)
		r.must(waiting...)
		for _, id := range []string{"sent", "prepared"} {
			require.Equal(t, r.row(id).ConfirmedAt, r.row(dal.DeliveryID(id, "a")).CreatedAt, id)
		}
	})
}

func TestTopicMessageBecomesDeliveriesAndOutlivesThem(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "a"})
		r.declare(spec.Queue{Name: "b", Resend: waits()})
		r.bind("t", spec.Binding{Queue: "a", Key: "k"})
		r.must(topicOp(dal.Prepare, "m", "k", 0))
		r.another().bind("t", spec.Binding{Queue: "a", Key: "k"}, spec.Binding{Queue: "b", Key: "k"})
		require.Equal(t, spec.Routed, r.must(op(dal.Confirm, "m"), op(dal.Confirm, "m")))

		toA, toB := dal.DeliveryID("m", "a"), dal.DeliveryID("m", "b")
		require.Equal(t, []string{toA, toB}, r.row("m").DeliveryIDs(), "another replica's new binding holds at once")
		r.refuses(spec.Conflict, op(dal.Ack, "m"))
		require.Equal(t, spec.Dead, r.must(op(dal.Ack, toA), about(dal.Fail, toB, 1)))

		r.advance(100 * 24 * time.Hour)
		require.Equal(t, 1, r.purge())
		whole, err := r.WithContent(t.Context(), []*dal.Message{r.row(toB)})
		require.NoError(t, err)
		require.Equal(t, []byte("shared"), whole[0].Body)
		require.Equal(t, map[string]string{"h": "v"}, whole[0].HeaderMap())

		r.must(op(dal.Ack, toB))
		r.advance(11 * 24 * time.Hour)
		require.Equal(t, 2, r.purge())
	})
}

func TestTopicMessageWithNoMatchIsDeadUntilAReplayRoutesIt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "a"})
		r.bind("t")
		require.Equal(t, spec.Dead, r.must(topicOp(dal.Send, "m", "k", 0)))
		require.Contains(t, r.row("m").Reason, "no binding")
		require.ErrorIs(t, r.Delete(t.Context(), dal.KindTopic, "t"), spec.Conflict)
		r.bind("t", spec.Binding{Queue: "a", Key: "k"})
		require.ErrorIs(t, r.Delete(t.Context(), dal.KindQueue, "a"), spec.Conflict)
		require.Equal(t, spec.Routed, r.must(op(dal.Resend, "m")))
		require.True(t, r.row(dal.DeliveryID("m", "a")).Is(dal.Leased))
	})
}

func TestCallingOffATopicMessageCallsOffItsDeliveries(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "a"})
		r.bind("t", spec.Binding{Queue: "a"})
		require.Equal(t, spec.Discarded, r.must(topicOp(dal.Send, "m", "", time.Minute), op(dal.Cancel, "m")))
		r.advance(time.Hour)
		require.Empty(t, r.claim("a"))
		require.Equal(t, spec.Routed, r.must(op(dal.Resend, "m")))
		require.True(t, r.row(dal.DeliveryID("m", "a")).Is(dal.Leased))
	})
}

func TestCallersIDCannotSwallowADelivery(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "a"})
		r.bind("t", spec.Binding{Queue: "a"})
		r.must(sendOp(dal.DeliveryID("m", "a"), "a"))
		require.Equal(t, spec.Dead, r.another().must(topicOp(dal.Send, "m", "", 0)))
	})
}

func TestDeliveriesWeighTheHeadersThatTheyShare(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "a", Target: spec.Target{Kind: spec.Pull}})
		r.bind("t", spec.Binding{Queue: "a"})
		headers := map[string]string{"h": strings.Repeat("v", 30<<10)}
		for range 10 {
			r.must(dal.StoreOp(dal.Send, &spec.Message{ID: spec.NewID(), Topic: "t", Body: []byte("x"), Headers: headers}))
		}
		claimed, err := r.Pull(t.Context(), dal.Pull{Queue: "a", Capacity: dal.Capacity{Count: 10, Bytes: 100 << 10}})
		require.NoError(t, err)
		require.Len(t, claimed, 3)
	})
}

func TestWideFanOutIsSpreadOverCommitsAndHoldsUpNoOtherMessage(t *testing.T) {
	t.Parallel()
	r := openReplica(t, daltest.URL(t, daltest.Postgres), newClock()) // the limit is the plan's, whatever the database
	const queues, messages = 50, 102
	var bindings []spec.Binding
	for i := range queues {
		bindings = append(bindings, spec.Binding{Queue: fmt.Sprint(i)})
		r.declare(spec.Queue{Name: fmt.Sprint(i)})
	}
	r.bind("t", bindings...)
	var ops []dal.Op
	for i := range messages {
		ops = append(ops, topicOp(dal.Send, fmt.Sprint("m", i), "", 0))
	}
	var putOff []dal.Op
	for i, result := range r.try(append(ops, sendOp("plain", "0"))...) {
		if errors.Is(result.Err, database.ErrContended) {
			require.False(t, r.exists(ops[i].ID))
			putOff = append(putOff, ops[i])
		}
	}
	require.Equal(t, ops[100:], putOff)
	require.True(t, r.exists("plain"))
	require.Equal(t, spec.Routed, r.must(putOff...))
}

func TestDelayedDeliveryToAQueueThatBecameOrderedIsDeadAndHoldsNoKey(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.bind("t", spec.Binding{Queue: "q"})
		for _, id := range []string{"m", "off"} {
			r.must(dal.StoreOp(dal.Prepare, &spec.Message{ID: id, Topic: "t", Key: "k", Delay: time.Hour, Body: []byte("x")}))
		}
		r.declare(spec.Queue{Name: "q", Ordered: true})
		r.must(op(dal.Confirm, "m"), op(dal.Confirm, "off"), op(dal.Cancel, "off"))
		require.Equal(t, spec.Discarded, r.row(dal.DeliveryID("off", "q")).State)
		delayed := dal.DeliveryID("m", "q")
		require.Contains(t, r.row(delayed).Reason, "its queue is ordered")
		require.Equal(t, spec.Dead, r.must(op(dal.Resend, delayed)))

		r.must(keyedOp("next", "q", "k"))
		require.True(t, r.row("next").Is(dal.Leased))
		r.advance(2 * time.Hour)
		require.Equal(t, spec.Ready, r.must(op(dal.Resend, delayed)))
		require.Equal(t, "next", r.row(delayed).PreviousID)
	})
}
