package bench

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// BenchmarkRepair times the commands that prove and repair, on a queue with 1,000,000 messages and a topic with 100,000.
// A job discards all of the former, which leaves as many entries in the audit log.
func BenchmarkRepair(b *testing.B) {
	const rows = 1_000_000
	onEachDatabase(b, func(b *testing.B, kind daltest.Kind, prefix string) {
		f, dir := newFixture(b, harness.Config{Database: kind}), b.TempDir()
		queue, first, second := f.Declare(pulled), f.Declare(pulled), f.Declare(pulled)
		topic := f.DeclareFanout(first)
		id := func(n int) string { return fmt.Sprintf("%08x-order", uint32(n)*2654435761) } // unique, and in no order
		f.fill(rows, func(n int) []rmq.Op {
			ops := []rmq.Op{rmq.SendOp(rmq.Message{ID: id(n), Key: "key-" + id(n), Queue: queue, Body: payload(smallBody)})}
			if n%10 == 0 {
				ops = append(ops, rmq.SendOp(rmq.Message{Topic: topic, Key: "topic-" + id(n), Body: payload(smallBody)}))
			}
			return ops
		})
		f.DeclareTopic(harness.Fanout(topic, second))
		f.tidy()
		for file, start := range map[string]string{"ids": "", "keys": "key-"} {
			var list strings.Builder
			for n := range rows {
				list.WriteString(start + id(n) + "\n")
			}
			require.NoError(b, os.WriteFile(filepath.Join(dir, file), []byte(list.String()), 0o600))
		}

		fmt.Printf("\n%-58s %9s %9s\n", b.Name(), "s", "peak MB")
		command := func(name, line, shows string) {
			cmd := exec.CommandContext(b.Context(), harness.Binary(b, "rmq"), strings.Fields(line)...)
			cmd.Dir, cmd.Env = dir, []string{"RMQ_TOKEN=" + f.Token, "RMQ_SERVICE=" + f.Addrs()[0]}
			var out strings.Builder
			cmd.Stdout, cmd.Stderr = &out, &out
			began := time.Now()
			require.NoError(b, cmd.Start())
			megabytes := peakMemoryAtExit(cmd.Process.Pid)
			require.NoError(b, cmd.Wait(), "%.2000s", &out)
			require.Regexp(b, shows, out.String())
			results.Figures[prefix+name+"_seconds"] = time.Since(began).Seconds()
			fmt.Printf("%-58s %9.1f %9.0f\n", name, time.Since(began).Seconds(), megabytes)
		}
		reconcile := "reconcile --accept on_its_way --queue " + queue
		command("reconcile_ids", reconcile+" --ids ids", "Listed +1000000")
		command("reconcile_keys", reconcile+" --keys keys", "Listed +1000000")
		command("reconcile_ids_and_period", reconcile+" --ids ids --from 1d", "Not listed +0")
		command("balance", reconcile, "Accepted +1000000")
		command("backfill", "topic backfill --yes "+topic+" "+second, "Changed +100000 ")
		command("discard", "message discard --yes --queue "+queue, "Changed +1000000 ")
		job := harness.Must(b, f.Admin.ListJobs, &adminpb.PageRequest{Token: f.Token}).Items[0]
		require.Equal(b, admin.BulkDiscard, job.Action)
		f.tidy()

		var slowest float64
		for _, path := range []string{
			"/audit", "/audit?target=" + id(7), "/audit?queue=" + queue, "/audit?queue=" + queue + "&actor=user:nobody",
			"/audit?queue=" + first + "&action=message.discard", "/audit?queue=" + queue + "&to=2020-01-01T00:00:00Z",
			"/messages?job=" + job.Id, "/messages?job=" + job.Id + "&state=dead", "/messages?job=" + job.Id + "&key=key-" + id(7),
		} {
			var times []float64
			for range 5 {
				times = append(times, timed(b, func() error {
					_, err := f.request(b.Context(), http.DefaultClient, http.MethodGet, "/api/v1"+path, nil)
					return err
				}))
			}
			fmt.Printf("%-58.58s %9.3f\n", path, median(times)/1000)
			slowest = max(slowest, median(times))
		}
		figure(prefix+"slowest_audit_or_job_list_ms", slowest, 200)
		command("undo", "job undo --yes --limit 100000 "+job.Id, "Changed +100000 ")
	})
}

// peakMemoryAtExit watches a child until it ends. Its resource usage would start from this process's own peak.
func peakMemoryAtExit(pid int) (megabytes float64) {
	for process, err := procfs.NewProc(pid); err == nil; time.Sleep(20 * time.Millisecond) {
		status, err := process.NewStatus()
		if err != nil || status.VmHWM == 0 {
			break
		}
		megabytes = float64(status.VmHWM) / 1e6
	}
	return megabytes
}
