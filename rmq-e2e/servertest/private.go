// Package servertest gives RMQ's own tests the shared RabbitMQ, private servers to stop and start,
// links to cut, and their turn on the machine. It works inside a checkout only, because it runs scripts/servers.sh.
package servertest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Root returns the folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}

// Private is a server that belongs to one test, and ends with it even if the test's process is killed.
// It keeps its URL through restarts.
type Private struct {
	// Config holds more lines for the server's configuration file. It is read at each start.
	Config string
	// FileLimit, if set, stands in for a full disk: from its next start, the server can write no file beyond that many bytes.
	FileLimit int
	URL       string

	t         testing.TB
	name, dir string
	// bin is the folder of the server's programs, if not the usual one.
	bin string
	// env holds more variables for the script.
	env []string
}

// NewPrivate reserves a port for a server of the kind rabbitmq, postgres or mysql, without starting it.
func NewPrivate(t testing.TB, kind string) *Private {
	t.Helper()
	Admit(t)
	dir, err := os.MkdirTemp("", "rmq-"+kind) //nolint:usetesting // the script deletes it, and PostgreSQL's user must reach it
	require.NoError(t, err)
	p := &Private{t: t, name: kind, dir: dir}

	// The pipe closes however this process ends.
	cleaner := exec.Command("sh", "-c", `cat; exec "$0" --dir "$1" clean`, script(), dir) //nolint:gosec,noctx // it outlives the test's context
	cleaner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := cleaner.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cleaner.Start())
	t.Cleanup(func() {
		require.NoError(t, lifeline.Close())
		require.NoError(t, cleaner.Wait())
	})
	p.URL = p.run("url")
	return p
}

// Beside is NewPrivate for a server in the same folder, which has the same login and ends with this one.
func (p *Private) Beside(name string) *Private {
	other := &Private{t: p.t, name: name, dir: p.dir}
	other.URL = other.run("url")
	return other
}

// NewRabbitMQ4 is NewPrivate for the RabbitMQ 4 that make test installs from conda-forge.
func NewRabbitMQ4(t testing.TB) *Private {
	t.Helper()
	p := NewPrivate(t, "rabbitmq")
	p.bin = filepath.Join(Root(), ".tools", "conda-rabbitmq-server", "bin")
	require.DirExists(t, p.bin, "run make test, which installs it")
	return p
}

// Start returns once the server is ready.
func (p *Private) Start() { p.run("start") }

// Stop shuts the server down cleanly.
func (p *Private) Stop() { p.run("stop") }

// Kill sends SIGKILL.
func (p *Private) Kill() { p.run("kill") }

// Restart stops the server cleanly and starts it with its data.
func (p *Private) Restart() { p.run("restart") }

// Wipe replaces the server with an empty one.
func (p *Private) Wipe() { p.run("wipe") }

// Freeze sends SIGSTOP to all of the server's processes, and returns the function that lets them go on.
func (p *Private) Freeze() (thaw func()) {
	p.run("freeze")
	return func() { p.run("thaw") }
}

// Name returns what scripts/servers.sh calls the server, such as rabbitmq-2.
func (p *Private) Name() string { return p.name }

// PID returns the id of the server's main process.
func (p *Private) PID() int {
	pid, err := strconv.Atoi(p.run("pid"))
	require.NoError(p.t, err)
	return pid
}

// Log returns what the server has printed since its last start.
func (p *Private) Log() string {
	log, err := os.ReadFile(filepath.Join(p.dir, p.name, "log"))
	require.NoError(p.t, err)
	return string(log)
}

// Port reserves one more port for the server.
func (p *Private) Port(label string) string { return p.run("port", label) }

// Control runs the ctl command of scripts/servers.sh, which is rabbitmqctl for a broker, and returns its output.
func (p *Private) Control(args ...string) string { return p.run("ctl", args...) }

func (p *Private) run(command string, args ...string) string {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), script(), append([]string{"--dir", p.dir, command, p.name}, args...)...) //nolint:gosec // our own script
	kind, _, _ := strings.Cut(p.name, "-")
	cmd.Env = append(os.Environ(), "RMQ_TEST_"+strings.ToUpper(kind)+"_CONF="+p.Config, "RMQ_TEST_FILE_LIMIT="+strconv.Itoa(p.FileLimit))
	cmd.Env = append(cmd.Env, p.env...)
	if p.bin != "" {
		cmd.Env = append(cmd.Env, "RMQ_TEST_"+strings.ToUpper(kind)+"_BIN="+p.bin)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(p.t, err, "servers.sh %s %s: %s%s", command, p.name, out, &stderr)
	return strings.TrimSpace(string(out))
}

func script() string { return filepath.Join(Root(), "scripts", "servers.sh") }
