package sdk_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestRelayCommand(t *testing.T) {
	promises(t, map[string]func(*world){
		"ForwardsTheManualsSQLAndParksBadRows": forwardsTheManualsSQLAndParksBadRows,
		"SecondRelayTakesOverAfterAKill":       secondRelayTakesOverAfterAKill,
		"PrintedDDLIsAllThatTheHelpersNeed":    printedDDLIsAllThatTheHelpersNeed,
	})
}

func (w *world) startRelay() *harness.Process {
	w.Helper()
	p := harness.NewProcess(w.T, harness.Binary(w.T, "rmq"), "relay", "--service", w.system.Addrs()[0])
	p.OpsAddr = servertest.FreeAddr(w.T)
	p.Env = []string{"RMQ_OUTBOX=" + w.url, "RMQ_TOKEN=" + w.system.Token, "RMQ_OPS_ADDR=" + p.OpsAddr}
	p.Start()
	return p
}

// documented returns the statement of the manual that follows a comment.
func (w *world) documented(comment string) string {
	w.Helper()
	manual, err := os.ReadFile(filepath.Join(servertest.Root(), "docs", "exactly-once.md"))
	require.NoError(w, err)
	_, rest, found := strings.Cut(string(manual), "\n-- "+comment+"\n")
	require.True(w, found, "the manual has no SQL under %q", comment)
	statement, _, _ := strings.Cut(rest, ";\n```")
	return statement
}

// insertAsDocumented writes the manual's row, for another queue.
func (w *world) insertAsDocumented(queue string) {
	w.Helper()
	comment := "MySQL, MariaDB and SQLite"
	if w.dialect == rmq.Postgres {
		comment = "PostgreSQL"
	}
	w.exec(strings.Replace(w.documented(comment), "'credits'", "'"+queue+"'", 1))
}

func forwardsTheManualsSQLAndParksBadRows(w *world) {
	relay, missing := w.startRelay(), "missing-"+rmq.NewID()
	w.insertAsDocumented(missing)
	bad := []struct{ columns, values, reason string }{
		{"body", "''", "body is empty"},
		{"body, topic", "'x', 'both'", "topic cannot be set"},
		{"body, id", "'x', ''", "id is required"},
		{"body, headers", `'x', '{"n":1}'`, "headers must be a JSON object"},
		{"body, delay_ms", "'x', 9000000000000000000", "delay must be between"},
	}
	if w.dialect == rmq.SQLite {
		bad = append(bad, struct{ columns, values, reason string }{"body, deliver_at", "'x', '2030-01-01'", "deliver_at must be a whole number"})
	}
	for _, row := range bad {
		w.exec(fmt.Sprintf("INSERT INTO rmq_outbox (queue, %s) VALUES ('%s', %s)", row.columns, w.queue, row.values))
	}
	w.insertAsDocumented(w.queue)
	w.insertAsDocumented(w.queue)
	for _, d := range w.pull(w.queue, 2) {
		require.Equal(w, []string{"order-7", `{"order":7}`, "application/json"}, []string{d.Key, string(d.Body), d.ContentType})
	}

	parked := fmt.Sprintf("rmq_outbox_rows{state=\"parked\"} %d\nrmq_outbox_rows{state=\"waiting\"} 0\n", len(bad)+1)
	w.until("the metrics say "+parked, func() bool {
		_, metrics := relay.Get("/metrics")
		return strings.Contains(metrics, parked)
	})
	reasons := strings.Join(w.column("SELECT reason FROM ("+w.documented("Parked rows")+") parked"), "\n")
	for _, row := range bad {
		require.Contains(w, reasons, row.reason)
	}

	w.declare(rmq.Queue{Name: missing})
	w.exec(w.documented("Try them again"))
	w.pull(missing, 1)
	relay.Stop()
	require.Equal(w, 1, w.count("rmq_outbox_lease WHERE holder = ''"), "a clean stop must free the lease")
	require.NotContains(w, relay.Log(), w.system.Token)
	require.NotContains(w, relay.Log(), w.url)
}

func secondRelayTakesOverAfterAKill(w *world) {
	first := w.startRelay()
	w.insertAsDocumented(w.queue)
	w.pull(w.queue, 1)
	w.startRelay()
	first.Kill()
	w.insertAsDocumented(w.queue)
	w.pull(w.queue, 1)
	w.awaitEmptyOutbox()
}

func printedDDLIsAllThatTheHelpersNeed(w *world) {
	db, _ := w.faultyDB()
	_, err := rmq.NewOutbox(w.Context(), w.client, rmq.OutboxConfig{DB: db, Dialect: w.dialect})
	require.ErrorContains(w, err, "create table rmq_outbox: this user may create nothing")

	printer := harness.NewProcess(w.T, harness.Binary(w.T, "rmq"), "relay", "--print-ddl", string(w.dialect))
	printer.Launch()
	require.NoError(w, printer.Wait())
	w.migrate(printer.Log())

	outbox, err := rmq.NewOutbox(w.Context(), w.client, rmq.OutboxConfig{DB: db, Dialect: w.dialect})
	require.NoError(w, err)
	w.background(outbox.Relay)
	w.consume(w.queue, w.inbox(rmq.InboxConfig{DB: db}).Handler(credit))
	w.await(rmq.Done, w.mustPay(outbox, 1), w.mustPay(w.barrier(w.client, rmq.BarrierConfig{DB: db}), 2))
	require.Equal(w, 2, w.count("credits"))
}

func TestRelayCommandNamesWhatIsWrongAndNoPassword(t *testing.T) {
	t.Parallel()
	const usage, failed = "exit status 2", "exit status 1"
	absent, closed := filepath.Join(t.TempDir(), "typo.db"), servertest.FreeAddr(t)
	for _, c := range []struct {
		args       []string
		exit, says string
	}{
		{[]string{"--token=t"}, usage, "--outbox is required"},
		{[]string{"--outbox=sqlite:" + absent}, usage, "--token is required"},
		{[]string{"--outbox=sqlite:" + absent, "--token=t", "--poll-every=0s"}, usage, "--poll-every must be positive"},
		{[]string{"--print-ddl=oracle"}, usage, "--print-ddl must be"},
		{[]string{"--token=t", "--outbox=sqlite:" + absent}, failed, "no such file"},
		{[]string{"--token=t", "--outbox=app:hunter2@tcp(" + closed + ")/shop"}, failed, "must start with postgres://"},
		{[]string{"--token=t", "--outbox=postgres://app:hunter2@" + closed + "/shop?sslmode=wrong"}, failed, "malformed"},
		{[]string{"--token=t", "--outbox=postgres://app:hunter2@" + closed + "/shop"}, failed, "connection refused"},
		{[]string{"--token=t", "--outbox=mysql://app:hunter2@" + closed + "/shop"}, failed, "connection refused"},
	} {
		p := harness.NewProcess(t, harness.Binary(t, "rmq"), append([]string{"relay", "--ops-addr=127.0.0.1:0", "--service=" + closed}, c.args...)...)
		p.Launch()
		require.EqualError(t, p.Wait(), c.exit, c.says)
		require.Contains(t, p.Log(), c.says)
		require.NotContains(t, p.Log(), "hunter2")
	}
	require.NoFileExists(t, absent)
}
