package chaos_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// The roles, as Patroni names them.
const (
	leader      = "leader"
	syncStandby = "sync_standby"
	replica     = "replica"
)

// cutOffFor outlasts the timeouts of the service and of the clients, which then cancel their waits for the standby.
const cutOffFor = workTimeout + 2*time.Second

// patroni is three nodes, each with a PgBouncer that leads to its own PostgreSQL.
type patroni struct {
	t              *testing.T
	nodes, poolers []*servertest.Private
	api            string
	direct, pooled []*sql.DB
}

func startPatroni(t *testing.T, etcd []*servertest.Private) databaseCluster {
	p := &patroni{t: t, nodes: servertest.StartPatroni(etcd[0], 3)}
	p.api = "http://127.0.0.1:" + p.nodes[0].Port("api")
	for i, node := range p.nodes {
		pooler := node.Beside(fmt.Sprint("pgbouncer-", i+1))
		pooler.Control("to", node.URL)
		pooler.Start()
		p.poolers, p.direct, p.pooled = append(p.poolers, pooler), append(p.direct, connect(t, node.URL)), append(p.pooled, connect(t, pooler.URL+"&default_query_exec_mode=exec"))
	}
	return p
}

func (p *patroni) servers() []*servertest.Private   { return p.nodes }
func (p *patroni) entrances() []*servertest.Private { return p.poolers }
func (p *patroni) primary() int                     { return p.await(leader) }

// roles returns the index of the running node that has each role.
func (p *patroni) roles() map[string]int {
	var cluster struct {
		Members []struct{ Name, Role, State string }
	}
	roles := map[string]int{}
	if json.Unmarshal(get(p.api+"/cluster"), &cluster) == nil {
		for _, member := range cluster.Members {
			if member.State == "running" || member.State == "streaming" {
				roles[member.Role] = slices.IndexFunc(p.nodes, func(node *servertest.Private) bool { return node.Name() == member.Name })
			}
		}
	}
	return roles
}

func (p *patroni) await(role string) (node int) {
	harness.Until(p.t, "Patroni has a "+role, func() (found bool) {
		node, found = p.roles()[role]
		return found
	})
	return node
}

// poolersAnswer also acts as their supervisor. PgBouncer 1.18 can crash on the cancel requests that a frozen server leaves it with.
func (p *patroni) poolersAnswer() bool {
	for i, pooler := range p.poolers {
		if look(p.pooled[i], "SELECT 1") != 1 {
			pooler.Start() // this does nothing if it runs
			return false
		}
	}
	return true
}

func (p *patroni) isWhole() bool {
	roles := p.roles()
	return len(roles) == len(p.nodes) &&
		look(p.direct[roles[leader]], fmt.Sprintf(`SELECT count(*) FROM pg_stat_replication
			WHERE state = 'streaming' AND (sync_state = 'sync') = (application_name = '%s')`, p.nodes[roles[syncStandby]].Name())) == len(p.nodes)-1 &&
		p.poolersAnswer()
}

func (p *patroni) losses() []loss {
	of := func(servers []*servertest.Private, role string) func() *servertest.Private {
		return func() *servertest.Private { return servers[p.await(role)] }
	}
	// The primary's pooler stays, unless the whole machine goes. Stopping Patroni stops its PostgreSQL, so that is "stop primary".
	deposing := append(slices.DeleteFunc(serverLosses("primary", of(p.nodes, leader)), func(l loss) bool { return l.verb == freeze }),
		loss{verb: freeze, target: "primary", take: func() func() { return p.freezeLeader(p.nodes[p.primary()]) }},
		loss{verb: "switch", target: "primary", take: p.switchOver},
		loss{verb: "isolate", target: "primary", take: p.isolate},
		loss{verb: freeze, target: "machine", take: p.freezeMachine},
		loss{verb: "kill", target: "patroni", take: p.killPatroni},
		loss{verb: freeze, target: "patroni", take: p.freezePatroni})
	for i := range deposing {
		deposing[i].deposes = true
	}
	blocking := serverLosses("pooler", of(p.poolers, leader))
	for i := range blocking {
		blocking[i].blocks = true
	}
	return slices.Concat(deposing, blocking, []loss{{verb: "kill", target: "postgres", take: p.killPostgres}},
		serverLosses("sync-standby", of(p.nodes, syncStandby)), serverLosses("standby", of(p.nodes, replica)),
		serverLosses("standby-pooler", of(p.poolers, syncStandby)))
}

func (p *patroni) switchOver() (restore func()) {
	request := fmt.Sprintf(`{"leader": %q, "candidate": %q}`, p.nodes[p.primary()].Name(), p.nodes[p.await(syncStandby)].Name())
	response, err := (&http.Client{Timeout: harness.Timeout}).Post(p.api+"/switchover", "application/json", strings.NewReader(request))
	require.NoError(p.t, err)
	require.NoError(p.t, response.Body.Close())
	require.Equal(p.t, http.StatusOK, response.StatusCode)
	return func() {}
}

// isolate cuts the primary off from its standbys, and then kills it. A commit whose wait for the standby
// is cancelled meanwhile can be read there, and is lost with it.
func (p *patroni) isolate() (restore func()) {
	node := p.primary()
	for _, sender := range harness.Column(p.t, p.direct[node], "SELECT pid FROM pg_stat_replication") {
		pid, err := strconv.Atoi(sender)
		require.NoError(p.t, err)
		p.signal(pid, syscall.SIGSTOP)
	}
	time.Sleep(cutOffFor)
	p.nodes[node].Kill()
	cancelled := strings.Count(p.nodes[node].Log(), "canceling wait for synchronous replication")
	assert.Positive(p.t, cancelled, "no wait for the standby was cancelled")
	p.t.Logf("%d commits were visible on the primary and on no standby", cancelled)
	return p.nodes[node].Start
}

func (p *patroni) freezeMachine() (thaw func()) {
	node := p.primary()
	thawPooler, thawNode := p.poolers[node].Freeze(), p.freezeLeader(p.nodes[node])
	return func() {
		thawPooler()
		thawNode()
	}
}

// killPatroni leaves its PostgreSQL running with no watchdog to end it. Once another node is promoted,
// that server still calls itself a primary and answers reads, but no commit on it ever returns.
func (p *patroni) killPatroni() (restore func()) {
	node := p.nodes[p.primary()]
	p.signal(node.PID(), syscall.SIGKILL)
	return node.Start
}

func (p *patroni) freezePatroni() (restore func()) {
	node := p.nodes[p.primary()]
	p.signal(node.PID(), syscall.SIGSTOP)
	return p.replacing(node, func() {})
}

func (p *patroni) freezeLeader(node *servertest.Private) (restore func()) {
	return p.replacing(node, node.Freeze())
}

// replacing never lets a former leader's Patroni wake up, and no watchdog would. Version 3.0.2 can then take the leader's key
// back on the strength of its old view, and have the new primary's commits rewound. Its PostgreSQL does wake up.
func (p *patroni) replacing(node *servertest.Private, thaw func()) (restore func()) {
	return func() {
		pid := node.PID()
		p.signal(pid, syscall.SIGKILL)
		harness.Until(p.t, "Patroni has ended", func() bool { return syscall.Kill(pid, 0) != nil })
		thaw()
		node.Start()
	}
}

// killPostgres leaves it to Patroni to start the primary again.
func (p *patroni) killPostgres() (restore func()) {
	p.nodes[p.primary()].Control("crash")
	return func() {}
}

func (p *patroni) signal(pid int, signal syscall.Signal) {
	require.NoError(p.t, syscall.Kill(pid, signal))
}
