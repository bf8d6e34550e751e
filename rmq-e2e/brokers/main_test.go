package brokers_test

import (
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const moment = rmq.Duration(200 * time.Millisecond)

func TestMain(m *testing.M) { harness.Main(m) }

func config(broker harness.Broker, urls ...string) harness.Config {
	return harness.Config{Broker: broker, AMQP: urls, Env: []string{"RMQ_TICK=200ms"}}
}

// onEachBroker runs a test on both versions of RabbitMQ. The tests share a system for each.
func onEachBroker(t *testing.T, test func(*testing.T, *harness.Fixture)) {
	t.Parallel()
	for _, broker := range []harness.Broker{harness.UsualBroker, harness.RabbitMQ4} {
		t.Run(string(broker), func(t *testing.T) {
			t.Parallel()
			test(t, harness.Shared(t, config(broker)))
		})
	}
}

// onRabbitMQ4 returns the system whose broker is private, so that a test may add users and virtual hosts to it.
func onRabbitMQ4(t *testing.T) *harness.Fixture {
	t.Parallel()
	return harness.Shared(t, config(harness.RabbitMQ4))
}

// through starts a system that reaches the broker of another by a URL of its own.
func through(t *testing.T, other *harness.Fixture, url string) *harness.Fixture {
	f := harness.Own(t, config("", url))
	f.Broker = other.Broker
	return f
}

// warning returns the overview's warning with that code about a queue, or about none. It is nil if there is none.
func warning(f *harness.Fixture, code, queue string) *adminpb.Warning {
	f.Helper()
	warnings := harness.Must(f, f.Admin.GetOverview, &adminpb.OverviewRequest{Token: f.Token, Queue: queue}).Warnings
	if i := slices.IndexFunc(warnings, func(w *adminpb.Warning) bool { return w.Code == code }); i >= 0 {
		return warnings[i]
	}
	return nil
}

func awaitWarning(f *harness.Fixture, code, queue string) (w *adminpb.Warning) {
	f.Helper()
	f.Until("the overview warns of "+code, func() bool {
		w = warning(f, code, queue)
		return w != nil
	})
	return w
}

// command runs rmq, and returns all that it prints.
func command(f *harness.Fixture, args ...string) string {
	f.Helper()
	cmd := exec.CommandContext(f.Context(), harness.Binary(f.TB, "rmq"), args...)
	cmd.Env = []string{"RMQ_SERVICE=" + f.Addrs()[0], "RMQ_TOKEN=" + f.Token}
	out, err := cmd.CombinedOutput()
	require.NoError(f, err, "%s", out)
	return string(out)
}

func metrics(f *harness.Fixture) string {
	_, text := f.Services[0].Get("/metrics")
	return text
}
