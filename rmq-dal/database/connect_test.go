package database

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheStoreRaisesSynchronousCommitAndNeverLowersIt(t *testing.T) {
	t.Parallel()
	for set, want := range map[string]string{"off": "on", "local": "on", "remote_apply": "remote_apply"} {
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			url := os.Getenv("RMQ_TEST_POSTGRES")
			require.NotEmpty(t, url, "RMQ_TEST_POSTGRES is not set: run make test")
			if !strings.Contains(url, "?") {
				url += "?application_name=rmq"
			}
			db := &DB{Dialect: postgres{}}
			require.NoError(t, db.connect(t.Context(), Config{URL: url + "&options=-c%20synchronous_commit%3D" + set}))
			defer db.Close()
			var got string
			require.NoError(t, db.Writes.QueryRowContext(t.Context(), "SHOW synchronous_commit").Scan(&got))
			require.Equal(t, want, got)
		})
	}
}
