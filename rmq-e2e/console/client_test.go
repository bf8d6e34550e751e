package console

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

const (
	password      = "correct horse battery"
	signingSecret = "a-secret-that-signs-requests"
	// unasked is a check URL for messages that are never checked back.
	unasked = "https://orders.example.com/rmq/check"
)

type object = map[string]any

func TestMain(m *testing.M) { harness.Main(m) }

// webClient speaks plain HTTP to a console. Every reply that passes through it is checked for secrets and for its security headers.
type webClient struct {
	*harness.Fixture
	t       *testing.T
	base    string
	secrets []string
}

func start(t *testing.T, config harness.Config) *webClient {
	t.Helper()
	config.Env = append(config.Env, "RMQ_TICK=50ms")
	s := &webClient{Fixture: harness.Own(t, config), t: t, secrets: []string{"$argon2"}}
	s.base = s.URL()
	s.guard(s.Token, s.SchedulerToken, password, signingSecret)
	return s
}

// guard adds secrets that no later reply may hold, in the clear or hashed.
func (s *webClient) guard(secrets ...string) {
	for _, secret := range secrets {
		hash := sha256.Sum256([]byte(secret))
		s.secrets = append(s.secrets, secret, hex.EncodeToString(hash[:]), base64.RawStdEncoding.EncodeToString(hash[:]))
	}
}

// in returns the client for a subtest.
func (s *webClient) in(t *testing.T) *webClient {
	sub := *s
	sub.t, sub.Fixture = t, s.System.Fixture(t)
	return &sub
}

type reply struct {
	t       *testing.T
	status  int
	header  http.Header
	cookies []*http.Cookie
	body    string
}

func (s *webClient) request(method, path, body string, headers ...string) reply {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.base+path, strings.NewReader(body))
	require.NoError(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return s.do(request)
}

func (s *webClient) do(request *http.Request) reply {
	s.t.Helper()
	response, err := http.DefaultTransport.RoundTrip(request) // It follows no redirect.
	require.NoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)

	r := reply{t: s.t, status: response.StatusCode, header: response.Header, cookies: response.Cookies(), body: string(body)}
	for _, secret := range s.secrets {
		assert.NotContains(s.t, r.body+r.header.Get("Location"), secret, "%s holds a secret", request.URL)
	}
	policy := r.header.Get("Content-Security-Policy")
	assert.Contains(s.t, policy, "default-src 'none'")
	assert.Contains(s.t, policy, "frame-ancestors 'none'")
	assert.NotRegexp(s.t, `unsafe|\*|https?:|data:`, policy)
	assert.Equal(s.t, "nosniff", r.header.Get("X-Content-Type-Options"))
	if !strings.HasPrefix(request.URL.Path, "/assets/") {
		assert.Equal(s.t, "no-store", r.header.Get("Cache-Control"))
	}
	return r
}

func (r reply) is(status int) reply {
	r.t.Helper()
	require.Equal(r.t, status, r.status, "%.2000s", r.body)
	return r
}

// text is a page as its reader sees the characters.
func (r reply) text() string { return html.UnescapeString(r.body) }

func (r reply) cookie(name string) *http.Cookie {
	for _, cookie := range r.cookies {
		if cookie.Name == name {
			return cookie
		}
	}
	return &http.Cookie{}
}

func decode[T any](r reply) (value T) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(r.body), &value), "%.2000s", r.body)
	return value
}

// call makes an API call, such as "GET /queues". A body that is not a string is sent as JSON.
func (s *webClient) call(token, route string, body any) reply {
	s.t.Helper()
	text, raw := body.(string)
	if !raw && body != nil {
		data, err := json.Marshal(body)
		require.NoError(s.t, err)
		text = string(data)
	}
	method, path, _ := strings.Cut(route, " ")
	return s.request(method, "/api/v1"+path, text, "Authorization", "Bearer "+token)
}

// whenAvailable repeats a request while it gets a 503, as any may on a busy machine.
func (s *webClient) whenAvailable(request func() reply) (r reply) {
	s.t.Helper()
	s.Until("the service is available", func() bool {
		r = request()
		return r.status != http.StatusServiceUnavailable
	})
	return r
}

// must makes an API call as the admin.
func (s *webClient) must(route string, body any) reply {
	s.t.Helper()
	r := s.whenAvailable(func() reply { return s.call(s.Token, route, body) })
	require.Less(s.t, r.status, 300, "%s: %s", route, r.body)
	return r
}

func (s *webClient) newToken(name string, roles ...string) string {
	s.t.Helper()
	secret := decode[admin.CreatedToken](s.must("POST /tokens", object{"name": name, "roles": roles})).Secret
	require.NotEmpty(s.t, secret)
	s.guard(secret)
	return secret
}

func messagePath(id string) string { return "/messages/" + url.PathEscape(id) }

func (s *webClient) message(id string) admin.Message {
	s.t.Helper()
	return decode[admin.Message](s.must("GET "+messagePath(id), nil))
}

type delivery struct {
	admin.Content
	ID       string `json:"id"`
	Key      string `json:"key"`
	Attempt  int    `json:"attempt"`
	Delivery int64  `json:"delivery"`
}

// receive pulls exactly count messages.
func (s *webClient) receive(queue string, count int) (taken []delivery) {
	s.t.Helper()
	s.Until("messages come from "+queue, func() bool {
		r := s.must("POST /queues/"+url.PathEscape(queue)+"/receive", object{"limit": count - len(taken), "wait": "1s"})
		taken = append(taken, decode[admin.Page[delivery]](r).Items...)
		return len(taken) == count
	})
	return taken
}

// kill sends a message to a pull queue that has no other due, and fails it for good.
func (s *webClient) kill(queue, reason string, message object) {
	s.t.Helper()
	message["queue"] = queue
	s.must("POST /messages", message)
	s.must("POST "+messagePath(s.receive(queue, 1)[0].ID)+"/fail", object{"reason": reason, "permanent": true})
}

// session is a browser's cookie, and the proof that its forms carry. The zero value is anonymous.
type session struct{ cookie, csrf string }

var csrfField = regexp.MustCompile(`name="csrf" value="(\w+)"`)

func (s *webClient) signIn(credentials url.Values) session {
	s.t.Helper()
	login := s.whenAvailable(func() reply { return s.post(session{}, "/login", credentials) })
	me := session{cookie: login.is(http.StatusSeeOther).cookie("rmq_session").Value}
	s.guard(me.cookie)
	me.csrf = csrfField.FindStringSubmatch(s.get(me, "/account").is(http.StatusOK).body)[1]
	return me
}

func (s *webClient) signInWith(token string) session { return s.signIn(url.Values{"token": {token}}) }

func (s *webClient) get(me session, path string) reply {
	s.t.Helper()
	return s.request(http.MethodGet, path, "", "Cookie", "rmq_session="+me.cookie)
}

func (s *webClient) post(me session, path string, form url.Values, headers ...string) reply {
	s.t.Helper()
	return s.request(http.MethodPost, path, form.Encode()+"&csrf="+me.csrf,
		append(headers, "Cookie", "rmq_session="+me.cookie, "Content-Type", "application/x-www-form-urlencoded")...)
}
