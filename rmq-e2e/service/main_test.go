package service_test

import (
	"testing"
	"time"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

const (
	moment = rmq.Duration(50 * time.Millisecond)
	never  = rmq.Duration(time.Hour)
)

func TestMain(m *testing.M) { harness.Main(m) }

// quickTicks keeps the scheduler's waits out of the tests' running time.
func quickTicks() []string { return []string{"RMQ_TICK=200ms", "RMQ_PURGE_EVERY=1s"} }

// onEachDatabase runs a test that stops no process. Such tests share one replicated system for each database,
// so each also shows that its failures do not touch the others.
func onEachDatabase(t *testing.T, test func(*testing.T, *harness.Fixture)) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		test(t, harness.Shared(t, harness.Config{Broker: harness.UsualBroker, Env: quickTicks(), Race: true}.Replicated(kind)))
	})
}
