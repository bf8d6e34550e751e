package failure_test

import (
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// The first host vanishes, and comes back without having heard that it is no longer the primary.
func TestASlowPrimaryIsNotLeftForTheFormerOne(t *testing.T) {
	t.Parallel()
	pair := servertest.StartPair(t, daltest.Postgres)
	first, second := servertest.NewAddress(t, pair.Primary.URL), servertest.NewAddress(t, pair.Standby.URL)
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	defer log.Close()
	pool, err := database.OpenPool(t.Context(), database.Config{
		URL: servertest.WithHosts(t, first.URL, first.URL, second.URL), PoolSize: 2, Logger: slog.New(slog.NewTextHandler(log, nil)),
	})
	require.NoError(t, err)
	defer pool.Close()
	askPort := func() (port string) {
		_ = pool.QueryRowContext(t.Context(), "SELECT inet_server_port()").Scan(&port) // it stays empty after a failure
		return port
	}

	first.Vanish()
	pair.Promote()
	promoted, err := url.Parse(pair.Primary.URL)
	require.NoError(t, err)
	harness.Until(t, "the pool has moved", func() bool { return askPort() == promoted.Port() })
	first.MoveTo(pair.Standby.URL)
	harness.Until(t, "the former primary is reported", func() bool {
		text, err := os.ReadFile(log.Name())
		return err == nil && strings.Contains(string(text), "the former primary takes writes too")
	})

	resume, answer := second.Stall(), make(chan string, 1)
	defer resume()
	go func() { answer <- askPort() }()
	harness.Until(t, "the search has begun", func() bool { return pool.Fault() != nil })
	visits := first.Visits()
	harness.Until(t, "the search has had time to find the former primary", func() bool { return first.Visits() >= visits+3 })
	resume()
	require.Equal(t, promoted.Port(), harness.Receive(t, answer), "the call waits, and is not broken off")
	require.Equal(t, promoted.Port(), askPort())
}
