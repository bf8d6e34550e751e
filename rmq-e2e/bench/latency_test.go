package bench

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// BenchmarkLone times one caller's pre-send, in turns with a bare one-row insert.
func BenchmarkLone(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, kind daltest.Kind, prefix string) {
		f, shop := newFixture(b, harness.Config{Database: kind}), newBusiness(b, kind)
		queue := f.Declare(rmq.Queue{})
		var calls, inserts []float64
		for range 2000 {
			calls = append(calls, timed(b, func() error {
				_, err := f.producer.Prepare(b.Context(), rmq.Message{Queue: queue, Body: payload(smallBody)})
				return err
			}))
			inserts = append(inserts, timed(b, func() error { return shop.insert(b.Context(), shop.db, insertOrder) }))
		}
		figure(prefix+"lone_call_p50_ms", median(calls), 0)
		figure(prefix+"bare_insert_p50_ms", median(inserts), 0)
	})
}

func timed(b *testing.B, call func() error) float64 {
	began := time.Now()
	require.NoError(b, call())
	return millis(time.Since(began))
}

// BenchmarkLatency finds the capacity, and then starts messages at half that rate, whatever became of earlier ones.
func BenchmarkLatency(b *testing.B) {
	f := newFixture(b, harness.Config{})
	closed, queues := f.contender("capacity", work{}), []string{f.Declare(rmq.Queue{})}
	var rates, p50s, p99s []float64
	for range 5 {
		rate := closed.round(b).Rate / 2
		t := newTally(b)
		var confirming sync.Map
		stop := f.consume(t, work{handle: func(rmq.Handler) rmq.Handler {
			return func(_ context.Context, d *rmq.Delivery) error {
				if at, ok := confirming.LoadAndDelete(d.ID); ok {
					t.arrive(d.ID, at.(time.Time))
				}
				return nil
			}
		}}, queues)
		require.NoError(b, t.callAt(rate, 2**period, func() error {
			receipt, err := f.producer.Prepare(b.Context(), rmq.Message{Queue: queues[0], Key: randomKey(), Body: payload(smallBody)})
			if err == nil {
				confirming.Store(receipt.ID, time.Now())
				_, err = f.producer.Confirm(b.Context(), receipt.ID)
			}
			return err
		}))
		measured := t.finish(func() { f.awaitDone(queues) })
		stop()
		f.tidy()
		rates, p50s, p99s = append(rates, measured.Rate), append(p50s, measured.P50), append(p99s, measured.P99)
	}
	figure("open_loop_per_second", median(rates), 0)
	figure("confirm_to_handler_p50_ms", median(p50s), 0)
	figure("confirm_to_handler_p99_ms", median(p99s), 20)
}
