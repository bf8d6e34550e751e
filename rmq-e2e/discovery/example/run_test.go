// Package rmqetcd_test runs the example of package rmqetcd, to which the other file here is a link.
package rmqetcd_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestExampleRuns(t *testing.T) {
	_, url := servertest.StartEtcd(t, 1)
	f := harness.Own(t, harness.Config{Database: daltest.SQLite, Env: []string{"RMQ_REGISTRY=" + url}})
	t.Setenv("RMQ_REGISTRY", url)
	t.Setenv("RMQ_TOKEN", f.Token)
	require.NotPanics(t, Example)
	_, err := f.Client.GetQueue(t.Context(), "orders")
	require.NoError(t, err)
}
