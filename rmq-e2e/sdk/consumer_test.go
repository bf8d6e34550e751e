package sdk_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-service/servertest"
)

func TestConsumerOnRabbitMQ(t *testing.T) {
	t.Parallel()
	system := startSystem(t)
	for name, test := range map[string]func(*world){
		"HandlerSeesWhatItSeesOnPull":      handlerSeesWhatItSeesOnPull,
		"ReconnectsAndRunsOldCopiesAlone":  reconnectsAndRunsOldCopiesAlone,
		"ShutdownFinishesWhatItHolds":      shutdownFinishesWhatItHolds,
		"DirectMessageIsRetriedUntilTaken": directMessageIsRetriedUntilTaken,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, system, daltest.SQLite)
			w.queue = w.declare(rmq.Queue{Name: servertest.SharedBroker(t).Name(), Target: rmq.Target{Kind: rmq.TargetRabbitMQ}, Resend: quickly()})
			test(w)
		})
	}
}

func (w *world) send(count int) (ids []string) {
	w.Helper()
	for range count {
		receipt, err := w.client.Send(w.Context(), rmq.Message{Queue: w.queue, Body: []byte("x")})
		require.NoError(w, err)
		ids = append(ids, receipt.ID)
	}
	return ids
}

func handlerSeesWhatItSeesOnPull(w *world) {
	for _, queue := range []string{w.queue, w.declare(rmq.Queue{Resend: quickly()})} {
		seen := make(chan rmq.Delivery, 3)
		w.consume(queue, func(_ context.Context, d *rmq.Delivery) error {
			switch seen <- *d; d.Attempt {
			case 1:
				return errChangedMind
			case 2:
				panic("bug")
			}
			return rmq.Permanent(errChangedMind)
		})
		m := rmq.Message{ID: rmq.NewID(), Queue: queue, Key: "k", Body: []byte(`{}`), Headers: map[string]string{"h": "v"}}
		require.NoError(w, failure(w.client.Send(w.Context(), m)))
		for attempt := 1; attempt <= 3; attempt++ {
			d := receive(w, seen)
			require.GreaterOrEqual(w, d.Number, int64(attempt))
			require.Equal(w, rmq.Delivery{
				ID: m.ID, Queue: queue, Key: "k", Body: m.Body, ContentType: "application/json", Headers: m.Headers, Attempt: attempt, Number: d.Number,
			}, d)
		}
		w.await(rmq.Dead, m.ID)
	}
}

func reconnectsAndRunsOldCopiesAlone(w *world) {
	const held = 4
	link := servertest.NewLink(w.T, w.system.AMQP[0])
	client := w.clientWith(func(cfg *rmq.Config) { cfg.AMQP = []string{link.URL} })
	var running atomic.Int64
	release, company := make(chan struct{}), make(chan int64, 100)
	w.background(func(ctx context.Context) error {
		return client.Consume(ctx, rmq.ConsumerConfig{Queue: w.queue}, func(ctx context.Context, d *rmq.Delivery) error {
			now := running.Add(1)
			defer running.Add(-1)
			if d.Redelivered {
				company <- now - 1
			}
			select {
			case <-release:
			case <-ctx.Done():
			}
			return nil
		})
	})
	ids := w.send(held)
	w.until("all are being handled", func() bool { return running.Load() == held })
	link.Mend() // it closes the connection
	ids = append(ids, w.send(held)...)
	close(release)
	for range held {
		require.Zero(w, receive(w, company))
	}
	w.await(rmq.Done, ids...)
}

func shutdownFinishesWhatItHolds(w *world) {
	const held = 8
	started := make(chan struct{}, held)
	stop := w.background(func(stopping context.Context) error {
		return w.client.Consume(stopping, rmq.ConsumerConfig{Queue: w.queue}, func(ctx context.Context, _ *rmq.Delivery) error {
			started <- struct{}{}
			<-stopping.Done()
			return ctx.Err()
		})
	})
	ids := w.send(held)
	for range held {
		receive(w, started)
	}
	stop()
	for _, id := range ids {
		require.Equal(w, rmq.Done, w.state(id))
	}
	require.Empty(w, servertest.SharedBroker(w.T).Take(w.queue))
}

func directMessageIsRetriedUntilTaken(w *world) {
	taken := make(chan string, 1)
	stop := w.consume(w.queue, func(_ context.Context, d *rmq.Delivery) error {
		if d.Attempt < 3 {
			return errChangedMind
		}
		taken <- d.ID + string(d.Body)
		return nil
	})
	require.NoError(w, w.client.SendDirect(w.Context(), rmq.Message{Queue: w.queue, Body: []byte("x")}))
	require.Equal(w, "x", receive(w, taken))
	stop()
	require.Empty(w, servertest.SharedBroker(w.T).Take(w.queue))
}
