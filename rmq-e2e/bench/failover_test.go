package bench

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// BenchmarkPooler is the service straight on PostgreSQL, against the same through a stock PgBouncer in transaction mode.
func BenchmarkPooler(b *testing.B) {
	direct := newFixture(b, harness.Config{})
	pooled := newFixture(b, harness.Config{DB: servertest.StartPooler(b, daltest.URL(b, daltest.Postgres), "").URL + "&default_query_exec_mode=exec"})
	s := interleave(b, 3,
		direct.contender("direct_64", work{}), pooled.contender("pooled_64", work{}),
		direct.contender("direct_1", work{callers: 1}), pooled.contender("pooled_1", work{callers: 1}),
		direct.contender("direct_batch", work{callers: 8, step: direct.batches}), pooled.contender("pooled_batch", work{callers: 8, step: pooled.batches}),
	)
	for _, shape := range []string{"64", "1", "batch"} {
		s.ratio("pooled_vs_direct_"+shape, "pooled_"+shape, "direct_"+shape, 0)
	}
}

// BenchmarkFailover times how long after a new primary the service stores a message, and rmq relay forwards a row.
// Each figure is the longest of its rounds, which keep the database without a primary for different times.
func BenchmarkFailover(b *testing.B) {
	const limit = 5000
	for _, c := range []struct {
		name   string
		kind   daltest.Kind
		route  harness.Route
		pooler string
		limit  float64
	}{
		{"postgres_several_hosts", daltest.Postgres, harness.SeveralHosts, "", limit},
		{"postgres_one_address", daltest.Postgres, harness.OneAddress, "", limit},
		{"postgres_pooler", daltest.Postgres, harness.Pooler, "server_login_retry = 1", limit},
		{"postgres_stock_pooler", daltest.Postgres, harness.Pooler, "", 0}, // it waits 15 s after a failed login of its own
		{"mysql_several_hosts", daltest.MySQL, harness.SeveralHosts, "", limit},
		{"mysql_one_address", daltest.MySQL, harness.OneAddress, "", limit},
	} {
		if !regexp.MustCompile(*only).MatchString(c.name) {
			continue
		}
		times := map[string][]float64{}
		for round := range cmp.Or(*rounds, 3) {
			b.Run(fmt.Sprint(c.name, round), func(b *testing.B) {
				f := harness.StartFailover(b, c.kind)
				f.PoolerConfig = c.pooler
				s := f.NewSite(c.route)
				s.Service.Start()
				s.Relay.Start()
				queue := s.Declare(pulled)
				gap := []time.Duration{3 * time.Second, 0, 8 * time.Second}[round%3]
				for i, loss := range []func(){f.Demote, f.Vanish} {
					service, relay := timeFailover(b, f, s, queue, loss, gap)
					name := []string{"_demoted", "_vanished"}[i]
					times[name+"_service"], times[name+"_relay"] = append(times[name+"_service"], service), append(times[name+"_relay"], relay)
				}
			})
		}
		for _, name := range []string{"_demoted_service", "_demoted_relay", "_vanished_service", "_vanished_relay"} {
			figure(c.name+name+"_ms", slices.Max(append(times[name], 0)), c.limit)
		}
	}
}

// timeFailover keeps eight callers sending throughout, so that calls are under way when the primary goes.
func timeFailover(b *testing.B, f *harness.Failover, s *harness.Site, queue string, loss func(), gap time.Duration) (service, relay float64) {
	var mu sync.Mutex
	var stored []time.Time
	send := func(ctx context.Context) error {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if _, err := s.RMQ.SaveAndSendMessage(ctx, &rmqpb.SendRequest{Token: s.Token, ConsumerQueue: queue, MessageBody: payload(smallBody)}); err == nil {
				mu.Lock()
				stored = append(stored, time.Now())
				mu.Unlock()
			}
		}
		return nil
	}
	s.Await(rmq.Ready, s.AddRow(queue))
	defer background(b, slices.Repeat([]func(context.Context) error{send}, 8)...)()
	time.Sleep(time.Second)
	loss()
	time.Sleep(gap)
	mu.Lock()
	stored = nil
	mu.Unlock()

	f.Promote()
	promoted, primary := time.Now(), daltest.Connect(b, s.OnPrimary())
	id := s.AddRow(queue)
	await(b, "the relay", func() bool {
		time.Sleep(20 * time.Millisecond)
		return len(harness.Column(b, primary, "SELECT id FROM rmq_outbox")) == 0
	})
	relay = millis(time.Since(promoted))
	require.Equal(b, rmq.Ready, s.State(id))
	await(b, "the service", func() bool {
		mu.Lock()
		defer mu.Unlock()
		if len(stored) > 0 {
			service = max(0, millis(stored[0].Sub(promoted)))
		}
		return len(stored) > 0
	})
	return service, relay
}
