package sdk_test

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// app is a user's program, with a database and a pull queue of its own.
type app struct {
	*harness.Fixture
	queue   string
	url     string
	variant variant
	dialect rmq.Dialect
	// db is for a test's own statements, and pool for the helpers. With database/sql they are the same connections.
	db   *sql.DB
	pool pool
}

// newApp returns a program whose database has the tables payments and credits.
func newApp(f *harness.Fixture, v variant) *app {
	f.Helper()
	a := emptyApp(f, v, v.url(f))
	a.queue = a.Declare(rmq.Queue{Target: harness.PullTarget})
	a.exec("CREATE TABLE payments (id BIGINT PRIMARY KEY, amount BIGINT NOT NULL)")
	a.exec("CREATE TABLE credits (id BIGINT NOT NULL, amount BIGINT NOT NULL)") // no key, so that a repeat shows
	return a
}

// emptyApp returns a program with no queue and no tables.
func emptyApp(f *harness.Fixture, v variant, url string) *app {
	return (&app{Fixture: f, variant: v, dialect: rmq.Dialect(v.Kind)}).as(url)
}

// neighbour is another program with the same driver, and a database of the same kind.
func (a *app) neighbour() *app { return newApp(a.Fixture, a.variant) }

// as returns the same app, with another URL for its database.
func (a *app) as(url string) *app { return a.connected(url, daltest.Connect(a.TB, url)) }

// connected is as, with the connections of database/sql given.
func (a *app) connected(url string, db *sql.DB) *app {
	other := *a
	other.url, other.db, other.pool = url, db, sqlPool{db, a.dialect}
	if a.variant.Pgx {
		return other.withPgx()
	}
	return &other
}

// withPgx returns the same app, with a new pgx pool for its helpers.
func (a *app) withPgx(changes ...func(*pgxpool.Config)) *app {
	a.Helper()
	pool, err := openPgx(a.Context(), a.url, changes...)
	require.NoError(a, err)
	a.Cleanup(pool.Close)
	other := *a
	other.pool = pool
	return &other
}

// inOwnTx runs body in a transaction that the program begins itself, and commits it if body returns nil.
func (a *app) inOwnTx(body func(transaction) error) error { return inOwnTx(a.Context(), a.pool, body) }

// linkedClient returns a client whose way to the service can be cut.
func (a *app) linkedClient() (*rmq.Client, *servertest.Link) {
	a.Helper()
	link := servertest.NewLink(a.TB, "tcp://"+a.Addrs()[0])
	return a.ClientWith(func(cfg *rmq.Config) { cfg.Addrs = []string{strings.TrimPrefix(link.URL, "tcp://")} }), link
}

// producer is a barrier that is served at its check URL.
type producer struct {
	*anyBarrier
	name, url string
	checks    atomic.Int64 // that have arrived
}

// barrier fills in cfg. Unless it says otherwise, no check-back comes within the test, and one that a test makes has time.
func (a *app) barrier(client *rmq.Client, cfg rmq.BarrierConfig) *producer {
	a.Helper()
	p := &producer{name: cmp.Or(cfg.Producer, "producer-"+rmq.NewID())}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		p.checks.Add(1)
		p.ServeHTTP(rw, r)
	}))
	a.Cleanup(server.Close)
	p.url = "http://" + server.Listener.Addr().String()
	cfg.Producer, cfg.CheckURL, cfg.Secret = p.name, p.url, secret
	cfg.CheckAfter, cfg.CheckTimeout = cmp.Or(cfg.CheckAfter, time.Hour), cmp.Or(cfg.CheckTimeout, time.Minute)
	var err error
	p.anyBarrier, err = a.pool.newBarrier(a.Context(), client, cfg)
	require.NoError(a, err)
	server.Start()
	return p
}

func (a *app) outbox(client *rmq.Client) *anyOutbox {
	a.Helper()
	outbox, err := a.pool.newOutbox(a.Context(), client, rmq.OutboxConfig{})
	require.NoError(a, err)
	return outbox
}

func (a *app) inbox(cfg rmq.InboxConfig) *anyInbox {
	a.Helper()
	if cfg.Consumer == "" {
		cfg.Consumer = "accounts"
	}
	inbox, err := a.pool.newInbox(a.Context(), a.Client, cfg)
	require.NoError(a, err)
	return inbox
}

// pay writes a payment, and sends the message that credits it.
func pay(ctx context.Context, tx *sendingTx, queue string, payment int) (id string, err error) {
	m, err := writePayment(ctx, tx, queue, payment)
	if err != nil {
		return "", err
	}
	return tx.Send(ctx, m)
}

// payByAdd is pay in a transaction of the caller's own.
func payByAdd(ctx context.Context, through transactor, tx transaction, queue string, payment int) (id string, err error) {
	m, err := writePayment(ctx, tx, queue, payment)
	if err != nil {
		return "", err
	}
	return through.Add(ctx, tx, m)
}

func writePayment(ctx context.Context, tx transaction, queue string, payment int) (rmq.Message, error) {
	row := fmt.Sprintf("%d, %d", payment, 100+payment%97)
	return rmq.Message{Queue: queue, Body: []byte(row)}, tx.exec(ctx, "INSERT INTO payments VALUES ("+row+")")
}

func credit(ctx context.Context, tx transaction, d *rmq.Delivery) error {
	return tx.exec(ctx, "INSERT INTO credits VALUES ("+string(d.Body)+")")
}

// oneByOne handles a batch's messages in turn, until one fails.
func oneByOne(handle txHandler) txBatchHandler {
	return func(ctx context.Context, tx transaction, batch []*rmq.Delivery) error {
		for _, d := range batch {
			if err := handle(ctx, tx, d); err != nil {
				return err
			}
		}
		return nil
	}
}

// claiming is a handler that begins its transactions itself.
func claiming(on pool, inbox *anyInbox, handle txHandler) rmq.Handler {
	return func(ctx context.Context, d *rmq.Delivery) error {
		return inOwnTx(ctx, on, func(tx transaction) error {
			if first, err := inbox.Claim(ctx, tx, d); err != nil || !first {
				return err
			}
			return handle(ctx, tx, d)
		})
	}
}

// pay runs one payment, and then last, whose result ends the transaction.
func (a *app) pay(through transactor, payment int, last func(*sendingTx) error) (id string, err error) {
	err = through.Transact(a.Context(), func(tx *sendingTx) (err error) {
		if id, err = pay(a.Context(), tx, a.queue, payment); err != nil {
			return err
		}
		return last(tx)
	})
	return id, err
}

func (a *app) mustPay(through transactor, payment int) string {
	a.Helper()
	id, err := a.pay(through, payment, commit)
	require.NoError(a, err)
	return id
}

func commit(*sendingTx) error   { return nil }
func rollBack(*sendingTx) error { return errChangedMind }

func (a *app) exec(statement string) {
	a.Helper()
	_, err := a.db.ExecContext(a.Context(), statement)
	require.NoError(a, err)
}

func (a *app) migrate(script string) {
	a.Helper()
	for statement := range strings.SplitSeq(strings.TrimSuffix(script, ";\n"), ";\n") {
		a.exec(strings.TrimSpace(statement))
	}
}

// count counts the rows of a table, which may be followed by a WHERE clause.
func (a *app) count(from string) (n int) {
	a.Helper()
	require.NoError(a, a.db.QueryRowContext(a.Context(), "SELECT COUNT(*) FROM "+from).Scan(&n))
	return n
}

func (a *app) column(query string) []string { return harness.Column(a, a.db, query) }

// age dates the rows of the barrier or the inbox 30 days back.
func (a *app) age(table string) {
	a.Helper()
	a.exec(fmt.Sprintf("UPDATE %s SET written_at = %d", table, time.Now().AddDate(0, 0, -30).UnixMilli()))
}

// awaitBlocked waits until count statements wait for an open transaction of the app's pool. Nothing may answer before then.
func awaitBlocked[T any](a *app, count int, answers chan T) {
	a.Helper()
	a.Until(fmt.Sprint(count, " statements wait for the transaction"), func() bool {
		blocked := a.pool.inUse() - 1 // SQLite does not list those that wait for its one lock
		switch a.dialect {
		case rmq.Postgres:
			blocked = a.count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
		case rmq.MySQL:
			blocked = a.count("information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT%'")
		}
		require.Empty(a, answers, "an answer came while the transaction was open")
		return blocked >= count
	})
}

func (a *app) awaitEmptyOutbox() {
	a.Helper()
	a.Until("the outbox is empty", func() bool { return a.count("rmq_outbox") == 0 })
}

// requireDelivered demands that the app's queue holds just these messages.
func (a *app) requireDelivered(ids ...string) {
	a.Helper()
	require.ElementsMatch(a, ids, slice.Map(a.PullExactly(a.queue, len(ids)), func(d *rmq.Delivery) string { return d.ID }))
}

// quickly lists many short waits between attempts.
func quickly() []rmq.Duration { return slices.Repeat([]rmq.Duration{rmq.Duration(moment)}, 100) }

// withOneConnection returns the app with a pool of one connection. With database/sql, that is the pool it had.
func (a *app) withOneConnection() *app {
	if a.variant.Pgx {
		return a.withPgx(func(cfg *pgxpool.Config) { cfg.MaxConns = 1 })
	}
	a.db.SetMaxOpenConns(1)
	return a
}
