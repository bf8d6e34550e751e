package dal_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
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

func TestStartFinishesAMigrationThatACrashCutShort(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q", Ordered: true})
		db := daltest.Connect(t, r.url)
		statements := []string{"DELETE FROM rmq_migrations", "DROP TABLE rmq_lines"}
		if strings.HasPrefix(r.url, "sqlite:") { // it cannot keep a part of a migration
			statements = append(statements, "ALTER TABLE rmq_messages DROP COLUMN holder", "ALTER TABLE rmq_messages DROP COLUMN seq",
				"ALTER TABLE rmq_accounts DROP COLUMN revision")
		}
		for _, statement := range statements {
			_, err := db.ExecContext(t.Context(), statement)
			require.NoError(t, err)
		}
		require.Equal(t, spec.Ready, r.another().must(keyedOp("a", "q", "k")))
	})
}

func TestLaterSchemaIsRefusedOnlyWhenMarkedBreaking(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		db := daltest.Connect(t, r.url)
		for _, statement := range []string{
			"INSERT INTO rmq_migrations VALUES (900, false, 0)", "ALTER TABLE rmq_messages ADD COLUMN later INTEGER NOT NULL DEFAULT 0",
		} {
			_, err := db.ExecContext(t.Context(), statement)
			require.NoError(t, err)
		}
		older := r.another()
		older.declare(spec.Queue{Name: "q"})
		older.must(sendOp("a", "q"))
		require.Equal(t, spec.Done, r.must(op(dal.Ack, "a")))

		_, err := db.ExecContext(t.Context(), "INSERT INTO rmq_migrations VALUES (901, true, 0)")
		require.NoError(t, err)
		_, err = dal.Open(t.Context(), dal.Config{URL: r.url})
		require.ErrorContains(t, err, "schema version 901")
	})
}
