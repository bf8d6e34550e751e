package bench

import (
	"context"
	"database/sql"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

var pulled = rmq.Queue{Target: rmq.Target{Kind: rmq.TargetPull}}

// BenchmarkPull spreads the same callers over more pull queues, each with a consumer of its own.
func BenchmarkPull(b *testing.B) {
	f := newFixture(b, harness.Config{})
	s := interleave(b, 3,
		f.contender("one_pull_queue", work{callers: 256, queue: pulled}),
		f.contender("200_pull_queues", work{callers: 256, queues: 200, queue: pulled}),
		f.contender("1000_pull_queues", work{callers: 256, queues: 1000, queue: pulled}),
	)
	s.ratio("200_pull_queues_vs_one", "200_pull_queues", "one_pull_queue", 0.7)
	s.ratio("1000_pull_queues_vs_one", "1000_pull_queues", "one_pull_queue", 0)
}

// BenchmarkPullers sends messages one at a time to 200 waiting pullers. It counts every transaction in the service's life.
func BenchmarkPullers(b *testing.B) {
	const pullers, messages = 200, 1000
	f := newFixture(b, harness.Config{})
	queue, done := f.Declare(pulled), make(chan struct{}, messages)
	stop := background(b, slices.Repeat([]func(context.Context) error{func(ctx context.Context) error {
		for {
			deliveries, err := f.consumer.Receive(ctx, queue, 1, spec.MaxWait)
			if err == nil && len(deliveries) > 0 {
				_, err = f.consumer.Ack(b.Context(), deliveries[0].ID)
				done <- struct{}{}
			}
			if ctx.Err() != nil {
				return nil //nolint:nilerr // the end of the benchmark
			} else if err != nil {
				return err
			}
		}
	}}, pullers)...)
	for range messages {
		_, err := f.send(b.Context(), rmq.Message{Queue: queue, Key: randomKey(), Body: payload(smallBody)})
		require.NoError(b, err)
		<-done
	}
	stop()
	f.Services[0].Stop() // a connection reports its counts when it ends
	await(b, "the service's connections to end", func() bool {
		return f.number("SELECT numbackends FROM pg_stat_database WHERE datname = current_database()") == 1
	})
	total := f.number("SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()")
	figure("transactions_a_message_with_200_pullers", total/messages, 10)
}

// BenchmarkSnapshot times a receive after 240,000 messages have passed through its queue, with and without a
// snapshot that has been open since before them. The message comes by way of the same replica, or of another.
func BenchmarkSnapshot(b *testing.B) {
	const passed = 240_000
	config := harness.Config{Services: 2, Schedulers: 1}
	fixtures, queues := []*fixture{newFixture(b, config), newFixture(b, config)}, []string{}
	snapshot, err := fixtures[1].db.BeginTx(b.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	require.NoError(b, err)
	defer func() { require.NoError(b, snapshot.Rollback()) }()
	require.NoError(b, snapshot.QueryRowContext(b.Context(), "SELECT 1").Scan(new(int)))
	for _, f := range fixtures {
		queue := f.Declare(pulled)
		queues = append(queues, queue)
		f.fill(passed, func(int) []rmq.Op {
			return []rmq.Op{rmq.SendOp(rmq.Message{Queue: queue, Key: randomKey(), Body: payload(smallBody)})}
		})
		for left := passed; left > 0; {
			left -= f.receiveAndAck(f.consumer, queue, spec.MaxItems).count
		}
	}
	for sender, name := range []string{"same", "other"} {
		var senders, receivers []*rmq.Client
		for _, f := range fixtures {
			senders, receivers = append(senders, f.System.Client(b, f.Services[sender])), append(receivers, f.System.Client(b, f.Services[0]))
		}
		var times [2][]float64
		for range 500 {
			for i, f := range fixtures {
				_, err := senders[i].Send(b.Context(), rmq.Message{Queue: queues[i], Key: randomKey(), Body: payload(smallBody)})
				require.NoError(b, err)
				got := f.receiveAndAck(receivers[i], queues[i], 1)
				require.Equal(b, 1, got.count)
				times[i] = append(times[i], got.ms)
			}
		}
		figure("receive_ms_from_"+name+"_replica", median(times[0]), 0)
		figure("median_receive_under_snapshot_from_"+name+"_replica", median(times[1])/median(times[0]), 2)
		figure("mean_receive_under_snapshot_from_"+name+"_replica", mean(times[1])/mean(times[0]), 2)
	}
}

type received struct {
	count int
	ms    float64
}

func (f *fixture) receiveAndAck(client *rmq.Client, queue string, limit int) received {
	var deliveries []*rmq.Delivery
	ms := timed(f.b, func() (err error) {
		deliveries, err = client.Receive(f.b.Context(), queue, limit, 0)
		return err
	})
	_, err := client.Batch(f.b.Context(), slice.Map(deliveries, func(d *rmq.Delivery) rmq.Op { return rmq.AckOp(d.ID) })...)
	require.NoError(f.b, err)
	return received{len(deliveries), ms}
}
