package chaos_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// The kinds of process.
const (
	service   = "service"
	scheduler = "scheduler"
	relay     = "relay"
	producer  = "producer"
	consumer  = "consumer"
)

// The kinds of link. On single servers, every connection between two processes goes through one.
const (
	serviceToDatabase  = "service-database"
	serviceToBroker    = "service-broker"
	callerToService    = "caller-service"
	producerToDatabase = "producer-database"
	consumerToDatabase = "consumer-database"
	consumerToBroker   = "consumer-broker"
	checkToProducer    = "check-producer"
)

// cluster is all that takes part in a run.
type cluster struct {
	// The fixture's clients reach the services without a link.
	*harness.Fixture
	t         *testing.T
	processes map[string][]*harness.Process
	records   *records
	orders    string
	// deal returns each kind of fault once.
	deal func(*rand.Rand) []fault

	// A run has either single servers with links to them, or replicated ones.
	database, broker *servertest.Private
	links            map[string][]*servertest.Link
	*replicated
	// vitess, if set, has RMQ's tables in place of the database server.
	vitess *servertest.Vitess

	// crashes counts those that a message caused.
	crashes int
	// stopURLs end the producers' work.
	stopURLs []string
	// lostCommits counts the COMMITs whose reply was cut off, and commitFaults the faults that tried to.
	lostCommits, commitFaults int64
}

func newCluster(t *testing.T) *cluster {
	return &cluster{t: t, processes: map[string][]*harness.Process{}, links: map[string][]*servertest.Link{}, orders: t.TempDir()}
}

// startSingle starts two of each kind of process, with a database server and a broker of their own.
// On SQLite it starts one rmq serve. There and on Vitess, the server holds only the clients' database.
func startSingle(t *testing.T, kind daltest.Kind, seed uint64) *cluster {
	c := newCluster(t)
	c.deal = c.dealFaults
	config, server := harness.Config{Race: true}.Replicated(kind), kind
	if kind == daltest.SQLite || kind == daltest.Vitess {
		server = daltest.Postgres
	}
	c.database, c.broker = servertest.NewPrivate(t, string(server)), servertest.NewPrivate(t, "rabbitmq")
	c.database.Start()
	c.broker.Start()
	if kind == daltest.Vitess {
		c.vitess, c.deal = new(servertest.StartVitess(t)), c.dealWithVitess
		config.DB = c.vitess.URL
	} else if kind != daltest.SQLite {
		config.DB = c.database.URL
	}
	clientsDB := daltest.URLOn(t, c.database.URL)
	c.records = newRecords(t, clientsDB)

	system := harness.New(t, config)
	var addrs []string
	for _, p := range system.Services {
		p.Env = append(p.Env, "RMQ_AMQP="+c.link(serviceToBroker, c.broker.URL))
		if kind != daltest.SQLite {
			p.Env = append(p.Env, "RMQ_DB="+c.link(serviceToDatabase, config.DB))
		}
		addrs = append(addrs, strings.TrimPrefix(c.link(callerToService, "tcp://"+p.RPCAddr), "tcp://"))
		c.start(service, p)
	}
	for _, p := range system.Schedulers[:config.Schedulers] {
		p.Env = append(p.Env, "RMQ_SERVICE="+strings.Join(addrs, ","))
		c.start(scheduler, p)
	}
	c.Fixture = system.Fixture(t)
	c.declare()

	for i := range uint64(2) {
		sender := role{Addrs: addrs, Listen: servertest.FreeAddr(t), Pace: pace, Seed: 2*seed + i}
		if kind == daltest.Vitess { // whose atomic commits keep each worker waiting longer
			sender.Workers, sender.CheckAfter = 8*workers, 5*time.Second
		}
		sender.DB, sender.CheckURL = c.link(producerToDatabase, clientsDB), c.link(checkToProducer, "http://"+sender.Listen)
		c.startClient(producer, sender)
		c.startClient(consumer, role{Addrs: addrs, DB: c.link(consumerToDatabase, clientsDB), AMQP: []string{c.link(consumerToBroker, c.broker.URL)}})
	}
	return c
}

func (c *cluster) startClient(kind string, r role) {
	r.Name, r.Token, r.Journal, r.Orders = fmt.Sprint(kind, len(c.processes[kind])), c.Token, c.records.journal.Name(), c.orders
	if kind == producer {
		c.stopURLs = append(c.stopURLs, "http://"+r.Listen+"/stop")
	}
	c.start(kind, harness.NewWorker(c.t, roleVariable, r))
}

func (c *cluster) link(kind, url string) string {
	link := servertest.NewLink(c.t, url)
	c.links[kind] = append(c.links[kind], link)
	return link.URL
}

func (c *cluster) start(kind string, p *harness.Process) {
	c.processes[kind] = append(c.processes[kind], p)
	p.Start()
}

// declare gives the queues short waits, so that resends and the purge take part in the run.
func (c *cluster) declare() {
	const second = rmq.Duration(time.Second)
	for _, name := range allQueues() {
		q := rmq.Queue{
			Name: name, Ordered: name == ordered,
			Resend: slices.Repeat([]rmq.Duration{second / 2}, 100), AckTimeout: 5 * second, Retention: 30 * second,
		}
		if name == pulled {
			q.Target.Kind = rmq.TargetPull
		}
		c.Declare(q)
	}
	c.Declare(rmq.Queue{Name: poisoned, Resend: []rmq.Duration{}, AckTimeout: 2 * second})
	c.DeclareTopic(harness.Fanout(fanOut, fanLeft, fanRight))
}

// awaitCommitted waits for the producers, for as long as they make progress.
func (c *cluster) awaitCommitted(want int) {
	require.Zero(c.t, awaitZero(func() int { return max(0, want-c.records.count(committed)) }), "the producers are stuck")
}

// settle stops the producers, and waits until RMQ has nothing left to do, so that no effect can come
// after the check. It returns the messages that are stuck, and when only those of hung handlers were left.
func (c *cluster) settle() (stuck []string, settled time.Time) {
	for _, url := range c.stopURLs {
		require.Eventually(c.t, func() bool {
			response, err := (&http.Client{Timeout: harness.Timeout}).Get(url)
			return err == nil && response.Body.Close() == nil
		}, harness.Timeout, harness.Poll, "a producer does not finish its transactions")
	}
	// A hung handler would last until its timeout of ten minutes. All other work must finish beside it.
	require.NoError(c.t, os.RemoveAll(c.orders))
	tables := c.Tables(c.t)
	c.awaitUnfinished(tables, c.records.count(hung))
	settled = time.Now()
	for _, p := range c.processes[consumer] {
		p.Crash()
	}
	return c.awaitUnfinished(tables, 0), settled
}

// awaitUnfinished waits until no more than some messages are unfinished, and returns those that are.
func (c *cluster) awaitUnfinished(tables *harness.Tables, allowed int) (stuck []string) {
	awaitZero(func() int {
		stuck = tables.Unfinished(poisoned, probes)
		return max(0, len(stuck)-allowed)
	})
	return stuck
}

// awaitZero returns 0 once left does, or what is left when that has not fallen for a long time.
func awaitZero(left func() int) int {
	least, since := left(), time.Now()
	for least > 0 && time.Since(since) < harness.Timeout {
		time.Sleep(10 * harness.Poll)
		if now := left(); now < least {
			least, since = now, time.Now()
		}
	}
	return least
}
