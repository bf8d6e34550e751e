package sdk_test

import (
	"errors"
	"os"
	"testing"
	"time"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

const (
	secret = "the secret of the test"
	moment = 50 * time.Millisecond
	// shortTimeout is for a wait that is meant to run out.
	shortTimeout = 300 * time.Millisecond
)

var errChangedMind = errors.New("the business logic changed its mind")

func TestMain(m *testing.M) {
	if job := os.Getenv(jobVariable); job != "" {
		runWorker(job)
	}
	harness.Main(m)
}

// shared returns the system that the tests share. The SDK is their subject, and it runs in their own process.
// Each test has its own token, because one token may report fewer outboxes than the tests have together.
func shared(t *testing.T) *harness.Fixture {
	t.Helper()
	f := harness.Shared(t, harness.Config{Broker: harness.UsualBroker, Env: []string{"RMQ_TICK=100ms"}})
	system := *f.System
	system.Token = f.NewToken(rmq.NewID(), "admin")
	return system.Fixture(t)
}

// onEachVariant runs a test with the application's data on each kind of database, and with each driver.
func onEachVariant(t *testing.T, test func(*testing.T, *app)) {
	t.Parallel()
	eachVariant(t, allVariants, func(t *testing.T, v variant) { test(t, newApp(shared(t), v)) })
}
