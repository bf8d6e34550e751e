package examples

import (
	"database/sql"
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// startRMQ runs rmq serve on SQLite, so that `make examples` needs no server but the broker.
func startRMQ(t *testing.T, amqp ...string) *harness.Fixture {
	t.Helper()
	return harness.Own(t, harness.Config{Database: daltest.SQLite, AMQP: amqp, Env: []string{"RMQ_TICK=100ms"}})
}

// program is one of the examples' servers.
type program struct {
	*harness.Process
	addr string
}

// newProgram prepares the program in a folder of examples/, with the variables that its README sets.
func newProgram(t *testing.T, f *harness.Fixture, folder string, args ...string) *program {
	t.Helper()
	addr := servertest.FreeAddr(t)
	p := harness.NewProcess(t, harness.Build(t, "examples/"+folder), append(args, "-addr", addr)...)
	p.Env = variables(f)
	return &program{p, addr}
}

func variables(f *harness.Fixture) []string {
	return []string{"RMQ_SERVICE=" + f.Addrs()[0], "RMQ_TOKEN=" + f.Token, "RMQ_AMQP=" + strings.Join(f.AMQP, ",")}
}

func (p *program) start(t testing.TB) {
	t.Helper()
	before := strings.Count(p.Log(), "listening")
	p.Launch()
	harness.Until(t, p.String()+" listens", func() bool {
		require.True(t, p.Running(), "%s ended", p)
		return strings.Count(p.Log(), "listening") > before
	})
}

// call returns the status, which is 0 if there was no answer, and the decoded reply.
func call[Reply any](p *program, method, path, body string) (status int, reply Reply) {
	request, err := http.NewRequest(method, "http://"+p.addr+path, strings.NewReader(body))
	if err != nil {
		return 0, reply
	}
	client := http.Client{Timeout: harness.Timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, reply
	}
	defer response.Body.Close()
	if text, err := io.ReadAll(response.Body); err != nil || json.Unmarshal(text, &reply) != nil {
		return 0, reply
	}
	return response.StatusCode, reply
}

// column reads the one column of a query from a program's database.
func column(t testing.TB, p *harness.Process, file, query string) []string {
	t.Helper()
	db, err := sql.Open("sqlite", "file:"+filepath.Join(p.Dir(), file)+"?mode=rw&_pragma=busy_timeout(60000)")
	require.NoError(t, err)
	defer db.Close()
	return harness.Column(t, db, query)
}
