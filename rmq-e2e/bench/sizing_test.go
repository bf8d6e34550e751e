package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// logPosition counts the bytes that a server has logged. SQLite reuses its log, and keeps no such count.
var logPosition = map[daltest.Kind]string{
	daltest.Postgres: "SELECT pg_current_wal_lsn() - '0/0'",
	daltest.MySQL:    "SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'Innodb_lsn_current'",
	daltest.SQLite:   "SELECT 0",
}

var diskBytes = map[daltest.Kind]string{
	daltest.Postgres: "SELECT pg_database_size(current_database())",
	daltest.MySQL:    "SELECT SUM(allocated_size) FROM information_schema.innodb_sys_tablespaces WHERE name LIKE CONCAT(DATABASE(), '/%')",
	daltest.SQLite:   "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
}

// BenchmarkSizing measures what a message costs over its whole life, from the pre-send to the purge.
func BenchmarkSizing(b *testing.B) {
	onEachDatabase(b, func(b *testing.B, kind daltest.Kind, prefix string) {
		f := newFixture(b, harness.Config{Database: kind, Env: []string{"RMQ_PURGE_EVERY=1s"}})
		for _, rate := range []float64{100, 5000} {
			name, logged := fmt.Sprint(prefix, rate, "_a_second_"), f.number(logPosition[kind])
			measured := f.wholeLife(rate)
			figure(name+"rmq_cpu_us", measured.CPU.RMQ, 0)
			figure(name+"database_cpu_us", measured.CPU.Database, 0)
			figure(name+"broker_cpu_us", measured.CPU.Broker, 0)
			figure(name+"log_bytes", (f.number(logPosition[kind])-logged)/float64(measured.Messages), 0)
			figure(name+"p99_ms", measured.P99, 0)
		}
		f.Services[0].Stop()
		for _, size := range []int{smallBody, 4096} {
			const count = 100_000
			f := newFixture(b, harness.Config{Database: kind})
			queue, before, logged := f.Declare(rmq.Queue{Target: harness.PullTarget}), f.number(diskBytes[kind]), f.number(logPosition[kind])
			f.fill(count, func(int) []rmq.Op { return finished(rmq.Message{Queue: queue, Key: randomKey(), Body: payload(size)}) })
			figure(fmt.Sprint(prefix, "disk_bytes_with_a_body_of_", size), (f.number(diskBytes[kind])-before)/count, 0)
			figure(fmt.Sprint(prefix, "log_bytes_to_store_a_body_of_", size), (f.number(logPosition[kind])-logged)/count, 0)
			f.Services[0].Stop()
		}
	})
}

// wholeLife sends at a rate, and counts until the last message is purged and the database is tidy.
func (f *fixture) wholeLife(rate float64) sample {
	queues, t := []string{f.Declare(rmq.Queue{Retention: rmq.Duration(time.Second)})}, newTally(f.b)
	defer f.consume(t, work{}, queues)()
	require.NoError(f.b, t.callAt(rate, 4**period, func() error {
		_, err := f.twoPhase(f.b.Context(), rmq.Message{Queue: queues[0], Key: randomKey(), Body: payload(smallBody)})
		return err
	}))
	return t.finish(func() {
		f.awaitDone(queues)
		for f.number("SELECT COUNT(*) FROM (SELECT 1 FROM rmq_records LIMIT 1) one") > 0 {
			time.Sleep(250 * time.Millisecond)
		}
		f.tidy()
	})
}
