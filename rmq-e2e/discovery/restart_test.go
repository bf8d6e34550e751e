package discovery

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cloudwego/kitex/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/rmqetcd"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// keepCalling makes calls until stop is called, and fails the test for each one that fails. Its more waits for further calls.
func keepCalling(t *testing.T, who string, call func(context.Context) error) (more, stop func()) {
	var calls atomic.Int64
	var stopped atomic.Bool
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for ; !stopped.Load(); time.Sleep(10 * time.Millisecond) {
				assert.NoError(t, call(context.Background()), who)
				calls.Add(1)
			}
		})
	}
	more = func() {
		enough := calls.Load() + 20
		harness.Until(t, who+" has made more calls", func() bool { return calls.Load() >= enough })
	}
	stop = func() {
		stopped.Store(true)
		callers.Wait()
	}
	t.Cleanup(stop)
	more()
	return more, stop
}

// keepSending has an SDK client send through the registry. It makes one attempt at each call.
func keepSending(f *harness.Fixture, t *testing.T, queue string, registry *rmqetcd.Registry) (more, stop func()) {
	harness.Until(t, "the registry answers", func() bool { _, err := registry.Resolve(t.Context(), "rmq"); return err == nil })
	sdk := f.ClientWith(through(registry), func(config *rmq.Config) { config.RetryFor = -1 })
	return keepCalling(t, "the SDK", func(ctx context.Context) error {
		_, err := sdk.Send(ctx, harness.WithBody(rmq.Message{Queue: queue}))
		return err
	})
}

func TestARollingRestartFailsNoCall(t *testing.T) {
	t.Parallel()
	_, url := servertest.StartEtcd(t, 1)
	e := etcdAt(t, url)
	f := harness.Own(t, harness.Config{Services: 2, Env: []string{"RMQ_REGISTRY=" + url}})
	queue := f.Declare(rmq.Queue{})
	e.await(f.Addrs()...)

	stock := rmqservice.MustNewClient("rmq", client.WithResolver(e.stockResolver()), client.WithConnectTimeout(harness.Timeout))
	moreStock, _ := keepCalling(t, "a stock Kitex client", func(ctx context.Context) error {
		_, err := stock.SaveAndSendMessage(ctx, &rmqpb.SendRequest{Token: f.Token, ConsumerQueue: queue, MessageBody: []byte("{}")})
		return err
	})
	moreSDK, _ := keepSending(f, t, queue, newRegistry(t, rmqetcd.Config{URL: url}))

	// Each replica comes back at a new address, as a container does.
	for _, service := range f.Services {
		service.Stop()
		service.RPCAddr = servertest.FreeAddr(t)
		service.Env = append(service.Env, "RMQ_RPC_ADDR="+service.RPCAddr)
		service.Start()
		e.await(f.Addrs()...)
	}
	moreStock()
	moreSDK()
}

func TestAReplicaDeregistersBeforeItDrains(t *testing.T) {
	t.Parallel()
	_, url := servertest.StartEtcd(t, 1)
	e := etcdAt(t, url)
	f := harness.Own(t, harness.Config{Database: daltest.SQLite, Services: 1, Env: []string{"RMQ_REGISTRY=" + url, "RMQ_REGISTRY_GRACE=1h"}})
	e.await(f.Addrs()...)

	f.Services[0].Signal(syscall.SIGTERM)
	e.await()
	awaitLog(t, f.Services[0], "deregistered")
	f.Send(rmq.Message{Queue: f.Declare(rmq.Queue{})})
	require.True(t, f.Services[0].Running())
}
