package console

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestDaysWorkInSettingsTheAPIAndTheConsole(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "rmq.yaml")
	require.NoError(t, os.WriteFile(config, []byte("purge-every: 1d"), 0o600))
	s := start(t, harness.Config{Env: []string{"RMQ_CONFIG=" + config}})
	require.Contains(t, s.must("PUT /queues/a", `{"retention": "7d", "resend": ["1d12h"]}`).body, `"resend":["36h"]`)
	s.must("POST /messages", `{"queue": "a", "body": "x", "delay": "2d"}`)

	s.post(s.signInWith(s.Token), "/new/queue", url.Values{"name": {"b"}, "target.kind": {"pull"}, "retention": {"1w"}}).is(http.StatusSeeOther)
	for _, name := range []string{"a", "b"} {
		require.Equal(t, "168h", decode[spec.Queue](s.must("GET /queues/"+name, nil)).Retention.String())
	}
}
