package chaos_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

const (
	// clientsDatabase lies beside RMQ's own, so that the helpers go through the same failovers.
	clientsDatabase = "shop"
	// clusterPace leaves a small machine the time to run some twenty programs.
	clusterPace = 8 * pace
	// All pools together fit the 100 clients that a stock PgBouncer takes.
	servicePoolSize, clientPoolSize = 12, 8
	// lookTimeout ends a look at a node that may be frozen.
	lookTimeout = 2 * time.Second
)

// replicated is three nodes of each kind of server.
type replicated struct {
	store         databaseCluster
	brokers, etcd []*servertest.Private
	// direct reaches the clients' database on each of the store's nodes, with none of RMQ's code.
	direct []*sql.DB
	// absent is the process that is lost at present, if any.
	absent  *harness.Process
	outages []*outage
	// awaitedUntil is when the test last waited for all effects.
	awaitedUntil time.Time
}

// databaseCluster is Patroni or Galera.
type databaseCluster interface {
	// servers hold the data, and entrances are what clients connect to.
	servers() []*servertest.Private
	entrances() []*servertest.Private
	// primary is the index of the server that takes RMQ's writes.
	primary() int
	// isWhole reports whether the cluster could lose any node now.
	isWhole() bool
	losses() []loss
}

// startReplicated starts three services, two schedulers, two relays, two barrier producers, an outbox producer and two consumers.
// They find the services through etcd, and each has all hosts of the database and of the broker.
func startReplicated(t *testing.T, startStore func(*testing.T, []*servertest.Private) databaseCluster, seed uint64) *cluster {
	c := newCluster(t)
	c.replicated, c.deal = &replicated{}, c.dealLosses
	var registry string
	c.etcd, registry = servertest.StartEtcd(t, 3)
	c.store = startStore(t, c.etcd)
	// RabbitMQ goes on delivering to the consumers of a frozen node for this many seconds. Its default is 60.
	c.brokers = servertest.StartRabbitMQ4Cluster(t, 3, "net_ticktime = 10")
	t.Cleanup(c.showServerLogs)
	c.createClientsDatabase()

	amqp := urlsOf(c.brokers)
	rmqDB := servertest.WithHosts(t, c.store.entrances()[0].URL, urlsOf(c.store.entrances())...)
	clientsDB := clientsURL(rmqDB)
	discovery := []string{"RMQ_SERVICE=", "RMQ_REGISTRY=" + registry}
	system := harness.New(t, harness.Config{DB: rmqDB, Services: 3, Schedulers: 2, Env: discovery})
	for i, p := range system.Services {
		p.Env = append(p.Env, "RMQ_AMQP="+strings.Join(startingAt(amqp, i), ","), fmt.Sprint("RMQ_DB_POOL_SIZE=", servicePoolSize))
		c.start(service, p)
	}
	for _, p := range system.Schedulers {
		c.start(scheduler, p)
	}
	c.Fixture = system.Fixture(t)
	c.declare()
	c.Declare(rmq.Queue{Name: probes, Target: rmq.Target{Kind: rmq.TargetPull}})

	for i := range 2 {
		p := system.NewRelay(t, clientsDB)
		p.Args, p.Env = []string{"relay"}, append(p.Env, discovery...)
		c.start(relay, p)
		c.startClient(consumer, role{Registry: registry, DB: clientsDB, AMQP: startingAt(amqp, i)})
	}
	for i := range uint64(3) {
		sender := role{Registry: registry, DB: clientsDB, Listen: servertest.FreeAddr(t), Pace: clusterPace, Seed: 3*seed + i}
		if i < 2 {
			sender.CheckURL = "http://" + sender.Listen
		}
		c.startClient(producer, sender)
	}
	c.awaitWhole()
	return c
}

func (c *cluster) showServerLogs() {
	for _, server := range slices.Concat(c.store.servers(), c.brokers) {
		if log := server.Log(); c.t.Failed() {
			c.t.Logf("the log of %s ends:\n%s", server.Name(), log[max(0, len(log)-4<<10):])
		}
	}
}

func (c *cluster) createClientsDatabase() {
	harness.Until(c.t, "the database cluster has formed", c.store.isWhole)
	for _, server := range c.store.servers() {
		c.direct = append(c.direct, connect(c.t, clientsURL(server.URL)))
	}
	primary := c.store.primary()
	url := c.store.servers()[primary].URL
	_, err := connect(c.t, url).ExecContext(c.t.Context(), "CREATE DATABASE "+clientsDatabase)
	require.NoError(c.t, err)
	_, err = c.direct[primary].ExecContext(c.t.Context(), "CREATE TABLE probes (id SERIAL PRIMARY KEY, node INT)")
	require.NoError(c.t, err)
	c.records = newRecords(c.t, clientsURL(url))
}

// clientsURL turns the URL of RMQ's database into that of the clients'.
func clientsURL(url string) string {
	last := strings.LastIndex(url, "/rmq")
	return url[:last] + "/" + clientsDatabase + url[last+len("/rmq"):]
}

func urlsOf(nodes []*servertest.Private) []string {
	return slice.Map(nodes, func(node *servertest.Private) string { return node.URL })
}

// startingAt rotates the URLs, so that each node gets connections.
func startingAt(urls []string, first int) []string { return slices.Concat(urls[first:], urls[:first]) }

// readFrom has the test read the clients' tables and RMQ's on one of the store's servers.
func (c *cluster) readFrom(server int) {
	c.records.db, c.DB = c.direct[server], c.store.servers()[server].URL
}

// awaitWhole returns once every node is back in its place, but for the brokers, which are costly to ask.
func (c *cluster) awaitWhole() {
	c.Until("the database cluster is whole", c.store.isWhole)
	c.readFrom(c.store.primary())
	for _, node := range c.etcd {
		c.Until(node.Name()+" is healthy", func() bool { return bytes.Contains(get(etcdHTTP(node)+"/health"), []byte(`"true"`)) })
	}
	for _, p := range slices.Concat(c.processes[service], c.processes[scheduler], c.processes[relay]) {
		p.AwaitReady()
	}
	for _, p := range c.processes[service] {
		c.Until(p.String()+" is registered", func() bool { return bytes.Contains(get("http://"+p.OpsAddr+"/metrics"), []byte("\nrmq_registered 1")) })
	}
}

func etcdHTTP(node *servertest.Private) string {
	return strings.Replace(node.URL, "etcd://", "http://", 1)
}

// get returns the body of a page, or nothing.
func get(url string) []byte {
	response, err := (&http.Client{Timeout: lookTimeout}).Get(url)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // the caller looks again
	return body
}

// look returns the number that a query selects, or -1 if the server gives none.
func look(db *sql.DB, query string) (n int) {
	ctx, cancel := context.WithTimeout(context.Background(), lookTimeout)
	defer cancel()
	if db.QueryRowContext(ctx, query).Scan(&n) != nil {
		return -1
	}
	return n
}

// connect has no idle connections, because each server restarts.
func connect(t *testing.T, url string) *sql.DB {
	db := daltest.Connect(t, url)
	db.SetMaxIdleConns(0)
	return db
}
