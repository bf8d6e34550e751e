package service_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func acknowledgementReleasesTheNextOfItsKey(w *world) {
	queue := w.pullQueue(rmq.Queue{Ordered: true})
	m := rmq.Message{Queue: queue, Key: "account"}
	undecided, third := w.prepare(m), w.prepare(m)
	first := w.commit(m)
	second := w.deliveries(w.commit(rmq.Message{Topic: w.fanout(queue), Key: m.Key}))[queue]
	w.confirm(third) // the confirms give the order, not the pre-sends

	for _, id := range []string{first, second, third} {
		// With no wait: only the acknowledgement's own commit can have released it. One pull
		// could not show that, for it passes over a row that another transaction has locked.
		require.Nil(w, w.message(id).WaitsBehind)
		require.Equal(w, id, w.pull(queue, 1)[0].ID)
		w.requireNothingToPull(queue)
		w.ack(id)
	}
	assert.True(w, w.states(undecided)[undecided].Undecided())
}

func deadMessageHoldsOnlyItsOwnKey(w *world) {
	queue := w.queue(rmq.Queue{Ordered: true, Resend: []rmq.Duration{moment}})
	var mended sync.Map
	received := w.consume(queue, func(_ context.Context, d *rmq.Delivery) error {
		if _, ok := mended.Load(d.ID); string(d.Body) == "bad" && !ok {
			return errors.New("not yet")
		}
		return nil
	})
	for _, action := range []string{"resend", "discard"} {
		dead := w.commit(rmq.Message{Queue: queue, Key: action, Body: []byte("bad")})
		behind := w.commit(rmq.Message{Queue: queue, Key: action})
		w.await(rmq.Dead, dead)
		w.await(rmq.Done, w.commit(rmq.Message{Queue: queue, Key: "other"}), w.commit(rmq.Message{Queue: queue}))
		assert.Empty(w, received.of(behind))
		assert.Equal(w, dead, w.message(behind).WaitsBehind.GetId())

		mended.Store(dead, true)
		w.operate(action, dead)
		w.await(rmq.Done, behind)
		assert.True(w, w.states(dead)[dead].Finished())
	}
}

func orderRefusesWhatWouldBreakIt(w *world) {
	_, err := w.client.DeclareQueue(w.Context(), rmq.Queue{Name: w.broker.Name(), Ordered: true, DoneOn: rmq.DoneOnBroker})
	require.ErrorIs(w, err, rmq.ErrInvalid)

	queue := w.pullQueue(rmq.Queue{Ordered: true})
	for _, m := range []rmq.Message{{Queue: queue, Delay: time.Hour}, {Topic: w.fanout(queue), DeliverAt: time.Now().Add(time.Hour)}} {
		_, err = w.client.Prepare(w.Context(), withBody(m))
		require.ErrorIs(w, err, rmq.ErrInvalid)
		require.ErrorContains(w, err, "ordered")
	}

	unfinished := w.commit(rmq.Message{Queue: queue, Key: "account"})
	_, err = w.client.PatchQueue(w.Context(), rmq.QueuePatch{Name: queue, Ordered: new(false)})
	require.ErrorIs(w, err, rmq.ErrConflict)
	w.ack(unfinished)
	w.pullQueue(rmq.Queue{Name: queue})
}

func TestOrderHoldsThroughFailuresAndABrokerRestart(t *testing.T) {
	t.Parallel()
	const keys, perKey = 50, 100
	server := servertest.NewPrivate(t, "rabbitmq")
	server.Start()
	w := startWorld(t, harness.Config{Services: 3, Schedulers: 1, AMQP: []string{server.URL}, Env: quickTicks()})
	queue := w.queue(rmq.Queue{Name: "ledger", Ordered: true, Resend: make([]rmq.Duration, 50), AckTimeout: rmq.Duration(3 * time.Second)})

	// applied counts each key's effects. A stale copy may come late, and is skipped as an inbox would.
	var mu sync.Mutex
	applied, random := map[string]int{}, rand.New(rand.NewPCG(4, 50))
	var effects, failures atomic.Int32
	for range 2 {
		w.consume(queue, func(_ context.Context, d *rmq.Delivery) error {
			mu.Lock()
			defer mu.Unlock()
			position, err := strconv.Atoi(string(d.Body))
			assert.NoError(t, err)
			assert.LessOrEqual(t, position, applied[d.Key], "key %s: delivered before the one ahead of it was done", d.Key)
			if position != applied[d.Key] {
				return nil
			}
			if random.IntN(20) == 0 {
				failures.Add(1)
				return errors.New("try again")
			}
			applied[d.Key]++
			effects.Add(1)
			return nil
		})
	}

	var ids []string
	for position := range perKey {
		var ops []rmq.Op
		for key := range keys {
			ops = append(ops, rmq.PrepareOp(rmq.Message{Queue: queue, Key: strconv.Itoa(key), Body: []byte(strconv.Itoa(position))}))
		}
		prepared := w.batch(w.replica(position), ops...)
		w.batch(w.replica(position+position/3), each(prepared, rmq.ConfirmOp)...)
		ids = append(ids, prepared...)
		if position == perKey/2 {
			require.Eventually(t, func() bool { return effects.Load() > keys }, harness.Patience, harness.Poll)
			server.Restart()
		}
	}
	require.Eventually(t, func() bool { return effects.Load() == keys*perKey }, 2*harness.Patience, harness.Poll)
	w.await(rmq.Done, ids...)
	assert.Positive(t, failures.Load())
}
