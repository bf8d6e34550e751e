package sdk_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// configured returns the same app, on connections that are each used once.
func (a *app) configured(url string, change func(*pgx.ConnConfig)) *app {
	config, err := pgx.ParseConfig(url)
	require.NoError(a, err)
	change(config)
	db := stdlib.OpenDB(*config)
	db.SetMaxIdleConns(0)
	a.Cleanup(func() { require.NoError(a, db.Close()) })
	return a.connected(url, db)
}

// afterRead calls then whenever a query that holds a text has returned rows.
type afterRead struct {
	text string
	then func()
}

func (r afterRead) TraceQueryStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryStartData) context.Context {
	return context.WithValue(ctx, r.text, strings.Contains(data.SQL, r.text)) //nolint:revive,staticcheck // no other code sees the context
}

func (r afterRead) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, data pgx.TraceQueryEndData) {
	if ctx.Value(r.text) == true && data.CommandTag.Select() && data.CommandTag.RowsAffected() > 0 {
		r.then()
	}
}

// Each helper reads a commit that only the former primary has, and its next statement reaches the new one.
func TestNothingIsToldOfACommitThatAFailoverHasLost(t *testing.T) {
	t.Parallel()
	f, pair := shared(t), servertest.StartPair(t, daltest.Postgres)
	former := emptyApp(f, onPostgres, pair.Primary.URL)
	former.queue = former.Declare(rmq.Queue{Target: harness.PullTarget})
	promoted, moved := former.as(pair.Standby.URL), make(chan struct{}, 100)
	movingAfter := func(text string) *app {
		address := servertest.NewAddress(t, former.url)
		return former.configured(address.URL, func(config *pgx.ConnConfig) {
			config.Tracer = afterRead{text, func() {
				address.MoveTo(promoted.url)
				moved <- struct{}{}
			}}
		})
	}
	checked, watching := movingAfter("SELECT committed").barrier(f.Client, rmq.BarrierConfig{}), movingAfter("committed = 1").barrier(f.Client, rmq.BarrierConfig{})
	defer f.Background(movingAfter(", body, ").outbox(f.Client).Relay)()
	f.Until("the relay works", func() bool { return former.count("rmq_outbox_lease WHERE id = 1 AND holder <> ''") == 1 })
	pair.CatchUp()
	pair.Promote()
	mark := func(on *app, p *producer, id string, committed int) {
		on.exec(fmt.Sprintf("INSERT INTO rmq_barrier VALUES ('%s', '%s', %d, 0)", p.name, id, committed))
	}
	message := rmq.Message{Queue: former.queue, Body: []byte("x")}

	lost := rmq.NewID()
	former.exec("INSERT INTO rmq_outbox (id, queue, body) VALUES ('" + lost + "', '" + former.queue + "', 'x')")
	harness.Receive(t, moved)
	kept, err := inTx(promoted, func(tx transaction) (string, error) { return promoted.outbox(nil).Add(t.Context(), tx, message) })
	require.NoError(t, err)
	f.Await(rmq.Ready, kept)
	assert.Empty(t, f.States(lost), "the relay")

	mark(former, checked, "asked", 1)
	mark(promoted, checked, "asked", 0)
	assert.Equal(t, no, checked.answer(former.checkBack(checked.name, "asked", secret, time.Now())).Body.String(), "a check-back")

	for len(moved) > 0 {
		<-moved
	}
	lost, err = inTx(former, func(tx transaction) (string, error) {
		id, err := watching.Add(t.Context(), tx, message)
		mark(promoted, watching, id, 0)
		return id, err
	})
	require.NoError(t, err)
	f.Until("the barrier has seen the commit", func() bool { return len(moved) > 0 })
	kept, err = inTx(promoted, func(tx transaction) (string, error) { return watching.Add(t.Context(), tx, message) })
	require.NoError(t, err)
	f.Await(rmq.Ready, kept)
	assert.Equal(t, rmq.Prepared, f.State(lost), "a barrier that looks for its commit")
}

func inTx(a *app, add func(transaction) (id string, err error)) (id string, err error) {
	err = a.inOwnTx(func(tx transaction) (err error) {
		id, err = add(tx)
		return err
	})
	return id, err
}

// Like lib/pq, this driver cancels a statement whose context ends, and returns the server's answer. For a commit that is success.
func TestACommitWhoseWaitForTheStandbyIsCancelledIsNoSuccess(t *testing.T) {
	t.Parallel()
	f, server := shared(t), servertest.NewPrivate(t, "postgres")
	server.Config = "shared_buffers = 16MB"
	server.Start()
	admin := emptyApp(f, onPostgres, server.URL)
	a := admin.configured(server.URL, func(config *pgx.ConnConfig) {
		config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
			return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: harness.Timeout}
		}
	})
	a.exec("CREATE TABLE payments (id BIGINT, amount BIGINT); CREATE TABLE credits (id BIGINT, amount BIGINT)")
	outbox, handle := a.outbox(nil), a.inbox(rmq.InboxConfig{}).Handler(credit)
	admin.exec("ALTER SYSTEM SET synchronous_standby_names = gone")
	admin.db.SetMaxIdleConns(0)
	server.Restart()
	cancelled := func(step func(context.Context) error) error {
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() { result <- step(ctx) }()
		f.Until("the commit waits", func() bool { return admin.count("pg_stat_activity WHERE wait_event = 'SyncRep'") == 1 })
		cancel()
		return harness.Receive(t, result)
	}

	assert.ErrorIs(t, cancelled(func(ctx context.Context) error {
		return outbox.Transact(ctx, func(tx *sendingTx) error { _, err := pay(ctx, tx, "any", 1); return err })
	}), rmq.ErrCommitUnknown)
	for _, which := range []string{"the first copy", "a second copy"} {
		assert.Error(t, cancelled(func(ctx context.Context) error { return handle(ctx, &rmq.Delivery{ID: "one", Body: []byte("1, 0")}) }), which)
		require.Equal(t, 1, admin.count("credits"), "the primary shows the commit")
	}
}
