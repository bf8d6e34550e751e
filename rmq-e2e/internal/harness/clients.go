package harness

import (
	"log/slog"
	"testing"

	"github.com/cloudwego/kitex/client"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb/adminservice"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb/scheduleservice"
)

// Clients talk to the given services, or to any if none is given. They are closed when t ends,
// which may be a subtest of the one that started the system.

// ClientConfig returns the SDK's settings for this system, with every permission and a quiet log.
func (s *System) ClientConfig(services ...*Process) rmq.Config {
	return rmq.Config{Addrs: s.addrsOf(services), Token: s.Token, AMQP: s.AMQP, RetryFor: Timeout, Logger: slog.New(slog.DiscardHandler)}
}

// Client returns an SDK client.
func (s *System) Client(t testing.TB, services ...*Process) *rmq.Client {
	t.Helper()
	return NewClient(t, s.ClientConfig(services...))
}

// NewClient returns an SDK client with any settings, which is closed when t ends.
func NewClient(t testing.TB, config rmq.Config) *rmq.Client {
	t.Helper()
	c, err := rmq.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.Close()) })
	return c
}

// Stub returns a generated client of RmqService, which neither validates nor retries.
func (s *System) Stub(t testing.TB, services ...*Process) rmqservice.Client {
	t.Helper()
	return newStub(t, rmqservice.NewClient, s.addrsOf(services))
}

// AdminStub returns a generated client of AdminService.
func (s *System) AdminStub(t testing.TB, services ...*Process) adminservice.Client {
	t.Helper()
	return newStub(t, adminservice.NewClient, s.addrsOf(services))
}

// ScheduleStub returns a generated client of ScheduleService.
func (s *System) ScheduleStub(t testing.TB, services ...*Process) scheduleservice.Client {
	t.Helper()
	return newStub(t, scheduleservice.NewClient, s.addrsOf(services))
}

func newStub[Stub any](t testing.TB, create func(string, ...client.Option) (Stub, error), addrs []string) Stub {
	t.Helper()
	options, closer, err := dial.Options(dial.Config{Addrs: addrs, Timeout: Timeout})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, closer.Close()) })
	stub, err := create("rmq", options...)
	require.NoError(t, err)
	return stub
}

func (s *System) addrsOf(services []*Process) []string {
	if len(services) == 0 {
		return s.Addrs()
	}
	return (&System{Services: services}).Addrs()
}
