package upgrade

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/signing"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestEachReleasedFormatOpensWholeAndMovesOn(t *testing.T) {
	folders, err := filepath.Glob("testdata/*")
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		t.Run("format "+filepath.Base(folder), func(t *testing.T) {
			harness.Each(t, func(t *testing.T, kind daltest.Kind) {
				u := start(t, folder, kind)
				u.checkRepliesAreTheSame()
				u.checkAccounts()
				u.startProducers()
				u.checkBrokerCopies()
				u.Schedulers[0].Start()
				u.checkStates()
				u.checkOrderedKeys()
				u.checkTopic()
				u.checkJob()
				u.checkBarrierAndOutbox()
				u.checkInbox()
				u.checkSchemas()
			})
		})
	}
}

// upgraded is this build on a restored recording.
type upgraded struct {
	*harness.Fixture
	restored
	format string
	kind   daltest.Kind
	app    helpers
}

// helpers are the SDK's, on an application's database.
type helpers struct {
	barrier *rmq.Barrier
	outbox  *rmq.Outbox
	inbox   *rmq.Inbox
}

// start leaves the scheduler off, so that no message moves yet.
func start(t *testing.T, folder string, kind daltest.Kind) *upgraded {
	t.Helper()
	servertest.Admit(t)
	broker := servertest.SharedBroker(t)
	u := &upgraded{format: filepath.Base(folder), kind: kind, restored: restore(t, folder, kind, broker)}
	system := harness.New(t, harness.Config{
		DB: u.serviceDB, AMQP: []string{broker.URL}, Services: 1, Schedulers: 1, Consoles: 1, Env: []string{inUTC, "RMQ_TICK=100ms"},
	})
	system.Token = u.Tokens["admin"]
	system.Services[0].Start()
	system.Consoles[0].Start()
	u.Fixture = system.Fixture(t)
	return u
}

func (u *upgraded) checkRepliesAreTheSame() {
	states := map[string]bool{}
	for path, then := range u.Replies {
		status, now := call(u.Fixture, u.Token, "GET", path, "")
		require.Equal(u, http.StatusOK, status, "%s: %s", path, now)
		var want, got any
		var message answer
		require.NoError(u, json.Unmarshal(then, &want))
		require.NoError(u, json.Unmarshal(now, &got))
		require.NoError(u, json.Unmarshal(now, &message))
		u.assertHolds(path, want, got)
		states[message.State] = true
	}
	for _, state := range []rmq.State{rmq.Prepared, rmq.InDoubt, rmq.Cancelled, rmq.Ready, rmq.Routed, rmq.Sent, rmq.Done, rmq.Dead, rmq.Discarded} {
		assert.Contains(u, states, string(state))
	}
}

// assertHolds demands that decoded JSON still has all that it had. It may have gained fields.
func (u *upgraded) assertHolds(path string, want, got any) {
	switch want := want.(type) {
	case map[string]any:
		got, _ := got.(map[string]any)
		for name, value := range want {
			if !slices.Contains([]string{"$schema", "next", "actions"}, name) { // these are worked out, not stored
				u.assertHolds(path+" "+name, value, got[name])
			}
		}
	case []any:
		if got, _ := got.([]any); assert.Len(u, got, len(want), path) {
			for i := range want {
				u.assertHolds(fmt.Sprint(path, " ", i), want[i], got[i])
			}
		}
	default:
		assert.Equal(u, want, got, path)
	}
}

func (u *upgraded) checkAccounts() {
	status := func(token, method, path, body string) int {
		status, _ := call(u.Fixture, token, method, path, body)
		return status
	}
	login := func(name, password string) int {
		return status("", "POST", "/login", fmt.Sprintf(`{"name": %q, "password": %q}`, name, password))
	}
	assert.Equal(u, http.StatusOK, login("admin", adminPassword))
	assert.Equal(u, http.StatusOK, login("mei", userPassword))
	assert.Equal(u, http.StatusUnauthorized, login("left", userPassword))
	for _, name := range []string{"shop", "session"} {
		assert.Equal(u, http.StatusOK, status(u.Tokens[name], "GET", "/queues/orders", ""), name)
		assert.Equal(u, http.StatusForbidden, status(u.Tokens[name], "POST", "/messages", `{"queue": "ledger", "body": "x"}`), name)
	}
	assert.Equal(u, http.StatusUnauthorized, status(u.Tokens["revoked"], "GET", "/me", ""))
}

// startProducers points each check URL at a server of this test. The queue's secret stays the stored one.
func (u *upgraded) startProducers() {
	routes := http.NewServeMux()
	server := httptest.NewServer(routes)
	u.Cleanup(server.Close)
	u.app = u.openHelpers(u.appDB, "payments", server.URL+"/payments")
	routes.Handle("/payments", u.app.barrier)
	routes.HandleFunc("/orders", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.NoError(u, signing.Verify(checkSecret, r.Header, body))
		fmt.Fprint(w, `{"code":0,"data":1}`)
	})
	routes.HandleFunc("/java", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"code":"0","data":%t}`, r.FormValue("orderId") == "7")
	})
	for _, name := range []string{"orders", "java"} {
		q, err := u.Client.GetQueue(u.Context(), name)
		require.NoError(u, err)
		q.Check.URL = server.URL + "/" + name
		_, err = u.Client.DeclareQueue(u.Context(), q)
		require.NoError(u, err)
	}
}

func (u *upgraded) openHelpers(url, producer, checkURL string) (h helpers) {
	db, dialect := daltest.Connect(u, url), rmq.Dialect(u.kind)
	var err error
	h.barrier, err = rmq.NewBarrier(u.Context(), u.Client, rmq.BarrierConfig{DB: db, Dialect: dialect, Producer: producer, CheckURL: checkURL, Secret: checkSecret})
	require.NoError(u, err)
	h.outbox, err = rmq.NewOutbox(u.Context(), u.Client, rmq.OutboxConfig{DB: db, Dialect: dialect})
	require.NoError(u, err)
	h.inbox, err = rmq.NewInbox(u.Context(), u.Client, rmq.InboxConfig{DB: db, Dialect: dialect, Consumer: "accounts"})
	require.NoError(u, err)
	return h
}

func (u *upgraded) checkBrokerCopies() {
	tracked := u.consume(u.Tracked.Name, 2)
	untracked := u.consume(u.Untracked.Name, 1)
	assert.ElementsMatch(u, []string{"copy-tracked", "copy-direct", "copy-untracked"}, bodies(append(tracked, untracked...)))
	assert.Equal(u, "Köln", untracked[0].Key)
	u.Await(rmq.Done, "copy-tracked")

	for _, queue := range []string{u.Tracked.Name, u.Untracked.Name} {
		u.Send(rmq.Message{Queue: queue, Body: []byte("new")})
		assert.Equal(u, []string{"new"}, bodies(u.consume(queue, 1)))
	}
}

func (u *upgraded) checkStates() {
	receipt, err := u.Client.Send(u.Context(), rmq.Message{ID: "done", Queue: "orders", Body: []byte("done")})
	require.NoError(u, err)
	assert.Equal(u, rmq.Done, receipt.State, "a repeat is recognised")
	_, err = u.Client.Confirm(u.Context(), "cancelled")
	assert.ErrorIs(u, err, rmq.ErrConflict)

	administer(u.Fixture, "POST", "/messages/dead/resend", "{}")
	administer(u.Fixture, "POST", "/messages/in-doubt/decide", `{"action": "confirm", "reason": "the order is there"}`)
	orders := u.pull("orders", 6)
	assert.ElementsMatch(u, []string{"dead", "failed", "sent", "\x00\xff'\\\r\n订单", "delayed", "orderId=7"}, bodies(orders))
	u.pull("unchecked", 1)
	assert.Equal(u, []string{"orderId=7"}, bodies(u.pull("java", 1)))
	u.Await(rmq.Done, "done", "dead", "failed", "sent", "ready", "delayed", "prepared", "in-doubt", "imported")
	u.Await("", "expiring")
	u.Await(rmq.Ready, "delayed-long")
	u.Await(rmq.Cancelled, "cancelled")
	u.Await(rmq.Discarded, "discarded")
}

func (u *upgraded) checkOrderedKeys() {
	u.Send(rmq.Message{ID: "a-1", Queue: "ledger", Key: "a", Body: []byte("a-1")})
	u.Send(rmq.Message{ID: "b-1", Queue: "ledger", Key: "b", Body: []byte("b-1")})
	assert.Equal(u, []string{"a-9", "a-3", "a-5", "a-1"}, bodies(u.pull("ledger", 4)))
	administer(u.Fixture, "POST", "/messages/b-9/resend", "{}")
	assert.Equal(u, []string{"b-9", "b-3", "b-1"}, bodies(u.pull("ledger", 3)))
}

func (u *upgraded) checkTopic() {
	u.Send(rmq.Message{Topic: "events", RoutingKey: "refund.made", Body: []byte("new")})
	assert.Equal(u, []string{"routed"}, bodies(u.pull("mail", 1)))
	administer(u.Fixture, "POST", "/queues/archive/resume", "")
	assert.ElementsMatch(u, []string{"routed", "new"}, bodies(u.pull("archive", 2)))
}

func (u *upgraded) checkJob() {
	var job answer
	u.Until("the job ends", func() bool {
		job = administer(u.Fixture, "GET", "/jobs/"+u.IDs["job"], "")
		return job.State != "running"
	})
	assert.Equal(u, answer{ID: u.IDs["job"], State: "done", Changed: 2}, job)
	assert.ElementsMatch(u, []string{"job-1", "job-2"}, bodies(u.pull("replayed", 2)))
}

func (u *upgraded) checkBarrierAndOutbox() {
	defer u.Background(u.app.outbox.Relay)()
	assert.ElementsMatch(u, []string{"committed", "row-waiting"}, bodies(u.pull("payments", 2)))
	if u.format == "1" {
		u.Await(rmq.Cancelled, u.IDs["rolled-back"])
	} else { // later ids tell a restored dump from its original, for which it cannot say no
		u.Until("the barrier has refused to answer", func() bool {
			_, message := call(u.Fixture, u.Token, "GET", "/messages/"+u.IDs["rolled-back"], "")
			return strings.Contains(string(message), "HTTP 421")
		})
	}

	parked, err := u.app.outbox.Parked(u.Context(), 10)
	require.NoError(u, err)
	require.Len(u, parked, 1)
	assert.Contains(u, parked[0].Reason, "undeclared")
	administer(u.Fixture, "PUT", "/queues/undeclared", `{"target": {"kind": "pull"}, "ordered": true}`)
	require.NoError(u, u.app.outbox.Unpark(u.Context(), parked[0].ID))
	rows := u.pull("undeclared", 2)
	assert.Equal(u, []string{"row-parked", "row-behind"}, bodies(rows))
	assert.Equal(u, []string{"Köln", "Köln"}, []string{rows[0].Key, rows[0].Headers["city"]})
}

func (u *upgraded) checkInbox() {
	handle := u.app.inbox.Handler(func(_ context.Context, _ *sql.Tx, d *rmq.Delivery) error {
		u.Errorf("%s had its effect again", d.ID)
		return nil
	})
	defer u.Consume("credits", handle).Stop()
	u.Await(rmq.Done, "handled")
}

func (u *upgraded) checkSchemas() {
	fresh := harness.Start(u.TB, harness.Config{Database: u.kind, Services: 1})
	assert.Equal(u, schemaOf(u, u.kind, fresh.DB), schemaOf(u, u.kind, u.serviceDB))
	freshApp := daltest.URL(u, u.kind)
	u.openHelpers(freshApp, "fresh", "http://producer.invalid/check")
	if u.kind == daltest.Postgres { // the helpers alter no table, so an outbox of format 1 keeps these two defaults
		_, err := daltest.Connect(u, u.appDB).ExecContext(u.Context(), `ALTER TABLE rmq_outbox ALTER seq DROP DEFAULT,
			ALTER reason SET DEFAULT CASE WHEN getdatabaseencoding() <> 'UTF8' THEN 'encoding=database;' END`)
		require.NoError(u, err)
	}
	assert.Equal(u, schemaOf(u, u.kind, freshApp), schemaOf(u, u.kind, u.appDB))
}

// pull receives and acknowledges until count copies have come, and returns all that came.
func (u *upgraded) pull(queue string, count int) (copies []*rmq.Delivery) {
	u.Helper()
	u.Until(fmt.Sprint(count, " copies have come from ", queue), func() bool {
		more, err := u.Client.Receive(u.Context(), queue, 100, 0)
		require.NoError(u, err)
		u.Ack(slice.Map(more, func(d *rmq.Delivery) string { return d.ID })...)
		copies = append(copies, more...)
		return len(copies) >= count
	})
	return copies
}

// consume runs a default consumer until it has handled count copies, and returns all that it handled.
func (u *upgraded) consume(queue string, count int) []*rmq.Delivery {
	u.Helper()
	consumer := u.Consume(queue, nil)
	defer consumer.Stop()
	return slice.Map(consumer.Await(count), func(got harness.Arrival) *rmq.Delivery { return &got.Delivery })
}

func bodies(copies []*rmq.Delivery) []string {
	return slice.Map(copies, func(d *rmq.Delivery) string { return string(d.Body) })
}
