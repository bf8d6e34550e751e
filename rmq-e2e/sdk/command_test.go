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

func (a *app) startRelay() *harness.Process {
	a.Helper()
	p := harness.NewProcess(a.TB, harness.Binary(a.TB, "rmq"), "relay", "--service", a.Addrs()[0])
	p.OpsAddr = servertest.FreeAddr(a.TB)
	p.Env = []string{"RMQ_OUTBOX=" + a.url, "RMQ_TOKEN=" + a.Token, "RMQ_OPS_ADDR=" + p.OpsAddr}
	p.Start()
	return p
}

// documented returns the statement of the manual that follows a comment.
func (a *app) documented(comment string) string {
	a.Helper()
	manual, err := os.ReadFile(filepath.Join(servertest.Root(), "docs", "exactly-once.md"))
	require.NoError(a, err)
	_, rest, found := strings.Cut(string(manual), "\n-- "+comment+"\n")
	require.True(a, found, "the manual has no SQL under %q", comment)
	statement, _, _ := strings.Cut(rest, ";\n```")
	return statement
}

// insertAsDocumented writes the manual's row, for another queue.
func (a *app) insertAsDocumented(queue string) {
	a.Helper()
	comment := "MySQL, MariaDB and SQLite"
	if a.dialect == rmq.Postgres {
		comment = "PostgreSQL"
	}
	a.exec(strings.Replace(a.documented(comment), "'credits'", "'"+queue+"'", 1))
}

func TestRelayCommandForwardsTheManualsSQLAndParksBadRows(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		relay, missing := a.startRelay(), "missing-"+rmq.NewID()
		a.insertAsDocumented(missing)
		bad := []struct{ columns, values, reason string }{
			{"body", "''", "body is empty"},
			{"body, topic", "'x', 'both'", "topic cannot be set"},
			{"body, id", "'x', ''", "id is required"},
			{"body, headers", `'x', '{"n":1}'`, "headers must be a JSON object"},
			{"body, delay_ms", "'x', 9000000000000000000", "delay must be between"},
		}
		if a.dialect == rmq.SQLite {
			bad = append(bad, struct{ columns, values, reason string }{"body, deliver_at", "'x', '2030-01-01'", "deliver_at must be a whole number"})
		}
		for _, row := range bad {
			a.exec(fmt.Sprintf("INSERT INTO rmq_outbox (queue, %s) VALUES ('%s', %s)", row.columns, a.queue, row.values))
		}
		a.insertAsDocumented(a.queue)
		a.insertAsDocumented(a.queue)
		for _, d := range a.PullExactly(a.queue, 2) {
			require.Equal(t, []string{"order-7", `{"order":7}`, "application/json"}, []string{d.Key, string(d.Body), d.ContentType})
		}

		parked := fmt.Sprintf("rmq_outbox_rows{state=\"parked\"} %d\nrmq_outbox_rows{state=\"waiting\"} 0\n", len(bad)+1)
		a.Until("the metrics say "+parked, func() bool {
			_, metrics := relay.Get("/metrics")
			return strings.Contains(metrics, parked)
		})
		reasons := strings.Join(a.column("SELECT reason FROM ("+a.documented("Parked rows")+") parked"), "\n")
		for _, row := range bad {
			require.Contains(t, reasons, row.reason)
		}

		a.Declare(rmq.Queue{Target: harness.PullTarget, Name: missing})
		a.exec(a.documented("Try them again"))
		a.PullExactly(missing, 1)
		relay.Stop()
		require.Equal(t, 1, a.count("rmq_outbox_lease WHERE holder = ''"), "a clean stop must free the lease")
		require.NotContains(t, relay.Log(), a.Token)
		require.NotContains(t, relay.Log(), a.url)
	})
}

func TestRelayCommandSecondRelayTakesOverAfterAKill(t *testing.T) {
	onEachVariant(t, func(_ *testing.T, a *app) {
		first := a.startRelay()
		a.insertAsDocumented(a.queue)
		a.PullExactly(a.queue, 1)
		a.startRelay()
		first.Kill()
		a.insertAsDocumented(a.queue)
		a.PullExactly(a.queue, 1)
		a.awaitEmptyOutbox()
	})
}

func TestRelayCommandPrintedDDLIsAllThatTheHelpersNeed(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		faulty, _ := a.faulty()
		_, err := faulty.pool.newOutbox(t.Context(), a.Client, rmq.OutboxConfig{})
		require.ErrorContains(t, err, "create table rmq_outbox: ")
		require.ErrorIs(t, err, errNoRight)

		printer := harness.NewProcess(t, harness.Binary(t, "rmq"), "relay", "--print-ddl", string(a.dialect))
		printer.Launch()
		require.NoError(t, printer.Wait())
		a.migrate(printer.Log())

		outbox, err := faulty.pool.newOutbox(t.Context(), a.Client, rmq.OutboxConfig{})
		require.NoError(t, err)
		a.Background(outbox.Relay)
		a.Consume(a.queue, faulty.inbox(rmq.InboxConfig{}).Handler(credit))
		a.Await(rmq.Done, a.mustPay(outbox, 1), a.mustPay(faulty.barrier(a.Client, rmq.BarrierConfig{}), 2))
		require.Equal(t, 2, a.count("credits"))
	})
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
		{[]string{"--token=t", "--outbox=postgres://app:hunter2@" + closed + "/shop?sslmode=wrong"}, failed, "sslmode must be"},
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
