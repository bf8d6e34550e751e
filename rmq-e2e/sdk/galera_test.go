package sdk_test

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// Each replica of the service and of the program writes to a node of its own, as behind a load balancer.
func TestGaleraIsSafeWithWritersOnSeveralNodes(t *testing.T) {
	t.Parallel()
	nodes := servertest.StartGalera(t, 2)
	location := must(url.Parse(daltest.URLOn(t, nodes[0].URL)))
	system := harness.New(t, harness.Config{DB: location.String(), Services: 2})
	var apps []*app
	for i, node := range nodes {
		location.Host = must(url.Parse(node.URL)).Host
		system.Services[i].Env = append(system.Services[i].Env, "RMQ_DB="+location.String())
		apps = append(apps, emptyApp(&harness.Fixture{TB: t}, onMySQL, location.String()))
		harness.Until(t, "the node has the new database", func() bool { return apps[i].db.PingContext(t.Context()) == nil })
		apps[i].exec("SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1")
	}
	here, there := apps[0], apps[1]

	// They start together, after a replica that died in the migration.
	here.exec("CREATE TABLE rmq_migration_lease (id INTEGER PRIMARY KEY, holder VARBINARY(255), beat BIGINT)")
	here.exec("INSERT INTO rmq_migration_lease VALUES (1, 'dead', 7)")
	for _, p := range system.Services {
		p.Launch()
	}
	for _, p := range system.Services {
		p.AwaitReady()
	}
	logged := func(pattern string) int {
		query := "mysql.general_log WHERE argument LIKE '" + pattern + "'"
		return here.count(query) + there.count(query)
	}
	for _, a := range apps {
		a.exec("SET GLOBAL general_log = 0")
	}
	assert.Zero(t, logged("%GET\\_LOCK%"))
	assert.Equal(t, 1, logged("%RENAME TABLE%"), "only one of them migrates")

	f := system.Fixture(t)
	here.Fixture, there.Fixture = f, f
	queue := f.Declare(rmq.Queue{Target: harness.PullTarget})
	m := rmq.Message{ID: rmq.NewID(), Queue: queue, Body: []byte("x")}

	t.Run("a node that lags gives no stale answer", func(t *testing.T) {
		outbox := there.outbox(nil)
		paused := must(there.db.Conn(t.Context()))
		defer paused.Close()
		must(paused.ExecContext(t.Context(), "FLUSH TABLES WITH READ LOCK"))
		must(f.Replica(0).Prepare(t.Context(), m))
		here.insert(queue, "", 1)
		fresh := make(chan bool, 2)
		go func() { fresh <- must(f.Replica(1).States(t.Context(), m.ID))[m.ID] == rmq.Prepared }()
		go func() { waiting, _, _ := outbox.Backlog(t.Context()); fresh <- waiting == 1 }()
		f.Until("both wait for the node", func() bool {
			return len(fresh) > 0 || there.count("information_schema.processlist WHERE info = 'START TRANSACTION' OR info LIKE '%"+m.ID+"%' AND id <> CONNECTION_ID()") >= 2
		})
		must(paused.ExecContext(t.Context(), "UNLOCK TABLES"))
		assert.Equal(t, []bool{true, true}, []bool{harness.Receive(t, fresh), harness.Receive(t, fresh)})
	})

	t.Run("a queue is not deleted under a message", func(t *testing.T) {
		name, first := f.Declare(rmq.Queue{Target: harness.PullTarget}), *system
		first.Services = first.Services[:1]
		admin, deleted := first.AdminStub(t), make(chan error, 1)
		row := "rmq_catalog WHERE kind = 'queue' AND name = '" + name + "'"
		f.Until("this node has the queue", func() bool { return here.count(row) == 1 }) // either replica may have declared it
		require.NoError(t, here.inOwnTx(func(tx transaction) error {
			require.NoError(t, tx.scan(t.Context(), "SELECT 1 FROM "+row+" FOR UPDATE", new(int)))
			go func() {
				_, err := admin.DeleteQueue(t.Context(), &rmqpb.NameRequest{Token: f.Token, Name: name})
				deleted <- err
			}()
			f.Until("the deletion has found no message", func() bool {
				return here.count("information_schema.processlist WHERE info LIKE 'INSERT INTO _rmq_catalog_%"+name+"%'") > 0
			})
			_, err := f.Replica(1).Send(t.Context(), rmq.Message{Queue: name, Body: []byte("x")})
			return err
		}))
		require.ErrorContains(t, harness.Receive(t, deleted), "unfinished messages")
	})

	t.Run("a check-back on another node ends the transaction that it denies", func(t *testing.T) {
		sender := here.barrier(f.Client, rmq.BarrierConfig{})
		other := there.barrier(f.Client, rmq.BarrierConfig{Producer: sender.name})
		var id string
		err := sender.Transact(t.Context(), func(tx *sendingTx) error {
			id = must(tx.Send(t.Context(), rmq.Message{Queue: queue, Body: []byte("x")}))
			require.JSONEq(t, no, other.answer(there.checkBack(sender.name, id, secret, time.Now())).Body.String())
			return nil
		})
		require.Error(t, err)
		require.NotErrorIs(t, err, rmq.ErrCommitUnknown)
		f.Await(rmq.Cancelled, id) // Transact does not wait long for the answer to its cancel
	})

	t.Run("a URL with all nodes leads to the first that is fit", func(t *testing.T) {
		pool := must(database.OpenPool(t.Context(), database.Config{URL: servertest.WithHosts(t, here.url, here.url, there.url), PoolSize: 2}))
		defer pool.Close()
		awaitNode := func(node *app, why string) {
			harness.Until(t, "the pool has moved after "+why, func() bool {
				var port string
				return pool.QueryRowContext(t.Context(), "SELECT @@port").Scan(&port) == nil && port == must(url.Parse(node.url)).Port()
			})
		}
		control := must(here.db.Conn(t.Context())) // an unfit node may refuse a new connection
		defer control.Close()
		there.exec("SET GLOBAL wsrep_provider_options = 'pc.weight = 2'") // so that it is the primary component by itself
		for _, c := range []struct{ unfit, fit string }{
			{"wsrep_reject_queries = ALL", "wsrep_reject_queries = NONE"},
			{"wsrep_desync = ON", "wsrep_desync = OFF"}, // as a donor is
			{"wsrep_provider_options = 'gmcast.isolate = 1'", "wsrep_provider_options = 'gmcast.isolate = 0'"},
		} {
			require.NoError(t, failure(control.ExecContext(t.Context(), "SET GLOBAL "+c.unfit)))
			awaitNode(there, c.unfit)
			require.NoError(t, failure(control.ExecContext(t.Context(), "SET GLOBAL "+c.fit)))
			awaitNode(here, c.fit)
		}
	})
}
