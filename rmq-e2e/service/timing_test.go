package service_test

import (
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

func delayCountsFromTheConfirmAndIsNeverEarly(w *world) {
	const delay = 700 * time.Millisecond
	targets := w.everyTarget(rmq.Queue{})
	queues := slices.Collect(maps.Keys(targets))
	ids := []string{w.prepare(rmq.Message{Topic: w.fanout(queues...), Key: "delay", Delay: delay})}
	for _, queue := range queues {
		ids = append(ids, w.prepare(rmq.Message{Queue: queue, Key: "delay", Delay: delay}))
	}
	time.Sleep(delay) // a delay that counted from the pre-send would be over

	now := time.Now()
	due := map[string]time.Time{"delay": now.Add(delay).Truncate(time.Millisecond), "absolute": now.Add(2 * delay)}
	w.confirm(ids...)
	for _, queue := range queues {
		w.commit(rmq.Message{Queue: queue, Key: "absolute", DeliverAt: due["absolute"]})
	}
	var latest time.Duration
	for _, received := range targets {
		for _, got := range received.await(3) {
			late := got.at.Sub(due[got.Key])
			assert.GreaterOrEqual(w, late, time.Duration(0), got.Key)
			latest = max(latest, late)
		}
	}
	w.Logf("at most %s late", latest)
}

func waitingMessageCanBeCalledOff(w *world) {
	queue := w.pullQueue(rmq.Queue{})
	single, parent := w.commit(rmq.Message{Queue: queue, Delay: time.Hour}), w.commit(rmq.Message{Topic: w.fanout(queue), Delay: time.Hour})
	w.batch(w.client, rmq.CancelOp(single), rmq.CancelOp(parent), rmq.CancelOp(single))
	w.requireState(rmq.Discarded, single, parent, w.deliveries(parent)[queue])

	past := w.commit(rmq.Message{Queue: queue, DeliverAt: time.Now().Add(-time.Hour)})
	_, err := w.client.Cancel(w.Context(), past)
	require.ErrorIs(w, err, rmq.ErrConflict)
	assert.Equal(w, past, w.pull(queue, 1)[0].ID)
	w.requireNothingToPull(queue)
}

func pausedQueueHoldsEverythingUntilItIsResumed(w *world) {
	targets, waiting := w.everyTarget(rmq.Queue{}), map[string][]string{}
	for queue := range targets {
		w.await(rmq.Done, w.commitMany(2, rmq.Message{Queue: queue})...) // every replica has seen it running
		w.setPaused(queue, true)
		settings, err := w.client.GetQueue(w.Context(), queue)
		require.NoError(w, err)
		settings.Paused = nil
		w.queue(settings) // as a program does at each start
		waiting[queue] = w.commitMany(20, rmq.Message{Queue: queue})
	}
	time.Sleep(time.Second) // several looks for due messages
	for queue, received := range targets {
		assert.Len(w, received.all(), 2)
		w.requireState(rmq.Ready, waiting[queue]...)
		w.setPaused(queue, false)
		w.await(rmq.Done, waiting[queue]...)
		assert.ElementsMatch(w, waiting[queue], received.ids()[2:])
	}
}

func rateHoldsAcrossReplicas(w *world) {
	// A queue saves up a quarter of a second of its rate.
	const rate, burst, count = 20, 20/4 + 1, 50
	targets := w.everyTarget(rmq.Queue{Rate: rate})
	began := time.Now()
	w.commitMany(count, rmq.Message{Topic: w.fanout(slices.Collect(maps.Keys(targets))...)})
	for _, received := range targets {
		for i, got := range received.await(count) {
			require.GreaterOrEqual(w, got.at.Sub(began), time.Duration(i-burst)*time.Second/rate, "message %d", i)
		}
	}
	w.Logf("%d messages at a rate of %d took %s", count, rate, time.Since(began))
}
