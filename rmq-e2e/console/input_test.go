package console

import (
	"bufio"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

type problem struct {
	Status int       `json:"status"`
	Code   spec.Code `json:"code"`
	Field  string    `json:"field"`
	Detail string    `json:"detail"`
}

func TestBadInputGetsAProblemThatNamesItsCause(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	s.Declare(rmq.Queue{Name: "q"})
	long := func(n int) string { return strings.Repeat("x", n) }
	for _, c := range []struct {
		route, body string
		code        spec.Code
		field, says string
	}{
		{"POST /messages", ``, spec.Invalid, "", "JSON object"},
		{"POST /messages", `{"queue": "q", "body": "x"`, spec.Invalid, "", "JSON"},
		{"POST /messages", `{"queue": "q", "body": "x",}`, spec.Invalid, "", "not valid JSON"},
		{"POST /messages", `{"queue": "q", "body": "x"} {}`, spec.Invalid, "", "goes on"},
		{"POST /messages", `[]`, spec.Invalid, "", "JSON object"},
		{"POST /messages", `{"queue": "q"}`, spec.Invalid, "body", ""},
		{"POST /messages/a/fail", `{"release": true}`, spec.Invalid, "delivery", "release"},
		{"POST /messages", `{"queue": 7, "body": "x"}`, spec.Invalid, "queue", "string"},
		{"POST /messages", `{"queue": "q", "body": "x", "dealy": "1h"}`, spec.Invalid, "dealy", "not a known field"},
		{"POST /messages", `{"queue": "q", "body": "x", "delay": "1 day"}`, spec.Invalid, "delay", "90s"},
		{"POST /messages", `{"queue": "q", "body": "x", "mode": "later"}`, spec.Invalid, "mode", "prepare"},
		{"POST /messages", `{"queue": "q", "body": "x", "headers": {"n": 1}}`, spec.Invalid, "headers", "strings"},
		{"POST /messages", `{"queue": "q", "body_base64": "?"}`, spec.Invalid, "body_base64", "base64"},
		{"POST /messages", `{"queue": "q", "body": "x", "body_base64": "eA=="}`, spec.Invalid, "body_base64", "together"},
		{"POST /messages", "{\"queue\": \"q\", \"body\": \"caf\xe9\"}", spec.Invalid, "", "UTF-8"},
		{"POST /messages", "\xff\xfe{\x00}\x00", spec.Invalid, "", "UTF-8"},
		{"POST /messages", `{"queue": "q", "body": "\ud83d"}`, spec.Invalid, "", "surrogate"},
		{"POST /messages", `{"queue": "q", "body": "x", "id": "a\u0000"}`, spec.Invalid, "id", "control"},
		{"POST /messages", `{"queue": "q", "body": ` + strings.Repeat("[", 100_000), spec.Invalid, "", "JSON"},
		{"POST /messages", `{"queue": "undeclared", "body": "x"}`, spec.NotFound, "", "declare"},
		{"POST /messages", `{"queue": "q", "body": "x", "id": "` + long(spec.MaxID+1) + `"}`, spec.TooLarge, "id", "128"},
		{"POST /messages", `{"queue": "q", "body": "` + long(spec.MaxBody+1) + `"}`, spec.TooLarge, "body", "4 MiB"},
		{"POST /messages", `{"queue": "q", "body": "x", "headers": {"h": "` + long(300_000) + `"}}`, spec.TooLarge, "headers", "32 KiB"},
		{"POST /batch", `{"items": [` + strings.Repeat("{},", spec.MaxItems) + `{}]}`, spec.TooLarge, "items", "1000"},
		{"POST /messages/unknown/ack", ``, spec.NotFound, "", "unknown"},
		{"POST /queues/q/receive", `{"limit": 1001}`, spec.Invalid, "limit", "1000"},
		{"PUT /queues/q", `{"check": {"after": 10}}`, spec.Invalid, "check.after", "string"},
		{"PUT /queues/q", `{"resend": ["1y"]}`, spec.Invalid, "resend[0]", "90s"},
		{"PUT /queues/q", `{"check": {"url": "ftp://host", "secret": "` + signingSecret + `"}}`, spec.Invalid, "check.url", "http"},
		{"PUT /queues/q", `{"check": {"secrte": "` + signingSecret + `"}}`, spec.Invalid, "check.secrte", "unexpected"},
		{"PUT /queues/q", `{"check": {"secret": "` + signingSecret + `"`, spec.Invalid, "", "JSON"},
		{"PUT /queues/q", `{"name": "other"}`, spec.Invalid, "name", "differs"},
		{"PUT /queues/a%20b", `{}`, spec.Invalid, "name", "white space"},
		{"POST /users", `{"password": "` + password + `"}`, spec.Invalid, "name", "required"},
		{"POST /jobs", `{"action": "discard"}`, spec.Invalid, "filter", "required"},
		{"POST /jobs", `{"action": "discard", "filter": {"qeue": "q"}}`, spec.Invalid, "filter.qeue", "unexpected"},
		{"POST /jobs", `{"action": "discard", "filter": null}`, spec.Invalid, "filter", ""},
		{"POST /jobs", `{"action": "discard", "filter": {"queue": ""}}`, spec.Invalid, "filter.queue", "empty"},
		{"POST /jobs/count", `{"action": "discard", "filter": {"id": null}}`, spec.Invalid, "filter.id", ""},
		{"POST /jobs", `{"action": "discard", "filter": {"queue": "qq"}}`, spec.NotFound, "queue", "never declared"},
		{"POST /messages", `{"queue": "q", "body": "x", "id": ""}`, spec.Invalid, "id", "empty"},
		{"GET /export?queue=", ``, spec.Invalid, "queue", "empty"},
		{"GET /dead-groups?topic=q", ``, spec.NotFound, "topic", "never declared"},
		{"GET /messages?qeue=q", ``, spec.Invalid, "qeue", "unknown"},
		{"GET /messages?state=asleep", ``, spec.Invalid, "state", ""},
		{"GET /messages?from=yesterday", ``, spec.Invalid, "from", "time"},
		{"GET /messages?cursor=nonsense", ``, spec.Invalid, "cursor", ""},
		{"GET /messages?key=50%", ``, spec.Invalid, "", "percent"},
		{"GET /export?queue=q;state=dead", ``, spec.Invalid, "", "percent"},
		{"GET /export?state=asleep", ``, spec.Invalid, "state", ""},
		{"GET /messages?state=dead&state=done", ``, spec.Invalid, "state", "once"},
	} {
		r := s.call(s.Token, c.route, c.body)
		got, name := decode[problem](r), c.route+" "+c.body[:min(len(c.body), 80)]
		assert.Equal(t, problem{r.status, c.code, c.field, got.Detail}, got, name)
		assert.Equal(t, 4, r.status/100, name)
		assert.Contains(t, got.Detail, c.says, name)
		assert.Less(t, len(r.body), 1000, name)
		assert.Equal(t, "application/problem+json", r.header.Get("Content-Type"), name)
	}
	assert.Empty(t, decode[admin.Page[receipt]](s.must("GET /messages", nil)).Items)
	assert.NotContains(t, s.Logs(), `"level":"ERROR"`)
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat(" ", len(p))), nil }

// postEndlessly reads the answer while it still writes, and ignores the broken pipe that follows.
func postEndlessly(s *webClient, path string, length int64) (status int) {
	request, err := http.NewRequest(http.MethodPost, s.base+path, endless{})
	require.NoError(s.t, err)
	request.ContentLength = length
	request.Header.Set("Authorization", "Bearer "+s.Token)
	conn, err := net.Dial("tcp", request.Host)
	require.NoError(s.t, err)
	var writing sync.WaitGroup
	defer writing.Wait()
	defer conn.Close()
	writing.Go(func() { _ = request.Write(conn) })
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestOversizeRequestIsRefusedBeforeItEnds(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	const announced, chunked = 1 << 40, -1
	for _, path := range []string{"/api/v1/messages", "/api/v1/login", "/login"} {
		assert.Equal(t, http.StatusRequestEntityTooLarge, postEndlessly(s, path, announced), path)
		assert.Equal(t, http.StatusRequestEntityTooLarge, postEndlessly(s, path, chunked), path)
	}
	// Together these would exhaust the memory for bodies, if a refusal did not give it back.
	for range 2 {
		assert.Equal(t, http.StatusRequestEntityTooLarge, postEndlessly(s, "/api/v1/batch", chunked))
	}
}

func TestJSONAsEditorsSaveItReadsTheSame(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	saved := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n" }
	const queue = "{\n\t\"description\": \"支付 café\"\n}"
	assert.Equal(t, s.must("PUT /queues/q", queue).body, s.must("PUT /queues/q", saved(queue)).body)

	const message = "{\n\"queue\": \"q\",\n\"id\": \"m\",\n\"body\": \"支付\"\n}"
	assert.Equal(t, s.must("POST /messages", message).body, s.must("POST /messages", saved(message)).body)
	assert.NotContains(t, s.must("POST /batch", saved(`{"items": [{"send": `+message+`}]}`)).body, "error")
	s.request(http.MethodPost, "/api/v1/messages", message, "Authorization", "bearer "+s.Token, "Content-Type", "application/x-www-form-urlencoded").is(http.StatusOK)
	assert.Equal(t, "支付", s.message("m").Body)
}

func TestRefusedFormKeepsWhatWasTypedAndMarksTheField(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	s.must("PUT /queues/taken", object{"rate": 3})
	me := s.signInWith(s.Token)
	for _, c := range []struct{ path, form, field string }{
		{"/new/queue", "name=a b", "name"},
		{"/new/queue", "name=taken", "name"},
		{"/new/queue", "name=q&resend=10s, soon", "resend"},
		{"/new/queue", "name=q&rate=1,5", "rate"},
		{"/new/queue", "name=q&check.url=orders.example.com&check.secret=" + signingSecret, "check.url"},
		{"/new/queue", "name=q&target.kind=webhook&target.url=", "target.url"},
		{"/new/topic", "name=t&type=fanout&binding.queue=taken&binding.queue=missing", "bindings[1].queue"},
		{"/new/topic", "name=t&type=headers&binding.queue=taken&binding.headers=region", "bindings[0].headers"},
		{"/new/producer", "name=p&check.max_attempts=many", "check.max_attempts"},
		{"/new/user", "name=u&roles=viewer&password=short", "password"},
		{"/new/role", "name=r", "permissions"},
		{"/new/token", "name=k&roles=viewer&expires_at=tomorrow", "expires_at"},
	} {
		form, err := url.ParseQuery(c.form)
		require.NoError(t, err)
		r := s.post(me, c.path, form)
		assert.Equal(t, 4, r.status/100, c.form)
		assert.Contains(t, r.body, `id="field-`+c.field+`-note" class="fault"`, "%s: nothing stands beside %s", c.form, c.field)
		assert.Contains(t, r.body, `value="`+form.Get("name")+`"`, "%s: the name is lost", c.form)
	}
	queues := decode[admin.Page[spec.Queue]](s.must("GET /queues", nil)).Items
	require.Len(t, queues, 1)
	assert.Equal(t, 3.0, queues[0].Rate)

	hidden := func(page, name string) url.Values {
		found := regexp.MustCompile(`name="` + name + `" value="([^"]+)"`).FindStringSubmatch(s.get(me, page).text())
		require.NotNil(t, found, "%s lacks %s", page, name)
		return url.Values{name: found[1:]}
	}
	opened := hidden("/queues/taken/edit", "version")
	s.must("PUT /queues/taken", object{"rate": 4})
	assert.Contains(t, s.post(me, "/queues/taken/edit", opened).is(http.StatusConflict).body, "Someone changed these settings")
	s.post(me, "/queues/taken/edit", hidden("/queues/taken/edit", "version")).is(http.StatusSeeOther)

	// A job takes nothing that arrived after its count. Each job has its own queue, because it changes the messages.
	s.must("PUT /queues/other", object{})
	sendToBoth := func() {
		s.must("POST /messages", object{"queue": "taken", "body": "x"})
		s.must("POST /messages", object{"queue": "other", "body": "x"})
	}
	sendToBoth()
	plan := hidden("/new/job?action=discard&queue=taken", "as_of")
	plan.Set("counted", hidden("/new/job?action=discard&queue=taken", "counted").Get("counted"))
	plan.Set("action", "discard")
	plan.Set("queue", "taken")
	count := decode[admin.BulkCount](s.must("POST /jobs/count", object{"action": "retry", "filter": object{"queue": "other"}}))
	s.Until("the clock has moved", func() bool { return time.Since(count.AsOf) > time.Millisecond })
	for _, queue := range []string{"taken", "other"} { // What changes after the count stays in the total.
		s.FailNext(queue, "HTTP 500")
	}
	sendToBoth()
	job := decode[admin.Job](s.must("POST /jobs", object{"action": "retry", "filter": object{"queue": "other"}, "as_of": count.AsOf, "counted": count.Value}))
	assert.EqualValues(t, 1, job.Total.Value)
	job = decode[admin.Job](s.must("GET "+s.post(me, "/new/job", plan).is(http.StatusSeeOther).header.Get("Location"), nil))
	assert.EqualValues(t, 1, job.Total.Value)

	assert.Contains(t, s.get(me, "/messages?queue=tkaen").body, `id="field-queue-note" class="fault"`)

	// A filter that is cut short must not select every message.
	s.get(me, "/new/job?action=discard&key=50%").is(http.StatusUnprocessableEntity)
}
