package harness

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// Route is a way in which programs find the primary of a Failover.
type Route string

// The routes. Those with PgBouncer are for PostgreSQL.
const (
	// SeveralHosts is a URL that lists both servers.
	SeveralHosts Route = "several_hosts"
	// OneAddress moves to the new primary, and breaks no connection.
	OneAddress Route = "one_address"
	// Pooler is a PgBouncer that is reloaded with the new primary's address.
	Pooler Route = "pooler"
	// PoolerOnOneAddress is a PgBouncer in front of OneAddress, which nobody tells of the move.
	PoolerOnOneAddress Route = "pooler_on_one_address"
)

// Failover is a pair of database servers, and the routes to them.
type Failover struct {
	*servertest.Pair
	// PoolerConfig holds more settings for the poolers of later routes.
	PoolerConfig string

	t testing.TB
	// hosts has each server's own address, in the order of the URL.
	hosts    map[*servertest.Private]*servertest.Address
	order    []string
	floating *servertest.Address
	poolers  []*servertest.Private
	sites    int
}

// StartFailover starts a primary and a standby.
func StartFailover(t testing.TB, kind daltest.Kind) *Failover {
	t.Helper()
	f := &Failover{Pair: servertest.StartPair(t, kind), t: t, hosts: map[*servertest.Private]*servertest.Address{}}
	for _, server := range []*servertest.Private{f.Standby, f.Primary} {
		f.hosts[server] = servertest.NewAddress(t, server.URL)
		f.order = append(f.order, f.hosts[server].URL)
	}
	f.floating = servertest.NewAddress(t, f.Primary.URL)
	return f
}

// Vanish makes the primary's machine fall silent. The standby has all its commits.
func (f *Failover) Vanish() {
	f.hosts[f.Primary].Vanish()
	f.floating.Vanish()
	f.CatchUp()
}

// Reappear lets new connections reach the former primary again.
func (f *Failover) Reappear() { f.hosts[f.Standby].MoveTo(f.Standby.URL) }

// Promote promotes the standby, and leads the routes to it.
func (f *Failover) Promote() {
	f.Pair.Promote()
	f.floating.MoveTo(f.Primary.URL)
	for _, pooler := range f.poolers {
		pooler.LeadTo(f.hosts[f.Primary].URL)
	}
}

func (f *Failover) url(route Route) string {
	switch route {
	case SeveralHosts:
		return servertest.WithHosts(f.t, f.Primary.URL, f.order...)
	case Pooler:
		pooler := servertest.StartPooler(f.t, f.hosts[f.Primary].URL, f.PoolerConfig)
		f.poolers = append(f.poolers, pooler)
		return pooler.URL
	case PoolerOnOneAddress:
		return servertest.StartPooler(f.t, f.floating.URL, f.PoolerConfig).URL
	}
	return f.floating.URL
}

// Site is a service and an rmq relay that reach one database of a Failover by one route. Neither has been started.
type Site struct {
	*Fixture
	Route          Route
	Service, Relay *Process

	failover *Failover
	database string
}

// NewSite creates a database on the primary.
func (f *Failover) NewSite(route Route) *Site {
	f.t.Helper()
	f.sites++
	s := &Site{Route: route, failover: f, database: fmt.Sprint("site", f.sites)}
	_, err := daltest.Connect(f.t, f.Primary.URL).ExecContext(f.t.Context(), "CREATE DATABASE "+s.database)
	require.NoError(f.t, err)
	s.Fixture = New(f.t, Config{DB: s.in(f.url(route)), Services: 1}).Fixture(f.t)
	s.Service, s.Relay = s.Services[0], s.NewRelay(f.t, s.DB)
	return s
}

// in returns a server's URL with the site's database.
func (s *Site) in(serverURL string) string {
	at := strings.LastIndex(serverURL, "/rmq")
	return serverURL[:at+1] + s.database + serverURL[at+len("/rmq"):]
}

// OnPrimary returns the URL of the site's database, straight to the server that is the primary now.
func (s *Site) OnPrimary() string { return s.in(s.failover.Primary.URL) }

// AddRow commits a row to the outbox, as another program would, and returns its message's id.
func (s *Site) AddRow(queue string) string {
	s.Helper()
	id, db := rmq.NewID(), daltest.Connect(s, s.OnPrimary())
	db.SetMaxIdleConns(0)
	_, err := db.ExecContext(s.Context(), "INSERT INTO rmq_outbox (id, queue, body) VALUES ('"+id+"', '"+queue+"', 'x')") //nolint:gosec // the test's own names
	require.NoError(s, err)
	return id
}

// NewRelay prepares rmq relay for the outbox in a database, without starting it.
func (s *System) NewRelay(t testing.TB, outboxURL string) *Process {
	t.Helper()
	p := NewProcess(t, Binary(t, "rmq"), "relay", "--service", s.Addrs()[0])
	p.OpsAddr = servertest.FreeAddr(t)
	p.Env = []string{"RMQ_OUTBOX=" + outboxURL, "RMQ_TOKEN=" + s.Token, "RMQ_OPS_ADDR=" + p.OpsAddr}
	return p
}
