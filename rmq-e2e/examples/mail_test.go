package examples

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"mime"
	"mime/quotedprintable"
	"net/http"
	"net/mail"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const retryGap = 500 * time.Millisecond

type letter struct {
	Recipient string `json:"recipient"`
	Title     string `json:"title"`
	Content   string `json:"content"`
}

type mailReply struct{ ID, Status, Error string }

// office is the mail example with its mail server.
type office struct {
	*harness.Fixture
	queue         string
	service, smtp *program
}

func TestMail(t *testing.T) {
	t.Parallel()
	broker := servertest.SharedBroker(t)
	o := &office{queue: broker.Name(), Fixture: startRMQ(t, broker.URL)}
	o.smtp = newProgram(t, o.Fixture, "mail/smtpd")
	o.service = newProgram(t, o.Fixture, "mail", "-queue", o.queue, "-smtp", o.smtp.addr)
	for _, p := range []*program{o.smtp, o.service} {
		p.Env = append(p.Env, "SMTP_USER=shop", "SMTP_PASSWORD=letmein")
		p.start(t)
	}
	queue, err := o.Client.GetQueue(t.Context(), o.queue)
	require.NoError(t, err)
	const halfMinute = rmq.Duration(30 * time.Second)
	require.Equal(t, []rmq.Duration{halfMinute, halfMinute, halfMinute}, queue.Resend, "the default retries")
	o.service.Stop()
	o.service.Args = append(o.service.Args, "-retry-gap", retryGap.String())
	o.service.start(t)

	t.Run("UsersTextArrivesAsTextAndNeverAsAHeader", o.textStaysText)
	t.Run("BadInputIsRefusedAndNothingIsStored", o.badInput)
	t.Run("AMailServerThatRelentsGetsTheMail", o.smtpRelents)
	t.Run("AMailServersRefusalIsRetriedThreeTimesAndThenFails", o.smtpRefuses)
	t.Run("AMailThatFailedInAnOutageIsSentByAReplay", o.replay)
	t.Run("AMailIsAcceptedWhileRMQIsDown", o.rmqIsDown)
	o.service.Stop()
	o.smtp.Stop()
}

func TestMailThatTheBrokerRefusesIsRetriedThreeTimesAndThenFails(t *testing.T) {
	t.Parallel()
	broker := servertest.SharedBroker(t)
	full := broker.Queue(amqp.Table{"x-max-length": int32(0), "x-max-length-bytes": int32(1), "x-overflow": "reject-publish"})
	o := &office{queue: full, Fixture: startRMQ(t, broker.URL)}
	o.service = newProgram(t, o.Fixture, "mail", "-queue", o.queue, "-smtp", servertest.FreeAddr(t), "-retry-gap", retryGap.String())
	o.service.start(t)

	id := o.post(t, letter{"ada@example.com", "Hello", "Hello"})
	require.Contains(t, o.await(t, id, "failed").Error, "never reached the mail server")
	o.requireFourAttempts(t, id, "refused")
}

func (o *office) textStaysText(t *testing.T) {
	for _, l := range []letter{
		{"ada@example.com", "Your order", "It is on its way."},
		{"o'neil+shop@example.com", "您的订单已发货 📦", "第一行\n第二行"},
		{"ada@example.com", "Bcc: eve@example.com", "Bcc: eve@example.com\r\n\r\nX-Evil: 1\r\n.\r\nRCPT TO:<eve@example.com>\r\n.\r\nend"},
		{"ada@example.com", "=?utf-8?q?Hi=0D=0ABcc:_eve@example.com?=", "=0D=0A"},
		{"ada@example.com", strings.Repeat("a", 70) + strings.Repeat(" ", 80) + "X-Evil: 1", "x"},
		{"ada@example.com", strings.Repeat("长", 200), strings.Repeat("<", 256<<10)},
	} {
		id := o.post(t, l)
		require.Empty(t, o.await(t, id, "sent").Error)
		got := o.received(t, id)
		require.ElementsMatch(t, []string{
			"Date", "From", "To", "Subject", "Message-Id", "Mime-Version", "Content-Type", "Content-Transfer-Encoding", "User-Agent", "X-Mailer",
		}, slices.Collect(maps.Keys(got.Header)))
		require.Equal(t, []string{"<" + l.Recipient + ">"}, got.Header["To"])
		title, err := new(mime.WordDecoder).DecodeHeader(got.Header.Get("Subject"))
		require.NoError(t, err)
		require.Equal(t, l.Title, title)
		content, err := io.ReadAll(quotedprintable.NewReader(got.Body))
		require.NoError(t, err)
		lines := strings.NewReplacer("\r\n", "\n")
		require.Equal(t, lines.Replace(l.Content)+"\n", lines.Replace(string(content)))
	}
	require.NotContains(t, o.smtp.Log(), "eve@")
}

func (o *office) badInput(t *testing.T) {
	before := column(t, o.service.Process, "mail.db", "SELECT id FROM mails")
	cases := map[string]string{
		``:                                 "not the expected JSON",
		`{"bcc":"eve@example.com"}`:        `unknown field "bcc"`,
		`{} {}`:                            "nothing more",
		"{\"title\":\"caf\xe9\"}":          "must be UTF-8",
		"\ufeff{\"title\":\"with a BOM\"}": "recipient must be",
	}
	add := func(says string, l letter) { cases[encode(t, l)] = says }
	for _, recipient := range []string{
		"", "ada", "ada@", "ada@example.com, eve@example.com", "Ada <ada@example.com>", "ada@example.com\r\nBcc: eve@example.com",
		"all: eve@example.com;", "ada@example.com (hi)", `"a>b"@example.com`, "a\u2028@example.com", strings.Repeat("a", 250) + "@example.com",
	} {
		add("recipient must be", letter{recipient, "Hello", "Hello"})
	}
	for _, end := range []string{"\r\n", "\n", "\r", "\x00", "\u0085", "\u2028"} {
		add("title must be one line", letter{"ada@example.com", "Hello" + end + "Bcc: eve@example.com", "Hello"})
	}
	add("title is required", letter{"ada@example.com", " ", "Hello"})
	add("title is longer than 200", letter{"ada@example.com", strings.Repeat("长", 201), "Hello"})
	add("content is required", letter{"ada@example.com", "Hello", "\n"})
	add("content is longer than 262144", letter{"ada@example.com", "Hello", strings.Repeat("a", 256<<10+1)})
	for body, says := range cases {
		status, reply := call[mailReply](o.service, http.MethodPost, "/send", body)
		require.Equal(t, http.StatusBadRequest, status, "%.80s", body)
		require.Contains(t, reply.Error, says, "%.80s", body)
	}
	status, _ := call[mailReply](o.service, http.MethodPost, "/send", strings.Repeat(" ", 2<<20+1))
	require.Equal(t, http.StatusRequestEntityTooLarge, status)
	status, _ = call[mailReply](o.service, http.MethodGet, "/mail/unknown", "")
	require.Equal(t, http.StatusNotFound, status)
	require.ElementsMatch(t, before, column(t, o.service.Process, "mail.db", "SELECT id FROM mails"))
}

func (o *office) smtpRelents(t *testing.T) {
	id := o.post(t, letter{"busy@example.com", "Hello", "Hello"})
	require.Empty(t, o.await(t, id, "sent").Error)
	require.Equal(t, 1, strings.Count(o.smtp.Log(), "refused to=busy@"))
	o.received(t, id)
}

func (o *office) smtpRefuses(t *testing.T) {
	id := o.post(t, letter{"nobody@example.com", "Hello", "Hello"})
	require.Contains(t, o.await(t, id, "failed").Error, "no such mailbox")
	require.Equal(t, 4, strings.Count(o.smtp.Log(), "refused to=nobody@"))
	o.requireFourAttempts(t, id, "failed")
}

func (o *office) replay(t *testing.T) {
	o.smtp.Stop()
	id := o.post(t, letter{"ada@example.com", "Again", "Again"})
	require.Contains(t, o.await(t, id, "failed").Error, "connection refused")
	o.smtp.start(t)

	cli := harness.NewProcess(t, harness.Binary(t, "rmq"), "message", "replay", "--queue", o.queue, "--yes")
	cli.Env = []string{"RMQ_SERVICE=" + o.Addrs()[0], "RMQ_TOKEN=" + o.Token}
	cli.Launch()
	require.NoError(t, cli.Wait())
	require.Empty(t, o.await(t, id, "sent").Error)
	o.received(t, id)
}

func (o *office) rmqIsDown(t *testing.T) {
	o.Services[0].Stop()
	id := o.post(t, letter{"ada@example.com", "Later", "Later"})
	o.await(t, id, "pending")
	o.Services[0].Start()
	o.await(t, id, "sent")
	o.received(t, id)
}

func encode(t *testing.T, l letter) string {
	t.Helper()
	body, err := json.Marshal(l)
	require.NoError(t, err)
	return string(body)
}

func (o *office) post(t *testing.T, l letter) (id string) {
	t.Helper()
	status, reply := call[mailReply](o.service, http.MethodPost, "/send", encode(t, l))
	require.Equal(t, http.StatusAccepted, status, reply.Error)
	require.Equal(t, "pending", reply.Status)
	return reply.ID
}

// await allows no status on the way but pending.
func (o *office) await(t *testing.T, id, want string) (reply mailReply) {
	t.Helper()
	harness.Until(t, "the mail is "+want, func() bool {
		var status int
		if status, reply = call[mailReply](o.service, http.MethodGet, "/mail/"+id, ""); status == http.StatusServiceUnavailable {
			return false
		}
		require.Contains(t, []string{"pending", want}, reply.Status, reply.Error)
		return reply.Status == want
	})
	return reply
}

// received returns the one mail in the mailbox that has the id.
func (o *office) received(t *testing.T, id string) *mail.Message {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(o.smtp.Dir(), "mailbox", "*.eml"))
	require.NoError(t, err)
	var found []*mail.Message
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		m, err := mail.ReadMessage(bytes.NewReader(text))
		require.NoError(t, err)
		if m.Header.Get("Message-Id") == "<"+id+"@example.com>" {
			found = append(found, m)
		}
	}
	require.Len(t, found, 1)
	return found[0]
}

// requireFourAttempts reads the message's timeline: four events of the kind, a gap apart.
func (o *office) requireFourAttempts(t *testing.T, id, kind string) {
	t.Helper()
	times := slice.Map(o.System.Fixture(t).Events(id, kind), func(e *adminpb.Event) int64 { return e.At })
	require.Len(t, times, 4)
	for i := range 3 {
		require.GreaterOrEqual(t, times[i+1]-times[i], retryGap.Milliseconds())
	}
	t.Logf("four attempts %s, the last %d ms after the first; the mail shows as failed", kind, times[3]-times[0])
}
