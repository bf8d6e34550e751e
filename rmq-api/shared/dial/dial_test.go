package dial

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/client/callopt"
	"github.com/cloudwego/kitex/pkg/endpoint"
	"github.com/cloudwego/kitex/pkg/kerrors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/internal/fake"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const testTimeout = 30 * time.Second

func TestMain(m *testing.M) { fake.VerifyNoLeaks(m) }

// named answers getQueue with its own name, so a test can tell who served a call.
func named(name string) *fake.Service {
	return &fake.Service{OnGetQueue: func() (*rmqpb.Queue, error) { return &rmqpb.Queue{Name: name}, nil }}
}

type caller func(opts ...callopt.Option) (servedBy string, err error)

func connect(t *testing.T, cfg Config, lookup lookupFunc) (call caller, closeClient func()) {
	t.Helper()
	if lookup == nil {
		lookup = net.DefaultResolver.LookupHost
	}
	opts, closer, err := options(cfg, lookup)
	require.NoError(t, err)
	closeClient = func() { assert.NoError(t, closer.Close()) }
	t.Cleanup(closeClient)
	stub, err := rmqservice.NewClient("rmq", opts...)
	require.NoError(t, err)
	return func(opts ...callopt.Option) (string, error) {
		queue, err := stub.GetQueue(t.Context(), &rmqpb.NameRequest{}, opts...)
		if err != nil {
			return "", err
		}
		return queue.Name, nil
	}, closeClient
}

func (call caller) must(t *testing.T) string {
	t.Helper()
	name, err := call()
	require.NoError(t, err)
	return name
}

func TestAClientStaysOnOneReplicaAndLeavesADeadOne(t *testing.T) {
	t.Parallel()
	servers := map[string]*fake.Server{"a": fake.Serve(t, named("a"), nil), "b": fake.Serve(t, named("b"), nil)}
	call, _ := connect(t, Config{Addrs: []string{servers["a"].HostPort(), servers["b"].HostPort()}}, nil)
	first := call.must(t)
	for range 20 {
		require.Equal(t, first, call.must(t))
	}
	assert.EqualValues(t, 1, servers[first].Accepted.Load(), "the connection is reused")

	servers[first].Kill()
	assert.NotEqual(t, first, call.must(t), "nothing was sent, so the same call goes on to the other replica")
}

func TestClientsSpreadOverTheReplicas(t *testing.T) {
	t.Parallel()
	addrs := []string{fake.Serve(t, named("a"), nil).HostPort(), fake.Serve(t, named("b"), nil).HostPort()}
	used := map[string]bool{}
	for i := 0; i < 60 && len(used) < 2; i++ {
		call, _ := connect(t, Config{Addrs: addrs}, nil)
		used[call.must(t)] = true
	}
	assert.Len(t, used, 2)
}

func TestAReplicaThatHangsOrRefusesIsAvoided(t *testing.T) {
	t.Parallel()
	for name, misbehave := range map[string]func(ctx context.Context) error{
		"hangs":   func(ctx context.Context) error { <-ctx.Done(); return fake.Refusal(spec.Internal) },
		"refuses": func(context.Context) error { return fake.Refusal(spec.Unavailable) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var sick atomic.Value
			var addrs []string
			for _, name := range []string{"a", "b"} {
				addrs = append(addrs, fake.Serve(t, &fake.Service{OnGetQueue: func() (*rmqpb.Queue, error) {
					if sick.Load() == name {
						return nil, misbehave(t.Context())
					}
					return &rmqpb.Queue{Name: name}, nil
				}}, nil).HostPort())
			}
			call, _ := connect(t, Config{Addrs: addrs}, nil)
			first := call.must(t)
			sick.Store(first)
			_, err := call(callopt.WithRPCTimeout(2 * time.Second))
			require.ErrorIs(t, Error(err), spec.Unavailable)
			assert.False(t, NotSent(err))
			require.Eventually(t, func() bool { _, err := call(); return err == nil }, testTimeout, time.Millisecond)
			sick.Store("")
			assert.NotEqual(t, first, call.must(t))
		})
	}
}

func TestADeadIdleConnectionCostsNoCall(t *testing.T) {
	t.Parallel()
	server := fake.Serve(t, named("a"), nil)
	call, _ := connect(t, Config{Addrs: []string{server.HostPort()}}, nil)
	call.must(t)
	server.Cut()
	call.must(t)
	assert.EqualValues(t, 2, server.Accepted.Load())
}

func TestThePoolKeepsAConnectionPerConcurrentCaller(t *testing.T) {
	t.Parallel()
	const callers = 64
	server := fake.Serve(t, named("a"), nil)
	call, _ := connect(t, Config{Addrs: []string{server.HostPort()}, Timeout: testTimeout}, nil)
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for range 10 {
				_, err := call()
				assert.NoError(t, err)
			}
		})
	}
	running.Wait()
	assert.LessOrEqual(t, server.Accepted.Load(), int64(callers))
}

func TestANameIsLookedUpAgainUntilItWorks(t *testing.T) {
	t.Parallel()
	_, port, err := net.SplitHostPort(fake.Serve(t, named("a"), nil).HostPort())
	require.NoError(t, err)
	var known atomic.Bool
	call, _ := connect(t, Config{Addrs: []string{"rmq.test:" + port}}, func(context.Context, string) ([]string, error) {
		if !known.Load() {
			return nil, errors.New("no such host")
		}
		return []string{"127.0.0.1"}, nil
	})
	_, err = call()
	assert.True(t, NotSent(err))
	assert.EqualError(t, Error(err), "UNAVAILABLE: cannot reach the service: no such host")

	known.Store(true)
	require.Eventually(t, func() bool { _, err := call(); return err == nil }, testTimeout, 20*time.Millisecond)
}

func pickAfterLookUp(t *testing.T, rs *replicas) *replica {
	t.Helper()
	rs.looking = make(chan struct{})
	rs.refresh()
	r, err := rs.pick()
	require.NoError(t, err)
	return r
}

func TestALookUpReplacesAddressesAndAFailedOneKeepsThem(t *testing.T) {
	t.Parallel()
	var ips []string
	var lookupErr error
	from, err := inDNS([]string{"rmq.test:1"}, func(context.Context, string) ([]string, error) { return ips, lookupErr }, testTimeout)
	require.NoError(t, err)
	rs := newReplicas(from)
	defer rs.close()
	ips = []string{"192.0.2.1"}
	assert.Equal(t, "192.0.2.1:1", pickAfterLookUp(t, rs).addr)
	ips = []string{"192.0.2.2"}
	assert.Equal(t, "192.0.2.2:1", pickAfterLookUp(t, rs).addr)
	ips, lookupErr = nil, errors.New("DNS is down")
	assert.Equal(t, "192.0.2.2:1", pickAfterLookUp(t, rs).addr)
}

func TestTLSChecksTheConfiguredName(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // its certificate names example.com
	donor.Close()
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	server := fake.Serve(t, named("a"), &tls.Config{Certificates: donor.TLS.Certificates})
	_, port, err := net.SplitHostPort(server.HostPort())
	require.NoError(t, err)
	loopback := func(context.Context, string) ([]string, error) { return []string{"127.0.0.1"}, nil }

	call, _ := connect(t, Config{Addrs: []string{"example.com:" + port}, TLS: &tls.Config{RootCAs: roots}}, loopback)
	call.must(t)
	call.must(t)
	assert.EqualValues(t, 1, server.Accepted.Load())
	server.Cut()
	call.must(t)

	call, _ = connect(t, Config{Addrs: []string{"other.test:" + port}, TLS: &tls.Config{RootCAs: roots}}, loopback)
	_, err = call()
	assert.ErrorContains(t, Error(err), "not other.test")
}

func TestClosingEndsACallInFlight(t *testing.T) {
	t.Parallel()
	arrived := make(chan struct{})
	server := fake.Serve(t, &fake.Service{OnGetQueue: func() (*rmqpb.Queue, error) {
		close(arrived)
		<-t.Context().Done()
		return &rmqpb.Queue{}, nil
	}}, nil)
	call, closeClient := connect(t, Config{Addrs: []string{server.HostPort()}, Timeout: time.Hour}, nil)
	go func() { <-arrived; closeClient() }()
	_, err := call()
	require.ErrorIs(t, Error(err), spec.Unavailable)
	_, err = call()
	assert.ErrorContains(t, Error(err), "the client is closed")
}

func TestAnAbandonedCallEndsWithAnErrorThatKitexDoesNotLog(t *testing.T) {
	t.Parallel()
	ctx, abandon := context.WithCancel(t.Context())
	server := fake.Serve(t, &fake.Service{OnGetQueue: func() (*rmqpb.Queue, error) {
		abandon()
		<-t.Context().Done()
		return &rmqpb.Queue{}, nil
	}}, nil)
	opts, closer, err := Options(Config{Addrs: []string{server.HostPort()}, Timeout: time.Hour})
	require.NoError(t, err)
	late := make(chan error, 1)
	outermost := client.WithMiddleware(func(next endpoint.Endpoint) endpoint.Endpoint {
		return func(ctx context.Context, request, response any) error {
			err := next(ctx, request, response)
			late <- err
			return err
		}
	})
	stub, err := rmqservice.NewClient("rmq", append([]client.Option{outermost}, opts...)...)
	require.NoError(t, err)
	_, err = stub.GetQueue(ctx, &rmqpb.NameRequest{})
	require.ErrorIs(t, err, context.Canceled)
	require.NoError(t, closer.Close())
	assert.True(t, kerrors.IsTimeoutError(<-late))
}

func TestErrorKeepsTheServicesCodeAndCallsAPanicInternal(t *testing.T) {
	t.Parallel()
	assert.NoError(t, Error(nil))
	assert.Equal(t, &spec.Error{Code: spec.Invalid, Message: "m", Field: "f"}, Error(&rmqpb.RmqError{Code: "INVALID", Message: "m", Field: "f"}))

	call, _ := connect(t, Config{Addrs: []string{fake.Serve(t, &fake.Service{}, nil).HostPort()}}, nil)
	_, err := call()
	assert.ErrorIs(t, Error(err), spec.Internal)
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	for _, cfg := range []Config{
		{}, {Addrs: []string{"localhost"}}, {Addrs: []string{"http://localhost:1"}}, {Addrs: []string{"localhost:0"}},
		{Addrs: []string{"localhost:70000"}}, {Addrs: []string{"localhost:1"}, Timeout: -1},
	} {
		_, _, err := Options(cfg)
		assert.ErrorIs(t, err, spec.Invalid, "%+v", cfg)
	}
}
