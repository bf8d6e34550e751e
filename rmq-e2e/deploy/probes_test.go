package deploy

import (
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func awaitStatus(t *testing.T, p *harness.Process, path string, want int) {
	t.Helper()
	require.Eventually(t, func() bool {
		status, _ := p.Get(path)
		return status == want
	}, harness.Timeout, harness.Poll, "%s of %s never answered %d", path, p, want)
}

func TestReadinessFollowsTheDatabaseAndIgnoresTheBroker(t *testing.T) {
	t.Parallel()
	shared := servertest.SharedBroker(t)
	broker, database := servertest.NewLink(t, shared.URL), servertest.NewLink(t, daltest.URL(t, daltest.Postgres))
	broker.Cut()
	f := harness.Own(t, harness.Config{Services: 1, DB: database.URL, AMQP: []string{broker.URL}})
	service, queue := f.Services[0], f.Declare(rmq.Queue{})
	id := f.Send(rmq.Message{Queue: queue})
	awaitLog(t, service, "cannot connect to the broker")
	awaitStatus(t, service, "/readyz", http.StatusOK)

	database.Cut()
	awaitStatus(t, service, "/readyz", http.StatusServiceUnavailable)
	awaitStatus(t, service, "/healthz", http.StatusOK)

	database.Restore()
	awaitStatus(t, service, "/readyz", http.StatusOK)
	broker.Restore()
	f.Await(rmq.Sent, id)
}

func TestEachBinaryChecksItsOwnReadiness(t *testing.T) {
	t.Parallel()
	var status, proxied atomic.Int32
	daemon := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/readyz", r.URL.Path)
		http.Error(w, "its reason", int(status.Load()))
	}))
	defer daemon.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { proxied.Add(1) }))
	defer proxy.Close()
	addr := daemon.Listener.Addr().String()
	_, port, err := net.SplitHostPort(addr)
	require.NoError(t, err)
	config := write(t, filepath.Join(t.TempDir(), "rmq.yaml"), "ops-addr: "+addr)

	for _, command := range [][]string{{"rmq-service"}, {"rmq-schedule"}, {"rmq-cms"}, {"rmq", "serve"}, {"rmq", "relay"}} {
		check := func(variable string, flags ...string) *harness.Process {
			p := harness.NewProcess(t, harness.Binary(t, command[0]), slices.Concat(command[1:], []string{"--check-ready"}, flags)...)
			p.Env = []string{variable, "http_proxy=" + proxy.URL, "HTTP_PROXY=" + proxy.URL, "no_proxy=", "NO_PROXY="}
			p.Launch()
			return p
		}
		status.Store(http.StatusOK)
		for _, p := range []*harness.Process{
			check("RMQ_OPS_ADDR=0.0.0.0:" + port), check("RMQ_CONFIG=" + config), check("RMQ_OPS_ADDR=", "--ops-addr=:"+port),
			check("RMQ_OPS_ADDR=LOCALHOST:" + port), // Go keeps this name from a proxy only if it is in lower case
			check("RMQ_BOOTSTRAP_TOKEN_FILE=removed-since", "--ops-addr="+addr),
		} {
			require.NoError(t, p.Wait(), command)
			assert.NoDirExists(t, filepath.Join(p.Dir(), "rmq-data"))
		}
		status.Store(http.StatusServiceUnavailable)
		for address, says := range map[string]string{addr: "its reason", servertest.FreeAddr(t): "connection refused"} {
			p := check("RMQ_OPS_ADDR=" + address)
			require.EqualError(t, p.Wait(), "exit status 1", command)
			assert.Contains(t, p.Log(), says)
		}
	}
	assert.Zero(t, proxied.Load())
}
