package failure_test

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func awaitReadiness(t *testing.T, p *harness.Process, status int) {
	t.Helper()
	harness.Until(t, p.String()+" is "+http.StatusText(status), func() bool { got, _ := p.Get("/readyz"); return got == status })
}

// awaitWritable waits for the service's two signs.
func awaitWritable(t *testing.T, service *harness.Process, writable bool) {
	t.Helper()
	status, metric := http.StatusServiceUnavailable, "\nrmq_database_up 0\n"
	if writable {
		status, metric = http.StatusOK, "\nrmq_database_up 1\n"
	}
	awaitReadiness(t, service, status)
	harness.Until(t, "the metrics have "+metric, func() bool { _, body := service.Get("/metrics"); return strings.Contains(body, metric) })
}

func openDatabase(t *testing.T, config database.Config) *database.DB {
	t.Helper()
	db, err := database.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() }) // its server may be gone
	return db
}

// The account on MySQL has every privilege, so nothing but RMQ keeps it from writing to a replica.
func TestServiceAndRelayFollowThePrimary(t *testing.T) {
	t.Parallel()
	for kind, routes := range map[daltest.Kind][]harness.Route{
		daltest.Postgres: {harness.SeveralHosts, harness.OneAddress, harness.Pooler, harness.PoolerOnOneAddress},
		daltest.MySQL:    {harness.SeveralHosts, harness.OneAddress},
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			f := harness.StartFailover(t, kind)
			f.PoolerConfig = "server_login_retry = 1\nserver_connect_timeout = 3" // or it would itself wait 15 s at each step
			var sites []*harness.Site
			for _, route := range routes {
				sites = append(sites, f.NewSite(route))
			}
			stored := map[*harness.Site][]string{}
			requireWrites := func() {
				t.Helper()
				for _, s := range sites {
					t.Log("writing by", s.Route)
					awaitWritable(t, s.Service, true)
					awaitReadiness(t, s.Relay, http.StatusOK)
					s.Declare(rmq.Queue{Name: "q"})
					stored[s] = append(stored[s], s.Send(rmq.Message{Queue: "q"}), s.AddRow("q"))
					s.Await(rmq.Ready, stored[s]...)
					require.ElementsMatch(t, stored[s], harness.Column(t, daltest.Connect(t, s.OnPrimary()), "SELECT id FROM rmq_records"))
				}
			}

			t.Log("they start while there is no primary")
			f.Demote()
			for _, s := range sites {
				for _, p := range []*harness.Process{s.Service, s.Relay} {
					p.Launch()
					s.Until(p.String()+" waits", func() bool { return strings.Contains(p.Log(), "the server is read-only") })
					awaitReadiness(t, p, http.StatusServiceUnavailable)
				}
			}
			f.Promote()
			requireWrites()

			t.Log("the primary becomes a standby")
			f.Demote()
			for _, s := range sites {
				_, err := s.RMQ.GetMessageStates(t.Context(), &rmqpb.StatesRequest{Token: s.Token, MessageIds: stored[s]})
				require.ErrorIs(t, dial.Error(err), rmq.ErrUnavailable, "a read from a standby, by %s", s.Route)
				_, err = s.RMQ.SaveAndSendMessage(t.Context(), &rmqpb.SendRequest{Token: s.Token, ConsumerQueue: "q", MessageBody: []byte("x")})
				require.ErrorIs(t, dial.Error(err), rmq.ErrUnavailable, "a write to a standby, by %s", s.Route)
				awaitWritable(t, s.Service, false)
				awaitReadiness(t, s.Relay, http.StatusServiceUnavailable)
			}
			f.Promote()
			requireWrites()

			t.Log("the primary vanishes")
			hung := make(chan error, len(sites))
			var stores []*database.DB
			for _, s := range sites {
				stores = append(stores, openDatabase(t, database.Config{URL: s.DB}))
			}
			f.Vanish()
			for _, db := range stores {
				go func() { hung <- db.CanWrite(t.Context()) }() // with no deadline of its own
			}
			for _, s := range sites {
				awaitReadiness(t, s.Relay, http.StatusServiceUnavailable)
			}
			f.Promote()
			for range stores {
				_ = harness.Receive(t, hung) // it may have failed, or have gone on to the new primary
			}
			requireWrites()

			t.Log("it comes back, and nobody has told it to stop writing")
			f.Reappear()
			requireWrites()
		})
	}
}

// Each step runs right after the switch, so it is the connection's own guard that is tested, and not the watch.
func TestNoStatementRunsOnAMySQLThatHasBecomeReadOnly(t *testing.T) {
	t.Parallel()
	server := servertest.NewPrivate(t, "mysql")
	server.Config = "innodb_buffer_pool_size = 16M"
	server.Start()
	admin, db, ctx := daltest.Connect(t, server.URL), openDatabase(t, database.Config{URL: server.URL}), t.Context()
	relay, err := database.OpenPool(ctx, database.Config{URL: server.URL, PoolSize: 2})
	require.NoError(t, err)
	defer relay.Close()
	run(t, admin, "CREATE TABLE notes (id VARBINARY(9))")
	revision, err := db.Meta(ctx, db.Reads, database.MetaRevision)
	require.NoError(t, err)

	for name, step := range map[string]func() error{
		"a read":          func() error { _, err := db.Meta(ctx, db.Reads, database.MetaRevision); return err },
		"a writer's read": func() error { _, err := db.Meta(ctx, db.Writes, database.MetaRevision); return err },
		"a write":         func() error { _, err := db.Exec(ctx, "INSERT INTO notes VALUES ('x')"); return err },
		"a commit":        func() error { return commit(t, db, revision, insertNote("x", nil)) },
		"the relay's":     func() error { _, err := relay.ExecContext(ctx, "INSERT INTO notes VALUES (?)", "x"); return err },
	} {
		require.NoError(t, step(), name)
		run(t, admin, "DELETE FROM notes", "SET GLOBAL read_only = ON")
		require.ErrorIs(t, db.Safe(step()), database.ErrUnreachable, name)
		require.Empty(t, harness.Column(t, admin, "SELECT id FROM notes"), name)
		run(t, admin, "SET GLOBAL read_only = OFF")
		harness.Until(t, "the relay's pool has no fault", func() bool { return relay.Fault() == nil })
	}

	server.Config += "\ninnodb_read_only"
	run(t, admin, "SET GLOBAL innodb_fast_shutdown = 0")
	server.Restart()
	_, err = database.Open(ctx, database.Config{URL: server.URL})
	require.ErrorContains(t, err, "the server is read-only")
}

func TestReadinessNeedsACommit(t *testing.T) {
	t.Parallel()
	server := servertest.NewPrivate(t, "postgres")
	server.Config = "shared_buffers = 16MB"
	server.Start()
	admin, f := daltest.Connect(t, server.URL), harness.Own(t, harness.Config{DB: server.URL, Services: 1})
	for _, setting := range []string{"synchronous_standby_names = gone", "default_transaction_read_only = on"} {
		run(t, admin, "ALTER SYSTEM SET "+setting, "SELECT pg_reload_conf()")
		awaitWritable(t, f.Services[0], false)
		run(t, admin, "ALTER SYSTEM RESET ALL", "SELECT pg_reload_conf()")
		awaitWritable(t, f.Services[0], true)
	}
}

// The former primary answers reads and calls itself writable, as it does when its Patroni has died.
func TestServiceAndRelayLeaveAFormerPrimaryThatWaitsForItsStandby(t *testing.T) {
	t.Parallel()
	f := harness.StartFailover(t, daltest.Postgres)
	sites := []*harness.Site{f.NewSite(harness.SeveralHosts), f.NewSite(harness.OneAddress)}
	for _, s := range sites {
		s.Service.Start()
		s.Relay.Start()
		s.Declare(rmq.Queue{Name: "q"})
	}
	former := f.Primary.URL
	run(t, daltest.Connect(t, former), "ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()")
	f.CatchUp()
	f.Promote()
	for _, s := range sites {
		s.Await(rmq.Ready, s.AddRow("q"), s.Send(rmq.Message{Queue: "q"}))
	}

	promoted := servertest.NewAddress(t, f.Primary.URL)
	db := openDatabase(t, database.Config{URL: servertest.WithHosts(t, former, former, promoted.URL)})
	require.NoError(t, db.CanWrite(t.Context()), "a process that starts now passes it over")

	t.Log("it falls back on the former primary while the real one is silent, and must not stay there")
	before, resume := db.Generation(), promoted.Stall()
	defer resume()
	harness.Until(t, "it has moved", func() bool { return db.Generation() != before })
	resume()
	harness.Until(t, "it writes again", func() bool { return db.CanWrite(t.Context()) == nil })
}

// A call that times out cancels its wait for the standby. The primary then shows a commit that a failover would lose.
func TestNoAnswerRestsOnACommitThatTheStandbyLacks(t *testing.T) {
	t.Parallel()
	server := servertest.NewPrivate(t, "postgres")
	server.Config = "shared_buffers = 16MB"
	server.Start()
	admin := daltest.Connect(t, server.URL)
	admin.SetMaxIdleConns(0)
	store, err := dal.Open(t.Context(), dal.Config{URL: server.URL, Target: daltest.Target})
	require.NoError(t, err)
	defer store.Close()
	declare := func(ctx context.Context) error {
		_, _, err := store.Declarations().DeclareQueue(ctx, spec.QueuePatch{Name: "q"}, false)
		return err
	}
	send := func(ctx context.Context) error {
		op := dal.StoreOp(dal.Send, &spec.Message{ID: "one", Queue: "q", Body: []byte("x")})
		call := &dal.Call{Ops: []dal.Op{op}, Results: make([]dal.Result, 1)}
		err := store.Apply(ctx, []*dal.Call{call})
		return cmp.Or(err, call.Results[0].Err)
	}
	states := func(ctx context.Context) error { _, err := store.States(ctx, []string{"one"}); return err }
	importOne := func(ctx context.Context) error {
		_, err := store.Import(ctx, "system", []dal.Imported{{Message: spec.Message{ID: "two", Queue: "q", Body: []byte("x")}, State: spec.Ready}}, false)
		return err
	}
	imported := func(ctx context.Context) error { _, err := store.ImportedStates(ctx, []string{"two"}); return err }
	remove := func(ctx context.Context) error { return store.Declarations().Delete(ctx, dal.KindTopic, "gone") }
	isWaiting := func() bool {
		return len(harness.Column(t, admin, "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'")) > 0
	}
	run(t, admin, "ALTER SYSTEM SET synchronous_standby_names = gone")
	server.Restart()
	harness.Until(t, "the store is connected again", func() bool { _, err := store.Reload(t.Context()); return err == nil })

	for i, step := range []func(context.Context) error{declare, declare, send, send, states, importOne, importOne, imported, remove} {
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error, 1)
		go func() {
			err := step(ctx)
			for errors.Is(err, database.ErrUnreachable) && ctx.Err() == nil { // a connection from before the restart
				err = step(ctx)
			}
			result <- err
		}()
		harness.Until(t, "the step waits or ends", func() bool { return len(result) > 0 || isWaiting() })
		require.Empty(t, result, "step %d has not waited", i)
		cancel()
		require.Error(t, harness.Receive(t, result), "step %d", i)
		harness.Until(t, "its wait is cancelled", func() bool { return !isWaiting() })
	}
	require.ElementsMatch(t, []string{"one", "two"}, harness.Column(t, admin, "SELECT id FROM rmq_records"))

	t.Log("a failover loses the declaration, and another one gets its revision")
	run(t, admin, "ALTER SYSTEM RESET ALL", "SET synchronous_commit = local; UPDATE rmq_catalog SET name = 'other'")
	server.Restart()
	harness.Until(t, "the store is connected again", func() bool { _, err := store.Reload(t.Context()); return err == nil })
	require.Equal(t, []string{"other"}, slices.Collect(maps.Keys(store.Catalog().Queues)))
}
