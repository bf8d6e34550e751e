package bench

import (
	"context"
	"testing"
	"time"

	"github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/pkg/connpool"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func BenchmarkHeadline(b *testing.B) {
	f := newFixture(b, harness.Config{})
	s := interleave(b, 5,
		riverInserts(b, 64),
		f.contender("two_phase", work{}),
		f.contender("send", work{step: f.send}),
		f.contender("stubs", work{step: f.stubs()}),
		bareBroker(b),
		f.contender("batch", work{callers: 8, step: f.batches}),
	)
	s.ratio("two_phase_vs_river", "two_phase", "river", 2.5)
	s.ratio("send_vs_river", "send", "river", 2.5)
	s.ratio("stubs_vs_river", "stubs", "river", 1)
	s.ratio("batch_vs_broker", "batch", "broker", 0.5)
}

// stubs is pre-send and confirm on a stock Kitex client, one call each.
func (f *fixture) stubs() step {
	stub, err := rmqservice.NewClient("rmq", client.WithHostPorts(f.Addrs()...), client.WithRPCTimeout(time.Minute), client.WithConnectTimeout(time.Minute),
		client.WithLongConnection(connpool.IdleConfig{MaxIdlePerAddress: 1024, MaxIdleGlobal: 1024, MaxIdleTimeout: time.Minute}))
	require.NoError(f.b, err)
	return func(ctx context.Context, m rmq.Message) (int, error) {
		receipt, err := stub.CreatePreMessage(ctx, &rmqpb.SendRequest{Token: f.Token, ConsumerQueue: m.Queue, Key: m.Key, MessageBody: m.Body})
		if err == nil {
			_, err = stub.ConfirmAndSendMessage(ctx, &rmqpb.MessageRequest{Token: f.Token, MessageId: receipt.MessageId})
		}
		return 1, err
	}
}

// BenchmarkBacklog is the reference case in a full table.
func BenchmarkBacklog(b *testing.B) {
	const rows = 1_000_000
	empty, full := newFixture(b, harness.Config{}), newFixture(b, harness.Config{})
	history, waiting := full.Declare(rmq.Queue{}), full.Declare(rmq.Queue{})
	full.fill(rows, func(int) []rmq.Op {
		return finished(rmq.Message{Queue: history, Key: randomKey(), Body: payload(smallBody)})
	})
	full.fill(rows, func(int) []rmq.Op {
		return delayed(rmq.Message{Queue: waiting, Key: randomKey(), Body: payload(smallBody)})
	})
	full.tidy()
	interleave(b, 5, empty.contender("empty", work{}), full.contender("backlog", work{})).ratio("backlog_vs_empty", "backlog", "empty", 0.8)
}

func BenchmarkDrain(b *testing.B) {
	link := servertest.NewLink(b, servertest.SharedBroker(b).URL)
	f := newFixture(b, harness.Config{AMQP: []string{link.URL}})
	s := interleave(b, 3, f.contender("batch", work{callers: 8, step: f.batches}), f.drain("drain", link, 200_000), f.drain("drain_tenth", link, 20_000))
	s.ratio("drain_vs_batch", "drain", "batch", 1)
	s.ratio("drain_vs_a_tenth", "drain", "drain_tenth", 0)
}

// drain stores messages while the broker is cut off, and times their delivery from the first one on.
func (f *fixture) drain(name string, link *servertest.Link, count int) contender {
	queues := []string{f.Declare(rmq.Queue{})}
	return contender{name, func(b *testing.B) sample {
		link.Cut()
		f.fill(count, func(int) []rmq.Op {
			return []rmq.Op{rmq.SendOp(rmq.Message{Queue: queues[0], Body: payload(smallBody)})}
		})
		t := newTally(b)
		t.sent.Store(int64(count))
		stop := f.consume(t, work{}, queues)
		link.Restore()
		await(b, "the service to reconnect", func() bool {
			t.mu.Lock()
			defer t.mu.Unlock()
			return t.arrived > 0
		})
		t.start()
		measured := t.finish(func() { f.awaitDone(queues) })
		stop()
		f.tidy()
		return measured
	}}
}
