package discovery

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/rmqetcd"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/tlstest"
)

// finish runs a program to its end, and returns what it said.
func finish(t *testing.T, program string, env []string, args ...string) (said string, err error) {
	t.Helper()
	p := harness.NewProcess(t, harness.Binary(t, program), args...)
	p.Env = append([]string{"RMQ_OPS_ADDR=127.0.0.1:0", "RMQ_RPC_ADDR=127.0.0.1:0", "RMQ_HTTP_ADDR=127.0.0.1:0"}, env...)
	p.Launch()
	err = p.Wait()
	assert.NotContains(t, p.Log(), "hunter2")
	return p.Log(), err
}

func TestEveryProgramUsesAnEtcdWithTLSAndALogin(t *testing.T) {
	t.Parallel()
	files := tlstest.New(t)
	e := startStrictEtcd(t, files)
	secure := []string{"RMQ_REGISTRY_TLS_CA=" + files.CA, "RMQ_REGISTRY_TLS_CERT=" + files.Cert, "RMQ_REGISTRY_TLS_KEY=" + files.Key}
	system := harness.New(t, harness.Config{Database: daltest.SQLite, Services: 1, Schedulers: 1, Consoles: 1, Env: secure})
	service, scheduler, console := system.Services[0], system.Schedulers[0], system.Consoles[0]
	asClient := append(slices.Clip(secure), "RMQ_SERVICE=", "RMQ_REGISTRY="+e.urlOf("client"), "RMQ_SERVICE_TLS_CA="+files.CA, "RMQ_TOKEN="+system.Token)

	said, err := finish(t, "rmq", asClient, "status")
	require.EqualError(t, err, "exit status 6")
	assert.Contains(t, said, "no replica is registered in etcd under "+folder)

	// The clients start before there is anything to find.
	scheduler.Env, console.Env = append(scheduler.Env, asClient...), append(console.Env, asClient...)
	relay := harness.NewProcess(t, harness.Binary(t, "rmq"), "relay", "--outbox", daltest.URL(t, daltest.Postgres))
	relay.OpsAddr = servertest.FreeAddr(t)
	relay.Env = append(slices.Clip(asClient), "RMQ_OPS_ADDR="+relay.OpsAddr)
	scheduler.Launch()
	relay.Launch()
	console.Start()
	service.Env = append(service.Env, "RMQ_REGISTRY="+e.urlOf("service"), "RMQ_REGISTRY_GRACE=0s",
		"RMQ_RPC_ADDR=localhost:0", "RMQ_RPC_TLS_CERT="+files.Cert, "RMQ_RPC_TLS_KEY="+files.Key)
	service.Start()
	awaitGauge(t, service, "1")

	keys := e.keys(folder)
	require.Len(t, keys, 1)
	addr := keys[0].addr
	assert.Regexp(t, `^localhost:[1-9]\d+$`, addr)
	assert.JSONEq(t, fmt.Sprintf(`{"network":"tcp","address":%q,"weight":10,"tags":{}}`, addr), keys[0].value)

	scheduler.AwaitReady()
	relay.AwaitReady()
	registry := newRegistry(t, rmqetcd.Config{URL: e.urlOf("client"), TLS: e.tls})
	config := system.ClientConfig()
	config.Addrs, config.Resolver, config.TLS = nil, registry, e.tls
	_, err = harness.NewClient(t, config).DeclareQueue(t.Context(), rmq.Queue{Name: "orders"})
	require.NoError(t, err)
	for _, line := range []string{"message send --queue orders --id order-1 --body {}", "message get order-1"} {
		said, err := finish(t, "rmq", asClient, strings.Fields(line)...)
		require.NoError(t, err, said)
		assert.Contains(t, said, "order-1")
	}
	harness.Until(t, "the API finds the message", func() bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, system.URL()+"/api/v1/messages/order-1", nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+system.Token)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	})

	t.Run("tokens are renewed", func(t *testing.T) {
		time.Sleep(tokenLife + time.Second)
		e.deleteKeys()
		assert.Equal(t, keys, e.await(addr))
		found, err := registry.Resolve(t.Context(), "rmq")
		require.NoError(t, err)
		assert.Equal(t, addr, found.Instances[0].Address().String())
	})

	t.Run("wrong settings are explained", func(t *testing.T) {
		wrongPassword, db := "RMQ_REGISTRY=etcd://client:hunter2@"+e.hosts, "RMQ_DB=sqlite:"+filepath.Join(t.TempDir(), "rmq.db")
		const refused, both = "--registry: etcd refused the login: the user or the password is wrong", "set only one of --service"
		for _, wrong := range []struct{ line, setting, says string }{
			{"rmq status", wrongPassword, refused},
			{"rmq serve", wrongPassword, refused},
			{"rmq relay --outbox sqlite:outbox.db", wrongPassword, refused},
			{"rmq-service", wrongPassword, refused},
			{"rmq-schedule", wrongPassword, refused},
			{"rmq-cms", wrongPassword, refused},
			{"rmq status", "RMQ_REGISTRY=" + e.urlOf("stranger"), "lacks a permission for the keys under " + folder},
			{"rmq status", "RMQ_REGISTRY_TLS_CA=" + tlstest.New(t).CA, "certificate signed by unknown authority"},
			{"rmq status", "RMQ_REGISTRY_TLS_CA=absent.pem", "--registry-tls-ca: cannot read the file"},
			{"rmq status", "RMQ_REGISTRY=https://client:hunter2@" + e.hosts, "--registry: the URL must look like etcd://"},
			{"rmq status --service " + addr, "", both},
			{"rmq status --registry=", "", "--registry is empty"},
			{"rmq-schedule", "RMQ_SERVICE=" + addr, both},
			{"rmq-service", "RMQ_REGISTRY_ADVERTISE=0.0.0.0", "--registry-advertise must be the HOST or HOST:PORT"},
			{"rmq-service --registry-advertise rmq.test", "RMQ_REGISTRY=", "--registry-advertise needs --registry"},
		} {
			line := strings.Fields(wrong.line)
			said, err := finish(t, line[0], append(slices.Clip(asClient), db, wrong.setting), line[1:]...)
			assert.Error(t, err, "%+v", wrong)
			assert.Contains(t, said, wrong.says, "%+v", wrong)
		}
	})

	service.Stop()
	assert.Empty(t, e.keys(folder))
	for _, p := range []*harness.Process{service, scheduler, console, relay} {
		assert.NotContains(t, p.Log(), "hunter2")
		for line := range strings.Lines(p.Log()) {
			assert.True(t, strings.HasPrefix(line, `{"time":`), "%s wrote %s", p, line)
		}
	}
}

func TestInstallationsShareAnEtcdUnderTheirOwnPrefixes(t *testing.T) {
	t.Parallel()
	_, url := servertest.StartEtcd(t, 1)
	e := etcdAt(t, url)
	usual := harness.Start(t, harness.Config{Database: daltest.SQLite, Env: []string{"RMQ_REGISTRY=" + url}})
	staging := harness.Start(t, harness.Config{Database: daltest.SQLite, Env: []string{
		"RMQ_REGISTRY=" + url + "/staging", "RMQ_REGISTRY_ADVERTISE=rmq.test:7",
	}})
	awaitGauge(t, staging.Services[0], "1")
	e.await(usual.Addrs()...)
	assert.Len(t, e.keys("staging/rmq/"), 1)

	for url, want := range map[string]string{url: usual.Addrs()[0], url + "/staging": "rmq.test:7"} {
		found, err := newRegistry(t, rmqetcd.Config{URL: url}).Resolve(t.Context(), "rmq")
		require.NoError(t, err)
		require.Len(t, found.Instances, 1)
		assert.Equal(t, want, found.Instances[0].Address().String())
	}
}
