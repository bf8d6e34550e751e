package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

const soon = rmq.Duration(100 * time.Millisecond)

func TestMain(m *testing.M) { harness.Main(m) }

func inCheckout(path string) string { return filepath.Join(servertest.Root(), path) }

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// run runs a program that must succeed, and returns its output.
func run(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	p := harness.NewProcess(t, program, args...)
	p.Env = env
	p.Launch()
	require.NoError(t, p.Wait())
	return p.Log()
}

// refusal starts a daemon that must not start, and returns what it says.
func refusal(t *testing.T, p *harness.Process) string {
	t.Helper()
	p.Launch()
	require.Error(t, p.Wait())
	return p.Log()
}

func awaitLog(t *testing.T, p *harness.Process, text string) {
	t.Helper()
	require.Eventually(t, func() bool { return strings.Contains(p.Log(), text) }, harness.Timeout, harness.Poll, "%s never logged %q", p, text)
}

// awaitScheduler shows that a scheduler is at work: only it finds that a pre-message has nobody to ask.
func awaitScheduler(f *harness.Fixture) (inDoubt string) {
	f.Helper()
	id := f.Prepare(rmq.Message{Queue: f.Declare(rmq.Queue{Name: "unchecked", Target: harness.PullTarget, Check: rmq.Check{After: soon}})})
	f.Await(rmq.InDoubt, id)
	return id
}
