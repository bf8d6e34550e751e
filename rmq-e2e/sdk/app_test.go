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
	db      *sql.DB
	dialect rmq.Dialect
}

// newApp returns a program whose database has the tables payments and credits.
func newApp(f *harness.Fixture, kind daltest.Kind) *app {
	f.Helper()
	a := emptyApp(f, kind, daltest.URL(f, kind))
	a.queue = a.Declare(rmq.Queue{Target: harness.PullTarget})
	a.exec("CREATE TABLE payments (id BIGINT PRIMARY KEY, amount BIGINT NOT NULL)")
	a.exec("CREATE TABLE credits (id BIGINT NOT NULL, amount BIGINT NOT NULL)") // no key, so that a repeat shows
	return a
}

// emptyApp returns a program with no queue and no tables.
func emptyApp(f *harness.Fixture, kind daltest.Kind, url string) *app {
	return &app{Fixture: f, url: url, db: daltest.Connect(f, url), dialect: rmq.Dialect(kind)}
}

// neighbour is another program with a database of the same kind.
func (a *app) neighbour() *app { return newApp(a.Fixture, daltest.Kind(a.dialect)) }

// as returns the same app, with another URL for its database.
func (a *app) as(url string) *app {
	other := *a
	other.url, other.db = url, daltest.Connect(a.TB, url)
	return &other
}

// linkedClient returns a client whose way to the service can be cut.
func (a *app) linkedClient() (*rmq.Client, *servertest.Link) {
	a.Helper()
	link := servertest.NewLink(a.TB, "tcp://"+a.Addrs()[0])
	return a.ClientWith(func(cfg *rmq.Config) { cfg.Addrs = []string{strings.TrimPrefix(link.URL, "tcp://")} }), link
}

// producer is a barrier that is served at its check URL.
type producer struct {
	*rmq.Barrier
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
	cfg.Dialect, cfg.Producer, cfg.CheckURL, cfg.Secret = a.dialect, p.name, p.url, secret
	if cfg.DB == nil {
		cfg.DB = a.db
	}
	cfg.CheckAfter, cfg.CheckTimeout = cmp.Or(cfg.CheckAfter, time.Hour), cmp.Or(cfg.CheckTimeout, time.Minute)
	var err error
	p.Barrier, err = rmq.NewBarrier(a.Context(), client, cfg)
	require.NoError(a, err)
	server.Start()
	return p
}

func (a *app) outbox(client *rmq.Client) *rmq.Outbox {
	a.Helper()
	outbox, err := rmq.NewOutbox(a.Context(), client, rmq.OutboxConfig{DB: a.db, Dialect: a.dialect})
	require.NoError(a, err)
	return outbox
}

func (a *app) inbox(cfg rmq.InboxConfig) *rmq.Inbox {
	a.Helper()
	cfg.Dialect = a.dialect
	if cfg.DB == nil {
		cfg.DB = a.db
	}
	if cfg.Consumer == "" {
		cfg.Consumer = "accounts"
	}
	inbox, err := rmq.NewInbox(a.Context(), a.Client, cfg)
	require.NoError(a, err)
	return inbox
}

// pay writes a payment, and sends the message that credits it.
func pay(ctx context.Context, tx *rmq.Tx, queue string, payment int) (id string, err error) {
	row := fmt.Sprintf("%d, %d", payment, 100+payment%97)
	if _, err := tx.ExecContext(ctx, "INSERT INTO payments VALUES ("+row+")"); err != nil {
		return "", err
	}
	return tx.Send(ctx, rmq.Message{Queue: queue, Body: []byte(row)})
}

func credit(ctx context.Context, tx *sql.Tx, d *rmq.Delivery) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO credits VALUES ("+string(d.Body)+")")
	return err
}

// transactor is a barrier or an outbox.
type transactor interface {
	Transact(context.Context, func(*rmq.Tx) error) error
}

// pay runs one payment, and then last, whose result ends the transaction.
func (a *app) pay(through transactor, payment int, last func(*rmq.Tx) error) (id string, err error) {
	err = through.Transact(a.Context(), func(tx *rmq.Tx) (err error) {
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

func commit(*rmq.Tx) error   { return nil }
func rollBack(*rmq.Tx) error { return errChangedMind }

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

// awaitBlocked waits until count statements wait for an open transaction of db. Nothing may answer before then.
func awaitBlocked[T any](a *app, db *sql.DB, count int, answers chan T) {
	a.Helper()
	a.Until(fmt.Sprint(count, " statements wait for the transaction"), func() bool {
		blocked := db.Stats().InUse - 1 // SQLite does not list those that wait for its one lock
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
