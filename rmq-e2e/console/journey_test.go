package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// The steps build on one another, as a night's work does.
func TestOperatorFindsWhatIsStuckAndResolvesIt(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{Password: password, Race: true})
	b := newBrowser(s)
	b.open("/queues")
	b.signIn("admin")
	b.await("main", "Times are in "+zone)
	assert.Equal(t, "/queues", b.path())

	declareQueue(s, b)
	replayDeadMessages(s, b)
	decideMessageInDoubt(s, b)
	bindTopic(s, b)
	issueToken(s, b)

	b.follow("Audit log")
	for _, action := range strings.Fields("queue.declare message.confirm topic.declare token.create") {
		assert.Contains(t, b.text("#entries"), action)
	}
	changeLooksAndLeave(b)
	showThatThePolicyBites(b)
}

func declareQueue(s *webClient, b *browser) {
	b.follow("New queue")
	b.fill("name", "payments")
	b.fill("check.after", "soon")
	require.Equal(s.t, http.StatusUnprocessableEntity, b.load(press("Create")))
	assert.Contains(s.t, b.text("[name='check.after'] + .fault"), "such as 90s")
	assert.Equal(s.t, "check.after", evaluate[string](b, `document.activeElement.name`))
	b.fill("check.after", "10ms")
	b.follow("Create")
	assert.Equal(s.t, "Saved payments.", b.text("[role=status]"))

	// Saving the form as it is shown changes nothing.
	before := s.must("GET /queues/payments", nil).body
	b.follow("Edit")
	b.follow("Save")
	assert.JSONEq(s.t, before, s.must("GET /queues/payments", nil).body)
}

func replayDeadMessages(s *webClient, b *browser) {
	b.follow("Overview")
	b.await("#status", "Nothing is stuck.")
	s.kill("payments", "no exchange rate", object{"id": "other", "body": "x"})
	for i := range 5 {
		s.kill("payments", fmt.Sprintf("account %d is frozen", 4100+i), object{"body": "x"})
	}
	b.await("#status", "6 dead messages in payments")
	assert.Contains(s.t, b.text("#status"), " is frozen")

	b.follow("Review")
	assert.Equal(s.t, 2, evaluate[int](b, `document.querySelectorAll("#groups tbody tr").length`))
	b.follow("Replay")
	assert.Equal(s.t, "5 messages match", b.text("#count"))
	b.fill("limit", "2")
	b.follow("Start the replay")
	b.await("#job .badge", "Done")
	for _, d := range s.receive("payments", 2) {
		s.must("POST /messages/"+d.ID+"/ack", nil)
	}

	b.follow("Dead messages")
	b.follow("Discard")
	assert.Equal(s.t, "3 messages match", b.text("#count"))
	b.fill("rate", "0.001")
	b.follow("Discard them")
	b.follow("Stop")
	assert.Equal(s.t, "Stopped", b.text("#job .badge"))
	assert.Equal(s.t, spec.Dead, s.message("other").State)

	b.follow("Queues")
	b.follow("payments")
	b.do(press("Delete"))
	b.follow("Delete")
	assert.Contains(s.t, b.text("[role=alert]"), "That was not done.")
}

func decideMessageInDoubt(s *webClient, b *browser) {
	s.must("POST /messages", `{"mode": "prepare", "queue": "payments", "id": "pay-7", "key": "order-7", "body": {"cents":12950,"note":"<img src=x>"}}`)
	s.Await(spec.InDoubt, "pay-7")
	b.follow("Messages")
	b.do(chromedp.KeyEvent("/"))
	assert.Equal(s.t, "id", evaluate[string](b, `document.activeElement.name`))
	b.fill("id", "")
	b.load(chromedp.KeyEvent("\torder-7\r"))
	assert.Equal(s.t, "/messages?key=order-7", b.path())

	b.follow("pay-7")
	assert.Equal(s.t, "{\n  \"cents\": 12950,\n  \"note\": \"<img src=x>\"\n}", b.text("#body")) //nolint:testifylint // the layout is under test
	assert.Contains(s.t, b.text("#next"), "It stays in doubt until")
	local, err := time.LoadLocation(zone)
	require.NoError(s.t, err)
	assert.Equal(s.t, s.message("pay-7").CreatedAt.In(local).Format(time.DateTime), b.text("#timeline time"))

	b.do(press("Confirm"), press("Confirm"))
	assert.Equal(s.t, "reason", evaluate[string](b, `document.querySelector("dialog[open] input:invalid").name`))
	b.fill("reason", "seen in the ledger")
	b.follow("Confirm")
	assert.Regexp(s.t, `by user:admin\s+seen in the ledger`, b.text("#timeline"))
	assert.Equal(s.t, "pay-7", s.receive("payments", 1)[0].ID)
	s.must("POST /messages/pay-7/ack", nil)
	b.await("#next", "It is finished, and is deleted in")
}

func bindTopic(s *webClient, b *browser) {
	b.follow("Topics")
	b.follow("New topic")
	b.fill("name", "orders")
	for _, key := range []string{"removed", "order.paid", "refund.#"} {
		b.fill("binding.queue", "payments")
		b.fill("binding.key", key)
		b.do(press("Add a binding"))
	}
	b.do(press("Remove"))
	b.follow("Create")
	bindings := decode[spec.Topic](s.must("GET /topics/orders", nil)).Bindings
	assert.Equal(s.t, []string{"order.paid", "refund.#"}, slice.Map(bindings, func(b spec.Binding) string { return b.Key }))
}

func issueToken(s *webClient, b *browser) {
	b.follow("API tokens")
	b.follow("New token")
	b.fill("name", "checkout")
	b.do(chromedp.Click(chromedp.CSS("[name=roles][value=producer]")))
	b.follow("Create")
	b.do(press("Dark"))
	secret := b.text("#secret")
	assert.Equal(s.t, []string{"producer"}, decode[admin.Identity](s.call(secret, "GET /me", nil)).Roles)
	b.follow("Done")
	b.follow("checkout")
	assert.NotContains(s.t, evaluate[string](b, `document.documentElement.outerHTML`), secret)
	b.do(press("Delete"))
	b.follow("Delete")
	s.Until("the token is refused", func() bool { return s.call(secret, "GET /me", nil).status == http.StatusUnauthorized })
}

func changeLooksAndLeave(b *browser) {
	const background = `getComputedStyle(document.body).backgroundColor`
	b.do(press("Light"))
	light := evaluate[string](b, background)
	b.do(press("Dark"))
	assert.NotEqual(b.t, light, evaluate[string](b, background))
	b.follow("中文")
	assert.Equal(b.t, "审计日志", b.text("h1"))

	b.do(chromedp.EmulateViewport(375, 760), press("菜单"))
	b.follow("退出登录")
	b.open("/")
	assert.Equal(b.t, "登录", b.text("h1"))
}

// showThatThePolicyBites also shows that the browser would have complained before.
func showThatThePolicyBites(b *browser) {
	require.Empty(b.t, b.takeComplaints())
	b.do(chromedp.Evaluate[chromedp.Void](`document.head.append(Object.assign(document.createElement("script"), {text: "document.title = 'ran'"}))`))
	assert.NotEqual(b.t, "ran", run(b, chromedp.Title()))
	var complaints []string
	require.Eventually(b.t, func() bool {
		complaints = b.takeComplaints()
		return len(complaints) > 0
	}, harness.Timeout, harness.Poll)
	assert.Contains(b.t, complaints[0], "Content Security Policy")
}
