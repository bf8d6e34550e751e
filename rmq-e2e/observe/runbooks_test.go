package observe_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestRunbooksWork(t *testing.T) {
	t.Parallel()
	f := harness.Own(t, harness.Config{Database: daltest.SQLite})
	endpoint := rmq.Endpoint{URL: "http://127.0.0.1:1/", Secret: "old"}
	f.NewToken("billing", "producer")
	_, err := f.Client.DeclareProducer(t.Context(), rmq.Producer{Name: "payments", Check: rmq.Check{Endpoint: endpoint}})
	require.NoError(t, err)
	f.Operate("discard", f.Send(rmq.Message{ID: "order-7", Queue: f.Declare(rmq.Queue{Name: "notices", Target: rmq.Target{Endpoint: endpoint}})}))

	dir := t.TempDir()
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(projectFile(t, "docs/runbooks.md"), -1)
	shows := []string{
		"(?s)The previous secret still works.*PREVIOUS_USED", "(?s)still works.*billing", `(?s)previous check.secret.*previous target.secret`,
		"target.secret is set\n$", "check.secret is set\n# check.secret for", "(?s)message.discard +order-7 +notices.*target.secret: new secret.*user.login",
	}
	require.Len(t, blocks, len(shows))
	for i, block := range blocks {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", block[1])
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + filepath.Dir(harness.Binary(t, "rmq")), "RMQ_TOKEN=" + f.Token, "RMQ_SERVICE=" + f.Addrs()[0]}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s\n%s", block[1], out)
		assert.Regexp(t, shows[i], string(out), block[1])
	}
	exported, err := os.ReadFile(filepath.Join(dir, "audit.jsonl"))
	require.NoError(t, err)
	assert.Contains(t, string(exported), `"action":"message.discard","target":"order-7","queue":"notices"`)
}
