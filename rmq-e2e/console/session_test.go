package console

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestSessionWorksOnEveryReplicaUntilItEnds(t *testing.T) {
	t.Parallel()
	first := start(t, harness.Config{Services: 1, Consoles: 2})
	second := first.in(t)
	second.base = "http://" + first.Consoles[1].HTTPAddr
	first.must("POST /users", object{"name": "ops", "password": password, "roles": []string{"operator"}})
	first.Declare(rmq.Queue{Name: "q"})
	credentials := url.Values{"name": {"ops"}, "password": {password}}
	ended := func(me session) {
		second.Until("the session has ended", func() bool { return second.get(me, "/").status == http.StatusSeeOther })
	}

	me := first.signIn(credentials)
	second.post(me, "/queues/q/pause", nil).is(http.StatusSeeOther)
	assert.Contains(t, first.must("GET /audit?action=queue.pause", nil).body, `"actor":"user:ops"`)
	assert.Contains(t, second.get(me, "/").text(), "No scheduler has been seen")
	first.post(me, "/logout", nil).is(http.StatusSeeOther)
	ended(me)

	me = first.signIn(credentials)
	bearer := decode[struct{ Token string }](first.call("", "POST /login", object{"name": "ops", "password": password})).Token
	first.post(me, "/account", url.Values{"current_password": {password}, "password": {password + "2"}, "repeat": {password + "2"}}).is(http.StatusSeeOther)
	first.Until("the other session has ended", func() bool { return first.call(bearer, "GET /me", nil).status == http.StatusUnauthorized })
	second.get(me, "/").is(http.StatusOK)
	first.must("PATCH /users/ops", object{"disabled": true})
	ended(me)

	// Without the service, the console says so, and a session is not taken for ended.
	me = first.signInWith(first.Token)
	first.Services[0].Stop()
	assert.Contains(t, first.get(me, "/").is(http.StatusServiceUnavailable).text(), "The service is unavailable")
	assert.NotEmpty(t, first.call(first.Token, "GET /me", nil).is(http.StatusServiceUnavailable).header.Get("Retry-After"))
	first.Services[0].Start()
	first.Until("the console has recovered", func() bool { return first.get(me, "/").status == http.StatusOK })
}

func TestSignInStaysOnTheSiteAndIsThrottledByClient(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{Password: password, Env: []string{"RMQ_HTTP_TRUSTED_PROXIES=127.0.0.1"}})
	for next, want := range map[string]string{
		"/dead?queue=q": "/dead?queue=q", "//elsewhere.example.com": "/", `/\elsewhere.example.com`: "/",
		"https://elsewhere.example.com": "/", "/\t/elsewhere.example.com": "/", "javascript:alert(1)": "/",
	} {
		r := s.post(session{}, "/login", url.Values{"token": {s.Token}, "next": {next}}, "X-Forwarded-Proto", "https").is(http.StatusSeeOther)
		assert.Equal(t, want, r.header.Get("Location"))
		cookie := r.cookie("rmq_session")
		assert.True(t, cookie.HttpOnly && cookie.Secure && cookie.SameSite == http.SameSiteLaxMode, cookie.Raw)
	}

	try := func(client, password string) reply {
		return s.post(session{}, "/login", url.Values{"name": {"admin"}, "password": {password}}, "X-Forwarded-For", client)
	}
	for tries := 0; try("198.51.100.1", "a wrong password").status == http.StatusUnauthorized; tries++ {
		require.Less(t, tries, 10)
	}
	assert.Contains(t, try("198.51.100.1", password).is(http.StatusTooManyRequests).text(), "Too many wrong tries")
	try("198.51.100.2", password).is(http.StatusSeeOther)
	assert.Contains(t, s.must("GET /audit", nil).body, "198.51.100.2")
}
