package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func script(text string) step { return chromedp.Evaluate[chromedp.Void](text) }

// values returns what the fields with a name hold.
func (b *browser) values(name string) []string {
	b.t.Helper()
	return evaluate[[]string](b, fmt.Sprintf(`[...document.getElementsByName(%q)].map((e) => e.value)`, name))
}

// choose picks from the last list with a name.
func (b *browser) choose(name, value string) {
	b.t.Helper()
	b.do(script(fmt.Sprintf(`{
		const list = [...document.getElementsByName(%q)].at(-1);
		list.value = %q;
		list.dispatchEvent(new Event("input", {bubbles: true}));
	}`, name, value)))
}

func (b *browser) back() {
	b.t.Helper()
	b.load(script(`history.back()`))
}

// doubleClick uses the mouse, so the second click lands on whatever is there by then.
func (b *browser) doubleClick(selector string) {
	b.t.Helper()
	at := evaluate[[]float64](b, fmt.Sprintf(`{
		const target = document.querySelector(%q);
		target.scrollIntoView({block: "center"});
		const box = target.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2];
	}`, selector))
	for count := range int64(2) {
		for _, kind := range []input.DispatchMouseEventType{"mousePressed", "mouseReleased"} {
			_, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: kind, X: at[0], Y: at[1], Button: "left", ClickCount: count + 1})
			require.NoError(b.t, err)
		}
	}
}

func TestWhatIsTypedOutlastsEveryInterruption(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{Services: 1, Consoles: 1, Password: password})
	b := signedInBrowser(s)
	b.open("/new/queue")
	b.fill("name", "typed")
	b.fill("check.url", unasked)
	b.tick("ordered")
	kept := func(after string) {
		t.Helper()
		assert.Equal(t, []string{"typed"}, b.values("name"), after)
		assert.True(t, evaluate[bool](b, `document.querySelector("[name=ordered]").checked`), after)
	}

	b.follow("Topics")
	b.back()
	kept("Back")
	b.fill("check.secret", signingSecret)
	b.follow("中文")
	kept("another language")
	assert.Contains(t, b.text("[role=alert]"), "请重新输入")
	assert.NotContains(t, evaluate[string](b, `JSON.stringify(sessionStorage)`), signingSecret)

	b.fill("check.after", "400d")
	require.Equal(t, http.StatusUnprocessableEntity, b.save())
	assert.Regexp(t, "^必须在 .* 之间。$", b.text(".fault"))
	b.follow("主题")
	b.back()
	kept("Back to a refused form")
	b.follow("EN")
	b.fill("check.after", "1m")
	b.fill("check.secret", signingSecret)
	b.do(press("Dark"))

	s.Services[0].Stop()
	b.do(press("Create"))
	b.await("[role=alert]", "The service cannot be reached")
	s.Services[0].Start()
	b.setCookie("rmq_session", "one-that-has-ended")
	s.Until("the console has recovered", func() bool { return s.call(s.Token, "GET /me", nil).status == http.StatusOK })
	b.do(press("Create"))
	b.await("[role=alert]", "Your session has ended")
	b.setCookie("rmq_session", s.signInWith(s.Token).cookie) // as a sign-in in another tab does
	require.Equal(t, http.StatusOK, b.save())
	q := decode[spec.Queue](s.must("GET /queues/typed", nil))
	assert.True(t, q.Ordered && q.Check.HasSecret)
	assert.Equal(t, "dark", evaluate[string](b, `document.documentElement.dataset.theme`))
	b.back()
	b.open("/new/queue")
	assert.Equal(t, []string{""}, b.values("name"), "a form that was saved leaves no draft")

	// A live page leaves for the sign-in by itself.
	b.setCookie("rmq_session", s.signIn(map[string][]string{"name": {"admin"}, "password": {password}}).cookie)
	b.open("/queues/typed")
	b.fill("body", "half typed")
	b.setCookie("rmq_session", "one-that-has-ended")
	b.awaitSignIn()
	b.signIn("admin")
	assert.Equal(t, []string{"half typed"}, b.values("body"))
}

func TestBindingsAreEditedWithoutSurprises(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	for _, name := range []string{"audit", "billing", "mail"} {
		s.Declare(rmq.Queue{Name: name})
	}
	s.must("PUT /topics/orders", object{"type": "headers", "bindings": []object{
		{"queue": "audit", "headers": object{"kind": "any"}},
		{"queue": "billing", "headers": object{"region": "eu", "tier": "gold"}},
		{"queue": "mail", "headers": object{"region": "eu", "tier": "gold"}, "match": "any"},
	}})
	b := signedInBrowser(s)
	b.open("/topics")
	assert.Contains(t, b.text("table"), `billing Gets a message if all of this holds: header region is "eu" and header tier is "gold".`)
	assert.Contains(t, b.text("table"), `mail Gets a message if any of this holds: header region is "eu" or header tier is "gold".`)
	b.follow("mail")
	assert.Contains(t, b.text("#topics"), "if any of this holds")
	b.follow("orders")
	assert.Equal(t, []string{"audit", "billing", "mail"}, evaluate[[]string](b, `[...document.querySelector("[name='binding.queue']").list.options].map((o) => o.value)`))

	b.doubleClick("[data-remove]")
	b.do(press("Add a binding"))
	b.fill("binding.queue", "audit")
	b.fill("binding.headers", "region=us, tier=gold")
	b.follow("Overview")
	b.back()
	assert.Equal(t, []string{"billing", "mail", "audit"}, b.values("binding.queue"))
	assert.Equal(t, []string{"region=eu\ntier=gold", "region=eu\ntier=gold", "region=us, tier=gold"}, b.values("binding.headers"))
	assert.Equal(t, []string{"all", "any", "all"}, b.values("binding.match"))
	require.Equal(t, http.StatusUnprocessableEntity, b.save())
	assert.Contains(t, b.text(".fault"), "one name=value a line")

	stored := s.must("GET /topics/orders", nil).body
	b.fill("binding.headers", "tier=gold")
	b.fill("try.headers", "tier=gold")
	b.fill("try.key", "")
	b.load(chromedp.KeyEvent("\r"))
	assert.Equal(t, "mail\naudit", b.text("#reached"))
	b.choose("type", "fanout")
	require.Equal(t, http.StatusUnprocessableEntity, b.save())
	assert.Contains(t, b.text(".fault"), "ignores headers")
	assert.Equal(t, stored, s.must("GET /topics/orders", nil).body)
	b.choose("type", "headers")
	require.Equal(t, http.StatusOK, b.save())
	assert.Len(t, decode[spec.Topic](s.must("GET /topics/orders", nil)).Bindings, 3)
}

func TestAnOpenPageFollowsWhatHappensToItsSubject(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	queue := s.Declare(rmq.Queue{Paused: new(true)})
	b := signedInBrowser(s)
	id := s.Prepare(rmq.Message{Queue: queue, Key: "ends in a space "})
	s.must("POST "+messagePath(id)+"/decide", object{"action": "cancel", "reason": "not in the ledger"})
	b.open("/message?id=" + id)
	assert.Contains(t, b.text("#next"), "If its producer confirms it before then")
	assert.Equal(t, 1, strings.Count(b.text("#timeline"), "Cancelled"))
	s.Confirm(id)
	b.await("#timeline", "Confirmed by the producer after a cancel")
	b.do(press("Resend"))
	b.follow("Resend")
	assert.NotContains(t, b.text("main"), "on its way")
	assert.Contains(t, b.text("#next"), "waits until its queue is resumed")

	// A pasted search is trimmed, and a key from a link is not.
	b.follow("ends in a space")
	b.fill("id", " "+id+"\u00a0")
	b.follow("Search")
	assert.Equal(t, "/messages?id="+id+"&key=ends+in+a+space+", b.path())
	assert.Contains(t, b.text("#messages"), "Ready")

	job := decode[struct{ ID string }](s.must("POST /jobs", object{"action": "discard", "filter": object{}})).ID
	me := s.signInWith(s.Token)
	s.Until("the job is done", func() bool {
		return decode[struct{ State string }](s.must("GET /jobs/"+job, nil)).State == spec.JobDone
	})
	flash := s.post(me, "/jobs/"+job+"/stop", nil).cookie("rmq_flash")
	assert.Contains(t, s.request(http.MethodGet, "/jobs/"+job, "", "Cookie", "rmq_session="+me.cookie+"; rmq_flash="+flash.Value).text(), "had already ended")

	b.open("/queues?search=+" + queue[len(queue)-4:] + "+")
	b.follow(queue)
	s.must("DELETE /queues/"+queue, nil)
	b.await("[role=alert]", "it may have been deleted")
	assert.NotContains(t, b.text("body"), "No connection")
}

func TestAPasswordsLengthIsInCharacters(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	for typed, status := range map[string]int{"九个汉字的短的密码": http.StatusUnprocessableEntity, fmt.Sprintf("%0256s", "汉字密码"): http.StatusOK} {
		s.call(s.Token, "POST /users", object{"name": "ann", "password": typed, "roles": []string{"viewer"}}).is(status)
		if status == http.StatusOK {
			s.signIn(map[string][]string{"name": {"ann"}, "password": {typed}})
		}
	}
}
