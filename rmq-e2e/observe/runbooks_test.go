package observe_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func TestRunbooksWork(t *testing.T) {
	t.Parallel()
	f := harness.Own(t, harness.Config{Database: daltest.SQLite})
	endpoint := rmq.Endpoint{URL: "http://127.0.0.1:1/", Secret: "old"}
	f.NewToken("billing", "producer")
	_, err := f.Client.DeclareProducer(t.Context(), rmq.Producer{Name: "payments", Check: rmq.Check{Endpoint: endpoint}})
	require.NoError(t, err)
	f.Operate("discard", f.Send(rmq.Message{ID: "order-7", Queue: f.Declare(rmq.Queue{Name: "notices", Target: rmq.Target{Endpoint: endpoint}})}))

	topic := f.DeclareTopic(harness.Fanout("orders", f.Declare(rmq.Queue{Name: "credits"})))
	f.Ack(f.Deliveries(f.Send(rmq.Message{ID: "order-1", Key: "A-1", Topic: topic}))["credits"])
	f.Send(rmq.Message{ID: "mistake", Queue: f.Declare(rmq.Queue{Name: "refunds"})})
	job := harness.Must(t, f.Admin.StartJob, &adminpb.BulkRequest{Token: f.Token, Action: "discard", Filter: &adminpb.Filter{Queue: "refunds"}})
	f.Await(rmq.Discarded, "mistake")
	shop := daltest.URL(t, daltest.Postgres)
	_, err = daltest.Connect(t, shop).ExecContext(t.Context(), "CREATE TABLE orders AS SELECT 'order-1' AS id, now() - interval '1 hour' AS paid_at")
	require.NoError(t, err)

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "paid.csv"), []byte("Customer id;Order number\r\n7;A-1\r\n"), 0o600))
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(projectFile(t, "docs/runbooks.md"), -1)
	shows := []string{
		"(?s)created +token:.*done +credits.*done +credits", "(?s)Listed +1 ids.*Not listed +0.*A-1 +credits +done", "Differences +0",
		"Changed +1 of 1", "(?s)to redeliver: 1.*Changed +1 of 1", "(?s)mistake +discarded.*undo.*Changed +1 of 1",
		"(?s)The previous secret still works.*PREVIOUS_USED", "(?s)still works.*billing", `(?s)previous check.secret.*previous target.secret`,
		"target.secret is set\n$", "check.secret is set\n# check.secret for", "(?s)message.discard +order-7 +notices.*target.secret: new secret.*user.login",
	}
	require.Len(t, blocks, len(shows))
	for i, block := range blocks {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", block[1])
		cmd.Dir, cmd.Env = dir, []string{
			"PATH=" + filepath.Dir(harness.Binary(t, "rmq")) + ":" + os.Getenv("PATH"), "RMQ_TOKEN=" + f.Token, "RMQ_SERVICE=" + f.Addrs()[0], "SHOP_DB=" + shop, "JOB=" + job.Id,
			"DEPLOYED=2020-01-01T00:00:00Z", "FIXED=" + time.Now().Format(time.RFC3339Nano),
		}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s\n%s", block[1], out)
		assert.Regexp(t, shows[i], string(out), block[1])
	}
	exported, err := os.ReadFile(filepath.Join(dir, "audit.jsonl"))
	require.NoError(t, err)
	assert.Contains(t, string(exported), `"action":"message.discard","target":"order-7","queue":"notices"`)
}
