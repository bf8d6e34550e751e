package harness

import (
	"slices"
	"testing"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb/importservice"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb/scheduleservice"
)

// Main runs a package's tests. It lets all the parallel ones begin, so that servertest.Admit alone decides when they go on.
func Main(m *testing.M) {
	servertest.AllowParallel(1000)
	m.Run()
}

// Fixture is one test's view of a system. Its methods act with every permission, and fail the test on any error.
type Fixture struct {
	testing.TB
	*System
	// Client and the generated clients talk to any replica. The generated ones validate nothing; call them through [Must].
	Client   *rmq.Client
	RMQ      rmqservice.Client
	Admin    adminservice.Client
	Schedule scheduleservice.Client
	Imports  importservice.Client
	// Broker is nil if the system has none.
	Broker *servertest.Broker
	// PrivateBroker is nil unless the system has started a broker of its own.
	PrivateBroker *servertest.Private

	replicas []*rmq.Client
}

// Own starts a system for one test, which may stop it, break it, or look at all that it holds.
func Own(t testing.TB, config Config) *Fixture {
	t.Helper()
	return Start(t, config).Fixture(t)
}

// Fixture returns t's view of a system that the test has prepared itself, or that its parent has started.
// The changes apply to the settings of Client and the replicas.
func (s *System) Fixture(t testing.TB, changes ...func(*rmq.Config)) *Fixture {
	t.Helper()
	f := &Fixture{
		TB: t, System: s,
		RMQ: s.Stub(t), Admin: s.AdminStub(t), Schedule: s.ScheduleStub(t), Imports: newStub(t, importservice.NewClient, s.Addrs()),
	}
	f.Client = f.ClientWith(changes...)
	f.replicas = []*rmq.Client{f.Client}
	if len(s.Services) > 1 {
		f.replicas = nil
		for _, service := range s.Services {
			tied := func(config *rmq.Config) { config.Addrs = []string{service.RPCAddr} }
			f.replicas = append(f.replicas, f.ClientWith(append(slices.Clip(changes), tied)...))
		}
	}
	if s.privateBroker != nil {
		f.Broker, f.PrivateBroker = s.privateBroker.Broker(t), s.privateBroker
	} else if len(s.AMQP) > 0 {
		f.Broker = servertest.SharedBroker(t)
	}
	return f
}

// ClientWith returns another client, with changed settings. Like the fixture's own, it gives a slow call all the time
// that it needs: a receive whose answer was not awaited would use up an attempt.
func (f *Fixture) ClientWith(changes ...func(*rmq.Config)) *rmq.Client {
	f.Helper()
	config := f.ClientConfig()
	config.Timeout = Timeout
	for _, change := range changes {
		change(&config)
	}
	return NewClient(f.TB, config)
}

// Replica returns a client that is tied to one service. The numbers wrap around.
func (f *Fixture) Replica(i int) *rmq.Client { return f.replicas[i%len(f.replicas)] }

// Until is [Until] for the fixture's test.
func (f *Fixture) Until(what string, holds func() bool) {
	f.Helper()
	Until(f.TB, what, holds)
}
