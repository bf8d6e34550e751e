// Package harness is the fixture of the end-to-end tests. It runs the real binaries: on free loopback ports, with a
// database of their own, and for no longer than the tests that use them. A test begins with [Own] or [Shared].
// Brokers, private servers and links to break come from package servertest.
package harness

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"testing"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// Config describes a system. The zero value is rmq serve on PostgreSQL with no broker.
type Config struct {
	// Database is the kind of a new, empty database. DB is the URL of one that the test provides.
	Database daltest.Kind
	DB       string
	// Broker picks a RabbitMQ. AMQP lists the URLs of one that the test provides, or of links to one.
	Broker Broker
	AMQP   []string
	// If Services is set, the daemons run as that many separate processes, and not as rmq serve.
	Services, Schedulers, Consoles int
	// Password, if set, is that of the user admin. Token, if set, takes the place of a random bootstrap token.
	Password, Token string
	// Race gives the services and schedulers the race detector if the test has it. That makes them several times
	// slower, so it is for tests of what they do concurrently.
	Race bool
	// Env holds more settings for every process, such as RMQ_LOG_LEVEL=debug.
	Env []string
}

// Broker is a kind of RabbitMQ for a system.
type Broker string

// The kinds of broker.
const (
	// UsualBroker is the one that all tests share.
	UsualBroker Broker = "usual"
	// RabbitMQ4 is a private one of version 4.
	RabbitMQ4 Broker = "rabbitmq4"
)

// Replicated returns the config with two services and two schedulers on that kind of database. SQLite has one rmq serve.
func (c Config) Replicated(kind daltest.Kind) Config {
	if c.Database = kind; kind != daltest.SQLite {
		c.Services, c.Schedulers = 2, 2
	}
	return c
}

// System is a running RMQ. With rmq serve, each list holds the same one process.
type System struct {
	Services, Schedulers, Consoles []*Process
	// Token has every permission. SchedulerToken is the one that separate schedulers use.
	Token, SchedulerToken string
	DB                    string
	AMQP                  []string

	t      testing.TB
	config Config
	// privateBroker is nil unless the system has started a broker of its own.
	privateBroker *servertest.Private
}

// Start returns once every process is ready.
func Start(t testing.TB, config Config) *System {
	t.Helper()
	s := New(t, config)
	for _, p := range s.Processes() {
		if p.RPCAddr != "" {
			p.Launch()
		}
	}
	for _, p := range s.Processes() {
		if p.RPCAddr == "" {
			p.Launch()
		}
		p.AwaitReady()
	}
	return s
}

// New prepares the processes, for a test that changes their settings or starts them itself.
func New(t testing.TB, config Config) *System {
	t.Helper()
	servertest.Admit(t)
	s := &System{t: t, config: config, Token: cmp.Or(config.Token, rand.Text()), SchedulerToken: rand.Text(), DB: config.DB, AMQP: config.AMQP}
	switch config.Broker {
	case UsualBroker:
		s.AMQP = []string{servertest.SharedBroker(t).URL}
	case RabbitMQ4:
		s.privateBroker = servertest.NewRabbitMQ4(t)
		s.privateBroker.Start()
		s.privateBroker.Control("eval", "application:set_env(rabbit, channel_tick_interval, 500).") // how often it looks for timeouts
		s.AMQP = []string{s.privateBroker.URL}
	}
	if s.DB == "" {
		s.DB = daltest.URL(t, cmp.Or(config.Database, daltest.Postgres))
	}
	for range max(config.Services, 1) {
		var p *Process
		if config.Services == 0 {
			p = s.daemon("rmq", "serve")
			s.Schedulers = append(s.Schedulers, p)
			s.addConsole(p)
		} else {
			p = s.daemon("rmq-service")
		}
		p.RPCAddr = servertest.FreeAddr(t)
		p.set("RMQ_RPC_ADDR", p.RPCAddr)
		p.set("RMQ_DB", s.DB)
		p.set("RMQ_AMQP", strings.Join(s.AMQP, ","))
		p.set("RMQ_BOOTSTRAP_TOKEN", s.Token)
		p.set("RMQ_BOOTSTRAP_PASSWORD", config.Password)
		p.set("RMQ_SCHEDULER_TOKEN", s.SchedulerToken)
		s.Services = append(s.Services, p)
	}
	for range config.Schedulers {
		p := s.daemon("rmq-schedule")
		p.set("RMQ_SERVICE", strings.Join(s.Addrs(), ","))
		p.set("RMQ_TOKEN", s.SchedulerToken)
		s.Schedulers = append(s.Schedulers, p)
	}
	for range config.Consoles {
		p := s.daemon("rmq-cms")
		p.set("RMQ_SERVICE", strings.Join(s.Addrs(), ","))
		s.addConsole(p)
	}
	return s
}

// Each runs test in parallel on each kind of database.
func Each(t *testing.T, test func(t *testing.T, kind daltest.Kind)) {
	t.Helper()
	for _, kind := range daltest.Kinds() {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// Addrs returns the services' RPC addresses.
func (s *System) Addrs() (addrs []string) {
	for _, p := range s.Services {
		addrs = append(addrs, p.RPCAddr)
	}
	return addrs
}

// URL returns where the first console and its API are served.
func (s *System) URL() string { return "http://" + s.Consoles[0].HTTPAddr }

// Processes returns each process once, the services first.
func (s *System) Processes() []*Process {
	return slices.Compact(slices.Concat(s.Services, s.Schedulers, s.Consoles))
}

// Logs returns the logs of all processes.
func (s *System) Logs() string {
	var logs strings.Builder
	for _, p := range s.Processes() {
		logs.WriteString(p.Log())
	}
	return logs.String()
}

func (s *System) daemon(name string, args ...string) *Process {
	binary := command(name)
	binary.race = s.config.Race && UnderRace() && name != "rmq-cms"
	p := NewProcess(s.t, binary.path(s.t), args...)
	p.Env, p.OpsAddr = slices.Clone(s.config.Env), servertest.FreeAddr(s.t)
	p.set("RMQ_OPS_ADDR", p.OpsAddr)
	return p
}

func (s *System) addConsole(p *Process) {
	p.HTTPAddr = servertest.FreeAddr(s.t)
	p.set("RMQ_HTTP_ADDR", p.HTTPAddr)
	s.Consoles = append(s.Consoles, p)
}

// set puts a variable first, so that the test's own setting of it wins.
func (p *Process) set(variable, value string) {
	if value != "" {
		p.Env = slices.Insert(p.Env, 0, variable+"="+value)
	}
}
