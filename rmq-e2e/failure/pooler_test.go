package failure_test

import (
	"context"
	"database/sql"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func run(t *testing.T, db *sql.DB, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, err := db.ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
}

// insertNote writes a row of the table notes. A body needs a column of that name.
func insertNote(id string, body []byte) database.Write {
	w := database.Write{Verb: database.Insert, Table: "notes", Columns: []database.Column{{Name: "id", Values: database.Texts{id}}}}
	if body != nil {
		w.Columns = append(w.Columns, database.Column{Name: "body", Values: database.Blobs{body}})
	}
	return w
}

func commit(t *testing.T, db *database.DB, revision int64, writes ...database.Write) error {
	tx := db.NewTx()
	defer tx.Close(t.Context())
	return db.Safe(tx.Commit(t.Context(), revision, writes))
}

// pinned lists what the service sets for itself, and a default of the database that is the opposite.
var pinned = []struct{ name, want, opposite string }{
	{"synchronous_commit", "on", "off"},
	{"default_transaction_isolation", "read committed", "serializable"},
	{"lock_timeout", "250ms", "1h"},
	{"idle_in_transaction_session_timeout", "10s", "1h"},
	{"standard_conforming_strings", "on", "off"},
	{"client_encoding", "UTF8", "LATIN1"},
	{"bytea_output", "hex", "escape"},
	{"enable_seqscan", "off", "on"},
	{"enable_bitmapscan", "off", "on"},
	{"plan_cache_mode", "force_generic_plan", "force_custom_plan"},
	{"jit", "off", "on"},
}

// contraryDatabase has the opposite defaults, and a function settings() that lists the current ones.
func contraryDatabase(t *testing.T) (url, want, opposite string) {
	url = daltest.URL(t, daltest.Postgres)
	admin := daltest.Connect(t, url)
	name, list := harness.Column(t, admin, "SELECT current_database()")[0], "current_setting('transaction_isolation')"
	want, opposite = "read committed", "serializable"
	for _, s := range pinned {
		run(t, admin, "ALTER DATABASE "+name+" SET "+s.name+" = '"+s.opposite+"'")
		list, want, opposite = list+", current_setting('"+s.name+"')", want+","+s.want, opposite+","+s.opposite
	}
	run(t, admin, "CREATE FUNCTION public.settings() RETURNS text LANGUAGE sql AS $$ SELECT concat_ws(',', "+list+") $$")
	return url, want, opposite
}

func TestEveryStatementHasItsSettingsAndLeavesNoneInAPooler(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"direct":      "",
		"transaction": "default_pool_size = 1", // so that the stranger gets the same server connection
		"session":     "pool_mode = session",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, want, opposite := contraryDatabase(t)
			admin, ctx := daltest.Connect(t, url), t.Context()
			run(t, admin, "CREATE SCHEMA own", "CREATE TABLE own.notes (id text, body bytea, made_with text DEFAULT settings())",
				"CREATE TABLE migrated (made_with text)",
				"CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.migrated VALUES (public.settings()); END'",
				"CREATE EVENT TRIGGER note ON ddl_command_end EXECUTE FUNCTION note()")
			if config != "" {
				url = servertest.StartPooler(t, url, config).URL
			}
			db := openDatabase(t, database.Config{URL: url + "&search_path=own"})
			assert.Equal(t, []string{strings.Replace(want, "250ms", "0", 1)}, harness.Column(t, admin, "SELECT DISTINCT made_with FROM migrated"),
				"a migration differs only in waiting for its locks")

			assert.Equal(t, []string{want}, harness.Column(t, db.Reads.DB, "SELECT public.settings()"))
			const awkward = `é\'; --`
			_, err := db.Exec(ctx, "INSERT INTO notes (id) VALUES (?)", awkward)
			require.NoError(t, err)
			_, err = db.Exec(ctx, "INSERT INTO notes (id) VALUES (1 / 0)")
			require.ErrorIs(t, err, database.ErrRejected)
			own, err := db.Writes.BeginTx(ctx, nil)
			require.NoError(t, err)
			_, err = own.ExecContext(ctx, "INSERT INTO notes (id) VALUES (?)", awkward)
			require.NoError(t, err)
			require.NoError(t, own.Commit())
			revision, err := db.Meta(ctx, db.Reads, database.MetaRevision)
			require.NoError(t, err)
			require.ErrorIs(t, commit(t, db, revision+1, insertNote("stale", nil)), database.ErrContended)
			require.NoError(t, commit(t, db, revision, insertNote(awkward, []byte{0, '\\', 255})))
			careful := db.NewTx()
			_, err = careful.Begin(ctx)
			require.NoError(t, err)
			require.NoError(t, careful.Commit(ctx, revision, []database.Write{insertNote(awkward, nil)}))
			careful.Close(ctx)

			row := awkward + " " + want
			assert.Equal(t, []string{row, row, row, row}, harness.Column(t, db.Reads.DB, "SELECT id || ' ' || made_with FROM notes"))
			assert.Equal(t, []string{"\x00\\\xff"}, harness.Column(t, db.Reads.DB, "SELECT body FROM notes WHERE body IS NOT NULL"))
			assert.Equal(t, []string{map[bool]string{true: "true", false: "false"}[name == "direct"]},
				harness.Column(t, db.Writes.DB, "SELECT count(*) > 0 FROM pg_prepared_statements"), "only a direct connection prepares its commits")
			stranger := daltest.Connect(t, url+"&default_query_exec_mode=exec")
			assert.Equal(t, []string{opposite + ` "$user", public`}, harness.Column(t, stranger, "SELECT settings() || ' ' || current_setting('search_path')"))
		})
	}
}

// notesThrough opens a database with a table notes, through an address that is right in front of the client.
func notesThrough(t *testing.T, url string, prepare func(*servertest.Address)) (*database.DB, *servertest.Address, int64) {
	db := openDatabase(t, database.Config{URL: url})
	run(t, db.Writes.DB, "CREATE TABLE notes (id text PRIMARY KEY, body bytea)")
	revision, err := db.Meta(t.Context(), db.Reads, database.MetaRevision)
	require.NoError(t, err)
	address := servertest.NewAddress(t, url)
	prepare(address)
	return openDatabase(t, database.Config{URL: address.URL}), address, revision
}

func TestACommitAndAReadAreOneRoundTripEach(t *testing.T) {
	t.Parallel()
	for _, url := range []string{daltest.URL(t, daltest.Postgres), servertest.StartPooler(t, daltest.URL(t, daltest.Postgres), "").URL} {
		db, address, revision := notesThrough(t, url, func(*servertest.Address) {})
		// The watch's questions, and the first commit's preparing, add to some tries.
		fewest := func(step func() error) int64 {
			least := int64(math.MaxInt64)
			for range 20 {
				before := address.RoundTrips()
				require.NoError(t, step())
				least = min(least, address.RoundTrips()-before)
			}
			return least
		}
		assert.EqualValues(t, 1, fewest(func() error {
			return commit(t, db, revision, insertNote(rmq.NewID(), nil), insertNote(rmq.NewID(), nil))
		}))
		assert.EqualValues(t, 1, fewest(func() error { _, err := db.Meta(t.Context(), db.Reads, database.MetaRevision); return err }))
	}
}

func TestReplicaThatFreezesBehindAPoolerLosesItsLocks(t *testing.T) {
	t.Parallel()
	url := servertest.StartPooler(t, daltest.URL(t, daltest.Postgres), "").URL
	frozen, _, revision := notesThrough(t, url, func(a *servertest.Address) { a.StallAfter(100 << 10) })
	failed := make(chan error, 1)
	go func() {
		failed <- commit(t, frozen, revision, insertNote("locked", nil), insertNote("large", noise(200<<10)))
	}()
	require.ErrorContains(t, harness.Receive(t, failed), "idle-in-transaction timeout")
	require.NoError(t, commit(t, openDatabase(t, database.Config{URL: url}), revision, insertNote("locked", nil)))
}

func TestServiceAndRelayWorkBehindAStockPooler(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"transaction", "session"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			own, _, _ := contraryDatabase(t)
			shop, _, _ := contraryDatabase(t)
			pooler := servertest.StartPooler(t, own, "pool_mode = "+mode)
			f := start(t, harness.Config{DB: pooler.URL})
			queue := f.Declare(rmq.Queue{Ordered: true})
			received := f.Consume(queue, nil)
			m := rmq.Message{Queue: queue, Key: `é\'`, Body: []byte{0, '\\', 255}}
			f.Await(rmq.Done, f.CommitMany(20, m)...)

			relay, producer := f.NewRelay(t, servertest.WithHosts(t, shop, pooler.URL)), daltest.Connect(t, shop)
			for range 2 { // the second finds the server connections as the first has left them
				relay.Start()
				id := rmq.NewID()
				_, err := producer.ExecContext(t.Context(), "INSERT INTO rmq_outbox (id, queue, body) VALUES ($1, $2, $3)", id, queue, m.Body)
				require.NoError(t, err)
				f.Await(rmq.Done, id)
				relay.Stop()
			}
			for _, arrival := range received.All() {
				require.Equal(t, m.Body, arrival.Body)
			}
		})
	}
}

func TestStatementPoolingIsRefusedWithTheCure(t *testing.T) {
	t.Parallel()
	config := database.Config{URL: servertest.StartPooler(t, daltest.URL(t, daltest.Postgres), "pool_mode = statement").URL, PoolSize: 4, AwaitPrimary: true}
	_, err := database.Open(t.Context(), config)
	require.ErrorContains(t, err, "set pool_mode to transaction")
	_, err = database.OpenPool(t.Context(), config)
	require.ErrorContains(t, err, "set pool_mode to transaction")
}

func TestPoolSizeBoundsTheConnections(t *testing.T) {
	t.Parallel()
	url := daltest.URL(t, daltest.Postgres)
	own, outbox := servertest.NewAddress(t, url), servertest.NewAddress(t, url)
	f := harness.Own(t, harness.Config{DB: own.URL, Services: 1, Env: []string{"RMQ_DB_POOL_SIZE=4"}})
	queue, relay := f.Declare(rmq.Queue{}), f.NewRelay(t, outbox.URL)
	relay.Env = append(relay.Env, "RMQ_OUTBOX_POOL_SIZE=2")
	relay.Start()

	// Calls that wait for a locked table take every connection that they can get, and the pools keep those.
	lock, err := daltest.Connect(t, url).BeginTx(t.Context(), nil)
	require.NoError(t, err)
	_, err = lock.ExecContext(t.Context(), "LOCK rmq_work, rmq_outbox")
	require.NoError(t, err)
	var calls sync.WaitGroup
	for range 6 {
		calls.Go(func() { relay.Get("/metrics") })
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(t.Context(), harness.Timeout)
			defer cancel()
			_, _ = f.Client.States(ctx, rmq.NewID())
		})
	}
	f.Until("the service has run into the lock", func() bool { return strings.Contains(f.Logs(), "lock timeout") })
	require.NoError(t, lock.Rollback())
	calls.Wait()
	f.Await(rmq.Ready, f.CommitMany(10, rmq.Message{Queue: queue})...)
	f.Until("the connections are within the pools' sizes", func() bool { return own.Connections() <= 4 && outbox.Connections() <= 2 })

	for p, variable := range map[*harness.Process]string{f.Services[0]: "RMQ_DB_POOL_SIZE=3", relay: "RMQ_OUTBOX_POOL_SIZE=1"} {
		p.Kill()
		p.Env = append(p.Env, variable)
		p.Launch()
		require.Error(t, p.Wait())
		require.Contains(t, p.Log(), "pool-size must be at least")
	}
}
