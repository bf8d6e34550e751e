package examples

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// tutorialStep matches each thing that the tutorial tells its reader to do or to expect.
var tutorialStep = regexp.MustCompile("(?s)" + strings.Join([]string{
	"```sh\n(?P<run>.*?)```",
	"```text\n(?P<output>.*?)```",
	`Open\s<(?P<open>.*?)>`,
	`[Cc]lick\s\*\*(?P<click>.*?)\*\*`,
	`\*\*(?P<words>.*?)\*\*`,
}, "|"))

func TestTutorialWorksAsWritten(t *testing.T) {
	t.Parallel()
	const queue = "tutorial" // no other test may use this name on the shared broker
	terminals, broker := openTerminals(t), servertest.SharedBroker(t)
	broker.Delete(queue)
	t.Cleanup(func() {
		terminals.server.Kill() // or it could create the queue again
		broker.Delete(queue)
	})
	page := strings.NewReplacer(
		"127.0.0.1:10081", terminals.server.HTTPAddr,
		"postgres://rmq:secret@localhost:5432/rmq", daltest.URL(t, daltest.Postgres),
		"amqp://rmq:secret@localhost:5672/", broker.URL,
		"python3 ", "/usr/bin/python3 ", // Debian's packages serve the system's Python only
	).Replace(projectFile(t, "docs/tutorial.md"))
	require.NotContains(t, page, "localhost", "the page names a server that the test does not replace")
	steps := tutorialStep.FindAllStringSubmatch(page, -1)
	require.NotContains(t, tutorialStep.ReplaceAllString(page, ""), "```", "the page has a block that the test does not check")

	console, output := newBrowser(t), ""
	for _, step := range steps {
		part := func(name string) string { return step[tutorialStep.SubexpIndex(name)] }
		switch block := part("run"); {
		case strings.HasPrefix(block, "git clone"):
			requireInstallsRMQ(t, block)
		case strings.HasSuffix(block, "rmq serve\n"):
			terminals.serve(block)
		case block != "":
			output = terminals.run(block)
			if password := regexp.MustCompile(`"password": "(.*)"`).FindStringSubmatch(output); password != nil {
				console.typed = url.Values{"name": {"admin"}, "password": {password[1]}}
			}
		case part("output") != "":
			require.Equal(t, part("output"), output)
		case part("open") != "":
			console.load(http.MethodGet, part("open"), nil)
		case part("click") != "":
			console.click(part("click"))
		default:
			console.await(part("words"))
		}
	}
	require.Empty(t, broker.Take(queue))

	// The page ends with the promise that the data in SQLite is still there.
	terminals.serve("rmq serve\n")
	require.Regexp(t, `^ID .*\norder-1 +done .*\n$`, terminals.run("rmq message list"))
}

// requireInstallsRMQ checks the block in place of running it, which would build the binaries a second time.
func requireInstallsRMQ(t *testing.T, block string) {
	t.Helper()
	repository, _, _ := strings.Cut(after(t, "rmq-cli/go.mod", "module "), "/rmq-cli")
	require.Equal(t, "git clone https://"+repository+"\ncd "+filepath.Base(repository)+"\nmake install\n", block)
	makefile := projectFile(t, "Makefile")
	require.Regexp(t, `(?m)^install:.*\n\t\$\(GO_BUILD\) .*\$\(COMMANDS\)$`, makefile)
	require.Regexp(t, `(?m)^COMMANDS :=.* \./rmq-cli/cmd/rmq\s`, makefile)
}

// terminals are the reader's two terminals in one folder. The first runs the server, and the second all else.
type terminals struct {
	t      *testing.T
	server *harness.Process
	path   string
}

func openTerminals(t *testing.T) *terminals {
	t.Helper()
	path := "PATH=" + filepath.Dir(harness.Binary(t, "rmq")) + string(os.PathListSeparator) + os.Getenv("PATH")
	server := harness.NewProcess(t, "sh")
	server.RPCAddr, server.HTTPAddr, server.OpsAddr = servertest.FreeAddr(t), servertest.FreeAddr(t), servertest.FreeAddr(t)
	server.Env = []string{path, "RMQ_RPC_ADDR=" + server.RPCAddr, "RMQ_HTTP_ADDR=" + server.HTTPAddr, "RMQ_OPS_ADDR=" + server.OpsAddr}
	return &terminals{t: t, server: server, path: path}
}

// serve presses Ctrl-C if a server is running, and then runs a block that ends with rmq serve.
func (x *terminals) serve(block string) {
	x.t.Helper()
	if x.server.Running() {
		x.server.Signal(syscall.SIGINT)
		require.NoError(x.t, x.server.Wait())
	}
	const started = `"msg":"started"`
	before := strings.Count(x.server.Log(), started)
	// With exec, signals reach the server and not only its shell.
	x.server.Args = []string{"-ec", strings.Replace(block, "rmq serve", "exec rmq serve", 1)}
	x.server.Launch()
	harness.Until(x.t, "the server has started", func() bool {
		require.True(x.t, x.server.Running(), "the server ended")
		return strings.Count(x.server.Log(), started) > before
	})
}

// run returns what a block prints. As the page says, it repeats a receive that finds nothing.
func (x *terminals) run(block string) (output string) {
	x.t.Helper()
	harness.Until(x.t, "a message is received", func() bool {
		cmd := exec.CommandContext(x.t.Context(), "sh", "-ec", block)
		cmd.Dir, cmd.Env = x.server.Dir(), []string{x.path, "RMQ_SERVICE=" + x.server.RPCAddr}
		out, err := cmd.CombinedOutput()
		require.NoError(x.t, err, "%s\n%s", block, out)
		output = string(out)
		return !strings.HasPrefix(block, "rmq message receive") || output != "Nothing found.\n"
	})
	return output
}

var (
	htmlTag    = regexp.MustCompile(`<[^>]*>`)
	htmlLink   = regexp.MustCompile(`(?s)<a [^>]*?href="(.*?)"[^>]*>(.*?)</a>`)
	htmlForm   = regexp.MustCompile(`(?s)<form [^>]*?action="(.*?)"[^>]*>(.*?)</form>`)
	htmlButton = regexp.MustCompile(`(?s)<button[^>]*>(.*?)</button>`)
	htmlHidden = regexp.MustCompile(`<input type="hidden" name="(.*?)" value="(.*?)"`)
)

// visible returns the words that a piece of HTML shows.
func visible(markup string) string {
	return strings.Join(strings.Fields(html.UnescapeString(htmlTag.ReplaceAllString(markup, " "))), " ")
}

// browser reads the console over plain HTTP, and finds links and buttons by their words.
type browser struct {
	t      *testing.T
	client *http.Client
	// typed is what the reader enters into a form that has fields of these names.
	typed url.Values

	address *url.URL
	page    string
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	return &browser{t: t, address: &url.URL{}, client: &http.Client{Jar: jar, Timeout: harness.Timeout, Transport: &http.Transport{DisableKeepAlives: true}}}
}

// load repeats a request while it gets a 503, as any may on a busy machine.
func (b *browser) load(method, target string, form url.Values) {
	b.t.Helper()
	address, err := b.address.Parse(target)
	require.NoError(b.t, err)
	status := 0
	harness.Until(b.t, "the console is available", func() bool {
		request, err := http.NewRequestWithContext(b.t.Context(), method, address.String(), strings.NewReader(form.Encode()))
		require.NoError(b.t, err)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := b.client.Do(request)
		require.NoError(b.t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		require.NoError(b.t, err)
		status, b.address, b.page = response.StatusCode, response.Request.URL, string(page)
		return status != http.StatusServiceUnavailable
	})
	require.Equal(b.t, http.StatusOK, status, "%s says: %s", b.address, visible(b.page))
}

// click follows the first link with that label, or else posts the form that has such a button.
func (b *browser) click(label string) {
	b.t.Helper()
	for _, link := range htmlLink.FindAllStringSubmatch(b.page, -1) {
		if visible(link[2]) == label {
			b.load(http.MethodGet, html.UnescapeString(link[1]), nil)
			return
		}
	}
	for _, form := range htmlForm.FindAllStringSubmatch(b.page, -1) {
		for _, button := range htmlButton.FindAllStringSubmatch(form[2], -1) {
			if visible(button[1]) == label {
				b.load(http.MethodPost, html.UnescapeString(form[1]), b.fill(form[2]))
				return
			}
		}
	}
	b.t.Fatalf("%s has no link or button %q. It says: %s", b.address, label, visible(b.page))
}

// fill returns a form's hidden values, and what the reader types into it.
func (b *browser) fill(form string) url.Values {
	values := url.Values{}
	for _, hidden := range htmlHidden.FindAllStringSubmatch(form, -1) {
		values.Add(hidden[1], html.UnescapeString(hidden[2]))
	}
	for name, value := range b.typed {
		if strings.Contains(form, ` name="`+name+`"`) {
			values[name] = value
		}
	}
	return values
}

// await reloads the page, as its live refresh would, until it shows the words.
func (b *browser) await(words string) {
	b.t.Helper()
	harness.Until(b.t, b.address.Path+" says "+words, func() bool {
		if !strings.Contains(visible(b.page), words) {
			b.load(http.MethodGet, b.address.String(), nil)
		}
		return strings.Contains(visible(b.page), words)
	})
}
