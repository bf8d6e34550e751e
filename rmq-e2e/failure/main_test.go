package failure_test

import (
	"context"
	"flag"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

var (
	floodTime  = flag.Duration("flood", time.Second, "the least time that an overload lasts")
	purgedRows = flag.Int("rows", 3000, "how many rows are purged under traffic")
)

func TestMain(m *testing.M) { harness.Main(m) }

const second = rmq.Duration(time.Second)

// start runs a system of the test's own, whose scheduler is quick.
func start(t *testing.T, config harness.Config) *harness.Fixture {
	t.Helper()
	config.Env = append(config.Env, "RMQ_TICK=200ms", "RMQ_PURGE_EVERY=200ms")
	return harness.Own(t, config)
}

// lastCopy returns what a consumer got last of a message.
func lastCopy(t *testing.T, consumer harness.Consumer, id string) harness.Arrival {
	t.Helper()
	copies := consumer.Of(id)
	require.NotEmpty(t, copies, "%q was never delivered", id)
	return copies[len(copies)-1]
}

// repeat runs a step over and over in several goroutines, each until it returns false or stop is called.
func repeat(t testing.TB, goroutines int, step func() bool) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for range goroutines {
		running.Go(func() {
			for more := true; more && ctx.Err() == nil; {
				more = step()
			}
		})
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
