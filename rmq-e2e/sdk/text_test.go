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
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func withParameter(t testing.TB, rawURL, parameter string) string {
	t.Helper()
	u, err := url.Parse(rawURL)
	require.NoError(t, err)
	u.RawQuery = strings.Trim(u.RawQuery+"&"+parameter, "&")
	return u.String()
}

// with returns the same app, with one more parameter in the URL of its database.
func (a *app) with(parameter string) *app {
	a.Helper()
	driver, dsn, err := source(withParameter(a.TB, a.url, parameter))
	require.NoError(a, err)
	if driver == "mysql" { // RMQ's own reading of the URL always asks for utf8mb4
		dsn, _, _ = strings.Cut(dsn, "?")
		dsn += "?" + parameter
	}
	db, err := sql.Open(driver, dsn)
	require.NoError(a, err)
	a.Cleanup(func() { require.NoError(a, db.Close()) })
	return a.connected(withParameter(a.TB, a.url, parameter), db)
}

func TestTextSurvivesEveryEncoding(t *testing.T) {
	t.Parallel()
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
			variants := postgresVariants
			if c.server == "" {
				variants = []variant{onMySQL}
			}
			eachVariant(t, variants, func(t *testing.T, v variant) {
				var plain *app
				if f := shared(t); v == onMySQL {
					plain = emptyApp(f, v, daltest.URL(t, daltest.MySQL))
				} else {
					plain = emptyApp(f, v, daltest.EncodedURL(t, c.server))
				}
				plain.queue = plain.Declare(rmq.Queue{Target: harness.PullTarget, Name: "Köln-" + rmq.NewID()})
				a, other := plain.with(c.connection), plain.with(map[rmq.Dialect]string{rmq.Postgres: "client_encoding=UTF8", rmq.MySQL: "charset=utf8mb4"}[plain.dialect])
				a.url = plain.url // for rmq relay
				a.checkOutboxText(other.db, c.text, c.unreadable)
				if c.server != "UTF8" {
					a.checkDeduplicationText(other, anyText)
					return
				}
				_, err := a.pool.newInbox(t.Context(), a.Client, rmq.InboxConfig{Consumer: "any"})
				require.ErrorContains(t, err, "connect with client_encoding=UTF8")
			})
		})
	}
}

// checkOutboxText has the relay in the process, and then rmq relay, forward a row from Add and one from another program.
func (a *app) checkOutboxText(other *sql.DB, text, unreadable string) {
	outbox := a.outbox(a.Client)
	insert := func(id, header string) {
		headers := `CONCAT('{"city":"', ` + header + `, '"}')`
		_, err := other.ExecContext(a.Context(), fmt.Sprintf(
			"INSERT INTO rmq_outbox (id, queue, msg_key, body, headers) VALUES ('%s', '%s', '%[1]s', 'x', %[3]s)", id, a.queue, headers))
		require.NoError(a, err)
	}
	add := func(m rmq.Message) {
		require.NoError(a, outbox.Transact(a.Context(), func(tx *sendingTx) error { _, err := tx.Send(a.Context(), m); return err }))
	}
	for _, startRelay := range []func() func(){
		func() func() { return a.Background(outbox.Relay) },
		func() func() { return a.startRelay().Stop },
	} {
		added, inserted := text+rmq.NewID(), "Köln"+rmq.NewID()
		add(rmq.Message{ID: added, Queue: a.queue, Key: added, Body: []byte("\xf6😀"), ContentType: text, Headers: map[string]string{"city": text}})
		insert(inserted, "'Köln'")
		stop := startRelay()
		require.ElementsMatch(a, [][]string{{added, added, text, text, "\xf6😀"}, {inserted, inserted, "Köln", "application/octet-stream", "x"}},
			slice.Map(a.PullExactly(a.queue, 2), func(d *rmq.Delivery) []string {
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
	defer a.Background(outbox.Relay)()
	a.Until("the rows are parked", func() bool { return a.count("rmq_outbox WHERE parked_at IS NOT NULL") == len(refused) })
	parked, err := outbox.Parked(a.Context(), 10)
	require.NoError(a, err)
	require.Equal(a, refused, slice.Map(parked, func(p rmq.Parked) string { return p.ID }))
	for _, id := range refused {
		require.NoError(a, outbox.Discard(a.Context(), id))
	}
}

// checkDeduplicationText has two replicas, with different connections, share an inbox and a barrier.
func (a *app) checkDeduplicationText(other *app, text string) {
	var handled []string
	first := a.inbox(rmq.InboxConfig{Consumer: "Köln订单"})
	for _, inbox := range []*anyInbox{first, other.inbox(rmq.InboxConfig{Consumer: "Köln订单"})} {
		handle := inbox.Handler(func(_ context.Context, _ transaction, d *rmq.Delivery) error {
			handled = append(handled, d.ID)
			return nil
		})
		for _, id := range []string{text, "ö", "Ã¶", "😀", "😁"} {
			require.NoError(a, handle(a.Context(), &rmq.Delivery{ID: id}))
		}
	}
	require.Equal(a, []string{text, "ö", "Ã¶", "😀", "😁"}, handled)
	a.age("rmq_inbox")
	purged, err := first.Purge(a.Context())
	require.NoError(a, err)
	require.Equal(a, len(handled), purged)

	sender := a.barrier(a.Client, rmq.BarrierConfig{Producer: "Köln订单" + rmq.NewID()})
	var id string
	require.NoError(a, sender.Transact(a.Context(), func(tx *sendingTx) (err error) {
		id, err = tx.Send(a.Context(), rmq.Message{Queue: a.queue, Body: []byte("x")})
		return err
	}))
	replica := other.barrier(a.Client, rmq.BarrierConfig{Producer: sender.name})
	require.Equal(a, yes, replica.answer(a.checkBack(sender.name, id, secret, time.Now())).Body.String())
	require.Equal(a, no, replica.answer(a.checkBack(sender.name, text, secret, time.Now())).Body.String())
}

func TestTextThatLooksLikeUTF8IsNeverGuessed(t *testing.T) {
	t.Parallel()
	for encoding, text := range map[string]string{"LATIN1": "NESTLÉ®", "WIN1251": "Ні", "EUC_JP": "銚"} {
		t.Run(encoding, func(t *testing.T) {
			t.Parallel()
			eachVariant(t, postgresVariants, func(t *testing.T, v variant) {
				a := emptyApp(shared(t), v, daltest.EncodedURL(t, encoding)).with("")
				a.queue = "queue-" + rmq.NewID()
				outbox, converting := a.outbox(a.Client), a.with("client_encoding=UTF8").db
				// Through a.db, which converts nothing, this stores what the first release's SDK stored.
				insert := func(db *sql.DB, text string) []string {
					id := text + rmq.NewID()
					_, err := db.ExecContext(t.Context(), "INSERT INTO rmq_outbox (id, queue, msg_key, routing_key, headers, body) VALUES ($1, $2, $1, $3, $4, 'x')",
						id, a.queue, text, `{"name":"`+text+`"}`)
					require.NoError(t, err)
					return []string{id, id, text, text}
				}
				add := func() []string {
					id := text + rmq.NewID()
					a.add(outbox, rmq.Message{ID: id, Queue: a.queue, Key: id, RoutingKey: text, Headers: map[string]string{"name": text}, Body: []byte("x")})
					return []string{id, id, text, text}
				}
				requireTexts := func(want ...[]string) {
					require.ElementsMatch(t, want, slice.Map(a.PullExactly(a.queue, len(want)), func(d *rmq.Delivery) []string {
						return []string{d.ID, d.Key, d.RoutingKey, d.Headers["name"]}
					}))
				}
				awaitParked := func(count int) (parked []rmq.Parked) {
					a.Until("the rows are parked", func() bool { parked = must(outbox.Parked(t.Context(), 10)); return len(parked) == count })
					return parked
				}
				a.startRelay()

				// The rows keep their marks while they are parked for want of their queue.
				inserted, added := insert(converting, text), add()
				parked := awaitParked(2)
				require.Equal(t, []string{inserted[0], added[0]}, slice.Map(parked, func(p rmq.Parked) string { return p.ID }))
				require.NoError(t, outbox.Unpark(t.Context(), inserted[0]))
				a.Declare(rmq.Queue{Target: harness.PullTarget, Name: a.queue})
				a.exec(a.documented("Try them again"))
				requireTexts(inserted, added)

				a.exec("ALTER TABLE rmq_outbox ALTER reason DROP DEFAULT") // as the first release made it
				inserted, released := insert(converting, text), insert(a.db, "Köln")
				plain := insert(converting, text+" "+map[string]string{"LATIN1": "ö", "WIN1251": "я", "EUC_JP": "あ"}[encoding])
				requireTexts(plain, add())
				for _, p := range awaitParked(2) {
					require.Regexp(t, "can be UTF-8 or "+encoding+".*'encoding=database;'.*'encoding=UTF8;'", p.Reason)
				}
				a.exec("UPDATE rmq_outbox SET parked_at = NULL, reason = CASE WHEN id LIKE 'K%' THEN 'encoding=UTF8;' ELSE 'encoding=database;' END")
				requireTexts(inserted, released)

				a.exec(a.documented("Mark the rows of other programs"))
				requireTexts(insert(converting, text))
			})
		})
	}
}

func TestNoRowOvertakesAParkedOneInAnotherEncoding(t *testing.T) {
	t.Parallel()
	eachVariant(t, postgresVariants, func(t *testing.T, v variant) {
		f := harness.Own(t, harness.Config{Database: daltest.SQLite}) // the ids are fixed
		a := emptyApp(f, v, daltest.EncodedURL(t, "WIN1251")).with("client_encoding=UTF8")
		a.queue = a.Declare(rmq.Queue{Target: harness.PullTarget})
		outbox := a.outbox(a.Client)
		a.exec(fmt.Sprintf(`INSERT INTO rmq_outbox (id, queue, msg_key, body, headers, reason) VALUES
		('ambiguous', '%s', 'Ні', 'x', NULL, NULL), ('behind', '%[1]s', 'Ні', 'x', '{"a":"я"}', NULL),
		('bad', '%[1]s', 'Да', 'x', 'no JSON', DEFAULT)`, a.queue))
		a.Background(outbox.Relay)
		a.Until("two rows are parked", func() bool { return a.count("rmq_outbox WHERE parked_at IS NOT NULL") == 2 })
		a.add(outbox, rmq.Message{ID: "late", Queue: a.queue, Key: "Да", Body: []byte("x")}, rmq.Message{ID: "free", Queue: a.queue, Key: "Так", Body: []byte("x")})
		a.requireDelivered("free")

		require.NoError(t, outbox.Discard(t.Context(), "bad"))
		require.NoError(t, outbox.Discard(t.Context(), "ambiguous"))
		a.requireDelivered("late", "behind")
	})
}

func TestInboxOnLatin1KnowsRowsThatHoldPlainText(t *testing.T) {
	t.Parallel()
	eachVariant(t, postgresVariants, func(t *testing.T, v variant) {
		a := emptyApp(shared(t), v, daltest.EncodedURL(t, "LATIN1")).with("")
		a.migrate(a.dialect.DDL())
		a.exec("INSERT INTO rmq_inbox VALUES ('Köln', '订单', 0)")
		handle := a.inbox(rmq.InboxConfig{Consumer: "Köln"}).Handler(func(context.Context, transaction, *rmq.Delivery) error { return errChangedMind })
		require.NoError(t, handle(t.Context(), &rmq.Delivery{ID: "订单"}))
	})
}

func TestMySQLThatWouldAlterTextIsRefusedWithTheCure(t *testing.T) {
	t.Parallel()
	a := emptyApp(shared(t), onMySQL, daltest.URL(t, daltest.MySQL)).with("")
	open := func(db *sql.DB) error {
		_, err := rmq.NewOutbox(t.Context(), nil, rmq.OutboxConfig{DB: db, Dialect: rmq.MySQL})
		return err
	}
	require.ErrorContains(t, open(a.with("character_set_connection=latin1").db), "connect with charset=utf8mb4")

	a.exec("ALTER TABLE rmq_outbox MODIFY msg_key VARCHAR(128) CHARACTER SET latin1 NOT NULL DEFAULT '', ADD note TEXT")
	err := open(a.db)
	require.ErrorIs(t, err, rmq.ErrInvalid)
	_, cure, _ := strings.Cut(err.Error(), ": run ")
	a.exec(cure)
	require.NoError(t, open(a.db))
}
