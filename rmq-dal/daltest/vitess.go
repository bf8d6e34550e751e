package daltest

import (
	"database/sql"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

const vitessVariable = "RMQ_TEST_VITESS"

// emptyKeyspace empties the one keyspace that there is, so the tests on Vitess run one at a time.
// It leaves the tables migrated, because vtgate takes seconds to follow a change of them.
func emptyKeyspace(tb testing.TB) string {
	tb.Helper()
	url := os.Getenv(vitessVariable)
	shards := Connect(tb, url+"[-]")
	schema := func() string {
		return selectText(tb, shards, "SELECT CONCAT(SUM(CRC32(CONCAT(table_name, column_name)))) FROM information_schema.columns WHERE table_schema = DATABASE()")
	}
	tables := func() string {
		return selectText(tb, shards, "SELECT GROUP_CONCAT(table_name) FROM information_schema.tables WHERE table_schema = DATABASE()")
	}
	execute := func(statement string) (changed int64) {
		result, err := shards.ExecContext(tb.Context(), statement)
		require.NoError(tb, err)
		changed, err = result.RowsAffected()
		require.NoError(tb, err)
		return changed
	}
	// The checksum of a good schema lies in a row of its own, where the next test finds it.
	if tables() == "" || schema() != selectText(tb, Connect(tb, url+"[00]"), "SELECT MAX(value) FROM rmq_meta WHERE name = 'test_schema'") {
		execute("DROP TABLE IF EXISTS " + strings.TrimSuffix("rmq_none,"+tables(), ","))
		require.Eventually(tb, func() bool {
			_, err := Connect(tb, url).ExecContext(tb.Context(), "VEXPLAIN PLAN SELECT r.no_column FROM rmq_records r JOIN rmq_fences f ON f.place = 0")
			return err == nil
		}, time.Minute, 100*time.Millisecond, "vtgate does not forget the tables")
		db, err := database.Open(tb.Context(), database.Config{URL: url})
		require.NoError(tb, err)
		_, err = db.Exec(tb.Context(), "INSERT INTO rmq_meta (name, value) VALUES ('test_schema', ?)", schema())
		require.NoError(tb, err)
		require.NoError(tb, db.Close())
	}
	for table := range strings.SplitSeq(tables(), ",") {
		switch table {
		case "rmq_migrations":
		case "rmq_meta", "rmq_fences":
			execute("UPDATE " + table + " SET value = 0 WHERE name <> 'test_schema'")
		default:
			for more := true; more; {
				more = execute("DELETE FROM "+table+" LIMIT 5000") > 0
			}
		}
	}
	return url
}

func selectText(tb testing.TB, db *sql.DB, query string) string {
	tb.Helper()
	var text sql.NullString
	require.NoError(tb, db.QueryRowContext(tb.Context(), query).Scan(&text))
	return text.String
}
