package dal_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/lists"
	"github.com/reliable-message/rmq/rmq-dal/migrations"
)

func TestConcurrentFirstStartsAllSucceed(t *testing.T) {
	t.Parallel()
	daltest.Each(t, func(t *testing.T, url string) {
		var starts sync.WaitGroup
		for range 5 {
			starts.Go(func() {
				if store, err := dal.Open(t.Context(), dal.Config{URL: url}); assert.NoError(t, err) {
					assert.NoError(t, store.Close())
				}
			})
		}
		starts.Wait()
	})
}

// format1 makes the released schema, with count messages of which every third is done.
func format1(t *testing.T, url string, count int) *sql.DB {
	t.Helper()
	db := daltest.Connect(t, url)
	statements := slices.Concat(statementsOf(t, url, 0), statementsOf(t, url, 1), []string{"INSERT INTO rmq_migrations VALUES (1, false, 0)"})
	var rows []string
	for n := range count {
		state, step := []string{"done", "ready", "ready"}[n%3], []dal.Step{dal.StepPurge, dal.StepDeliver, dal.StepDeliver}[n%3]
		rows = append(rows, fmt.Sprintf("('m%d', 1, 1, 1, 0, 1, 1, 0, 0, 0, %d, 0, 0, 0, 1, '%s', 'q', 'q', '', '', '', '', '', '', '', '', '', '', NULL, NULL, 'x')", n, step, state))
	}
	for chunk := range slices.Chunk(rows, 1000) {
		statements = append(statements, "INSERT INTO rmq_messages VALUES "+strings.Join(chunk, ", "))
	}
	execute(t, db, statements...)
	return db
}

func statementsOf(t *testing.T, url string, version int) []string {
	t.Helper()
	dialect, _, _ := strings.Cut(url, ":")
	statements, err := migrations.Migration{Version: version}.Statements(dialect)
	require.NoError(t, err)
	return statements
}

func execute(t *testing.T, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
}

// interrupter ends a start when it logs its progress, which it does before it copies its first batch.
type interrupter struct {
	slog.Handler
	interrupt func()
}

func (interrupter) Enabled(context.Context, slog.Level) bool { return true }

func (i interrupter) Handle(context.Context, slog.Record) error {
	i.interrupt()
	return nil
}

func TestMigrationGoesOnWhereItWasCutShort(t *testing.T) {
	t.Parallel()
	daltest.EachOf(t, daltest.Unsharded(), func(t *testing.T, url string) {
		const count = 5100 // more than a batch
		db := format1(t, url, count)
		if strings.HasPrefix(url, "mysql:") { // only MySQL can keep the statements of a migration without its entry
			execute(t, db, statementsOf(t, url, 2)...)
		}
		ctx, cancel := context.WithCancel(t.Context())
		_, err := dal.Open(ctx, dal.Config{URL: url, Logger: slog.New(interrupter{interrupt: cancel})})
		require.Error(t, err)

		var starts sync.WaitGroup
		for range 2 {
			starts.Go(func() {
				if store, err := dal.Open(t.Context(), dal.Config{URL: url}); assert.NoError(t, err) {
					assert.NoError(t, store.Close())
				}
			})
		}
		starts.Wait()
		r := openReplica(t, url, newClock())
		for state, want := range map[spec.State]int64{spec.Done: count / 3, spec.Ready: 2 * count / 3} {
			got, err := lists.Of(r.Store).Count(t.Context(), []string{"q"}, []spec.State{state}, lists.Sieve{}, lists.Span{To: r.Now()}, 2*count)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
		require.Equal(t, "x", string(r.row("m5099").Body))
	})
}

func TestReplicaOfFormat1CanNeitherWriteNorSeemReady(t *testing.T) {
	t.Parallel()
	daltest.EachOf(t, daltest.Unsharded(), func(t *testing.T, url string) {
		db := format1(t, url, 1)
		queries := []string{"SELECT version FROM rmq_messages", "SELECT COUNT(*) FROM rmq_jobs",
			"SELECT value FROM rmq_meta WHERE name IN ('catalog_revision', 'directory_version')"}
		for _, query := range queries {
			require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(new(int)))
		}
		openReplica(t, url, newClock())
		for _, query := range queries {
			require.Error(t, db.QueryRowContext(t.Context(), query).Scan(new(int)))
		}
		var breaking bool // which keeps one from starting
		require.NoError(t, db.QueryRowContext(t.Context(), "SELECT breaking FROM rmq_migrations WHERE version = 2").Scan(&breaking))
		require.True(t, breaking)
	})
}

func TestLaterSchemaIsRefusedOnlyWhenMarkedBreaking(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		db := daltest.Connect(t, r.url)
		for _, statement := range []string{
			"INSERT INTO rmq_migrations (version, breaking, applied_at) VALUES (900, false, 0)", "ALTER TABLE rmq_new_work ADD COLUMN later INTEGER NOT NULL DEFAULT 0",
		} {
			_, err := db.ExecContext(t.Context(), statement)
			require.NoError(t, err)
		}
		older := r.another()
		older.declare(spec.Queue{Name: "q"})
		older.must(sendOp("a", "q"))
		require.Equal(t, spec.Done, r.must(op(dal.Ack, "a")))

		_, err := db.ExecContext(t.Context(), "INSERT INTO rmq_migrations (version, breaking, applied_at) VALUES (901, true, 0)")
		require.NoError(t, err)
		_, err = dal.Open(t.Context(), dal.Config{URL: r.url})
		require.ErrorContains(t, err, "schema version 901")
	})
}
