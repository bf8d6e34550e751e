package sdk_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// timer returns a message whose time has already come, so that it fires unless its call-off is first.
func timer(queue string) rmq.Message {
	return rmq.Message{ID: rmq.NewID(), Queue: queue, Key: "order", Body: []byte("cancel it"), DeliverAt: time.Now().Add(-time.Second)}
}

func (a *app) callOff(through transactor, m rmq.Message, outcome error) {
	a.Helper()
	require.Equal(a, outcome, through.Transact(a.Context(), func(tx *sendingTx) error {
		require.NoError(a, tx.CallOff(a.Context(), m))
		return outcome
	}))
}

func TestCallOffHoldsIfAndOnlyIfItsTransactionCommits(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		ctx, outbox := t.Context(), a.outbox(a.Client)
		a.Background(outbox.Relay)
		var kept, stopped []string
		for _, through := range []transactor{outbox, a.barrier(a.Client, rmq.BarrierConfig{})} {
			send := func(to *[]string) rmq.Message {
				m := rmq.Message{Queue: a.queue, Body: []byte("x"), Delay: time.Hour}
				require.NoError(t, through.Transact(ctx, func(tx *sendingTx) (err error) { m.ID, err = tx.Send(ctx, m); return err }))
				*to = append(*to, m.ID)
				return m
			}
			for outcome, ids := range map[error]*[]string{nil: &stopped, errChangedMind: &kept} {
				a.callOff(through, send(ids), outcome)
				m := send(ids)
				require.Equal(t, outcome, a.inOwnTx(func(tx transaction) error {
					require.NoError(t, through.CallOff(ctx, tx, m))
					return outcome
				}))
			}
			m := send(&kept)
			require.NoError(t, through.Transact(ctx, func(tx *sendingTx) error {
				require.NoError(t, tx.exec(ctx, "SAVEPOINT paying"))
				require.NoError(t, tx.CallOff(ctx, m))
				return tx.exec(ctx, "ROLLBACK TO SAVEPOINT paying")
			}))
			require.ErrorIs(t, through.Transact(ctx, func(tx *sendingTx) error {
				_ = tx.CallOff(ctx, rmq.Message{ID: m.ID}) // it names no destination
				return nil
			}), rmq.ErrInvalid)
		}
		a.awaitEmptyOutbox()
		a.Await(rmq.Discarded, stopped...)
		a.RequireState(rmq.Ready, kept...)
		a.requireDelivered()
	})
}

func TestCallOffOvertakesItsTimerInABacklog(t *testing.T) {
	onEachVariant(t, func(_ *testing.T, a *app) {
		other := a.Declare(rmq.Queue{Target: harness.PullTarget})
		near, far, behindParked, kept := timer(a.queue), timer(a.queue), timer(a.queue), timer(a.queue)
		outbox := a.outbox(a.Client)
		a.add(outbox, near, far, kept)
		a.callOff(outbox, near, nil)
		a.exec(fmt.Sprintf("INSERT INTO rmq_outbox (id, queue, msg_key, body) VALUES ('empty', '%s', 'order', '')", a.queue))
		a.insert(other, "", 600)
		a.add(outbox, behindParked)
		a.insert(other, "", 600)
		a.callOff(outbox, behindParked, nil)
		a.exec(strings.NewReplacer("timer-7", far.ID, "unpaid-orders", a.queue).Replace(a.documented("Call a message off")))

		a.Background(outbox.Relay)
		a.Until("only the parked row is left", func() bool { return a.count("rmq_outbox") == 1 })
		a.RequireState(rmq.Cancelled, near.ID, far.ID, behindParked.ID)
		a.requireDelivered(kept.ID)
	})
}

func TestCallOffThatCommitsDuringABacklogIsNotPassedOver(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onPostgres)
	other, m := a.Declare(rmq.Queue{Target: harness.PullTarget}), timer(a.queue)
	writer := a.outbox(nil)
	a.insert(other, "", 1100)
	a.add(writer, m)
	a.insert(other, "", 1100)
	forwarding, committed := make(chan struct{}), make(chan struct{})
	relay := a.outbox(a.watchedClient(&forwards{before: func(request int) {
		if request == 1 {
			close(forwarding)
			awaitOrEnd(t, committed)
		}
	}}))
	require.NoError(t, a.inOwnTx(func(tx transaction) error {
		err := writer.CallOff(t.Context(), tx, m)
		a.insert(other, "", 1)
		a.Background(relay.Relay)
		harness.Receive(t, forwarding)
		return err
	}))
	close(committed)
	a.awaitEmptyOutbox()
	a.RequireState(rmq.Cancelled, m.ID)
}

func TestCallOffReachesATimerThatIsParkedOrInAnotherDatabase(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		missing, outbox, payments := "missing-"+rmq.NewID(), a.outbox(a.Client), a.neighbour()
		elsewhere, parked, together, kept := timer(a.queue), timer(missing), timer(missing), timer(missing)
		a.add(outbox, elsewhere, parked, kept, together)
		a.callOff(outbox, together, nil)
		payments.callOff(payments.barrier(a.Client, rmq.BarrierConfig{}), elsewhere, nil)
		a.Await(rmq.Cancelled, elsewhere.ID)

		a.Background(outbox.Relay)
		a.awaitParked(3) // two timers and a call-off
		a.callOff(outbox, parked, nil)
		a.Until("the parked timer is gone", func() bool { return a.count("rmq_outbox WHERE id = '"+parked.ID+"' AND LENGTH(body) > 0") == 0 })
		a.Declare(rmq.Queue{Target: harness.PullTarget, Name: missing})
		a.awaitEmptyOutbox()
		a.requireDelivered()
		require.Equal(t, kept.ID, a.PullExactly(missing, 1)[0].ID)
	})
}

func TestCallOffThatCannotHoldIsSeen(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onPostgres)
	done, foreign := timer(a.queue), timer(a.Declare(rmq.Queue{Target: harness.PullTarget}))
	prompt := rmq.Message{ID: rmq.NewID(), Queue: a.queue, Body: []byte("x")}
	must(a.Client.Batch(t.Context(), rmq.SendOp(done), rmq.AckOp(done.ID), rmq.SendOp(foreign)))
	outbox := a.outbox(a.clientThatMay(spec.Produce, a.queue))
	a.add(outbox, prompt)
	for _, m := range []rmq.Message{done, prompt, foreign, {ID: foreign.ID, Queue: a.queue}} {
		a.callOff(outbox, m, nil)
	}
	a.Background(outbox.Relay)
	a.awaitParked(3)
	require.Equal(t, []string{"CONFLICT", "FORBIDDEN", "FORBIDDEN"}, slice.Map(must(outbox.Parked(t.Context(), 10)), func(p rmq.Parked) string {
		return strings.Split(p.Reason, ":")[0]
	}))
	require.Len(t, a.Events(done.ID, "late_call_off"), 1)
	a.RequireState(rmq.Ready, prompt.ID, foreign.ID)

	err := a.barrier(a.Client, rmq.BarrierConfig{}).Transact(t.Context(), func(tx *sendingTx) error { return tx.CallOff(t.Context(), prompt) })
	require.ErrorIs(t, err, rmq.ErrConflict)
}

func TestCallOffThatAnOldRelayParkedGoesOnByItself(t *testing.T) {
	t.Parallel()
	a := newApp(shared(t), onSQLite)
	outbox, m := a.outbox(a.Client), timer(a.queue)
	a.callOff(outbox, m, nil)
	a.exec("UPDATE rmq_outbox SET parked_at = 1, reason = 'INVALID: body is empty; it must be 1 to 4194304 bytes'")
	a.Background(outbox.Relay)
	a.Await(rmq.Cancelled, m.ID)
}

func TestTimerInABacklogDoesNotPassACallOffThatTheServiceDidNotTake(t *testing.T) {
	for _, code := range []spec.Code{spec.Unavailable, spec.Forbidden} {
		t.Run(string(code), func(t *testing.T) {
			t.Parallel()
			a := newApp(shared(t), onPostgres)
			other, m := a.Declare(rmq.Queue{Target: harness.PullTarget}), timer(a.queue)
			var tried atomic.Bool
			outbox := a.outbox(a.watchedClient(&forwards{failsCallOff: func() spec.Code {
				if tried.Swap(true) {
					return ""
				}
				return code
			}}))
			a.add(outbox, m)
			a.insert(other, "", 600)
			a.callOff(outbox, m, nil)
			a.Background(outbox.Relay)
			a.awaitEmptyOutbox()
			a.RequireState(rmq.Cancelled, m.ID)
		})
	}
}
