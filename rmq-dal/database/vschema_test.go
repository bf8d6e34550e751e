package database_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

func TestVSchemaShardsEveryTableByAColumnOfItsOwn(t *testing.T) {
	t.Parallel()
	db, err := database.Open(t.Context(), database.Config{URL: daltest.URL(t, daltest.MySQL)})
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	var vschema struct {
		Tables map[string]struct {
			Vindexes []struct{ Column string } `json:"column_vindexes"`
		}
	}
	require.NoError(t, json.Unmarshal([]byte(database.VSchema), &vschema))

	var tables []string
	require.NoError(t, db.Reads.NewRaw("SHOW TABLES").Scan(t.Context(), &tables))
	require.NotEmpty(t, tables)
	for _, table := range tables {
		require.Contains(t, vschema.Tables, table)
		_, err := db.Reads.ExecContext(t.Context(), "SELECT "+vschema.Tables[table].Vindexes[0].Column+" FROM "+table)
		require.NoError(t, err)
	}
}
