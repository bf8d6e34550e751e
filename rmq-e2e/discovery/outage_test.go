package discovery

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/rmqetcd"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// logLines passes on what is logged, while there is room.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func (l logLines) await(t *testing.T, text string) {
	t.Helper()
	for line := ""; !strings.Contains(line, text); {
		line = harness.Receive(t, l)
	}
}

func TestTrafficAndRegistrationOutlastEtcd(t *testing.T) {
	t.Parallel()
	server := servertest.NewPrivate(t, "etcd")
	server.Config = "bcrypt-cost: 4"
	e, link := etcdAt(t, server.URL), servertest.NewLink(t, server.URL)

	t.Log("a service starts and serves without etcd")
	f := harness.Own(t, harness.Config{Database: daltest.SQLite, Services: 1, Env: []string{"RMQ_REGISTRY=" + etcdAt(t, link.URL).urlOf("service")}})
	service, queue := f.Services[0], f.Declare(rmq.Queue{})
	awaitLog(t, service, "this replica is not registered")
	awaitGauge(t, service, "0")
	server.Start()
	e.demandLogin()
	first := e.await(service.RPCAddr)[0]
	awaitGauge(t, service, "1")
	said, err := finish(t, "rmq", []string{"RMQ_REGISTRY=" + e.url(), "RMQ_TOKEN=" + f.Token}, "status")
	require.Error(t, err)
	assert.Contains(t, said, "it needs one, as in etcd://USER:PASSWORD@HOST")

	t.Log("a key that was overwritten comes back")
	e.do(func(ctx context.Context, c *clientv3.Client) error {
		_, err := c.Put(ctx, folder+service.RPCAddr, "{}")
		return err
	})
	assert.Equal(t, first.value, e.await(service.RPCAddr)[0].value)

	t.Log("the lease lapses while the service cannot reach etcd")
	log := make(logLines, 100)
	moreCalls, stopCalls := keepSending(f, t, queue, newRegistry(t, rmqetcd.Config{URL: e.urlOf("client"), Logger: slog.New(slog.NewTextHandler(log, nil))}))
	link.Cut()
	awaitGauge(t, service, "0")
	e.await()
	log.await(t, "calls go to the last known ones")
	moreCalls()
	link.Restore()
	assert.NotEqual(t, first.lease, e.await(service.RPCAddr)[0].lease)
	log.await(t, "lists replicas again")

	t.Log("etcd is down, and comes back with its data")
	server.Kill()
	log.await(t, "calls go to the last known ones")
	moreCalls()
	server.Start()
	log.await(t, "lists replicas again")

	t.Log("etcd comes back empty")
	server.Wipe()
	e.demandLogin()
	e.await(service.RPCAddr)
	moreCalls()
	stopCalls()

	t.Log("a service stops and starts while etcd hangs")
	thaw := server.Freeze()
	service.Stop()
	assert.Contains(t, service.Log(), "could not deregister")
	service.Start()
	f.Send(rmq.Message{Queue: queue})
	thaw()
	awaitGauge(t, service, "1")
}

func TestAClusterOfThreeMayLoseAnyNode(t *testing.T) {
	t.Parallel()
	nodes, url := servertest.StartEtcd(t, 3)
	e := etcdAt(t, url)
	f := harness.Own(t, harness.Config{Database: daltest.SQLite, Services: 1, Env: []string{"RMQ_REGISTRY=" + url}})
	for _, node := range nodes {
		e.await(f.Addrs()...)
		node.Kill()
		e.deleteKeys()
		e.await(f.Addrs()...)
		_, err := f.ClientWith(through(newRegistry(t, rmqetcd.Config{URL: url}))).DeclareQueue(t.Context(), rmq.Queue{Name: "orders"})
		require.NoError(t, err)
		node.Start()
	}
}
