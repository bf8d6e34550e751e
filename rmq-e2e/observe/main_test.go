// Package observe_test tests metrics, logs, traces and rmq import on the real binaries.
package observe_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestMain(m *testing.M) { harness.Main(m) }

func eventually(t *testing.T, check func(c *assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, harness.Timeout, 4*harness.Poll)
}

// projectFile returns a file of the checkout.
func projectFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(servertest.Root(), path))
	require.NoError(t, err)
	return string(text)
}
