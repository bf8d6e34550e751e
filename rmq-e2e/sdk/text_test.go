package sdk_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func withParameter(t *testing.T, rawURL, parameter string) string {
	t.Helper()
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	u.RawQuery = strings.Trim(u.RawQuery+"&"+parameter, "&")
	return u.String()
}

// pool returns another pool on the world's database, with one more parameter in its URL.
func (w *world) pool(parameter string) *sql.DB {
	w.Helper()
	driver, dsn, err := source(withParameter(w.T, w.url, parameter))
	require.NoError(w, err)
	if driver == "mysql" { // RMQ's own reading of the URL always asks for utf8mb4
		dsn, _, _ = strings.Cut(dsn, "?")
		dsn += "?" + parameter
	}
	db, err := sql.Open(driver, dsn)
	require.NoError(w, err)
	w.Cleanup(func() { require.NoError(w, db.Close()) })
	return db
}

func TestTextSurvivesEveryEncoding(t *testing.T) {
	t.Parallel()
	system := harness.Start(t, harness.Config{Database: daltest.SQLite})
	const anyText = "Köln订单😀Á" // WIN1252 has no character for the second byte of Á
	for _, c := range []struct {
		server, connection string
		// text is what the outbox can hold. unreadable is SQL for a text that has no form in UTF-8.
		text, unreadable string
	}{
		{"LATIN1", "", anyText, ""},
		{"LATIN1", "client_encoding=UTF8", anyText, ""},
		{"WIN1252", "client_encoding=UTF8", anyText, `convert_from('\x81', 'WIN1252')`},
		{"SQL_ASCII", "client_encoding=UTF8", anyText, `convert_from('\xf6', 'SQL_ASCII')`},
		{"EUC_JP", "", "Köln注文", ""},
		{"UTF8", "client_encoding=LATIN1", anyText, ""},
		{"", "charset=latin1", anyText, `x'F6'`},
		{"", "charset=utf8", anyText, `x'F6'`},
	} {
		t.Run(c.server+" "+c.connection, func(t *testing.T) {
			t.Parallel()
			w := &world{T: t, system: system, client: system.Client(t), dialect: rmq.MySQL}
			if c.server == "" {
				w.url = daltest.URL(t, daltest.MySQL)
			} else {
				w.url, w.dialect = daltest.EncodedURL(t, c.server), rmq.Postgres
			}
			w.db, w.queue = w.pool(c.connection), w.declare(rmq.Queue{Name: "Köln-" + rmq.NewID()})
			other := w.pool(map[rmq.Dialect]string{rmq.Postgres: "client_encoding=UTF8", rmq.MySQL: "charset=utf8mb4"}[w.dialect])
			w.checkOutboxText(other, c.text, c.unreadable)
			if c.server != "UTF8" {
				w.checkLedgerText(other, anyText)
				return
			}
			_, err := rmq.NewInbox(t.Context(), w.client, rmq.InboxConfig{DB: w.db, Dialect: w.dialect, Consumer: "any"})
			require.ErrorContains(t, err, "connect with client_encoding=UTF8")
		})
	}
}

// checkOutboxText has the relay in the process, and then rmq relay, forward a row from Add and one from another program.
func (w *world) checkOutboxText(other *sql.DB, text, unreadable string) {
	outbox := w.outbox(w.client)
	insert := func(id, header string) {
		headers := `CONCAT('{"city":"', ` + header + `, '"}')`
		_, err := other.ExecContext(w.Context(), fmt.Sprintf(
			"INSERT INTO rmq_outbox (id, queue, msg_key, body, headers) VALUES ('%s', '%s', '%[1]s', 'x', %[3]s)", id, w.queue, headers))
		require.NoError(w, err)
	}
	add := func(m rmq.Message) {
		require.NoError(w, outbox.Transact(w.Context(), func(tx *rmq.Tx) error { _, err := tx.Send(w.Context(), m); return err }))
	}
	for _, startRelay := range []func() func(){
		func() func() { return w.background(outbox.Relay) },
		func() func() { return w.startRelay().Stop },
	} {
		added, inserted := text+rmq.NewID(), "Köln"+rmq.NewID()
		add(rmq.Message{ID: added, Queue: w.queue, Key: added, Body: []byte("\xf6😀"), ContentType: text, Headers: map[string]string{"city": text}})
		insert(inserted, "'Köln'")
		stop := startRelay()
		require.ElementsMatch(w, [][]string{{added, added, text, text, "\xf6😀"}, {inserted, inserted, "Köln", "application/octet-stream", "x"}},
			each(w.pull(w.queue, 2), func(d *rmq.Delivery) []string {
				return []string{d.ID, d.Key, d.Headers["city"], d.ContentType, string(d.Body)}
			}))
		stop()
	}

	refused := []string{text}
	add(rmq.Message{ID: text, Queue: "Köln-missing", Body: []byte("x")})
	if unreadable != "" {
		insert("Köln", unreadable)
		refused = append(refused, "Köln")
	}
	defer w.background(outbox.Relay)()
	w.until("the rows are parked", func() bool { return w.count("rmq_outbox WHERE parked_at IS NOT NULL") == len(refused) })
	parked, err := outbox.Parked(w.Context(), 10)
	require.NoError(w, err)
	require.Equal(w, refused, each(parked, func(p rmq.Parked) string { return p.ID }))
	for _, id := range refused {
		require.NoError(w, outbox.Discard(w.Context(), id))
	}
}

// checkLedgerText has two replicas, with different connections, share an inbox and a barrier.
func (w *world) checkLedgerText(other *sql.DB, text string) {
	var handled []string
	first := w.inbox(rmq.InboxConfig{Consumer: "Köln订单"})
	for _, inbox := range []*rmq.Inbox{first, w.inbox(rmq.InboxConfig{DB: other, Consumer: "Köln订单"})} {
		handle := inbox.Handler(func(_ context.Context, _ *sql.Tx, d *rmq.Delivery) error { handled = append(handled, d.ID); return nil })
		for _, id := range []string{text, "ö", "Ã¶", "😀", "😁"} {
			require.NoError(w, handle(w.Context(), &rmq.Delivery{ID: id}))
		}
	}
	require.Equal(w, []string{text, "ö", "Ã¶", "😀", "😁"}, handled)
	w.age("rmq_inbox")
	purged, err := first.Purge(w.Context())
	require.NoError(w, err)
	require.Equal(w, len(handled), purged)

	sender := w.barrier(w.client, rmq.BarrierConfig{Producer: "Köln订单" + rmq.NewID()})
	var id string
	require.NoError(w, sender.Transact(w.Context(), func(tx *rmq.Tx) (err error) {
		id, err = tx.Send(w.Context(), rmq.Message{Queue: w.queue, Body: []byte("x")})
		return err
	}))
	replica := w.barrier(w.client, rmq.BarrierConfig{DB: other, Producer: sender.name})
	require.Equal(w, yes, replica.answer(w.checkBack(sender.name, id, secret, time.Now())).Body.String())
	require.Equal(w, no, replica.answer(w.checkBack(sender.name, text, secret, time.Now())).Body.String())
}

func TestTextThatLooksLikeUTF8IsNeverGuessed(t *testing.T) {
	t.Parallel()
	system := harness.Start(t, harness.Config{Database: daltest.SQLite})
	for encoding, text := range map[string]string{"LATIN1": "NESTLÉ®", "WIN1251": "Ні", "EUC_JP": "銚"} {
		t.Run(encoding, func(t *testing.T) {
			t.Parallel()
			w := &world{T: t, system: system, client: system.Client(t), dialect: rmq.Postgres, url: daltest.EncodedURL(t, encoding)}
			w.db, w.queue = w.pool(""), "queue-"+rmq.NewID()
			outbox, converting := w.outbox(w.client), w.pool("client_encoding=UTF8")
			// Through w.db, which converts nothing, this stores what the first release's SDK stored.
			insert := func(db *sql.DB, text string) []string {
				id := text + rmq.NewID()
				_, err := db.ExecContext(t.Context(), "INSERT INTO rmq_outbox (id, queue, msg_key, routing_key, headers, body) VALUES ($1, $2, $1, $3, $4, 'x')",
					id, w.queue, text, `{"name":"`+text+`"}`)
				require.NoError(t, err)
				return []string{id, id, text, text}
			}
			add := func() []string {
				id := text + rmq.NewID()
				w.add(outbox, rmq.Message{ID: id, Queue: w.queue, Key: id, RoutingKey: text, Headers: map[string]string{"name": text}, Body: []byte("x")})
				return []string{id, id, text, text}
			}
			requireTexts := func(want ...[]string) {
				require.ElementsMatch(t, want, each(w.pull(w.queue, len(want)), func(d *rmq.Delivery) []string {
					return []string{d.ID, d.Key, d.RoutingKey, d.Headers["name"]}
				}))
			}
			awaitParked := func(count int) (parked []rmq.Parked) {
				w.until("the rows are parked", func() bool { parked = must(outbox.Parked(t.Context(), 10)); return len(parked) == count })
				return parked
			}
			w.startRelay()

			// The rows keep their marks while they are parked for want of their queue.
			inserted, added := insert(converting, text), add()
			parked := awaitParked(2)
			w.declare(rmq.Queue{Name: w.queue})
			require.Equal(t, []string{inserted[0], added[0]}, each(parked, func(p rmq.Parked) string { return p.ID }))
			require.NoError(t, outbox.Unpark(t.Context(), inserted[0]))
			w.exec(w.documented("Try them again"))
			requireTexts(inserted, added)

			w.exec("ALTER TABLE rmq_outbox ALTER reason DROP DEFAULT") // as the first release made it
			inserted, released := insert(converting, text), insert(w.db, "Köln")
			plain := insert(converting, text+" "+map[string]string{"LATIN1": "ö", "WIN1251": "я", "EUC_JP": "あ"}[encoding])
			requireTexts(plain, add())
			for _, p := range awaitParked(2) {
				require.Regexp(t, "can be UTF-8 or "+encoding+".*'encoding=database;'.*'encoding=UTF8;'", p.Reason)
			}
			w.exec("UPDATE rmq_outbox SET parked_at = NULL, reason = CASE WHEN id LIKE 'K%' THEN 'encoding=UTF8;' ELSE 'encoding=database;' END")
			requireTexts(inserted, released)

			w.exec(w.documented("Mark the rows of other programs"))
			requireTexts(insert(converting, text))
		})
	}
}

func TestNoRowOvertakesAParkedOneInAnotherEncoding(t *testing.T) {
	t.Parallel()
	system := harness.Start(t, harness.Config{Database: daltest.SQLite})
	w := &world{T: t, system: system, client: system.Client(t), dialect: rmq.Postgres, url: daltest.EncodedURL(t, "WIN1251")}
	w.db = w.pool("client_encoding=UTF8")
	w.queue = w.declare(rmq.Queue{})
	outbox := w.outbox(w.client)
	w.exec(fmt.Sprintf(`INSERT INTO rmq_outbox (id, queue, msg_key, body, headers, reason) VALUES
		('ambiguous', '%s', 'Ні', 'x', NULL, NULL), ('behind', '%[1]s', 'Ні', 'x', '{"a":"я"}', NULL),
		('bad', '%[1]s', 'Да', 'x', 'no JSON', DEFAULT)`, w.queue))
	w.background(outbox.Relay)
	w.until("two rows are parked", func() bool { return w.count("rmq_outbox WHERE parked_at IS NOT NULL") == 2 })
	w.add(outbox, rmq.Message{ID: "late", Queue: w.queue, Key: "Да", Body: []byte("x")}, rmq.Message{ID: "free", Queue: w.queue, Key: "Так", Body: []byte("x")})
	w.until("three rows are parked", func() bool { return w.count("rmq_outbox WHERE parked_at IS NOT NULL") == 3 })
	w.requireDelivered("free")

	require.NoError(t, outbox.Discard(t.Context(), "bad"))
	require.NoError(t, outbox.Unpark(t.Context(), "late"))
	require.NoError(t, outbox.Discard(t.Context(), "ambiguous"))
	w.requireDelivered("late", "behind")
}

func TestInboxOnLatin1KnowsRowsThatHoldPlainText(t *testing.T) {
	t.Parallel()
	w := &world{T: t, dialect: rmq.Postgres, url: daltest.EncodedURL(t, "LATIN1"), client: idleClient(t)}
	w.db = w.pool("")
	w.migrate(w.dialect.DDL())
	w.exec("INSERT INTO rmq_inbox VALUES ('Köln', '订单', 0)")
	handle := w.inbox(rmq.InboxConfig{Consumer: "Köln"}).Handler(func(context.Context, *sql.Tx, *rmq.Delivery) error { return errChangedMind })
	require.NoError(t, handle(t.Context(), &rmq.Delivery{ID: "订单"}))
}

func TestMySQLThatWouldAlterTextIsRefusedWithTheCure(t *testing.T) {
	t.Parallel()
	w := &world{T: t, dialect: rmq.MySQL, url: daltest.URL(t, daltest.MySQL)}
	open := func(db *sql.DB) error {
		_, err := rmq.NewOutbox(t.Context(), nil, rmq.OutboxConfig{DB: db, Dialect: rmq.MySQL})
		return err
	}
	w.db = w.pool("")
	require.ErrorContains(t, open(w.pool("character_set_connection=latin1")), "connect with charset=utf8mb4")

	w.exec("ALTER TABLE rmq_outbox MODIFY msg_key VARCHAR(128) CHARACTER SET latin1 NOT NULL DEFAULT '', ADD note TEXT")
	err := open(w.db)
	require.ErrorIs(t, err, rmq.ErrInvalid)
	_, cure, _ := strings.Cut(err.Error(), ": run ")
	w.exec(cure)
	require.NoError(t, open(w.db))
}

// idleClient is for helpers that never call the service.
func idleClient(t *testing.T) *rmq.Client {
	t.Helper()
	client, err := rmq.New(rmq.Config{Token: "unused", Addrs: []string{"rmq.invalid:20881"}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}
