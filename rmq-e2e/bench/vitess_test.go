package bench

import (
	"database/sql"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// BenchmarkVitess runs one busy queue on 1, 2 and 4 shards. The shards share the machine, so it is the counts of rows that show how the work divides.
func BenchmarkVitess(b *testing.B) {
	var cases []contender
	var keyspaces []keyspace
	for _, shards := range []string{"-", "-80,80-", "-40,40-80,80-c0,c0-"} {
		vitess := servertest.StartVitess(b, "SHARDS="+shards)
		k := keyspace{newFixture(b, harness.Config{DB: vitess.URL}), slice.Map(vitess.Shards(), func(shard string) *sql.DB {
			primary, _ := vitess.Tablets(shard)
			return daltest.Connect(b, primary.MySQL.URL)
		})}
		keyspaces, cases = append(keyspaces, k), append(cases, k.contender(k.name(), work{}))
	}
	for name, queue := range map[string]rmq.Queue{"rabbitmq": {}, "pull": pulled} {
		onOne := keyspaces[0].countRows(name, queue, 0)
		for _, k := range keyspaces[1:] {
			figure(fmt.Sprintf("vitess_%s_%s_rows_vs_1_shards", name, k.name()), k.countRows(name, queue, map[int]float64{4: 0.3}[len(k.primaries)])/onOne, 1.5)
		}
	}
	four := keyspaces[2]
	s := interleave(b, 3, append(cases,
		four.contender("4_shards_fan_out", work{queues: 4, fanOut: true}),
		four.contender("4_shards_ordered", work{queue: rmq.Queue{Ordered: true}, keyed: true}))...)
	s.ratio("vitess_2_shards_vs_1", "2_shards", "1_shards", 0)
	s.ratio("vitess_4_shards_vs_1", "4_shards", "1_shards", 0)
}

type keyspace struct {
	*fixture
	primaries []*sql.DB
}

func (k keyspace) name() string { return fmt.Sprint(len(k.primaries), "_shards") }

// countRows returns the rows that all shards read and write for a message, up to its purge. Vitess's own are among them.
func (k keyspace) countRows(name string, queue rmq.Queue, largestShare float64) float64 {
	queue.Retention = rmq.Duration(time.Second)
	c := k.contender(name, work{queue: queue, period: 2 * *period})
	readBefore, writtenBefore := k.rows()
	messages := float64(c.round(k.b).Messages)
	await(k.b, "the purge", func() bool {
		time.Sleep(100 * time.Millisecond)
		return len(harness.Column(k.b, k.db, "SELECT id FROM rmq_finished LIMIT 1")) == 0
	})
	read, written := k.rows()
	var allRead, allWritten float64
	for i := range written {
		written[i] -= writtenBefore[i]
		allRead, allWritten = allRead+read[i]-readBefore[i], allWritten+written[i]
	}
	prefix := fmt.Sprintf("vitess_%s_%s_", name, k.name())
	figure(prefix+"rows_read", allRead/messages, 0)
	figure(prefix+"rows_written", allWritten/messages, 0)
	figure(prefix+"largest_share_of_writes", slices.Max(written)/allWritten, largestShare)
	return (allRead + allWritten) / messages
}

// rows returns InnoDB's counts on each primary.
func (k keyspace) rows() (read, written []float64) {
	sum := func(names string) []float64 {
		return slice.Map(k.primaries, func(db *sql.DB) (n float64) {
			query := "SELECT SUM(variable_value) FROM performance_schema.global_status WHERE variable_name IN (" + names + ")"
			require.NoError(k.b, db.QueryRowContext(k.b.Context(), query).Scan(&n))
			return n
		})
	}
	return sum("'Innodb_rows_read'"), sum("'Innodb_rows_inserted', 'Innodb_rows_updated', 'Innodb_rows_deleted'")
}
