package console

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestASubscriberBindsAndUnbindsItsQueue(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	s.Declare(rmq.Queue{Name: "ship.q"})
	s.must("PUT /topics/pay.events", object{"type": "headers", "bindings": []object{{"queue": "ship.q", "headers": object{"note": "two\nlines"}}}})
	s.must("PUT /roles/ship", object{"permissions": []string{"read", "write_queues"}, "patterns": []string{"ship.*"}})
	s.must("PUT /roles/listener", object{"permissions": []string{"read", "subscribe"}, "patterns": []string{"pay.events"}})
	s.must("POST /users", object{"name": "shipping", "password": password, "roles": []string{"ship", "listener"}})
	stored := func() []spec.Binding { return decode[spec.Topic](s.must("GET /topics/pay.events", nil)).Bindings }

	b := newBrowser(s)
	b.open("/topics/pay.events")
	b.signIn("shipping")
	b.follow("Bind a queue")
	b.fill("binding.queue", "ship.q")
	b.fill("binding.headers", "region=eu, tier=gold")
	assert.Equal(t, http.StatusUnprocessableEntity, b.load(press("Bind a queue")))
	b.takeComplaints()
	b.fill("binding.headers", "region=eu")
	b.follow("Bind a queue")
	assert.Equal(t, "/queues/ship.q", b.path())
	assert.Len(t, stored(), 2)

	b.do(chromedp.Evaluate[chromedp.Void](`[...document.querySelectorAll("#topics dd")].find((row) => row.innerText.includes("lines")).querySelector("button").click()`))
	b.follow("Unbind")
	assert.Equal(t, []spec.Binding{{Queue: "ship.q", Headers: map[string]string{"region": "eu"}, Match: spec.MatchAll}}, stored())
}

func TestASubscriberFindsItsDeliveriesByTheTopic(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	s.shareTopics()
	s.DeclareTopic(harness.Fanout("theirs.only", private+".q"))
	s.must("PUT /roles/team", object{"permissions": []string{"read", "operate", "write_queues"}, "patterns": []string{"mine.*"}})
	token := s.newToken("team", "team")

	found := decode[admin.Page[admin.Message]](s.call(token, "GET /messages?topic=theirs.t", nil).is(http.StatusOK)).Items
	if assert.Len(t, found, 1) {
		assert.Equal(t, "mine.q", found[0].Queue)
	}
	count := s.call(token, "POST /jobs/count", object{"action": "discard", "filter": object{"topic": "theirs.t"}}).is(http.StatusOK)
	assert.EqualValues(t, 1, decode[admin.BulkCount](count).Value)
	for _, route := range []string{
		"GET /messages?topic=theirs.only", "GET /messages?topic=theirs.none", "GET /messages?topic=theirs.t&without_deliveries=true", "POST /reconcile?topic=theirs.t",
	} {
		s.call(token, route, nil).is(http.StatusForbidden)
	}

	me := s.signInWith(token)
	assert.Contains(t, s.get(me, "/topics/mine.t").text(), "This also removes the bindings of queues that you may not see: 1.")
	tried := s.post(me, "/topics/mine.t", url.Values{"type": {"fanout"}, "binding.queue": {"mine.typo"}, "try": {"1"}})
	assert.Contains(t, tried.is(http.StatusUnprocessableEntity).text(), "No queue has this name.")
}
