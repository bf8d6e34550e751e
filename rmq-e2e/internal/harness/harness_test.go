package harness_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestProcessesComeBackOnTheirPortsWithTheirData(t *testing.T) {
	for _, config := range []harness.Config{{Database: daltest.SQLite}, {Services: 2, Schedulers: 1}} {
		f := harness.Own(t, config)
		f.Declare(rmq.Queue{Name: "orders"})
		for _, p := range f.Processes() {
			p.Freeze()
			p.Thaw()
			p.Stop()
			require.Contains(t, p.Log(), `"stopped"`)
			p.Start()
			p.Crash()
		}
		_, err := f.Client.GetQueue(t.Context(), "orders")
		require.NoError(t, err)
	}
}

func TestSharedSystemOutlastsTheTestThatStartedItAndEndsWithTheLast(t *testing.T) {
	config := harness.Config{Database: daltest.SQLite}
	var service *harness.Process
	t.Run("outer", func(t *testing.T) {
		var queue string
		t.Run("first", func(inner *testing.T) {
			queue = harness.Shared(inner, config).Declare(rmq.Queue{})
			service = harness.Shared(t, config).Services[0]
		})
		f := harness.Shared(t, config)
		require.Same(t, service, f.Services[0])
		f.Await(rmq.Ready, f.Send(rmq.Message{Queue: queue}))
	})
	require.False(t, service.Running())
	require.NoDirExists(t, service.Dir())
}
