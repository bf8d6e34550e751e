package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func BenchmarkFootprint(b *testing.B) {
	f := newFixture(b, harness.Config{})
	f.contender("two_phase", work{}).round(b)
	f.contender("batch", work{callers: 8, step: f.batches}).round(b)
	figure("peak_memory_mb", f.peakMemory(), 150)
	f.Services[0].Stop()

	// The idle system has default settings and 1,000 queues. Its database's share counts too.
	idle := harness.Start(b, harness.Config{AMQP: f.AMQP})
	client := idle.Client(b)
	for i := range 1000 {
		_, err := client.DeclareQueue(b.Context(), rmq.Queue{Name: fmt.Sprint("idle-", i), Target: rmq.Target{Kind: rmq.TargetPull}})
		require.NoError(b, err)
	}
	const watch = 20 * time.Second
	time.Sleep(3 * time.Second)
	before := cpuSeconds(b)
	time.Sleep(watch)
	after := cpuSeconds(b)
	figure("idle_rmq_percent_of_a_core", 100*(after.RMQ-before.RMQ)/watch.Seconds(), 1)
	figure("idle_database_percent_of_a_core", 100*(after.Database-before.Database)/watch.Seconds(), 0)
}

// BenchmarkWAL counts from a checkpoint, so the first write to each page is logged whole.
func BenchmarkWAL(b *testing.B) {
	f := newFixture(b, harness.Config{})
	position := logPosition[daltest.Postgres]
	reference, messages := f.contender("two_phase", work{}), 0
	_, err := f.db.ExecContext(b.Context(), "CHECKPOINT")
	require.NoError(b, err)
	before := f.number(position)
	for range 3 {
		messages += reference.round(b).Messages
	}
	figure("wal_bytes_a_message", (f.number(position)-before)/float64(messages), 2000)
}

func (f *fixture) peakMemory() (megabytes float64) {
	process, err := procfs.NewProc(f.Services[0].PID())
	require.NoError(f.b, err)
	status, err := process.NewStatus()
	require.NoError(f.b, err)
	return float64(status.VmHWM) / 1e6
}

// BenchmarkSoak runs the reference case for ten minutes, with nothing but the purge and autovacuum to tidy up.
func BenchmarkSoak(b *testing.B) {
	f := newFixture(b, harness.Config{})
	queues := []string{f.Declare(rmq.Queue{Retention: rmq.Duration(5 * time.Second)})}
	arrivals := newTally(b)
	defer f.consume(arrivals, work{handle: func(rmq.Handler) rmq.Handler {
		return func(context.Context, *rmq.Delivery) error {
			arrivals.sent.Add(1) // only a count: ten minutes of ids would fill the memory
			return nil
		}
	}}, queues)()
	var rates, sizes []float64
	for minute := range 10 {
		newTally(b).call(64, time.Minute, func(ctx context.Context, _, _ int) (int, error) {
			return f.twoPhase(ctx, rmq.Message{Queue: queues[0], Key: randomKey(), Body: payload(smallBody)})
		})
		rates = append(rates, float64(arrivals.sent.Swap(0))/time.Minute.Seconds())
		sizes = append(sizes, f.number(diskBytes[daltest.Postgres])/1e6)
		fmt.Printf("  minute %2d: %6.0f msgs/s, database %5.0f MB\n", minute+1, rates[minute], sizes[minute])
	}
	f.awaitDone(queues)
	figure("soak_last_3_minutes_vs_first_3", median(rates[7:])/median(rates[:3]), 0)
	figure("soak_database_at_10_minutes_vs_at_5", sizes[9]/sizes[4], 0)
	figure("soak_peak_memory_mb", f.peakMemory(), 150)
}
