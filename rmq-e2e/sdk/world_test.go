package sdk_test

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const (
	secret = "the secret of the test"
	moment = 50 * time.Millisecond
	// aWhile is how long a test watches for what must not happen.
	aWhile = 300 * time.Millisecond
)

var errChangedMind = errors.New("the business logic changed its mind")

func TestMain(m *testing.M) {
	if job := os.Getenv(jobVariable); job != "" {
		runWorker(job)
	}
	servertest.AllowParallel(12)
	m.Run()
}

func startSystem(t *testing.T) *harness.System {
	t.Helper()
	return harness.Start(t, harness.Config{AMQP: []string{servertest.SharedBroker(t).URL}, Env: []string{"RMQ_TICK=100ms"}})
}

// promises runs each test on each kind of database, beside one system.
func promises(t *testing.T, tests map[string]func(*world)) {
	t.Helper()
	t.Parallel()
	system := startSystem(t)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harness.Each(t, func(t *testing.T, kind daltest.Kind) { test(newWorld(t, system, kind)) })
		})
	}
}

// world is a user's program: a client, a pull queue and a database of its own, with the tables
// payments and credits. Its helpers fail the test on any error.
type world struct {
	*testing.T
	system  *harness.System
	client  *rmq.Client
	queue   string
	url     string
	db      *sql.DB
	dialect rmq.Dialect
}

func newWorld(t *testing.T, system *harness.System, kind daltest.Kind) *world {
	t.Helper()
	w := &world{T: t, system: system, url: daltest.URL(t, kind), dialect: rmq.Dialect(kind)}
	w.db = daltest.Connect(t, w.url)
	w.client = system.Client(t)
	w.queue = w.declare(rmq.Queue{})
	w.exec("CREATE TABLE payments (id BIGINT PRIMARY KEY, amount BIGINT NOT NULL)")
	w.exec("CREATE TABLE credits (id BIGINT NOT NULL, amount BIGINT NOT NULL)") // no key, so that a repeat shows
	return w
}

// neighbour is another program with a database of the same kind.
func (w *world) neighbour() *world { return newWorld(w.T, w.system, daltest.Kind(w.dialect)) }

// as returns the same world, with another URL for its database.
func (w *world) as(url string) *world {
	other := *w
	other.url, other.db = url, daltest.Connect(w.T, url)
	return &other
}

// declare declares a pull queue, under a fresh name if it has none.
func (w *world) declare(q rmq.Queue) string {
	w.Helper()
	if q.Name == "" {
		q.Name = "queue-" + rmq.NewID()
	}
	if q.Target.Kind == "" {
		q.Target.Kind = rmq.TargetPull
	}
	_, err := w.client.DeclareQueue(w.Context(), q)
	require.NoError(w, err)
	return q.Name
}

// linkedClient returns a client whose way to the service can be cut.
func (w *world) linkedClient() (*rmq.Client, *servertest.Link) {
	w.Helper()
	link := servertest.NewLink(w.T, "tcp://"+w.system.Addrs()[0])
	return w.clientWith(func(cfg *rmq.Config) { cfg.Addrs = []string{strings.TrimPrefix(link.URL, "tcp://")} }), link
}

func (w *world) clientWith(change func(*rmq.Config)) *rmq.Client {
	w.Helper()
	cfg := w.system.ClientConfig()
	change(&cfg)
	client, err := rmq.New(cfg)
	require.NoError(w, err)
	w.Cleanup(func() { require.NoError(w, client.Close()) })
	return client
}

// producer is a barrier that is served at its check URL.
type producer struct {
	*rmq.Barrier
	name, url string
	checks    atomic.Int64 // that have arrived
}

// barrier fills in cfg. Unless it says otherwise, no check-back comes within the test.
func (w *world) barrier(client *rmq.Client, cfg rmq.BarrierConfig) *producer {
	w.Helper()
	p := &producer{name: cmp.Or(cfg.Producer, "producer-"+rmq.NewID())}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		p.checks.Add(1)
		p.ServeHTTP(rw, r)
	}))
	w.Cleanup(server.Close)
	p.url = "http://" + server.Listener.Addr().String()
	cfg.Dialect, cfg.Producer, cfg.CheckURL, cfg.Secret = w.dialect, p.name, p.url, secret
	if cfg.DB == nil {
		cfg.DB = w.db
	}
	if cfg.CheckAfter == 0 {
		cfg.CheckAfter = time.Hour
	}
	var err error
	p.Barrier, err = rmq.NewBarrier(w.Context(), client, cfg)
	require.NoError(w, err)
	server.Start()
	return p
}

func (w *world) outbox(client *rmq.Client) *rmq.Outbox {
	w.Helper()
	outbox, err := rmq.NewOutbox(w.Context(), client, rmq.OutboxConfig{DB: w.db, Dialect: w.dialect})
	require.NoError(w, err)
	return outbox
}

func (w *world) inbox(cfg rmq.InboxConfig) *rmq.Inbox {
	w.Helper()
	cfg.Dialect = w.dialect
	if cfg.DB == nil {
		cfg.DB = w.db
	}
	if cfg.Consumer == "" {
		cfg.Consumer = "accounts"
	}
	inbox, err := rmq.NewInbox(w.Context(), w.client, cfg)
	require.NoError(w, err)
	return inbox
}

// background runs task until stop is called or the test ends. It must then return nil.
func (w *world) background(task func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	result := make(chan error, 1)
	go func() { result <- task(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(w, <-result)
	})
	w.Cleanup(stop)
	return stop
}

func (w *world) consume(queue string, handler rmq.Handler) (stop func()) {
	return w.background(func(ctx context.Context) error {
		return w.client.Consume(ctx, rmq.ConsumerConfig{Queue: queue}, handler)
	})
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
func (w *world) pay(through transactor, payment int, last func(*rmq.Tx) error) (id string, err error) {
	err = through.Transact(w.Context(), func(tx *rmq.Tx) (err error) {
		if id, err = pay(w.Context(), tx, w.queue, payment); err != nil {
			return err
		}
		return last(tx)
	})
	return id, err
}

func (w *world) mustPay(through transactor, payment int) string {
	w.Helper()
	id, err := w.pay(through, payment, commit)
	require.NoError(w, err)
	return id
}

func commit(*rmq.Tx) error   { return nil }
func rollBack(*rmq.Tx) error { return errChangedMind }

func (w *world) exec(statement string) {
	w.Helper()
	_, err := w.db.ExecContext(w.Context(), statement)
	require.NoError(w, err)
}

func (w *world) migrate(script string) {
	w.Helper()
	for statement := range strings.SplitSeq(strings.TrimSuffix(script, ";\n"), ";\n") {
		w.exec(strings.TrimSpace(statement))
	}
}

// count counts the rows of a table, which may be followed by a WHERE clause.
func (w *world) count(from string) (n int) {
	w.Helper()
	require.NoError(w, w.db.QueryRowContext(w.Context(), "SELECT COUNT(*) FROM "+from).Scan(&n))
	return n
}

func (w *world) column(query string) []string { return column(w.T, w.db, query) }

func column(t *testing.T, db *sql.DB, query string) (values []string) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	require.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var value string
		require.NoError(t, rows.Scan(&value))
		values = append(values, value)
	}
	require.NoError(t, rows.Err())
	return values
}

// age dates the rows of the barrier or the inbox 30 days back.
func (w *world) age(table string) {
	w.Helper()
	w.exec(fmt.Sprintf("UPDATE %s SET written_at = %d", table, time.Now().AddDate(0, 0, -30).UnixMilli()))
}

func (w *world) until(what string, holds func() bool) {
	w.Helper()
	for deadline := time.Now().Add(harness.Patience); !holds(); time.Sleep(moment) {
		require.True(w, time.Now().Before(deadline), "waited in vain until %s", what)
	}
}

// state is empty for a message that the service does not hold.
func (w *world) state(id string) rmq.State {
	w.Helper()
	states, err := w.client.States(w.Context(), id)
	require.NoError(w, err)
	return states[id]
}

func (w *world) await(want rmq.State, ids ...string) {
	w.Helper()
	w.until(fmt.Sprintf("%v are %s", ids, want), func() bool {
		states, err := w.client.States(w.Context(), ids...)
		require.NoError(w, err)
		return !slices.ContainsFunc(ids, func(id string) bool { return states[id] != want })
	})
}

func (w *world) awaitEmptyOutbox() {
	w.Helper()
	w.until("the outbox is empty", func() bool { return w.count("rmq_outbox") == 0 })
}

// pull waits for count copies, and demands that there are no more.
func (w *world) pull(queue string, count int) (copies []*rmq.Delivery) {
	w.Helper()
	receive := func() bool {
		more, err := w.client.Receive(w.Context(), queue, 1000, 0)
		require.NoError(w, err)
		copies = append(copies, more...)
		return len(copies) >= count
	}
	w.until(fmt.Sprint(count, " copies have come"), receive)
	receive()
	require.Len(w, copies, count)
	return copies
}

// requireDelivered demands that the world's queue holds just these messages.
func (w *world) requireDelivered(ids ...string) {
	w.Helper()
	require.ElementsMatch(w, ids, each(w.pull(w.queue, len(ids)), func(d *rmq.Delivery) string { return d.ID }))
}

// operate does what an operator would, such as resend or discard.
func (w *world) operate(action, id string) {
	w.Helper()
	_, err := w.system.AdminStub(w.T).ActOnMessage(w.Context(), &adminpb.ActionRequest{Token: w.system.Token, MessageId: id, Action: action, Reason: "test"})
	require.NoError(w, err)
}

// quickly lists many short waits between attempts.
func quickly() []rmq.Duration { return slices.Repeat([]rmq.Duration{rmq.Duration(moment)}, 100) }

func each[In, Out any](inputs []In, convert func(In) Out) []Out {
	outputs := make([]Out, len(inputs))
	for i, input := range inputs {
		outputs[i] = convert(input)
	}
	return outputs
}

func receive[T any](w *world, from <-chan T) (value T) {
	w.Helper()
	select {
	case value = <-from:
	case <-time.After(harness.Patience):
		w.Fatal("waited in vain for a signal")
	}
	return value
}
