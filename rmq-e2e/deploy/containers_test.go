package deploy

import (
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/credentials"
)

// image is what a target of the Dockerfile runs.
type image struct {
	command     []string
	env         map[string]string
	healthCheck []string
}

func readImage(t *testing.T, target string) image {
	t.Helper()
	dockerfile := read(t, inCheckout("deploy/Dockerfile"))
	_, stage, found := strings.Cut(dockerfile, "\nFROM base AS "+target+"\n")
	require.True(t, found, "the Dockerfile has no target %s", target)
	stage, _, _ = strings.Cut(stage, "\nFROM ")

	i := image{env: map[string]string{}}
	var copied, exposed []string
	for line := range strings.Lines(stage) {
		switch instruction, rest, _ := strings.Cut(line, " "); instruction {
		case "ENTRYPOINT", "CMD":
			var words []string
			require.NoError(t, json.Unmarshal([]byte(rest), &words))
			i.command = append(i.command, words...)
		case "HEALTHCHECK":
			_, words, _ := strings.Cut(rest, " CMD ")
			require.NoError(t, json.Unmarshal([]byte(words), &i.healthCheck), "the image has no shell")
		case "ENV":
			for _, pair := range strings.Fields(rest) {
				name, value, _ := strings.Cut(pair, "=")
				i.env[name] = value
			}
		case "COPY":
			copied = strings.Fields(rest)
		case "EXPOSE":
			exposed = strings.Fields(rest)
		}
	}
	require.Contains(t, copied, "/bin/"+i.command[0])
	require.Contains(t, copied, "/bin/"+i.healthCheck[0])
	require.ElementsMatch(t, exposed, i.ports(), "%s must listen on all interfaces, at the ports that it exposes", target)
	return i
}

func (i image) ports() (ports []string) {
	for _, value := range i.env {
		if port, listens := strings.CutPrefix(value, ":"); listens {
			ports = append(ports, port)
		}
	}
	return ports
}

// engine stands in for a container engine: a volume is a folder, and a container's port a free one on loopback.
type engine struct {
	t *testing.T
	// hosts are the names under which the service can be reached.
	hosts   []string
	volumes string
	addrs   map[string]string // by port
}

func newEngine(t *testing.T, hosts ...string) *engine {
	return &engine{t: t, hosts: hosts, volumes: t.TempDir(), addrs: map[string]string{}}
}

func (e *engine) volume(name string) string {
	dir := filepath.Join(e.volumes, name)
	require.NoError(e.t, os.MkdirAll(dir, 0o700))
	return dir
}

func (e *engine) addr(port string) string {
	if e.addrs[port] == "" {
		e.addrs[port] = servertest.FreeAddr(e.t)
	}
	return e.addrs[port]
}

// translate turns a container's path or address into ours. mounts gives the volume at each path.
func (e *engine) translate(value string, mounts map[string]string) string {
	e.t.Helper()
	if host, port, err := net.SplitHostPort(value); err == nil {
		require.True(e.t, host == "" || slices.Contains(e.hosts, host), "%s names no container", value)
		return e.addr(port)
	}
	for path, volume := range mounts {
		if value == path || strings.HasPrefix(value, path+"/") {
			return e.volume(volume) + value[len(path):]
		}
	}
	require.False(e.t, filepath.IsAbs(value), "%s is on no volume", value)
	return value
}

// start runs a target of the Dockerfile until its health check passes.
func (e *engine) start(target string, env, mounts map[string]string) *harness.Process {
	e.t.Helper()
	image := readImage(e.t, target)
	maps.Copy(image.env, env)
	withData := map[string]string{"/data": "data-of-" + target}
	maps.Copy(withData, mounts)
	p := harness.NewProcess(e.t, harness.Binary(e.t, image.command[0]), image.command[1:]...)
	for name, value := range image.env {
		p.Env = append(p.Env, name+"="+e.translate(value, withData))
	}
	p.OpsAddr = e.translate(image.env["RMQ_OPS_ADDR"], nil)
	p.Start()
	run(e.t, p.Env, harness.Binary(e.t, image.healthCheck[0]), image.healthCheck[1:]...)
	assert.NotContains(e.t, p.Log(), "are ignored")
	return p
}

// demandService shows that messages flow, and that the scheduler and the API reach the service.
func (e *engine) demandService(token, queue string, amqp ...string) {
	e.t.Helper()
	system := &harness.System{
		Token: token, AMQP: amqp,
		Services: []*harness.Process{{RPCAddr: e.addr("20881")}}, Consoles: []*harness.Process{{HTTPAddr: e.addr("10081")}},
	}
	f := system.Fixture(e.t)
	f.Declare(rmq.Queue{Name: queue})
	f.Consume(queue, nil)
	f.Await(rmq.Done, f.Send(rmq.Message{Queue: queue}))
	awaitScheduler(f)
	code, err := status(e.t, system, "http", nil)
	require.NoError(e.t, err)
	assert.Equal(e.t, http.StatusOK, code)
}

func (e *engine) generatedToken(volume string) string {
	file, err := credentials.Read(e.volume(volume))
	require.NoError(e.t, err)
	return file.Token
}

func TestDefaultImageNeedsNoSetting(t *testing.T) {
	t.Parallel()
	e := newEngine(t)
	e.start("rmq", nil, map[string]string{"/data": "data"})
	e.demandService(e.generatedToken("data"), "orders")
}
