package audit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

func TestThePurgeTakesOldEntriesOfBothKindsAndNoOthers(t *testing.T) {
	daltest.Each(t, func(t *testing.T, url string) {
		db, err := database.Open(t.Context(), database.Config{URL: url})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, db.Close()) })
		now := time.Now().UnixMilli()
		entries := func(old int) (all []audit.Entry) {
			for range old {
				all = append(all, audit.NewEntry(now-1, "user:a", audit.BulkAction, "old", ""))
			}
			return append(all, audit.NewEntry(now, "user:a", audit.BulkAction, "new", ""))
		}
		single, bulk := entries(1), entries(1001)
		require.NoError(t, audit.Insert(t.Context(), db.Writes, single...))
		_, err = db.Writes.NewInsert().Model(&bulk).ModelTableExpr("rmq_audit_bulk").Exec(t.Context())
		require.NoError(t, err)

		log := audit.New(db)
		require.NoError(t, log.Purge(t.Context(), now))
		left, err := log.List(t.Context(), audit.Query{WithBulk: true, Limit: 10})
		require.NoError(t, err)
		require.Equal(t, []audit.Entry{bulk[1001], single[1]}, left)
	})
}
