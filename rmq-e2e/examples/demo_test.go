package examples

import (
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// newDemo prepares the demo, and demands that it leaves no file behind.
func newDemo(t *testing.T, args ...string) *harness.Process {
	t.Helper()
	temp := t.TempDir()
	demo := harness.NewProcess(t, harness.Build(t, "examples/demo"), append([]string{"-rmq", harness.Binary(t, "rmq")}, args...)...)
	demo.Env = []string{"TMPDIR=" + temp}
	t.Cleanup(func() {
		if demo.Running() { // a kill would orphan its rmq serve
			demo.Signal(syscall.SIGTERM)
			_ = demo.Wait()
		}
		left, err := os.ReadDir(temp)
		require.NoError(t, err)
		require.Empty(t, left)
	})
	return demo
}

func requireWholeStory(t *testing.T, output string) {
	t.Helper()
	rest := output
	for _, line := range []string{
		"1. ", "ships order 1", "the message is done",
		"2. ", "rolls back", "the message is cancelled, and nobody received it",
		"3. ", "commits", "dies (signal: killed)", "still prepared", "asks the shop", "ships order 3", "the message is done",
		"4. ", "dies (signal: killed)", "still prepared", "asks the shop", "the message is cancelled, and nobody received it",
		"5. ", "fails half-way", "attempt 2", "ships order 5", "the message is done",
		"committed orders 1, 3, 5\n", "shipped orders   1, 3, 5\n", "OK: ",
	} {
		var found bool
		_, rest, found = strings.Cut(rest, line)
		require.True(t, found, "the demo does not say %q in its turn:\n%s", line, output)
	}
}

func TestDemoRunsThroughRabbitMQ(t *testing.T) {
	t.Parallel()
	broker := servertest.SharedBroker(t)
	queue := broker.Name()
	demo := newDemo(t, "-broker", "rabbitmq", "-queue", queue)
	demo.Env = append(demo.Env, "RMQ_TEST_AMQP="+broker.URL)
	demo.Launch()
	require.NoError(t, demo.Wait())
	requireWholeStory(t, demo.Log())
	require.Empty(t, broker.Take(queue)) // it fails unless the demo has created the queue
}

func TestDemoStaysWithItsMessagesInTheConsole(t *testing.T) {
	t.Parallel()
	demo := newDemo(t, "-stay")
	demo.Env = append(demo.Env, "RMQ_DB=sqlite:theirs.db", "RMQ_CONFIG=theirs.yaml")
	demo.Launch()
	harness.Until(t, "the console is up", func() bool {
		require.True(t, demo.Running(), "the demo ended")
		return strings.Contains(demo.Log(), "Ctrl-C")
	})
	requireWholeStory(t, demo.Log())
	require.NoFileExists(t, demo.Dir()+"/theirs.db")

	shown := regexp.MustCompile(`Open +(\S+)\s+User +(\S+)\s+Password +(\S+)`).FindStringSubmatch(demo.Log())
	require.NotNil(t, shown)
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	browser := http.Client{Jar: jar, Timeout: harness.Timeout}
	var page []byte
	harness.Until(t, "a sign-in works", func() bool { // on a very busy machine, hashing the password outlasts the console's call
		response, err := browser.PostForm(shown[1]+"/login", url.Values{"name": {shown[2]}, "password": {shown[3]}, "next": {"/messages"}})
		require.NoError(t, err)
		defer response.Body.Close()
		page, err = io.ReadAll(response.Body)
		require.NoError(t, err)
		require.Contains(t, []int{http.StatusOK, http.StatusServiceUnavailable, http.StatusTooManyRequests}, response.StatusCode)
		return response.StatusCode == http.StatusOK
	})
	for _, key := range []string{"tea", "coffee", "cocoa", "sugar", "honey"} {
		require.Contains(t, string(page), ">"+key+"<")
	}

	demo.Signal(syscall.SIGINT)
	require.NoError(t, demo.Wait())
	if conn, err := net.Dial("tcp", strings.TrimPrefix(shown[1], "http://")); err == nil {
		_ = conn.Close()
		t.Fatal("the console has outlasted the demo")
	}
}

func TestInterruptedDemoFailsAndCleansUp(t *testing.T) {
	t.Parallel()
	demo := newDemo(t)
	demo.Launch()
	harness.Until(t, "the first scene begins", func() bool { return strings.Contains(demo.Log(), "1. ") })
	demo.Signal(syscall.SIGINT)
	require.Error(t, demo.Wait())
	require.NotContains(t, demo.Log(), "OK: ")
}

func TestDemoNamesAWrongBroker(t *testing.T) {
	t.Parallel()
	for broker, says := range map[string]string{"kafka": "must be pull or rabbitmq", "rabbitmq": "RMQ_TEST_AMQP is not set"} {
		demo := newDemo(t, "-broker", broker)
		demo.Launch()
		require.Error(t, demo.Wait())
		require.Contains(t, demo.Log(), says)
	}
}
