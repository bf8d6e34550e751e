package rmq

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlySmallValuesGoIntoAMySQLStatementAndOnlyAsBytes(t *testing.T) {
	const query = "VALUES (?, ?, ?, ?, ?)"
	text, args := MySQL.inline(query, []any{`'?\`, []byte{0, 0xff}, "", nil, int64(-7)})
	require.Equal(t, "VALUES (X'273f5c', X'00ff', X'', NULL, -7)", text)
	require.Empty(t, args)

	for dialect, last := range map[Dialect]string{MySQL: strings.Repeat("x", maxInline+1), Postgres: "x", SQLite: "x"} {
		text, args = dialect.inline(query, []any{1, 2, 3, 4, last})
		require.Equal(t, query, text)
		require.Len(t, args, 5)
	}
}
