package chaos_test

import (
	"database/sql"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// galera is three nodes, each of which takes writes.
type galera struct {
	t      *testing.T
	nodes  []*servertest.Private
	direct []*sql.DB
}

func startGalera(t *testing.T, _ []*servertest.Private) databaseCluster {
	nodes := servertest.StartGalera(t, 3)
	return &galera{t: t, nodes: nodes, direct: slice.Map(nodes, func(node *servertest.Private) *sql.DB { return connect(t, node.URL) })}
}

func (g *galera) servers() []*servertest.Private   { return g.nodes }
func (g *galera) entrances() []*servertest.Private { return g.nodes }

// primary is the node that has the most connections.
func (g *galera) primary() int {
	connections := slice.Map(g.direct, func(db *sql.DB) int {
		return look(db, "SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'rmq'")
	})
	return slices.Index(connections, slices.Max(connections))
}

func (g *galera) isWhole() bool {
	return !slices.ContainsFunc(g.direct, func(db *sql.DB) bool {
		return look(db, `SELECT COUNT(*) FROM information_schema.global_status
			WHERE (variable_name, variable_value) IN (('wsrep_local_state_comment', 'Synced'), ('wsrep_cluster_size', '3'))`) != 2
	})
}

func (g *galera) losses() []loss {
	after := func(places int) func() *servertest.Private {
		return func() *servertest.Private { return g.nodes[(g.primary()+places)%len(g.nodes)] }
	}
	return slices.Concat(serverLosses("primary", after(0)), serverLosses("standby", after(1)), []loss{{verb: "switch", target: "primary", take: g.drain}})
}

// drain is the planned way off a node. It stays in the cluster, and turns its clients away.
func (g *galera) drain() (restore func()) {
	conn, err := g.direct[g.primary()].Conn(g.t.Context())
	require.NoError(g.t, err)
	reject := func(what string) {
		_, err := conn.ExecContext(g.t.Context(), "SET GLOBAL wsrep_reject_queries = "+what)
		require.NoError(g.t, err)
	}
	reject("'ALL'")
	return func() {
		reject("'NONE'")
		require.NoError(g.t, conn.Close())
	}
}
