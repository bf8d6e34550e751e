//go:build record

package upgrade

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// notAsked is never called: its checks are due only after the recording has ended.
const notAsked = "http://producer.invalid/check"

// TestRecord uses a release, kills it, and writes what it left to the folder RMQ_TEST_RECORD.
// scripts/record-format.sh runs it in that release's source.
func TestRecord(t *testing.T) {
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		broker := servertest.SharedBroker(t)
		system := harness.Start(t, harness.Config{Database: kind, AMQP: []string{broker.URL}, Password: adminPassword, Env: []string{inUTC}})
		app := daltest.URL(t, kind)
		r := &recorder{
			Fixture: system.Fixture(t), db: daltest.Connect(t, app), dialect: rmq.Dialect(kind),
			recording: recording{
				At: time.Now().UTC().Truncate(time.Second), Tokens: map[string]string{"admin": system.Token},
				IDs: map[string]string{}, Replies: map[string]json.RawMessage{},
			},
		}
		r.accounts()
		r.states()
		r.orderedKeys()
		r.topic()
		r.imported()
		r.barrier()
		r.outbox()
		r.inbox()
		r.brokerCopies(broker)
		r.replies()
		r.job()
		system.Services[0].Kill()

		r.takeCopies(broker, &r.Tracked)
		r.takeCopies(broker, &r.Untracked)
		facts, err := json.Marshal(r.recording)
		require.NoError(t, err)
		path := filepath.Join(os.Getenv("RMQ_TEST_RECORD"), string(kind))
		require.NoError(t, errors.Join(
			os.WriteFile(path+".json", append(bytes.ReplaceAll(facts, []byte(`,"/`), []byte(",\n\"/")), '\n'), 0o644),
			os.WriteFile(path+"-service.sql", r.dump(system.DB), 0o644),
			os.WriteFile(path+"-app.sql", r.dump(app), 0o644),
		))
	})
}

type recorder struct {
	*harness.Fixture
	recording
	db      *sql.DB
	dialect rmq.Dialect
}

func (r *recorder) api(method, path, body string) answer {
	r.Helper()
	return administer(r.Fixture, method, path, body)
}

func (r *recorder) ok(_ rmq.Receipt, err error) {
	r.Helper()
	require.NoError(r, err)
}

// send sends messages whose bodies are their ids.
func (r *recorder) send(queue, key string, ids ...string) {
	for _, id := range ids {
		r.ok(r.Client.Send(r.Context(), rmq.Message{ID: id, Queue: queue, Key: key, Body: []byte(id)}))
	}
}

// take sends a message and receives it.
func (r *recorder) take(queue, key, id string) *rmq.Delivery {
	r.send(queue, key, id)
	got, err := r.Client.Receive(r.Context(), queue, 1, time.Second)
	require.NoError(r, err)
	require.Len(r, got, 1)
	require.Equal(r, id, got[0].ID)
	return got[0]
}

func (r *recorder) kill(queue, key, id string) {
	r.ok(r.Client.Fail(r.Context(), r.take(queue, key, id), rmq.Permanent(errors.New("no such account: 张三"))))
}

func (r *recorder) accounts() {
	r.api("PUT", "/roles/shop", `{"description": "The shop in Köln", "permissions": ["produce", "read"], "patterns": ["orders*"]}`)
	r.api("POST", "/users", `{"name": "mei", "password": "`+userPassword+`", "roles": ["shop"]}`)
	r.api("POST", "/users", `{"name": "left", "password": "`+userPassword+`", "roles": ["shop"], "disabled": true}`)
	expiry := r.At.AddDate(0, 0, 90).Format(time.RFC3339)
	r.Tokens["shop"] = r.api("POST", "/tokens", `{"name": "shop", "roles": ["shop"], "expires_at": "`+expiry+`"}`).Secret
	r.Tokens["revoked"] = r.api("POST", "/tokens", `{"name": "revoked", "roles": ["shop"]}`).Secret
	r.api("DELETE", "/tokens/revoked", "")
	r.Tokens["session"] = r.api("POST", "/login", `{"name": "mei", "password": "`+userPassword+`"}`).Token
}

func (r *recorder) states() {
	ctx := r.Context()
	r.api("PUT", "/queues/orders", `{"description": "订单", "target": {"kind": "pull"}, "retention": "720h", "resend": ["5m", "7m"],
		"check": {"url": "`+notAsked+`", "secret": "`+checkSecret+`", "after": "10m"}}`)
	r.api("PUT", "/queues/unchecked", `{"target": {"kind": "pull"}, "retention": "10m", "check": {"after": "1ms"}}`)
	r.ok(r.Client.Ack(ctx, r.take("orders", "", "done").ID))
	r.ok(r.Client.Ack(ctx, r.take("unchecked", "", "expiring").ID))
	r.kill("orders", "", "dead")
	r.ok(r.Client.Fail(ctx, r.take("orders", "", "failed"), errors.New("try later")))
	r.take("orders", "", "sent")
	r.send("orders", "", "discarded")
	r.api("POST", "/messages/discarded/discard", `{"reason": "a duplicate"}`)
	r.ok(r.Client.Send(ctx, rmq.Message{
		ID: "ready", Queue: "orders", Key: "订单-7", ContentType: "application/x-order",
		Body: []byte("\x00\xff'\\\r\n订单"), Headers: map[string]string{"city": "Köln", "note": `it's "😀" \`},
	}))
	r.ok(r.Client.Send(ctx, rmq.Message{ID: "delayed", Queue: "orders", Body: []byte("delayed"), Delay: 30 * time.Minute}))
	r.ok(r.Client.Send(ctx, rmq.Message{ID: "delayed-long", Queue: "orders", Body: []byte("delayed-long"), Delay: 300 * 24 * time.Hour}))
	for id, queue := range map[string]string{"prepared": "orders", "cancelled": "orders", "in-doubt": "unchecked"} {
		r.ok(r.Client.Prepare(ctx, rmq.Message{ID: id, Queue: queue, Body: []byte("orderId=7")}))
	}
	r.ok(r.Client.Cancel(ctx, "cancelled"))
	r.Await(rmq.InDoubt, "in-doubt")
}

// orderedKeys leaves one key behind a message that is out, and one behind a dead one.
func (r *recorder) orderedKeys() {
	r.api("PUT", "/queues/ledger", `{"target": {"kind": "pull"}, "ordered": true}`)
	r.take("ledger", "a", "a-9")
	r.send("ledger", "a", "a-3", "a-5")
	r.kill("ledger", "b", "b-9")
	r.send("ledger", "b", "b-3")
}

func (r *recorder) topic() {
	r.api("PUT", "/queues/mail", `{"target": {"kind": "pull"}}`)
	r.api("PUT", "/queues/archive", `{"target": {"kind": "pull"}, "paused": true}`)
	r.api("PUT", "/topics/events", `{"type": "topic", "bindings": [{"queue": "mail", "key": "order.*"}, {"queue": "archive", "key": "#"}]}`)
	r.ok(r.Client.Send(r.Context(), rmq.Message{ID: "routed", Topic: "events", RoutingKey: "order.paid", Body: []byte("routed")}))
}

func (r *recorder) imported() {
	from := daltest.URL(r, daltest.MySQL)
	_, err := daltest.Connect(r, from+"?multiStatements=true").ExecContext(r.Context(), `
		CREATE TABLE t_queue (business_name TEXT, consumer_queue TEXT, check_url TEXT, check_duration INT, check_timeout INT);
		CREATE TABLE t_message (id TEXT, consumer_queue TEXT, message_body TEXT, resend_times INT, already_dead INT, status INT,
			create_time DATETIME, confirm_time DATETIME);
		INSERT INTO t_queue VALUES ('From Java', 'java', '`+notAsked+`', 600000, 5000);
		INSERT INTO t_message VALUES ('imported', 'java', 'orderId=7', 0, 0, 0, NULL, NULL)`)
	require.NoError(r, err)
	r.api("PUT", "/queues/java", `{"target": {"kind": "pull"}, "check": {"url": "`+notAsked+`", "after": "10m"}}`)
	r.run([]string{"RMQ_TOKEN=" + r.Token, "RMQ_FROM=" + from}, harness.Binary(r, "rmq"), "import", "--service", r.Addrs()[0])
}

// barrier leaves a commit and a rollback of which the service was not told.
func (r *recorder) barrier() {
	r.api("PUT", "/queues/payments", `{"target": {"kind": "pull"}}`)
	for name, outcome := range map[string]error{"committed": nil, "rolled-back": errors.New("changed its mind")} {
		client, err := rmq.New(r.ClientConfig())
		require.NoError(r, err)
		barrier, err := rmq.NewBarrier(r.Context(), client, rmq.BarrierConfig{
			DB: r.db, Dialect: r.dialect, Producer: "payments", CheckURL: notAsked, Secret: checkSecret, CheckAfter: 10 * time.Minute,
		})
		require.NoError(r, err)
		require.Equal(r, outcome, barrier.Transact(r.Context(), func(tx *rmq.Tx) (err error) {
			r.IDs[name], err = tx.Send(r.Context(), rmq.Message{Queue: "payments", Body: []byte(name)})
			require.NoError(r, errors.Join(err, client.Close()))
			return outcome
		}))
	}
}

// outbox leaves a parked row, a row behind it, and a row that no relay has seen.
func (r *recorder) outbox() {
	outbox, err := rmq.NewOutbox(r.Context(), r.Client, rmq.OutboxConfig{DB: r.db, Dialect: r.dialect})
	require.NoError(r, err)
	add := func(queue, id string) {
		require.NoError(r, outbox.Transact(r.Context(), func(tx *rmq.Tx) error {
			_, err := tx.Send(r.Context(), rmq.Message{ID: id, Queue: queue, Key: "Köln", Body: []byte(id), Headers: map[string]string{"city": "Köln"}})
			return err
		}))
	}
	add("undeclared", "row-parked")
	add("undeclared", "row-behind")
	relaying, stop := context.WithCancel(r.Context())
	stopped := make(chan error)
	go func() { stopped <- outbox.Relay(relaying) }()
	r.Until("a row is parked", func() bool { _, parked, _ := outbox.Backlog(r.Context()); return parked == 1 })
	stop()
	require.NoError(r, <-stopped)
	add("payments", "row-waiting")
}

// inbox leaves a message that has had its effect, and was not acknowledged.
func (r *recorder) inbox() {
	r.api("PUT", "/queues/credits", `{"target": {"kind": "pull"}}`)
	inbox, err := rmq.NewInbox(r.Context(), r.Client, rmq.InboxConfig{DB: r.db, Dialect: r.dialect, Consumer: "accounts"})
	require.NoError(r, err)
	handle := inbox.Handler(func(context.Context, *sql.Tx, *rmq.Delivery) error { return nil })
	require.NoError(r, handle(r.Context(), r.take("credits", "", "handled")))
}

func (r *recorder) brokerCopies(broker *servertest.Broker) {
	r.Tracked.Name, r.Untracked.Name = broker.Name(), broker.Name()
	r.api("PUT", "/queues/"+r.Tracked.Name, `{}`)
	r.api("PUT", "/queues/"+r.Untracked.Name, `{"done_on": "broker"}`)
	r.send(r.Tracked.Name, "Köln", "copy-tracked")
	r.send(r.Untracked.Name, "Köln", "copy-untracked")
	require.NoError(r, r.Client.SendDirect(r.Context(), rmq.Message{Queue: r.Tracked.Name, Key: "Köln", Body: []byte("copy-direct")}))
	r.Await(rmq.Sent, "copy-tracked")
	r.Await(rmq.Done, "copy-untracked")
}

func (r *recorder) takeCopies(broker *servertest.Broker, q *brokerQueue) {
	// AMQP cannot read a queue's arguments, but the broker refuses a declaration with others.
	conn, err := amqp.Dial(broker.URL)
	require.NoError(r, err)
	defer conn.Close()
	for _, arguments := range []amqp.Table{
		{"x-queue-type": "quorum"},
		{"x-queue-type": "quorum", "x-delivery-limit": int32(math.MaxInt32)},
	} {
		channel, err := conn.Channel()
		require.NoError(r, err)
		if _, err := channel.QueueDeclare(q.Name, true, false, false, false, arguments); err == nil {
			q.Arguments = arguments
		}
	}
	require.NotNil(r, q.Arguments, "this release declares queues with other arguments: add them above")
	for _, d := range broker.Take(q.Name) {
		c := brokerCopy{MessageID: d.MessageId, ContentType: d.ContentType, Body: string(d.Body), Texts: map[string]string{}, Numbers: map[string]int64{}}
		delete(d.Headers, "x-delivery-count") // the broker's own
		for name, value := range d.Headers {
			if text, ok := value.(string); ok {
				c.Texts[name] = text
			} else {
				c.Numbers[name] = value.(int64)
			}
		}
		q.Copies = append(q.Copies, c)
	}
}

func (r *recorder) replies() {
	r.api("PUT", "/queues/replayed", `{"target": {"kind": "pull"}}`)
	paths := []string{"/queues", "/topics", "/producers", "/users", "/roles/shop", "/tokens/shop", "/audit?action=message.discard"}
	var all struct{ Items []answer }
	_, reply := call(r.Fixture, r.Token, "GET", "/messages?limit=1000", "")
	require.NoError(r, json.Unmarshal(reply, &all))
	for _, m := range all.Items {
		paths = append(paths, "/messages/"+url.PathEscape(m.ID))
	}
	for _, path := range paths {
		status, reply := call(r.Fixture, r.Token, "GET", path, "")
		require.Equal(r, http.StatusOK, status, "%s: %s", path, reply)
		r.Replies[path] = reply
	}
}

// job leaves a replay that has taken the first of its two steps.
func (r *recorder) job() {
	r.kill("replayed", "", "job-1")
	r.kill("replayed", "", "job-2")
	r.IDs["job"] = r.api("POST", "/jobs", `{"action": "replay", "filter": {"queue": "replayed"}, "limit": 2, "rate": 0.001}`).ID
	r.Until("the job has begun", func() bool { return r.api("GET", "/jobs/"+r.IDs["job"], "").Changed == 1 })
}

// dump returns plain SQL. It leaves out the comments, and the lines that only the server's own client reads.
func (r *recorder) dump(db string) (script []byte) {
	switch r.dialect {
	case rmq.SQLite:
		return r.run(nil, "sqlite3", strings.TrimPrefix(db, "sqlite:"), ".dump")
	case rmq.Postgres:
		script = r.run(nil, "pg_dump", "--inserts", "--no-owner", "--no-privileges", db)
	case rmq.MySQL:
		u, err := url.Parse(db)
		require.NoError(r, err)
		password, _ := u.User.Password()
		script = r.run([]string{"MYSQL_PWD=" + password}, "mariadb-dump", "--no-defaults", "--compact", "--hex-blob",
			"--host", u.Hostname(), "--port", u.Port(), "--user", u.User.Username(), u.Path[1:])
		script = bytes.ReplaceAll(script, []byte("DEFAULT uuid()"), []byte("DEFAULT (uuid())")) // as MySQL needs it
	}
	return regexp.MustCompile(`(?m)^(--.*|\\(un)?restrict .*|/\*M!.*|/\*!40101 SET .*|)\n`).ReplaceAll(script, nil)
}

func (r *recorder) run(env []string, program string, args ...string) []byte {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(r.Context(), program, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	require.NoError(r, err, "%s: %s", program, &stderr)
	return out
}
