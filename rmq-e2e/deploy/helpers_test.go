package deploy

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

const soon = rmq.Duration(100 * time.Millisecond)

func TestMain(m *testing.M) {
	servertest.AllowParallel(6)
	m.Run()
}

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
	require.Eventually(t, func() bool { return strings.Contains(p.Log(), text) }, harness.Patience, harness.Poll, "%s never logged %q", p, text)
}

func newClient(t *testing.T, config rmq.Config) *rmq.Client {
	t.Helper()
	client, err := rmq.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

func declare(t *testing.T, client *rmq.Client, queue rmq.Queue) {
	t.Helper()
	_, err := client.DeclareQueue(t.Context(), queue)
	require.NoError(t, err)
}

// store passes m to Send or Prepare, and returns its id.
func store(t *testing.T, call func(context.Context, rmq.Message) (rmq.Receipt, error), m rmq.Message) string {
	t.Helper()
	if m.Body == nil {
		m.Body = []byte(`{"order":1}`)
	}
	receipt, err := call(t.Context(), m)
	require.NoError(t, err)
	return receipt.ID
}

// consume acknowledges all of a queue's messages until the test ends.
func consume(t *testing.T, client *rmq.Client, queue string) {
	t.Helper()
	result := make(chan error, 1)
	go func() {
		result <- client.Consume(t.Context(), rmq.ConsumerConfig{Queue: queue}, func(context.Context, *rmq.Delivery) error { return nil })
	}()
	t.Cleanup(func() { assert.NoError(t, <-result) })
}

func awaitState(t *testing.T, client *rmq.Client, want rmq.State, ids ...string) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		states, err := client.States(t.Context(), ids...)
		require.NoError(c, err)
		for _, id := range ids {
			require.Equal(c, want, states[id], id)
		}
	}, harness.Patience, harness.Poll)
}

// awaitScheduler shows that a scheduler is at work: only it finds that a pre-message has nobody to ask.
func awaitScheduler(t *testing.T, client *rmq.Client) (inDoubt string) {
	t.Helper()
	declare(t, client, rmq.Queue{Name: "unchecked", Target: rmq.Target{Kind: rmq.TargetPull}, Check: rmq.Check{After: soon}})
	id := store(t, client.Prepare, rmq.Message{Queue: "unchecked"})
	awaitState(t, client, rmq.InDoubt, id)
	return id
}
