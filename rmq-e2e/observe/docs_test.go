package observe_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestExamplesForOtherLanguagesWork(t *testing.T) {
	t.Parallel()
	broker := servertest.SharedBroker(t)
	invoices, receipts := broker.Queue(nil), broker.Queue(nil)
	f := harness.Own(t, harness.Config{Database: daltest.SQLite, AMQP: []string{broker.URL}})
	_, port, err := net.SplitHostPort(f.Addrs()[0])
	require.NoError(t, err)
	page := strings.NewReplacer(
		"http://127.0.0.1:10081", f.URL(), "20881", port, "invoices", invoices, "receipts", receipts,
		"rmq-api/idl", filepath.Join(servertest.Root(), "rmq-api", "idl"),
	).Replace(projectFile(t, "docs/other-languages.md"))

	dir := t.TempDir()
	// Debian's packages serve the system's Python only.
	interpreters := map[string][]string{"sh": {"sh", "-ec"}, "python": {"/usr/bin/python3", "-c"}}
	for _, block := range regexp.MustCompile("(?s)```(sh|python)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		interpreter := interpreters[block[1]]
		cmd := exec.CommandContext(t.Context(), interpreter[0], interpreter[1], block[2])
		cmd.Dir, cmd.Env = dir, []string{
			"PATH=" + filepath.Dir(harness.Binary(t, "rmq")) + string(os.PathListSeparator) + os.Getenv("PATH"),
			"RMQ_TOKEN=" + f.Token, "RMQ_SERVICE=" + f.Addrs()[0], "RMQ_AMQP=" + broker.URL,
		}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s\n%s", block[2], out)
		assert.NotContains(t, string(out), "9999", "the discarded message ran")
	}
	f.Await(rmq.Done, "order-1", "order-2", "invoice-1", "receipt-1")
	assert.Empty(t, broker.Take(receipts))
	taken := broker.Take(invoices)
	require.Len(t, taken, 1)
	assert.JSONEq(t, `{"total": 25}`, string(taken[0].Body))
}
