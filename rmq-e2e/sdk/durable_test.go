package sdk_test

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/durable"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// Each step has a crash of its own, because one commit that waits for the disk saves all before it.
func TestNothingIsToldOfACommitThatPostgreSQLCanLose(t *testing.T) {
	t.Parallel()
	eachVariant(t, postgresVariants, func(t *testing.T, v variant) {
		server := servertest.NewPrivate(t, "postgres")
		server.Config = "synchronous_commit = off\nwal_writer_delay = 10s\nbgwriter_lru_maxpages = 0\nautovacuum = off\nshared_buffers = 16MB"
		server.Start()
		a := emptyApp(harness.Own(t, harness.Config{Database: daltest.SQLite}), v, server.URL)
		a.db.SetMaxIdleConns(0)
		a.queue = a.Declare(rmq.Queue{Target: harness.PullTarget})
		a.exec("CREATE TABLE payments (id BIGINT, amount BIGINT); CREATE TABLE credits (id BIGINT, amount BIGINT)")
		barrier, outbox, inbox := a.barrier(a.Client, rmq.BarrierConfig{}), a.outbox(a.Client), a.inbox(rmq.InboxConfig{})
		handle := inbox.Handler(credit)
		a.exec("INSERT INTO rmq_outbox_lease VALUES (1, '', 1)")
		a.exec("CHECKPOINT")
		survives := func(rows string) {
			t.Helper()
			server.Kill()
			server.Start()
			a.pool.dropIdle()
			require.Equal(t, 1, a.count(rows), rows)
		}

		a.mustPay(barrier, 1)
		survives("payments WHERE id = 1")

		require.Equal(t, no, barrier.answer(a.checkBack(barrier.name, "late", secret, time.Now())).Body.String())
		survives("rmq_barrier WHERE id = 'late'")

		a.exec(fmt.Sprintf("INSERT INTO rmq_barrier VALUES ('%s', 'unflushed', 1, 0)", barrier.name))
		require.Equal(t, yes, barrier.answer(a.checkBack(barrier.name, "unflushed", secret, time.Now())).Body.String())
		survives("rmq_barrier WHERE id = 'unflushed'")

		var added string
		require.NoError(t, a.inOwnTx(func(tx transaction) (err error) {
			added, err = outbox.Add(t.Context(), tx, rmq.Message{Queue: a.queue, Body: []byte("x")})
			return err
		}))
		survives("rmq_outbox")

		a.exec("INSERT INTO payments VALUES (2, 0); INSERT INTO rmq_outbox (id, queue, body) VALUES ('plain', '" + a.queue + "', 'x')")
		stop := a.Background(outbox.Relay)
		a.Await(rmq.Ready, added, "plain")
		stop()
		survives("payments WHERE id = 2")

		require.NoError(t, handle(t.Context(), &rmq.Delivery{ID: "stored", Body: []byte("3, 0")}))
		survives("credits WHERE id = 3")

		require.NoError(t, handle(t.Context(), &rmq.Delivery{Body: []byte("4, 0")}))
		survives("credits WHERE id = 4")

		require.NoError(t, cmp.Or(inbox.BatchHandler(oneByOne(credit))(t.Context(), []*rmq.Delivery{{ID: "a", Body: []byte("5, 0")}, {ID: "b", Body: []byte("6, 0")}})...))
		survives("credits WHERE id = 6")

		require.NoError(t, claiming(a.pool, inbox, credit)(t.Context(), &rmq.Delivery{ID: "claimed", Body: []byte("7, 0")}))
		survives("credits WHERE id = 7")

		server.Config = "fsync = off\nshared_buffers = 16MB"
		server.Restart()
		a.pool.dropIdle()
		a.requireRefused("fsync = on")
	})
}

func TestAStrongerSynchronousCommitStays(t *testing.T) {
	t.Parallel()
	eachVariant(t, postgresVariants, func(t *testing.T, v variant) {
		a := emptyApp(shared(t), v, daltest.URL(t, daltest.Postgres))
		for set, want := range map[string]string{"off": "on", "local": "on", "remote_apply": "remote_apply"} {
			a := a.with("synchronous_commit=" + set)
			a = a.withOneConnection()
			require.NoError(t, a.outbox(nil).Transact(t.Context(), func(tx *sendingTx) error {
				_, err := tx.Send(t.Context(), rmq.Message{Queue: "any", Body: []byte("x")})
				var during string
				require.NoError(t, tx.scan(t.Context(), "SHOW synchronous_commit", &during))
				require.Equal(t, want, during)
				return err
			}))
			var after string
			require.NoError(t, a.inOwnTx(func(tx transaction) error { return tx.scan(t.Context(), "SHOW synchronous_commit", &after) }))
			require.Equal(t, set, after)
		}
	})
}

func TestMySQLThatCanLoseACommitIsRefusedWithTheCure(t *testing.T) {
	t.Parallel()
	f, server := shared(t), servertest.NewPrivate(t, "mysql")
	server.Config = "innodb_flush_log_at_trx_commit = 2\nlog_bin\nsync_binlog = 0\ninnodb_buffer_pool_size = 16M"
	server.Start()
	a := emptyApp(f, onMySQL, server.URL)
	for _, cure := range []string{"innodb_flush_log_at_trx_commit = 1", "sync_binlog = 1"} {
		a.requireRefused(cure)
		a.exec("SET GLOBAL " + cure)
	}
	a.outbox(nil)
}

// requireRefused tries each helper, the relay and the service's store, first as they are and then told to take the risk.
func (a *app) requireRefused(cure string) {
	a.Helper()
	ctx, client := a.Context(), a.Client
	_, barrierErr := a.pool.newBarrier(ctx, client, rmq.BarrierConfig{Producer: "any", CheckURL: "http://producer.invalid", Secret: secret})
	_, outboxErr := a.pool.newOutbox(ctx, client, rmq.OutboxConfig{})
	_, inboxErr := a.pool.newInbox(ctx, client, rmq.InboxConfig{Consumer: "any"})
	refusals := []error{barrierErr, outboxErr, inboxErr}
	_, err := a.pool.newOutbox(ctx, client, rmq.OutboxConfig{AllowUnflushedCommits: true})
	require.NoError(a, err)

	if a.dialect != rmq.SQLite { // RMQ's own programs open SQLite with their own settings
		_, err = dal.Open(ctx, dal.Config{URL: a.url})
		refusals = append(refusals, err)
		store, err := dal.Open(ctx, dal.Config{URL: withParameter(a.TB, a.url, "allow_unflushed_commits=true")})
		require.NoError(a, err)
		require.NoError(a, store.Close())

		relay := harness.NewProcess(a.TB, harness.Binary(a.TB, "rmq"), "relay", "--outbox", a.url, "--token", "unused",
			"--service", "rmq.invalid:20881", "--ops-addr", servertest.FreeAddr(a.TB))
		relay.Launch()
		require.Error(a, relay.Wait())
		require.Regexp(a, cure+".*allow_unflushed_commits=true", relay.Log())
	}
	for _, err := range refusals {
		require.ErrorIs(a, err, durable.ErrUnflushed)
		require.ErrorContains(a, err, cure)
	}
}

// Only a loss of power undoes what SQLite has written, so this test reads the setting.
func TestSQLiteSyncsTheHelpersCommitsAndKeepsItsOwnSetting(t *testing.T) {
	t.Parallel()
	f := shared(t)
	open := func(synchronous string) *app {
		db, err := sql.Open("sqlite", "file:"+filepath.Join(t.TempDir(), "app.db")+"?_pragma=journal_mode(WAL)&_pragma=synchronous("+synchronous+")")
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, db.Close()) })
		db.SetMaxOpenConns(1)
		return &app{Fixture: f, db: db, dialect: rmq.SQLite, pool: sqlPool{db, rmq.SQLite}}
	}
	open("OFF").requireRefused("synchronous = FULL")

	const normal, extra = "1", "3"
	a := open("NORMAL")
	var during []string
	note := func(ctx context.Context, tx transaction, _ *rmq.Delivery) error {
		during = append(during, "")
		return tx.scan(ctx, "PRAGMA synchronous", &during[len(during)-1])
	}
	require.NoError(t, a.outbox(nil).Transact(t.Context(), func(tx *sendingTx) error { return note(t.Context(), tx, nil) }))
	handle := a.inbox(rmq.InboxConfig{}).Handler(note)
	for _, id := range []string{"stored", "stored", ""} {
		require.NoError(t, handle(t.Context(), &rmq.Delivery{ID: id}))
	}
	require.Equal(t, []string{extra, extra, extra}, during)
	require.Equal(t, []string{normal}, a.column("PRAGMA synchronous"))
}
