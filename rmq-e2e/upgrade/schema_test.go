package upgrade

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
)

// schemaQueries describe a database, a line for each column, index, constraint, table option and function.
var schemaQueries = map[daltest.Kind][]string{
	daltest.Postgres: {
		`SELECT concat_ws(' ', table_name, rank() OVER (PARTITION BY table_name ORDER BY ordinal_position),
			column_name, data_type, collation_name, is_nullable, column_default) FROM information_schema.columns WHERE table_schema = 'public'`,
		`SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'`,
		`SELECT concat_ws(' ', conrelid::regclass, pg_get_constraintdef(oid)) FROM pg_constraint WHERE connamespace = 'public'::regnamespace`,
		`SELECT concat_ws(' ', relname, relkind, relpersistence, reloptions) FROM pg_class WHERE relnamespace = 'public'::regnamespace`,
		`SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'public'::regnamespace`,
	},
	daltest.MySQL: {
		`SELECT CONCAT_WS(' ', table_name, ordinal_position, column_name, column_type, collation_name, is_nullable, column_default, extra)
			FROM information_schema.columns WHERE table_schema = DATABASE()`,
		`SELECT CONCAT_WS(' ', table_name, index_name, non_unique, seq_in_index, column_name, sub_part)
			FROM information_schema.statistics WHERE table_schema = DATABASE()`,
		`SELECT CONCAT_WS(' ', table_name, engine, row_format) FROM information_schema.tables WHERE table_schema = DATABASE()`,
	},
	daltest.SQLite: {
		`SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL`,
	},
}

// layout drops what SQLite keeps of a statement's line breaks.
var layout = strings.NewReplacer("( ", "(", " )", ")", " ,", ",")

func schemaOf(t testing.TB, kind daltest.Kind, url string) (lines []string) {
	t.Helper()
	db := daltest.Connect(t, url)
	for _, query := range schemaQueries[kind] {
		rows, err := db.QueryContext(t.Context(), query)
		require.NoError(t, err)
		for rows.Next() {
			var line string
			require.NoError(t, rows.Scan(&line))
			lines = append(lines, layout.Replace(strings.Join(strings.Fields(line), " ")))
		}
		require.NoError(t, rows.Err())
	}
	require.NotEmpty(t, lines)
	slices.Sort(lines)
	return lines
}
