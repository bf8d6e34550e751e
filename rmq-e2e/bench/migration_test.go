package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/migrations"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// BenchmarkMigration upgrades 1,000,000 messages of format 1, and kills the service twice on the way.
func BenchmarkMigration(b *testing.B) {
	const rows = 1_000_000
	onEachDatabase(b, func(b *testing.B, kind daltest.Kind, prefix string) {
		f := &fixture{b: b, Fixture: harness.New(b, harness.Config{Database: kind, Services: 1}).Fixture(b)}
		f.db = daltest.Connect(b, f.DB)
		f.fillFormat1(kind, rows)
		// Each row has numbers of its own, so these sums tell whether all have arrived whole.
		const recordSum, statusSum = "SELECT SUM(created_at + size + LENGTH(body) + LENGTH(msg_key)) FROM ", "SELECT SUM(version + attempts + LENGTH(state)) FROM "
		records, statuses := f.number(recordSum+"rmq_messages"), f.number(statusSum+"rmq_messages")

		service, began := f.Services[0], time.Now()
		for _, reached := range []int{rows / 5, rows / 2} {
			service.Launch()
			await(b, "a part of the migration", func() bool {
				time.Sleep(50 * time.Millisecond)
				return f.db.QueryRowContext(b.Context(), fmt.Sprintf("SELECT 1 FROM rmq_records WHERE id = 'm%d'", rows+reached)).Scan(new(int)) == nil
			})
			service.Kill()
			require.Less(b, f.number("SELECT MAX(version) FROM rmq_migrations"), 3.0, "the kill came too late")
		}
		service.Start()
		figure(prefix+"migration_seconds", time.Since(began).Seconds(), 0)
		figure(prefix+"migration_peak_memory_mb", f.peakMemory(), 150)
		require.InDelta(b, records, f.number(recordSum+"rmq_records"), 0)
		require.InDelta(b, statuses, f.number(statusSum+"rmq_work")+f.number(statusSum+"rmq_finished"), 0)
	})
}

// fillFormat1 makes the released schema, with a multiple of 1,000 messages: nine tenths done, and the rest dead.
func (f *fixture) fillFormat1(kind daltest.Kind, rows int) {
	var statements []string
	for version := range 2 {
		part, err := migrations.Migration{Version: version}.Statements(string(kind))
		require.NoError(f.b, err)
		statements = append(statements, part...)
	}
	statements = append(statements, "INSERT INTO rmq_migrations VALUES (1, false, 0)", "CREATE TABLE numbers (n INTEGER)")
	for n := range 1000 {
		statements = append(statements, fmt.Sprintf("INSERT INTO numbers VALUES (%d)", n))
	}
	for first := rows; first < 2*rows; first += 1000 {
		statements = append(statements, fmt.Sprintf(`INSERT INTO rmq_messages SELECT CONCAT('m', i), i, i, i, i, i, i, 0, 0, 1,
			CASE WHEN i %% 10 = 0 THEN 0 ELSE 5 END, 0, i %% 7, 0, %d, CASE WHEN i %% 10 = 0 THEN 'dead' ELSE 'done' END,
			'q', 'q', '', '', CONCAT('order-', i %% 997 * 7919 + i / 1000), '', '', '', '', '', '', '', NULL, NULL, '%s'
			FROM (SELECT n + %d AS i FROM numbers) numbered`, smallBody, payload(smallBody), first))
	}
	for _, statement := range statements {
		_, err := f.db.ExecContext(f.b.Context(), statement)
		require.NoError(f.b, err)
	}
}
