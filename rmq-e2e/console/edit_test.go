package console

import (
	"net/http"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func signedInBrowser(s *webClient) *browser {
	s.t.Helper()
	b := newBrowser(s)
	b.setCookie("rmq_zone", zone) // or the first page would load itself again, under the next step
	b.setCookie("rmq_session", s.signInWith(s.Token).cookie)
	return b
}

// save presses a form's button, and returns the status of the answer.
func (b *browser) save() int {
	b.t.Helper()
	return b.load(chromedp.Evaluate[chromedp.Void](`document.querySelector("main form.stack button.primary").click()`))
}

func (b *browser) tick(name string) {
	b.t.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](`document.getElementsByName("` + name + `")[0].click()`))
}

func TestAnOlderFormUndoesNoChange(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	s.must("POST /users", object{"name": "ann", "password": password, "roles": []string{"viewer"}})
	s.newToken("app", "viewer")
	s.must("PUT /roles/pay", object{"permissions": []string{"read"}})
	check := func(secret string) object { return object{"check": object{"url": unasked, "secret": secret}} }
	s.must("PUT /queues/q", check("first"))
	s.must("PUT /producers/p", check("first"))
	s.must("PUT /topics/t", object{"type": "fanout", "check": check("first")["check"]})
	b := signedInBrowser(s)
	for _, c := range []struct {
		page, method, path string
		change             object
		says               string
	}{
		{"/users/ann", "PATCH", "/users/ann", object{"disabled": true}, "Disabled"},
		{"/tokens/app", "PATCH", "/tokens/app", object{"expires_at": time.Now().Add(time.Hour)}, "Expires"},
		{"/roles/pay", "PUT", "/roles/pay", object{"permissions": []string{"read"}, "patterns": []string{"pay.*"}}, "pay.*"},
		{"/queues/q/edit", "PUT", "/queues/q", check("second"), "two secrets"},
		{"/producers/p", "PUT", "/producers/p", check("second"), "two secrets"},
		{"/topics/t", "PUT", "/topics/t", object{"type": "fanout", "check": check("second")["check"]}, "two secrets"},
	} {
		b.open(c.page)
		s.must(c.method+" "+c.path, c.change)
		changed := s.must("GET "+c.path, nil).body
		if c.change["check"] != nil {
			b.fill("check.secret", "third")
		}
		require.Equal(t, http.StatusConflict, b.save(), c.page)
		assert.Contains(t, b.text("[role=alert]"), "Someone changed these settings")
		assert.Contains(t, b.text("[role=alert]"), c.says)
		assert.Equal(t, changed, s.must("GET "+c.path, nil).body)

		// The form now has the other's change, so a second save keeps it.
		if c.change["check"] != nil {
			b.tick("check.secret.forget")
		}
		require.Equal(t, http.StatusOK, b.save(), c.page)
		assert.Equal(t, changed, s.must("GET "+c.path, nil).body)
	}

	me := s.signInWith(s.Token)
	assert.Contains(t, s.post(me, "/new/role", url.Values{"name": {"pay"}, "permissions": {"read"}}).is(http.StatusConflict).body, "This name is taken.")
	s.post(me, "/users/ann", url.Values{"roles": {"viewer"}}).is(http.StatusConflict) // a form with no version
	b.open("/roles/pay")
	s.must("DELETE /roles/pay", nil)
	require.Equal(t, http.StatusConflict, b.save())
	assert.Contains(t, b.text("[role=alert]"), "Someone deleted this")
	s.call(s.Token, "GET /roles/pay", nil).is(http.StatusNotFound)
}

func TestTheAPIChecksAVersionThatItIsGiven(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	viewer, read := []string{"viewer"}, []string{"read"}
	s.must("POST /users", object{"name": "ann", "password": password, "roles": viewer})
	s.newToken("app", "viewer")
	for _, path := range []string{"/users/ann", "/tokens/app"} {
		version := decode[object](s.must("GET "+path, nil))["version"]
		s.must("PATCH "+path, object{"roles": []string{"operator"}, "version": version})
		assert.Equal(t, spec.FieldIfVersion, decode[problem](s.call(s.Token, "PATCH "+path, object{"roles": viewer, "version": version}).is(http.StatusConflict)).Field)
	}
	assert.Equal(t, "expires_at", decode[problem](s.call(s.Token, "PATCH /tokens/app", object{"expires_at": "1970-01-01T00:00:00Z"})).Field)

	wide := s.must("PUT /roles/pay", object{"permissions": read}).body
	narrow := s.must("PUT /roles/pay", object{"permissions": read, "patterns": []string{"pay.*"}}).body
	s.call(s.Token, "PUT /roles/pay", wide).is(http.StatusConflict)
	s.call(s.Token, "PUT /roles/pay", object{"permissions": read, "version": ""}).is(http.StatusConflict)
	assert.Equal(t, narrow, s.must("PUT /roles/pay", narrow).body)
	s.must("PUT /roles/pay", object{"permissions": read, "description": "Payments"})
	assert.Equal(t, narrow, s.must("PUT /roles/pay", object{"permissions": read, "description": ""}).body)
	assert.Equal(t, narrow, s.must("PUT /roles/pay", object{"permissions": read}).body)
	assert.Empty(t, decode[admin.Role](s.must("PUT /roles/pay", object{"permissions": read, "patterns": []string{}})).Patterns)
}

func TestARefusedFormKeepsTheSecretThatWasTyped(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	b := signedInBrowser(s)
	refuse := func() {
		t.Helper()
		require.Equal(t, http.StatusUnprocessableEntity, b.save())
		assert.NotRegexp(t, signingSecret+"|"+password, evaluate[string](b, "document.documentElement.outerHTML"))
	}
	for kind, forget := range map[string]bool{"queue": false, "topic": false, "producer": true} {
		b.open("/new/" + kind)
		b.fill("name", "n")
		b.fill("check.url", "http://a")
		b.fill("check.secret", signingSecret)
		b.fill("check.timeout", "0")
		refuse()
		refuse()
		b.fill("check.timeout", "1s")
		if forget {
			b.tick("check.secret.forget")
		}
		require.Equal(t, http.StatusOK, b.save())
		assert.Equal(t, !forget, decode[struct{ Check spec.Check }](s.must("GET /"+kind+"s/n", nil)).Check.HasSecret, kind)
	}

	s.must("POST /users", object{"name": "ann", "password": "the earlier password", "roles": []string{"admin"}})
	b.open("/users/ann")
	b.fill("password", password)
	b.tick("roles")
	refuse()
	b.tick("roles")
	require.Equal(t, http.StatusOK, b.save())
	s.signIn(url.Values{"name": {"ann"}, "password": {password}})
}

func TestASealedSecretOpensOnlyInItsOwnFieldFormAndSession(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	me := s.signInWith(s.Token)
	refused := s.post(me, "/new/queue", url.Values{"name": {"q"}, "target.kind": {"webhook"}, "target.secret": {signingSecret}})
	sealed := regexp.MustCompile(`name="target.secret.sealed" value="([^"]+)"`).FindStringSubmatch(refused.body)[1:]
	form := func(field string) url.Values {
		return url.Values{"name": {"q"}, "target.kind": {"webhook"}, "target.url": {unasked}, field: sealed}
	}
	s.post(me, "/new/queue", form("description.sealed")).is(http.StatusUnprocessableEntity)
	s.post(me, "/queues/other/edit", form("target.secret.sealed")).is(http.StatusUnprocessableEntity)
	s.post(s.signInWith(s.Token), "/new/queue", form("target.secret.sealed")).is(http.StatusUnprocessableEntity)
	s.post(me, "/new/queue", form("target.secret.sealed")).is(http.StatusOK)
	assert.True(t, decode[spec.Queue](s.must("GET /queues/q", nil)).Target.HasSecret)
}

func TestATypedZeroIsRefusedWhereItWouldMeanSomethingElse(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	me := s.signInWith(s.Token)
	check := []string{"check.after", "check.timeout", "check.max_attempts"}
	for path, fields := range map[string][]string{
		"/new/queue": append([]string{"retention", "ack_timeout"}, check...), "/new/topic": check, "/new/producer": check, "/new/job": {"limit"},
	} {
		if path == "/new/job" { // its form shows only when there is something to do
			s.Declare(rmq.Queue{Name: "other"})
			s.must("POST /messages", object{"queue": "other", "body": "x"})
		}
		for _, field := range fields {
			r := s.post(me, path, url.Values{"name": {"n"}, "type": {"fanout"}, "action": {"discard"}, field: {"0"}}).is(http.StatusUnprocessableEntity)
			assert.Contains(t, r.body, `id="field-`+field+`-note" class="fault">This must be more than 0.`, path)
		}
	}
	s.post(me, "/new/queue", url.Values{"name": {"n"}, "rate": {"0"}, "resend": {"0"}}).is(http.StatusSeeOther)
}
