package observe_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// scrape returns a process's samples by their series, such as `rmq_queue_paused{queue="q"}`.
func scrape(t require.TestingT, p *harness.Process) map[string]float64 {
	status, text := p.Get("/metrics")
	require.Equal(t, http.StatusOK, status)
	samples := map[string]float64{}
	for line := range strings.Lines(text) {
		if at := strings.LastIndexByte(line, ' '); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
			require.NoError(t, err)
			samples[line[:at]] = value
		}
	}
	return samples
}

func awaitSamples(t *testing.T, p *harness.Process, want map[string]float64) (samples map[string]float64) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		samples = scrape(c, p)
		got := maps.Clone(samples)
		maps.DeleteFunc(got, func(series string, _ float64) bool { _, wanted := want[series]; return !wanted })
		assert.Equal(c, want, got)
	})
	return samples
}

// fillQueues leaves a message in each state.
func fillQueues(t *testing.T, f *harness.Fixture) {
	t.Helper()
	broken := httptest.NewServer(http.NotFoundHandler())
	defer broken.Close()
	f.Declare(rmq.Queue{Name: "q", Target: harness.PullTarget, Check: rmq.Check{After: rmq.Duration(time.Hour)}})
	f.Declare(rmq.Queue{Name: "later", Target: harness.PullTarget})
	f.Declare(rmq.Queue{Name: `暂"停\`, Target: harness.PullTarget, Paused: new(true)})
	f.Declare(rmq.Queue{Name: "doubt", Target: harness.PullTarget, Check: rmq.Check{
		After: rmq.Duration(time.Millisecond), MaxAttempts: 1, Endpoint: rmq.Endpoint{URL: broken.URL},
	}})
	message := func(id, queue string) rmq.Message {
		return rmq.Message{ID: id, Queue: queue, Body: []byte("private body"), Headers: map[string]string{"traceparent": traceParent}}
	}
	f.Send(message("dead", "q"))
	f.FailNext("q", "cannot parse private body")
	f.Send(message("done", "q"))
	f.Ack(f.Pull("q", 1)[0].ID)
	f.Send(message("sent", "q"))
	f.Pull("q", 1)
	delayed := message("delayed", "later")
	delayed.Delay = time.Hour
	for _, op := range []rmq.Op{
		rmq.SendOp(delayed), rmq.SendOp(message("ready-1", "q")), rmq.SendOp(message("ready-2", "q")),
		rmq.PrepareOp(message("prepared", "q")), rmq.PrepareOp(message("in-doubt", "doubt")),
	} {
		f.Batch(op)
	}
	_, err := f.Client.Confirm(t.Context(), "unknown")
	require.ErrorIs(t, err, rmq.ErrNotFound)
	f.Await(rmq.InDoubt, "in-doubt")
}

func TestMetricsAndLogsTellWhatHappened(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		began := time.Now()
		f := harness.Own(t, harness.Config{Database: kind})
		fillQueues(t, f)
		samples := awaitSamples(t, f.Services[0], map[string]float64{
			`rmq_unfinished_messages{queue="q",state="prepared"}`:     1,
			`rmq_unfinished_messages{queue="q",state="ready"}`:        2,
			`rmq_unfinished_messages{queue="q",state="sent"}`:         1,
			`rmq_unfinished_messages{queue="q",state="dead"}`:         1,
			`rmq_unfinished_messages{queue="doubt",state="in_doubt"}`: 1,
			`rmq_oldest_waiting_seconds{queue="later",state="ready"}`: 0,
			`rmq_queue_paused{queue="暂\"停\\"}`:                        1,
			`rmq_messages_total{outcome="confirmed",queue="q"}`:       5,
			`rmq_messages_total{outcome="delivered",queue="q"}`:       3,
			`rmq_messages_total{outcome="done",queue="q"}`:            1,
			`rmq_messages_total{outcome="failed",queue="q"}`:          1,
			`rmq_messages_total{outcome="dead",queue="q"}`:            1,
			`rmq_events_total{kind="check_unknown"}`:                  1,
			`rmq_rpc_errors_total{code="NOT_FOUND"}`:                  1,
			`rmq_done_seconds_count`:                                  1,
			`rmq_database_up`:                                         1,
		})
		assert.NotContains(t, samples, "rmq_broker_up")
		elapsed := time.Since(began).Seconds()
		assert.InDelta(t, began.Unix(), samples["rmq_scheduler_last_seen_timestamp_seconds"], elapsed+1)
		for _, state := range []string{"ready", "sent"} {
			age := samples[`rmq_oldest_waiting_seconds{queue="q",state="`+state+`"}`]
			assert.True(t, age > 0 && age <= elapsed, "%s: %v s after %v s", state, age, elapsed)
		}

		var events []string
		for line := range strings.Lines(f.Logs()) {
			var entry struct {
				Level, Event string
				MessageID    string `json:"message_id"`
				TraceID      string `json:"trace_id"`
			}
			require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
			if entry.Event != "" {
				events = append(events, entry.Level+" "+entry.Event+" "+entry.MessageID)
				assert.Equal(t, traceID, entry.TraceID)
			}
		}
		assert.Equal(t, []string{"INFO failed dead", "WARN dead dead", "INFO check_unknown in-doubt", "WARN in_doubt in-doubt"}, events)
		assert.NotContains(t, f.Logs(), "private body")
	})
}

func TestGaugesShowWhatIsDownAndKeepTheirLastReading(t *testing.T) {
	t.Parallel()
	database, broker := servertest.NewLink(t, daltest.URL(t, daltest.Postgres)), servertest.NewLink(t, servertest.SharedBroker(t).URL)
	f := harness.Own(t, harness.Config{DB: database.URL, AMQP: []string{broker.URL}, Services: 1})
	service := f.Services[0]
	f.Declare(rmq.Queue{Name: "q", Target: harness.PullTarget})
	f.Send(rmq.Message{Queue: "q"})
	const ready = `rmq_unfinished_messages{queue="q",state="ready"}`
	up := map[string]float64{"rmq_broker_up": 1, "rmq_database_up": 1, ready: 1, "rmq_scheduler_last_seen_timestamp_seconds": 0}
	awaitSamples(t, service, up)

	database.Cut()
	broker.Cut()
	awaitSamples(t, service, map[string]float64{"rmq_broker_up": 0, "rmq_database_up": 0, ready: 1})
	database.Restore()
	broker.Restore()
	awaitSamples(t, service, up)
}

func TestSeriesNeverNameWhatIsNotDeclared(t *testing.T) {
	t.Parallel()
	f := harness.Own(t, harness.Config{Database: daltest.SQLite, Services: 1})
	service := f.Services[0]
	_, err := f.Client.Send(t.Context(), rmq.Message{Queue: "gone-never-declared", Body: []byte("x")})
	require.ErrorIs(t, err, rmq.ErrNotFound)
	f.Declare(rmq.Queue{Name: "gone-deleted"})
	f.Ack(f.Send(rmq.Message{Queue: "gone-deleted"}))
	awaitSamples(t, service, map[string]float64{`rmq_messages_total{outcome="done",queue="gone-deleted"}`: 1})

	harness.Must(t, f.Admin.DeleteQueue, &rmqpb.NameRequest{Token: f.Token, Name: "gone-deleted"})
	eventually(t, func(c *assert.CollectT) { assert.NotContains(c, fmt.Sprint(scrape(c, service)), "gone-") })
}

func TestGaugesShowAnOutboxUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	f := harness.Own(t, harness.Config{Database: daltest.SQLite, Services: 1})
	report := harness.RelayReport(`店"`, spec.RelayWorking, "q")
	report.Backlog.Waiting, report.Backlog.Oldest.Age = 7, time.Hour.Milliseconds()
	id := f.Report(report)
	f.Tables(t).AgeReports(time.Minute)
	labels := `{name="店\"",outbox="` + id + `"`
	samples := awaitSamples(t, f.Services[0], map[string]float64{
		"rmq_reported_outbox_rows" + labels + `,state="waiting"}`:      7,
		"rmq_reported_outbox_rows" + labels + `,state="parked"}`:       1,
		"rmq_reported_outbox_trouble" + labels + `,trouble="silent"}`:  1,
		"rmq_reported_outbox_trouble" + labels + `,trouble="parked"}`:  1,
		"rmq_reported_outbox_trouble" + labels + `,trouble="overdue"}`: 1,
	})
	assert.GreaterOrEqual(t, samples["rmq_reported_outbox_oldest_seconds"+labels+"}"], time.Hour.Seconds())

	harness.Must(t, f.Admin.ForgetOutbox, &adminpb.OutboxRequest{Token: f.Token, Id: id})
	eventually(t, func(c *assert.CollectT) { assert.NotContains(c, fmt.Sprint(scrape(c, f.Services[0])), id) })
}

func TestEveryMetricThatIsNamedIsExportedAndDocumented(t *testing.T) {
	t.Parallel()
	_, etcd := servertest.StartEtcd(t, 1)
	f := harness.Own(t, harness.Config{Broker: harness.UsualBroker, Env: []string{"RMQ_REGISTRY=" + etcd}})
	serve := f.Services[0]
	fillQueues(t, f)
	f.Tables(t).CloneMessage("dead", 10_000) // enough for its count to be capped
	f.Report(harness.RelayReport("shop", spec.RelayWorking, "q"))
	mismatched := rmq.Queue{Name: f.Broker.Queue(nil), Target: rmq.Target{QueueType: rmq.QueueQuorum}}
	f.Until("a queue has a fault", func() bool {
		return len(harness.Must(t, f.Admin.GetOverview, &adminpb.OverviewRequest{Token: f.Token, Queue: f.Declare(mismatched)}).Warnings) > 0
	})
	page, err := http.Get(f.URL() + "/openapi.json")
	require.NoError(t, err)
	require.NoError(t, page.Body.Close())
	conn, err := net.Dial("tcp", serve.RPCAddr)
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write([]byte("\x00\x00\x00\x0e\x80\x01\x00\x01\x00\x00\x00\x01x\x00\x00\x00\x01\x00")) // a call of the unknown method x
	require.NoError(t, err)
	relay := harness.NewProcess(t, harness.Binary(t, "rmq"), "relay", "--outbox", daltest.URL(t, daltest.Postgres), "--token", f.Token, "--service", serve.RPCAddr)
	relay.OpsAddr = servertest.FreeAddr(t)
	relay.Env = []string{"RMQ_OPS_ADDR=" + relay.OpsAddr}
	relay.Start()

	documented := metricNames(projectFile(t, "docs/monitoring.md"))
	named := metricNames(projectFile(t, "deploy/monitoring/alerts.yml") + projectFile(t, "deploy/monitoring/dashboard.json"))
	require.NotEmpty(t, named)
	eventually(t, func(c *assert.CollectT) {
		series := slices.Concat(slices.Collect(maps.Keys(scrape(c, serve))), slices.Collect(maps.Keys(scrape(c, relay))))
		exported := append(metricNames(strings.Join(series, "\n")), "rmq_shard_up") // which rmq-e2e/vitess finds on Vitess
		assert.Subset(c, exported, slices.Concat(named, documented))
		assert.Subset(c, documented, slices.DeleteFunc(exported, func(name string) bool { return !strings.HasPrefix(name, "rmq_") }))
	})
	_, text := serve.Get("/metrics")
	promtool(t, text, "check", "metrics")
}

var metricName = regexp.MustCompile(`\b((?:rmq|process)_[a-z_]+?)(?:_bucket|_count|_sum)?\b`)

func metricNames(text string) (names []string) {
	for _, match := range metricName.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	cmd.Dir, cmd.Stdin = filepath.Join(servertest.Root(), "deploy", "monitoring"), strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestAlertRulesPassTheirTests(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "config", "prometheus.yml")
	promtool(t, "", "test", "rules", "alerts_test.yml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(projectFile(t, "deploy/monitoring/alerts.yml"), -1) {
		assert.Contains(t, projectFile(t, "deploy/monitoring/alerts_test.yml"), "alertname: "+alert[1]+"\n")
		assert.Contains(t, projectFile(t, "docs/monitoring.md"), "`"+alert[1]+"`")
	}
}

func TestDashboardQueriesAreValid(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(projectFile(t, "deploy/monitoring/dashboard.json")), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	rules := "groups:\n- name: dashboard\n  rules:\n"
	variables := strings.NewReplacer("$__rate_interval", "1m", "$job", ".*", "$queue", ".*")
	for i, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: panel_%d_%d, expr: %q}\n", i, j, variables.Replace(target.Expr))
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yml")
	require.NoError(t, os.WriteFile(path, []byte(rules), 0o600))
	promtool(t, "", "check", "rules", path)
}
