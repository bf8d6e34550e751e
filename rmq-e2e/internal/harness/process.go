package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// logTail is how much of each log a failed test prints.
const logTail = 6 << 10

// Process is a program that a test can stop and start again. Its test fails if it reports a race,
// panics, or is a daemon and ends unasked. Control it from one goroutine at a time.
type Process struct {
	// The addresses are those that it listens on, if any. They stay the same through restarts.
	RPCAddr, HTTPAddr, OpsAddr string
	// Env and Args are read at each start. No RMQ_ variable is inherited.
	Env, Args []string

	t         testing.TB
	path, dir string
	// run is nil while the process is known to be down.
	run *run
}

type run struct {
	cmd    *exec.Cmd
	exited chan struct{}
	err    error
}

// NewProcess prepares a program, in an empty working folder, without starting it.
func NewProcess(t testing.TB, path string, args ...string) *Process {
	t.Helper()
	servertest.Admit(t)
	p := &Process{t: t, path: path, dir: t.TempDir(), Args: args}
	require.NoError(t, os.WriteFile(p.logPath(), nil, 0o600))
	t.Cleanup(func() {
		if p.OpsAddr != "" && p.run != nil && !p.Running() {
			t.Errorf("%s ended unasked: %v", p, p.run.err)
		}
		p.Kill()
		log := p.Log()
		for _, sign := range []string{"WARNING: DATA RACE", "\npanic: ", "\nfatal error: "} {
			if at := strings.Index("\n"+log, sign); at >= 0 {
				t.Errorf("%s reported:\n%s", p, log[at:min(len(log), at+logTail)])
			}
		}
		if t.Failed() {
			p.showLog(t)
		}
	})
	return p
}

// NewWorker prepares the test's own program as a child. Its TestMain finds settings, as JSON, in the variable.
func NewWorker[Settings any](t testing.TB, variable string, settings Settings) *Process {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	text, err := json.Marshal(settings)
	require.NoError(t, err)
	p := NewProcess(t, self)
	p.Env = []string{variable + "=" + string(text)}
	return p
}

func (p *Process) showLog(t testing.TB) {
	log := p.Log()
	t.Logf("the log of %s ends:\n%s", p, log[max(0, len(log)-logTail):])
}

func (p *Process) String() string { return strings.TrimSpace(filepath.Base(p.path) + " " + p.OpsAddr) }

// Launch starts the program and does not wait for it.
func (p *Process) Launch() {
	p.t.Helper()
	require.False(p.t, p.Running(), "%s is running already", p)
	log, err := os.OpenFile(p.logPath(), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(p.t, err)
	defer log.Close()

	r := &run{cmd: exec.Command(p.path, p.Args...), exited: make(chan struct{})} //nolint:gosec // the test's own program
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "RMQ_") })
	r.cmd.Env = slices.Concat(inherited, []string{"GORACE=atexit_sleep_ms=0"}, p.Env)
	r.cmd.Dir, r.cmd.Stdout, r.cmd.Stderr, r.cmd.SysProcAttr = p.dir, log, log, dieWithTest()
	started := make(chan error)
	go func() {
		// The kernel ties the child to the thread that started it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(r.exited)
		started <- r.cmd.Start()
		r.err = r.cmd.Wait()
	}()
	require.NoError(p.t, <-started)
	p.run = r
}

// AwaitReady waits for /readyz. A program with no ops port is ready at once.
func (p *Process) AwaitReady() {
	p.t.Helper()
	for deadline := time.Now().Add(Timeout); p.OpsAddr != ""; time.Sleep(Poll) {
		if status, _ := p.Get("/readyz"); status == http.StatusOK {
			return
		}
		require.True(p.t, p.Running(), "%s ended before it was ready", p)
		require.True(p.t, time.Now().Before(deadline), "%s did not become ready", p)
	}
}

// Start starts the program and waits until it is ready.
func (p *Process) Start() {
	p.t.Helper()
	p.Launch()
	p.AwaitReady()
}

// Running reports whether the program has been started and has not ended.
func (p *Process) Running() bool {
	if p.run == nil {
		return false
	}
	select {
	case <-p.run.exited:
		return false
	default:
		return true
	}
}

// Wait waits for the program to end, and returns nil if its exit code is 0.
func (p *Process) Wait() error {
	p.t.Helper()
	r := p.run
	select {
	case <-r.exited:
	case <-time.After(Timeout):
		p.t.Fatalf("%s did not end", p)
	}
	p.run = nil
	return r.err
}

// Kill sends SIGKILL and waits for the end.
func (p *Process) Kill() {
	if p.run != nil {
		_ = p.run.cmd.Process.Kill() // it may have ended already
		_ = p.Wait()
	}
}

// Stop sends SIGTERM, and demands a clean exit.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	require.NoError(p.t, p.Wait(), "the exit of %s", p)
}

// Crash kills the program and starts it again.
func (p *Process) Crash() {
	p.t.Helper()
	p.Kill()
	p.Start()
}

// Freeze sends SIGSTOP.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw sends SIGCONT.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Signal sends a signal and does not wait.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	require.True(p.t, p.Running(), "%s is not running", p)
	require.NoError(p.t, p.run.cmd.Process.Signal(signal))
}

// PID returns the id of the running process.
func (p *Process) PID() int { return p.run.cmd.Process.Pid }

// Dir returns the working folder, in which a daemon's default data folder lies.
func (p *Process) Dir() string { return p.dir }

// Log returns stdout and stderr of all its runs so far.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath())
	require.NoError(p.t, err)
	return string(log)
}

// Get asks the ops port, for /metrics say. The status is 0 if there is no answer.
func (p *Process) Get(path string) (status int, body string) {
	client := http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + p.OpsAddr + path)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, ""
	}
	return response.StatusCode, string(text)
}

func (p *Process) logPath() string { return filepath.Join(p.dir, "output.log") }
