package rmq

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Whatever go.mod names, every program that uses the SDK has to download. The nested modules exist to keep these out.
func TestTheSDKRequiresNeitherEtcdNorADriverNorASibling(t *testing.T) {
	requirements, err := os.ReadFile("go.mod")
	require.NoError(t, err)
	assert.NotRegexp(t, `etcd|google\.golang\.org/grpc|jackc/pgx|go-sql-driver|sqlite|reliable-message/rmq/\S+ v`, string(requirements))
}
