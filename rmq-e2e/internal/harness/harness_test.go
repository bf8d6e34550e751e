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
		system := harness.Start(t, config)
		client := system.Client(t)
		_, err := client.DeclareQueue(t.Context(), rmq.Queue{Name: "orders"})
		require.NoError(t, err)
		for _, p := range system.Processes() {
			p.Freeze()
			p.Thaw()
			p.Stop()
			require.Contains(t, p.Log(), `"stopped"`)
			p.Start()
			p.Crash()
		}
		_, err = client.GetQueue(t.Context(), "orders")
		require.NoError(t, err)
	}
}
