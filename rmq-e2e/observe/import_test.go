package observe_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
)

// notAsked is a queue whose first check-back comes after the test.
const notAsked = `'支付业务', 'pay', 'http://127.0.0.1:1/check', 3600000, 1500`

func TestImportKeepsEachMessageInItsState(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		m := newMigration(t, kind)
		m.queues(notAsked, `NULL, 'bare', NULL, NULL, NULL`, `NULL, NULL, NULL, NULL, NULL`)
		m.messages(
			`'waiting', 'pay', 'w', 0, 0, 0, '2020-03-01 08:00:00', NULL`,
			`'sending', 'pay', '付款 "😀" \\ '' \0', 2, 0, 1, '2020-03-01 08:00:00', '2020-03-01 08:00:05'`,
			`'dead', 'pay', 'd', 7, 1, 1, '2020-03-01 08:00:00', '2020-03-01 08:00:05'`,
			`'dead-waiting', 'pay', 'x', 0, 1, 0, NULL, NULL`,
			`'dead-null', 'pay', 'x', NULL, 1, NULL, NULL, NULL`,
			`'null', 'pay', 'x', NULL, NULL, NULL, NULL, NULL`,
			`'odd', 'pay', 'x', 0, 0, 9, NULL, '2020-03-01 08:00:05'`,
			`'worn', '未注册', 'x', 500, NULL, 1, '0000-00-00 00:00:00', NULL`,
		)
		want := map[string]rmq.State{
			"waiting": rmq.Prepared, "sending": rmq.Ready, "dead": rmq.Dead, "dead-waiting": rmq.InDoubt,
			"dead-null": rmq.Dead, "null": rmq.InDoubt, "odd": rmq.InDoubt, "worn": rmq.Ready,
		}
		ids := []string{"waiting", "sending", "dead", "dead-waiting", "dead-null", "null", "odd", "worn"}

		dry := m.runJSON(0, "--dry-run")
		assert.Empty(t, m.States(ids...))
		_, err := m.Client.GetQueue(t.Context(), "pay")
		assert.ErrorIs(t, err, rmq.ErrNotFound)

		began := time.Now().UnixMilli()
		first := m.runJSON(0, "--time-zone", "Asia/Shanghai")
		assert.Equal(t, [2]counts{{New: 3}, {New: 8}}, [2]counts{first.Queues, first.Messages})
		assert.Equal(t, [2]counts{first.Queues, first.Messages}, [2]counts{dry.Queues, dry.Messages})
		assert.Contains(t, first.stderr, `queue "未注册": it is not in t_queue`)
		assert.Contains(t, first.stderr, "names no queue")
		assert.Contains(t, first.stderr, "8 of 8 messages")
		assert.Equal(t, want, m.States(ids...))

		pay := m.queue("pay")
		assert.Equal(t, "支付业务", pay.Description)
		assert.Equal(t, "http://127.0.0.1:1/check 1h0m0s 1.5s", fmt.Sprint(pay.Check.URL, " ", pay.Check.After.Std(), pay.Check.Timeout.Std()))
		assert.Equal(t, spec.DefaultCheck(), m.queue("bare").Check)
		for _, name := range []string{"pay", "bare", "未注册"} {
			assert.True(t, *m.queue(name).Paused, name)
		}
		sending, midnight := m.Message("sending").Summary, time.Date(2020, 3, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
		assert.Equal(t, "付款 \"😀\" \\ ' \x00", m.body("sending"))
		assert.Equal(t, [2]int64{midnight, midnight + 5000}, [2]int64{sending.CreatedAt, sending.ConfirmedAt})
		assert.GreaterOrEqual(t, m.Message("worn").Summary.CreatedAt, began)
		assert.Contains(t, m.Message("null").Summary.Reason, "status was NULL")

		assert.Contains(t, m.run(0).stdout, "0 new, 0 updated, 8 present, 0 left behind")
		assert.Equal(t, want, m.States(ids...))

		// Once resumed, only what was confirmed goes out, and a worn-out message still has an attempt.
		for name, attempt := range map[string]int{"pay": 4, "未注册": len(spec.DefaultResend()) + 1} {
			q := m.queue(name)
			q.Paused = new(false)
			m.Declare(q)
			d := m.PullExactly(name, 1)[0]
			assert.Equal(t, attempt, d.Attempt)
			assert.Equal(t, m.body(d.ID), string(d.Body))
		}
	})
}

func TestRepeatedImportFollowsTheSourceAndBringsNothingBack(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		m := newMigration(t, kind)
		m.queues(notAsked)
		m.messages(
			`'purged', 'brief', 'x', 0, 0, 1, NULL, NULL`, `'done', 'pay', 'x', 0, 0, 1, NULL, NULL`,
			`'confirmed-later', 'pay', 'x', 0, 0, 0, NULL, NULL`, `'dies-later', 'pay', 'x', 0, 0, 1, NULL, NULL`,
			`'replayed', 'pay', 'x', 0, 1, 1, NULL, NULL`, `'withdrawn', 'pay', 'x', 0, 0, 0, NULL, NULL`,
		)
		m.run(0)
		m.Declare(rmq.Queue{Name: "brief", Retention: rmq.Duration(time.Millisecond), Paused: new(false)})
		m.Batch(rmq.AckOp("purged"), rmq.AckOp("done"), rmq.CancelOp("withdrawn"))
		m.Operate("resend", "replayed")
		m.Until("the message is purged", func() bool {
			harness.Must(t, m.Schedule.Purge, &schedulepb.SweepRequest{Token: m.Token})
			return m.State("purged") == harness.Purged
		})
		m.exec(`UPDATE t_message SET status = 1`)
		m.exec(`UPDATE t_message SET already_dead = 1 WHERE id IN ('dies-later', 'done', 'purged')`)

		second := m.runJSON(1)
		assert.Equal(t, counts{Updated: 2, Present: 3, LeftBehind: 1}, second.Messages)
		assert.Contains(t, second.stderr, "its producer has cancelled it here")
		assert.Contains(t, second.stderr, `queue "brief": it exists and is not paused`)
		assert.False(t, *m.queue("brief").Paused)
		assert.Equal(t, map[string]rmq.State{
			"done": rmq.Done, "confirmed-later": rmq.Ready, "dies-later": rmq.Dead, "replayed": rmq.Ready, "withdrawn": rmq.Cancelled,
		}, m.States("purged", "done", "confirmed-later", "dies-later", "replayed", "withdrawn"))
		assert.Equal(t, counts{Present: 5, LeftBehind: 1}, m.runJSON(1).Messages)
	})
}

func TestImportListsWhatItLeavesBehind(t *testing.T) {
	t.Parallel()
	m := newMigration(t, daltest.Postgres)
	m.queues(notAsked,
		`'a\nb', 'odd', 'http://user:hunter2@127.0.0.1:1/', 4000000000, 2000`,
		`NULL, 'twice', 'http://127.0.0.1:1/a', NULL, NULL`, `NULL, 'twice', 'http://127.0.0.1:1/b', NULL, NULL`,
		`NULL, 'orders/eu', NULL, NULL, NULL`,
	)
	refused := map[string]string{
		`'slash', 'orders/eu', 'x'`:                         `"slash": its queue "orders/eu" is left behind`,
		`'no-queue', NULL, 'x'`:                             `"no-queue": its queue "" is left behind`,
		`'reserved', 'amq.x', 'x'`:                          `"reserved": its queue "amq.x" is left behind`,
		`'', 'pay', 'x'`:                                    `"": id is required`,
		`'a\tb', 'pay', 'x'`:                                `"a\tb": id must not hold control characters`,
		`'null-body', 'pay', NULL`:                          `"null-body": body is empty`,
		`'empty-body', 'pay', ''`:                           `"empty-body": body is empty`,
		`'too-long', 'pay', REPEAT('x', 4 * 1024 * 1024+1)`: `"too-long": body is 4194305 bytes`,
		`'too-wide', 'pay', REPEAT('付', 1500000)`:           `"too-wide": body is 4500000 bytes`,
		`'taken', 'pay', 'x'`:                               `"taken": message "taken" already exists with another queue or body`,
	}
	for row := range refused {
		m.messages(row + ", 0, 0, 1, NULL, NULL")
	}
	m.messages(`'largest', 'pay', REPEAT('x', 4 * 1024 * 1024), 0, 0, 1, NULL, NULL`)
	m.Declare(rmq.Queue{Name: "ours"})
	m.Send(rmq.Message{ID: "taken", Queue: "ours", Body: []byte("ours")})

	for _, args := range [][]string{{"--dry-run"}, nil} {
		r := m.runJSON(1, args...)
		assert.Equal(t, [2]counts{{New: 3, LeftBehind: 3}, {New: 1, LeftBehind: len(refused)}}, [2]counts{r.Queues, r.Messages})
		for _, line := range refused {
			assert.Contains(t, r.stderr, "left behind: message "+line)
		}
		for _, note := range []string{`"odd": its check_url is left out`, `"odd": its check_duration is left out`, "2 rows in t_queue disagree"} {
			assert.Contains(t, r.stderr, note)
		}
		assert.NotContains(t, r.stderr, "hunter2")
	}
	assert.Len(t, m.body("largest"), spec.MaxBody)
	assert.Equal(t, "ours", m.body("taken"))
	assert.Equal(t, 2*time.Second, m.queue("odd").Check.Timeout.Std())
	assert.Empty(t, m.queue("twice").Check.URL)

	r := m.runJSON(1, "--rename", "orders/eu=orders.eu", "--rename", "=orphans", "--rename", "amq.x=pay", "--rename", "typo=x")
	assert.Equal(t, 2, r.Messages.New)
	assert.Equal(t, [2]string{"orders.eu", "orphans"}, [2]string{m.Message("slash").Summary.Queue, m.Message("no-queue").Summary.Queue})
	assert.Contains(t, r.stderr, `queue "pay" is imported as "pay" already`)
	assert.Contains(t, r.stderr, `the source has no queue "typo"`)
}

func TestImportConvertsCharacterSetsAndTimeZones(t *testing.T) {
	t.Parallel()
	m := newMigration(t, daltest.SQLite)
	for charset, text := range map[string]string{"gbk": "订单已支付", "big5": "訂單", "utf8mb3": "订单", "latin1": "café€", "utf16": "订单😀"} {
		m.exec("TRUNCATE t_message")
		m.exec("ALTER TABLE t_message CONVERT TO CHARACTER SET " + charset)
		m.exec("INSERT INTO t_message (id, consumer_queue, message_body, status) VALUES (?, ?, ?, 1)", charset, text, text)
		m.run(0)
		assert.Equal(t, [2]string{text, text}, [2]string{m.Message(charset).Summary.Queue, m.body(charset)}, charset)
	}

	source := m.from
	for i, c := range []struct{ flag, server, written, want string }{
		{"America/New_York", "+08:00", "2020-07-01 12:00:00", "2020-07-01T16:00:00Z"},
		{"America/New_York", "+08:00", "2020-01-01 12:00:00", "2020-01-01T17:00:00Z"},
		{"-03:30", "+08:00", "2020-01-01 12:00:00", "2020-01-01T15:30:00Z"},
		{"", "+08:00", "2020-01-01 12:00:00", "2020-01-01T04:00:00Z"},
	} {
		id := strconv.Itoa(i)
		m.messages(fmt.Sprintf(`'%s', 'q', 'x', 0, 0, 1, '%s', NULL`, id, c.written))
		m.from, m.env = source+"?time_zone='"+strings.Replace(c.server, "+", "%2B", 1)+"'", []string{"TZ=Asia/Tokyo"}
		assert.Contains(t, m.run(0, "--time-zone="+c.flag).stdout, cmp.Or(c.flag, c.server))
		assert.Equal(t, c.want, time.UnixMilli(m.Message(id).Summary.CreatedAt).UTC().Format(time.RFC3339), c)
	}
	m.messages(`'jdbc', 'q', 'x', 0, 0, 1, '2020-01-01 12:00:00', NULL`)
	m.from = "jdbc:" + source + "?useUnicode=true&characterEncoding=utf8&useSSL=false&serverTimezone=GMT%2B9"
	m.run(0)
	assert.Equal(t, time.Date(2020, 1, 1, 3, 0, 0, 0, time.UTC).UnixMilli(), m.Message("jdbc").Summary.CreatedAt)
	m.messages(`'ahead', 'q', 'x', 0, 0, 1, UTC_TIMESTAMP() + INTERVAL 8 HOUR, NULL`)
	assert.Contains(t, m.run(0, "--time-zone", "UTC").stderr, "is --time-zone right?")
	assert.LessOrEqual(t, m.Message("ahead").Summary.CreatedAt, time.Now().UnixMilli())
}

func TestImportedWaitingMessagesAreDecidedByTheOldCheckURL(t *testing.T) {
	t.Parallel()
	producer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		committed, _ := io.ReadAll(r.Body)
		_, _ = fmt.Fprintf(w, `{"code":0,"msg":"SUCCESS","data":%s}`, committed)
	}))
	t.Cleanup(producer.Close)
	m := newMigration(t, daltest.SQLite)
	m.queues(`NULL, 'pay', '`+producer.URL+`', 10, 60000`, `NULL, 'unasked', NULL, 10, NULL`)
	m.messages(`'yes', 'pay', '1', 0, 0, 0, NULL, NULL`, `'no', 'pay', '0', 0, 0, 0, NULL, NULL`, `'unknown', 'unasked', '1', 0, 0, 0, NULL, NULL`)
	m.run(0)
	for id, state := range map[string]rmq.State{"yes": rmq.Ready, "no": rmq.Cancelled, "unknown": rmq.InDoubt} {
		m.Await(state, id)
	}
	// The Java RMQ's own confirm proves the commit, whatever the check-back said.
	m.exec(`UPDATE t_message SET status = 1`)
	assert.Equal(t, counts{Updated: 2, Present: 1}, m.runJSON(0).Messages)
	assert.Equal(t, map[string]rmq.State{"no": rmq.Ready, "unknown": rmq.Ready}, m.States("no", "unknown"))
}

func TestImportNamesWhatIsWrongAndChangesNothing(t *testing.T) {
	t.Parallel()
	m := newMigration(t, daltest.SQLite)
	m.queues(notAsked)
	m.messages(`'a', 'pay', 'x', 0, 0, 1, NULL, NULL`)
	assert.Contains(t, m.run(2, "--time-zone", "Beijing").stderr, "--time-zone")
	assert.Contains(t, m.run(2, "--rename", "pay=a b").stderr, "--rename")
	assert.Contains(t, m.run(1, "--from", "sqlite:x.db").stderr, "--from: the URL must look like")
	assert.Contains(t, m.run(1, "--from", m.from+"?serverTimezone=CTT").stderr, "--time-zone")
	assert.Contains(t, m.run(1, "--from", m.from+"?time_zone=Asia/Shanghai").stderr, "parameter time_zone")
	assert.Contains(t, m.run(1, "--from", strings.Replace(m.from, "%40", "wrong", 1)).stderr, "Access denied")
	assert.Contains(t, m.run(1, "--from", "mysql://u@"+servertest.FreeAddr(t)+"/db").stderr, "connection refused")
	assert.Contains(t, m.run(5, "--token", m.SchedulerToken).stderr, "lacks the write_queues permission")
	m.exec("RENAME TABLE t_queue TO other")
	assert.Contains(t, m.run(1).stderr, "t_queue")

	assert.Empty(t, m.States("a"))
	harness.Refused(t, spec.NotFound, m.RMQ.GetQueue, &rmqpb.NameRequest{Token: m.Token, Name: "pay"})
}

// RMQ_TEST_IMPORT_ROWS=100000 makes this the full-size run.
func TestLargeImportSurvivesAKillAndHoldsLittle(t *testing.T) {
	t.Parallel()
	rows, err := strconv.Atoi(cmp.Or(os.Getenv("RMQ_TEST_IMPORT_ROWS"), "8000"))
	require.NoError(t, err)
	m := newMigration(t, daltest.Postgres)
	m.queues(notAsked)
	m.exec(`INSERT INTO t_message WITH RECURSIVE d(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 9),
		h(n) AS (SELECT a.n * 10 + b.n FROM d a, d b)
		SELECT LPAD(n, 32, '0'), 'pay', REPEAT(LPAD(n, 32, '0'), 128), 0, 0, n % 2, NOW(), NULL
		FROM (SELECT a.n * 10000 + b.n * 100 + c.n AS n FROM h a, h b, h c) numbers WHERE n < ?`, rows)

	cut := harness.NewProcess(t, harness.Binary(t, "rmq"), "import")
	cut.Env = m.variables()
	cut.Launch()
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, cut.Log(), " messages") })
	cut.Kill()

	m.env = []string{"GODEBUG=gctrace=1"}
	r := m.runJSON(0)
	assert.Positive(t, r.Messages.Present)
	assert.Equal(t, rows, r.Messages.New+r.Messages.Present)
	assert.Contains(t, r.stderr, fmt.Sprintf(" of %d messages", rows))
	assert.Equal(t, rows, m.Tables(t).CountMessages())

	collections := regexp.MustCompile(`\d+->\d+->(\d+) MB`).FindAllStringSubmatch(r.stderr, -1)
	require.NotEmpty(t, collections)
	most := 0
	for _, collection := range collections {
		live, _ := strconv.Atoi(collection[1])
		most = max(most, live)
	}
	t.Logf("%d rows of 4 KiB: at most %d MB of live heap", rows, most)
	assert.Less(t, most, 24)
}
