package dal_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
)

// After a vacuum has found the table empty, all indexes look equally cheap to the planner until the next one.
func TestALookupByIDUsesThePrimaryKeyWhateverTheStatisticsSay(t *testing.T) {
	t.Parallel()
	url := daltest.URL(t, daltest.Postgres)
	store, err := dal.Open(t.Context(), dal.Config{URL: url})
	require.NoError(t, err)
	require.NoError(t, store.Close())
	conn, err := daltest.Connect(t, url).Conn(t.Context())
	require.NoError(t, err)
	defer conn.Close()
	for _, statement := range []string{
		"SET enable_seqscan = off", "SET enable_bitmapscan = off",
		"INSERT INTO rmq_work (id) SELECT n FROM generate_series(1, 100) n", "DELETE FROM rmq_work", "VACUUM (ANALYZE, TRUNCATE false) rmq_work",
	} {
		_, err := conn.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	var plan string
	require.NoError(t, conn.QueryRowContext(t.Context(), "EXPLAIN SELECT reason FROM rmq_work WHERE id IN ('a', 'b')").Scan(&plan))
	require.Contains(t, plan, "rmq_work_pkey")
}

func TestADatabaseThatCannotHoldEveryTextIsRefusedWithTheCure(t *testing.T) {
	t.Parallel()
	_, err := dal.Open(t.Context(), dal.Config{URL: daltest.EncodedURL(t, "LATIN1")})
	require.ErrorContains(t, err, "its encoding is LATIN1")
	require.ErrorContains(t, err, "ENCODING 'UTF8'")
}
