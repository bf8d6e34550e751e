package service_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestDelayCountsFromTheConfirmAndIsNeverEarly(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		const delay = 700 * time.Millisecond
		targets := everyTarget(f, rmq.Queue{})
		queues := slices.Collect(maps.Keys(targets))
		ids := []string{f.Prepare(rmq.Message{Topic: f.DeclareFanout(queues...), Key: "delay", Delay: delay})}
		for _, queue := range queues {
			ids = append(ids, f.Prepare(rmq.Message{Queue: queue, Key: "delay", Delay: delay}))
		}
		// Once a later message has waited as long, a delay that counted from the pre-send would be over.
		marker := f.Declare(rmq.Queue{Target: harness.PullTarget})
		f.Send(rmq.Message{Queue: marker, Delay: delay})
		f.Pull(marker, 1)

		now := time.Now()
		due := map[string]time.Time{"delay": now.Add(delay).Truncate(time.Millisecond), "absolute": now.Add(2 * delay)}
		f.Confirm(ids...)
		for _, queue := range queues {
			f.Commit(rmq.Message{Queue: queue, Key: "absolute", DeliverAt: due["absolute"]})
		}
		var latest time.Duration
		for _, received := range targets {
			for _, got := range received.Await(3) {
				late := got.At.Sub(due[got.Key])
				assert.GreaterOrEqual(t, late, time.Duration(0), got.Key)
				latest = max(latest, late)
			}
		}
		t.Logf("at most %s late", latest)
	})
}

func TestWaitingMessageCanBeCalledOff(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		queue := f.Declare(rmq.Queue{Target: harness.PullTarget})
		single, parent := f.Commit(rmq.Message{Queue: queue, Delay: time.Hour}), f.Commit(rmq.Message{Topic: f.DeclareFanout(queue), Delay: time.Hour})
		f.Batch(rmq.CancelOp(single), rmq.CancelOp(parent), rmq.CancelOp(single))
		f.RequireState(rmq.Discarded, single, parent, f.Deliveries(parent)[queue])

		past := f.Commit(rmq.Message{Queue: queue, DeliverAt: time.Now().Add(-time.Hour)})
		_, err := f.Client.Cancel(t.Context(), past)
		require.ErrorIs(t, err, rmq.ErrConflict)
		assert.Equal(t, past, f.Pull(queue, 1)[0].ID)
		f.RequireNothingToPull(queue)
	})
}

func TestPausedQueueHoldsEverythingUntilItIsResumed(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		targets, waiting := everyTarget(f, rmq.Queue{}), map[string][]string{}
		for queue := range targets {
			f.Await(rmq.Done, f.CommitMany(2, rmq.Message{Queue: queue})...) // every replica has seen it running
			f.SetPaused(queue, true)
			settings, err := f.Client.GetQueue(t.Context(), queue)
			require.NoError(t, err)
			settings.Paused = nil
			f.Declare(settings) // as a program does at each start
			waiting[queue] = f.CommitMany(20, rmq.Message{Queue: queue})
		}
		// Later messages to each kind of target are delayed, so that only a look for due messages finds them.
		for queue := range everyTarget(f, rmq.Queue{}) {
			f.Await(rmq.Done, f.CommitMany(2, rmq.Message{Queue: queue, Delay: moment.Std()})...)
		}
		for queue, received := range targets {
			assert.Len(t, received.All(), 2)
			f.RequireState(rmq.Ready, waiting[queue]...)
			f.SetPaused(queue, false)
			f.Await(rmq.Done, waiting[queue]...)
			assert.ElementsMatch(t, waiting[queue], received.IDs()[2:])
		}
	})
}

func TestRateHoldsAcrossReplicas(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		// A queue saves up a quarter of a second of its rate.
		const rate, burst, count = 20, 20/4 + 1, 50
		targets := everyTarget(f, rmq.Queue{Rate: rate})
		began := time.Now()
		f.CommitMany(count, rmq.Message{Topic: f.DeclareFanout(slices.Collect(maps.Keys(targets))...)})
		for _, received := range targets {
			for i, got := range received.Await(count) {
				require.GreaterOrEqual(t, got.At.Sub(began), time.Duration(i-burst)*time.Second/rate, "message %d", i)
			}
		}
		t.Logf("%d messages at a rate of %d took %s", count, rate, time.Since(began))
	})
}
