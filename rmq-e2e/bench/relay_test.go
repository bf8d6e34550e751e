package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// BenchmarkRelay is about keys: how fast one of them moves, and what a busy or blocked one costs the others.
func BenchmarkRelay(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, kind daltest.Kind, prefix string) {
		f, clean, blocked := newFixture(b, harness.Config{}), newBusiness(b, kind), newBusiness(b, kind)
		cleanOutbox, blockedOutbox := clean.outbox(f.producer), blocked.outbox(f.producer)
		blocked.fillOutbox("undeclared", 200_001)
		stop, began := background(b, blockedOutbox.relay), time.Now()
		await(b, "the blocked rows to be set aside", func() bool { time.Sleep(50 * time.Millisecond); return blocked.count("rmq_outbox WHERE seq > 0") == 0 })
		figure(prefix+"setting_200000_aside_ms", millis(time.Since(began)), 0)
		stop()
		blocked.clear()

		s := interleave(b, 3,
			f.forwarded(prefix+"many_keys", clean, cleanOutbox, true),
			f.forwarded(prefix+"one_key", clean, cleanOutbox, false),
			f.contender(prefix+"clean", work{step: cleanOutbox.step, beside: cleanOutbox.relay}),
			f.contender(prefix+"beside_parked", work{step: blockedOutbox.step, beside: blockedOutbox.relay}),
		)
		s.ratio(prefix+"one_key_vs_many", prefix+"one_key", prefix+"many_keys", 0.9)
		s.ratio(prefix+"beside_parked_vs_clean", prefix+"beside_parked", prefix+"clean", 0.9)
		for _, rows := range []int{0, 10_000, 200_000} {
			figure(fmt.Sprintf("%swait_behind_%d_of_one_key_ms", prefix, rows), f.waitBehind(clean, cleanOutbox, rows), 0)
		}
	})
}

// fillOutbox adds rows with one key to an empty outbox.
func (u *business) fillOutbox(queue string, rows int) {
	for have := 0; have < rows; have = min(max(1, 2*have), rows) {
		from := fmt.Sprint("SELECT queue, msg_key, body FROM rmq_outbox LIMIT ", rows-have)
		if have == 0 {
			from = fmt.Sprintf("VALUES ('%s', 'busy', '%s')", queue, payload(smallBody))
		}
		u.exec("INSERT INTO rmq_outbox (queue, msg_key, body) " + from)
	}
}

// forwarded times a backlog from the relay's start until the last acknowledgement.
func (f *fixture) forwarded(name string, u *business, p producer, manyKeys bool) contender {
	const rows = 40_000
	queues := []string{f.Declare(rmq.Queue{})}
	return contender{name, func(b *testing.B) sample {
		if u.fillOutbox(queues[0], rows); manyKeys {
			u.exec("UPDATE rmq_outbox SET msg_key = id")
		}
		u.clear()
		t := newTally(b)
		t.sent.Store(rows)
		stopConsuming := f.consume(t, work{}, queues)
		t.start()
		stop := background(b, p.relay)
		measured := t.finish(func() { f.awaitDone(queues) })
		await(b, "the last deletion", func() bool { return u.count("rmq_outbox") == 0 })
		stop()
		stopConsuming()
		f.tidy()
		return measured
	}}
}

// waitBehind returns the median time from the relay's start until the handler of another queue's row, which is last.
func (f *fixture) waitBehind(u *business, p producer, rows int) float64 {
	busy, other := f.Declare(pulled), f.Declare(rmq.Queue{})
	arrived := make(chan struct{}, 1)
	defer background(f.b, func(ctx context.Context) error {
		return f.consumer.Consume(ctx, rmq.ConsumerConfig{Queue: other}, func(context.Context, *rmq.Delivery) error { arrived <- struct{}{}; return nil })
	})()
	var waits []float64
	for range 3 {
		u.exec("DELETE FROM rmq_outbox")
		u.fillOutbox(busy, rows)
		_, err := p.step(f.b.Context(), rmq.Message{Queue: other, Key: "other", Body: payload(smallBody)})
		require.NoError(f.b, err)
		u.clear()
		time.Sleep(200 * time.Millisecond)
		began, stop := time.Now(), background(f.b, p.relay)
		<-arrived
		waits = append(waits, millis(time.Since(began)))
		stop()
	}
	return median(waits)
}
