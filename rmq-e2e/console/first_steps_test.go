package console

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func (b *browser) snippet(id string) string {
	return evaluate[string](b, `document.getElementById("`+id+`").textContent`)
}

// runSnippet builds and starts a Go program.
func (s *webClient) runSnippet(code string) *harness.Process {
	s.t.Helper()
	source, program := filepath.Join(s.t.TempDir(), "main.go"), filepath.Join(s.t.TempDir(), "snippet")
	require.NoError(s.t, os.WriteFile(source, []byte(code), 0o600))
	build := exec.CommandContext(s.t.Context(), "go", "build", "-buildvcs=false", "-gcflags=all=-dwarf=false", "-ldflags=-s -w", "-o", program, source)
	build.Dir = filepath.Join(servertest.Root(), "examples")
	output, err := build.CombinedOutput()
	require.NoError(s.t, err, "%s", output)
	p := harness.NewProcess(s.t, program)
	p.Env = []string{"RMQ_TOKEN=" + s.Token, "RMQ_AMQP=" + s.AMQP[0]}
	p.Launch()
	return p
}

func (s *webClient) shell(code string, env ...string) string {
	s.t.Helper()
	command := exec.CommandContext(s.t.Context(), "sh", "-ec", code)
	command.Env = append([]string{"PATH=" + os.Getenv("PATH"), "RMQ_TOKEN=" + s.Token}, env...)
	output, err := command.CombinedOutput()
	require.NoError(s.t, err, "%s\n%s", code, output)
	return string(output)
}

func TestAnEmptyInstallLeadsToAFirstMessageAndToCodeThatWorks(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{Broker: harness.UsualBroker})
	b := signedInBrowser(s)
	b.open("/")
	assert.Contains(t, b.text("#queues"), "Send a test message")
	const name = `it's"$HOME"` + "`支付`" // A name stays text in every snippet.
	b.follow("New queue")
	b.fill("name", "x")
	b.choose("name", name)
	b.choose("target.kind", "pull")
	b.follow("Create")
	b.follow("Send")
	assert.Contains(t, b.text("#next"), "when a consumer pulls it")
	id := b.text("h1")

	b.follow(name)
	assert.Contains(t, s.shell(b.snippet("curl-receive")), id)
	assert.Contains(t, s.shell(b.snippet("curl-ack"), "ID="+id), `"done"`)
	assert.Contains(t, s.shell(b.snippet("curl-send")), `"ready"`)
	require.NoError(t, s.runSnippet(b.snippet("go-send")).Wait())
	consumer := s.runSnippet(b.snippet("go-consume"))
	s.Until("both messages arrive", func() bool { return strings.Count(consumer.Log(), `got {"hello"`) == 2 })
	consumer.Kill()

	b.open("/queues/" + url.PathEscape(s.Declare(rmq.Queue{})))
	consumer = s.runSnippet(b.snippet("go-consume"))
	b.follow("Send")
	b.await("#facts", "Done")
	consumer.Kill()
}

func TestTheReferenceShowsEveryRouteAndLinksOnlyToWhatItHas(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	page := s.request(http.MethodGet, "/reference", "").is(http.StatusOK).text()
	for _, pattern := range routes(t) {
		if method, path, _ := strings.Cut(pattern, " "); strings.HasPrefix(path, "/api/v1/") {
			assert.Contains(t, page, "<b>"+method+"</b> "+path+"<")
		}
	}
	for _, link := range strings.Split(page, `href="#`)[1:] {
		anchor, _, _ := strings.Cut(link, `"`)
		assert.Equal(t, 1, strings.Count(page, ` id="`+anchor+`"`), anchor)
	}
	assert.Contains(t, page, "Dead messages with this whole reason.")
}
