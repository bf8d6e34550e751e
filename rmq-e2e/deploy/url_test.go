package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// withQuery returns a new database's URL with other parameters.
func withQuery(url, query string) string {
	url, _, _ = strings.Cut(url, "?")
	return url + "?" + query
}

func newRelay(t *testing.T, f *harness.Fixture, outbox string) *harness.Process {
	t.Helper()
	p := harness.NewProcess(t, harness.Binary(t, "rmq"), "relay", "--service", f.Addrs()[0])
	p.OpsAddr = servertest.FreeAddr(t)
	p.Env = []string{"RMQ_OUTBOX=" + outbox, "RMQ_TOKEN=" + f.Token, "RMQ_OPS_ADDR=" + p.OpsAddr}
	return p
}

func TestAChosenSchemaHoldsEveryTable(t *testing.T) {
	t.Parallel()
	t.Run("direct", func(t *testing.T) {
		t.Parallel()
		testChosenSchema(t, func(url string) string { return url })
	})
	t.Run("pooled", func(t *testing.T) {
		t.Parallel()
		testChosenSchema(t, func(url string) string { return servertest.StartPooler(t, url, "").URL })
	})
}

func testChosenSchema(t *testing.T, route func(url string) string) {
	url := daltest.URL(t, daltest.Postgres)
	db := daltest.Connect(t, url)
	_, err := db.ExecContext(t.Context(), `CREATE SCHEMA "Queue's"; CREATE SCHEMA shop`)
	require.NoError(t, err)
	url = route(url)
	f := harness.Own(t, harness.Config{DB: `"` + withQuery(url, "schema=Queue's&pgbouncer=true") + `"`})
	queue := f.Declare(rmq.Queue{Name: "orders"})
	f.Consume(queue, nil)
	newRelay(t, f, "jdbc:"+withQuery(url, "currentSchema=shop")).Start()
	_, err = db.ExecContext(t.Context(), "INSERT INTO shop.rmq_outbox (id, queue, body) VALUES ('a', 'orders', 'x')")
	require.NoError(t, err)
	f.Until("the row is delivered", func() bool { return f.States("a")["a"] == rmq.Done })

	var schemas string
	require.NoError(t, db.QueryRowContext(t.Context(), `SELECT string_agg(DISTINCT table_schema::text, ' ') FROM information_schema.tables
		WHERE table_name LIKE 'rmq%'`).Scan(&schemas))
	assert.Equal(t, "Queue's shop", schemas)
}

// The shared servers have no TLS.
func TestServiceAndRelayNameWhatAServerCannotDo(t *testing.T) {
	t.Parallel()
	postgres, mysql := daltest.URL(t, daltest.Postgres), daltest.URL(t, daltest.MySQL)
	f := harness.Shared(t, harness.Config{Database: daltest.SQLite})
	for url, says := range map[string]string{
		withQuery(postgres, "schema=typo"):                     "typo.*CREATE SCHEMA",
		withQuery(postgres, "no_such_setting=1"):               "no_such_setting",
		withQuery(postgres, "work_mem=plenty"):                 "work_mem",
		withQuery(postgres, "TimeZone=Nowhere"):                "TimeZone",
		withQuery(postgres, "options=-c%20no_such_option%3D1"): "no_such_option",
		withQuery(postgres, "useSSL=true"):                     "refused TLS",
		withQuery(mysql, "no_such_setting=1"):                  "parameter no_such_setting",
		withQuery(mysql, "time_zone=%2B08:00"):                 "parameter time_zone.*quotes",
		withQuery(mysql, "ssl-mode=REQUIRED"):                  "does not support TLS",
	} {
		assert.Regexp(t, "--db: .*"+says, refusal(t, harness.New(t, harness.Config{Services: 1, DB: url}).Services[0]))
		assert.Regexp(t, "--outbox: .*"+says, refusal(t, newRelay(t, f, url)))
	}
}

func TestSQLiteParametersAreNoPartOfTheFilesName(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const query = "?_pragma=busy_timeout(30000)"
	f := harness.Own(t, harness.Config{DB: "sqlite:" + filepath.Join(dir, "x.db") + query})
	f.Declare(rmq.Queue{Name: "orders"})
	relay := newRelay(t, f, "file:"+write(t, filepath.Join(dir, "shop.db"), "")+query+"&_txlock=immediate")
	relay.Start()
	relay.Stop()
	f.Services[0].Stop()

	// The first release kept its data under the whole name.
	require.NoError(t, os.Rename(filepath.Join(dir, "x.db"), filepath.Join(dir, "x.db"+query)))
	f.Services[0].Start()
	f.Send(rmq.Message{Queue: "orders"})
	assert.NoFileExists(t, filepath.Join(dir, "x.db"))
}
