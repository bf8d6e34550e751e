package observe_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"net/url"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// migration is a Java RMQ's database, and an RMQ to import it into.
type migration struct {
	*harness.Fixture
	t    *testing.T
	java *sql.DB
	// from names a user that may only SELECT.
	from     string
	password string
	env      []string
}

func newMigration(t *testing.T, kind daltest.Kind) *migration {
	t.Helper()
	f := harness.Own(t, harness.Config{Database: kind})
	owner := daltest.URL(t, daltest.MySQL)
	m := &migration{Fixture: f, t: t, java: daltest.Connect(t, owner), password: rand.Text() + "@/#"}
	m.exec(`CREATE TABLE t_queue (id CHAR(32) NOT NULL PRIMARY KEY, business_name VARCHAR(32), consumer_queue VARCHAR(64),
		check_url VARCHAR(256), check_duration INT UNSIGNED, check_timeout SMALLINT UNSIGNED) CHARSET utf8mb4`)
	m.exec(`CREATE TABLE t_message (id CHAR(32) NOT NULL PRIMARY KEY, consumer_queue VARCHAR(64), message_body LONGTEXT,
		resend_times SMALLINT UNSIGNED, already_dead TINYINT UNSIGNED, status TINYINT UNSIGNED,
		create_time DATETIME, confirm_time DATETIME) CHARSET utf8mb4`)

	from, err := url.Parse(owner)
	require.NoError(t, err)
	name := "reader" + rand.Text()[:12]
	reader := "'" + name + "'@'127.0.0.1'"
	m.exec("CREATE USER " + reader + " IDENTIFIED BY '" + m.password + "'")
	t.Cleanup(func() {
		_, err := m.java.ExecContext(context.Background(), "DROP USER "+reader)
		require.NoError(t, err)
	})
	m.exec("GRANT SELECT ON " + from.Path[1:] + ".* TO " + reader)
	from.User = url.UserPassword(name, m.password)
	m.from = from.String()

	return m
}

func (m *migration) exec(statement string, args ...any) {
	m.t.Helper()
	_, err := m.java.ExecContext(m.t.Context(), statement, args...)
	require.NoError(m.t, err)
}

// queues and messages insert rows, given as SQL. A queue's id is made up.
func (m *migration) queues(rows ...string) {
	m.t.Helper()
	for _, row := range rows {
		m.exec("INSERT INTO t_queue VALUES (?, "+row+")", rmq.NewID())
	}
}

func (m *migration) messages(rows ...string) {
	m.t.Helper()
	for _, row := range rows {
		m.exec("INSERT IGNORE INTO t_message VALUES (" + row + ")") // MySQL takes a zero date only so
	}
}

type counts struct {
	New, Updated, Present int
	LeftBehind            int `json:"left_behind"`
}

// report is what rmq import printed.
type report struct {
	Queues, Messages counts
	stdout, stderr   string
}

func (m *migration) variables() []string {
	return append([]string{
		"RMQ_FROM=" + m.from, "RMQ_SERVICE=" + m.Addrs()[0], "RMQ_TOKEN=" + m.Token,
	}, m.env...)
}

// run runs rmq import, which must end with the given exit code and never show the password.
func (m *migration) run(exit int, args ...string) (r report) {
	m.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(m.t.Context(), harness.Binary(m.t, "rmq"), append([]string{"import"}, args...)...)
	cmd.Env = m.variables()
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	r.stdout, r.stderr = stdout.String(), stderr.String()
	require.Equal(m.t, exit, cmd.ProcessState.ExitCode(), "%v\n%s%s", err, r.stdout, r.stderr)
	require.NotContains(m.t, r.stdout+r.stderr, m.password[:20])
	return r
}

func (m *migration) runJSON(exit int, args ...string) report {
	m.t.Helper()
	r := m.run(exit, append(args, "--json")...)
	require.NoError(m.t, json.Unmarshal([]byte(cmp.Or(r.stdout, r.stderr)), &r), r.stderr)
	return r
}

// body returns an imported message's body.
func (m *migration) body(id string) string {
	m.t.Helper()
	return string(m.Message(id).Content.Body)
}

func (m *migration) queue(name string) rmq.Queue {
	m.t.Helper()
	q, err := m.Client.GetQueue(m.t.Context(), name)
	require.NoError(m.t, err)
	return q
}
