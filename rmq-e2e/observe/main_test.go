// Package observe_test tests metrics, logs, traces and rmq import on the real binaries.
package observe_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestMain(m *testing.M) {
	servertest.AllowParallel(8)
	os.Exit(m.Run())
}

func eventually(t *testing.T, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, harness.Patience, 4*harness.Poll)
}

func declare(t *testing.T, client *rmq.Client, q rmq.Queue) {
	t.Helper()
	_, err := client.DeclareQueue(t.Context(), q)
	require.NoError(t, err)
}

func awaitState(t *testing.T, client *rmq.Client, id string, want rmq.State) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		states, err := client.States(t.Context(), id)
		require.NoError(c, err)
		assert.Equal(c, want, states[id], id)
	})
}

// receive waits for one message of a pull queue.
func receive(t *testing.T, client *rmq.Client, queue string) (d *rmq.Delivery) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		copies, err := client.Receive(t.Context(), queue, 1, 0)
		require.NoError(c, err)
		require.Len(c, copies, 1)
		d = copies[0]
	})
	return d
}

// projectFile returns a file of the checkout.
func projectFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(servertest.Root(), path))
	require.NoError(t, err)
	return string(text)
}
