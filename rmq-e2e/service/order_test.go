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
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestAcknowledgementReleasesTheNextOfItsKey(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{Target: harness.PullTarget, Ordered: true})
		m := rmq.Message{Queue: queue, Key: "account"}
		undecided, third := f.Prepare(m), f.Prepare(m)
		first := f.Commit(m)
		second := f.Deliveries(f.Commit(rmq.Message{Topic: f.DeclareFanout(queue), Key: m.Key}))[queue]
		f.Confirm(third) // the confirms give the order, not the pre-sends

		for _, id := range []string{first, second, third} {
			// With no wait: only the acknowledgement's own commit can have released it. One pull
			// could not show that, for it passes over a row that another transaction has locked.
			require.Nil(t, f.Message(id).WaitsBehind)
			require.Equal(t, id, f.Pull(queue, 1)[0].ID)
			f.RequireNothingToPull(queue)
			f.Ack(id)
		}
		assert.True(t, f.State(undecided).Undecided())
	})
}

func TestDeadMessageHoldsOnlyItsOwnKey(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{Ordered: true, Resend: []rmq.Duration{moment}})
		var fixed sync.Map
		received := f.Consume(queue, func(_ context.Context, d *rmq.Delivery) error {
			if _, ok := fixed.Load(d.ID); string(d.Body) == "bad" && !ok {
				return errors.New("not yet")
			}
			return nil
		})
		for _, action := range []string{"resend", "discard"} {
			dead := f.Commit(rmq.Message{Queue: queue, Key: action, Body: []byte("bad")})
			behind := f.Commit(rmq.Message{Queue: queue, Key: action})
			f.Await(rmq.Dead, dead)
			f.Await(rmq.Done, f.Commit(rmq.Message{Queue: queue, Key: "other"}), f.Commit(rmq.Message{Queue: queue}))
			assert.Empty(t, received.Of(behind))
			assert.Equal(t, dead, f.Message(behind).WaitsBehind.GetId())

			fixed.Store(dead, true)
			f.Operate(action, dead)
			f.Await(rmq.Done, behind)
			assert.True(t, f.State(dead).Finished())
		}
	})
}

func TestOrderRefusesWhatWouldBreakIt(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		_, err := f.Client.DeclareQueue(t.Context(), rmq.Queue{Name: f.Broker.Name(), Ordered: true, DoneOn: rmq.DoneOnBroker})
		require.ErrorIs(t, err, rmq.ErrInvalid)

		queue := f.Declare(rmq.Queue{Target: harness.PullTarget, Ordered: true})
		for _, m := range []rmq.Message{{Queue: queue, Delay: time.Hour}, {Topic: f.DeclareFanout(queue), DeliverAt: time.Now().Add(time.Hour)}} {
			_, err = f.Client.Prepare(t.Context(), harness.WithBody(m))
			require.ErrorIs(t, err, rmq.ErrInvalid)
			require.ErrorContains(t, err, "ordered")
		}

		unfinished := f.Commit(rmq.Message{Queue: queue, Key: "account"})
		_, err = f.Client.PatchQueue(t.Context(), rmq.QueuePatch{Name: queue, Ordered: new(false)})
		require.ErrorIs(t, err, rmq.ErrConflict)
		f.Ack(unfinished)
		f.Declare(rmq.Queue{Target: harness.PullTarget, Name: queue})
	})
}

func TestOrderHoldsThroughFailuresAndABrokerRestart(t *testing.T) {
	t.Parallel()
	const keys, perKey = 50, 100
	server := servertest.NewPrivate(t, "rabbitmq")
	server.Start()
	f := harness.Own(t, harness.Config{Services: 3, Schedulers: 1, AMQP: []string{server.URL}, Env: quickTicks(), Race: true})
	queue := f.Declare(rmq.Queue{Name: "ledger", Ordered: true, Resend: make([]rmq.Duration, 50), AckTimeout: rmq.Duration(3 * time.Second)})

	// applied counts each key's effects. A stale copy may come late, and is skipped as an inbox would.
	var mu sync.Mutex
	applied, random := map[string]int{}, rand.New(rand.NewPCG(4, 50))
	var effects, failures atomic.Int32
	for range 2 {
		f.Consume(queue, func(_ context.Context, d *rmq.Delivery) error {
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
		prepared := f.BatchOn(f.Replica(position), ops...)
		f.BatchOn(f.Replica(position+position/3), slice.Map(prepared, rmq.ConfirmOp)...)
		ids = append(ids, prepared...)
		if position == perKey/2 {
			require.Eventually(t, func() bool { return effects.Load() > keys }, harness.Timeout, harness.Poll)
			server.Restart()
		}
	}
	require.Eventually(t, func() bool { return effects.Load() == keys*perKey }, 2*harness.Timeout, harness.Poll)
	f.Await(rmq.Done, ids...)
	assert.Positive(t, failures.Load())
}
