package console

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/stats"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// look is a way to see a page.
type look struct {
	name, language, theme string
	width, height         int64
}

var looks = []look{
	{"phone", "en", "light", 375, 760},
	{"light", "en", "light", 1440, 900},
	{"dark", "en", "dark", 1440, 900},
	{"chinese", "zh-CN", "light", 1440, 900},
	{"chinese-phone", "zh-CN", "dark", 375, 760},
}

// flaws is a script that lists what is wrong with any page.
const flaws = `[
	document.documentElement.scrollWidth > document.documentElement.clientWidth && "it scrolls sideways",
	/⟦|<no value>/.test(document.body.innerText) && "a text is missing",
	...[...document.querySelectorAll("input:not([type=hidden], [hidden]), select, textarea")]
		.filter((e) => !e.labels.length && !e.ariaLabel).map((e) => e.name + " has no label"),
	...[...document.querySelectorAll("a, button")].filter((e) => !e.textContent.trim() && !e.ariaLabel).map((e) => e.outerHTML + " has no name"),
	...[...document.querySelectorAll("[id]")].filter((e) => document.getElementById(e.id) !== e).map((e) => "the id " + e.id + " is used twice"),
].filter(Boolean)`

// tour opens pages and checks each. It takes the narrowest look, or every look if RMQ_SCREENSHOTS names a folder for pictures.
func (b *browser) tour(prefix string, pages map[string]string) {
	chosen := looks
	if os.Getenv("RMQ_SCREENSHOTS") == "" {
		chosen = looks[:1]
	}
	for _, l := range chosen {
		b.setCookie("rmq_language", l.language)
		b.setCookie("rmq_theme", l.theme)
		b.do(chromedp.EmulateViewport(l.width, l.height))
		for _, name := range slices.Sorted(maps.Keys(pages)) {
			assert.Equal(b.t, name == "not-found", b.open(pages[name]) != http.StatusOK, name)
			assert.Empty(b.t, evaluate[[]string](b, flaws), "%s, %s", name, l.name)
			b.keepPicture(fmt.Sprintf("%s-%s-%s", l.name, prefix, name))
		}
	}
}

// keepPicture saves the page, if RMQ_SCREENSHOTS names a folder.
func (b *browser) keepPicture(name string) {
	if folder := os.Getenv("RMQ_SCREENSHOTS"); folder != "" {
		require.NoError(b.t, os.MkdirAll(folder, 0o750))
		require.NoError(b.t, os.WriteFile(filepath.Join(folder, name+".png"), run(b, chromedp.FullScreenshot(100)), 0o600))
	}
}

func TestEveryPageIsSoundEmptyAndFull(t *testing.T) {
	t.Parallel()
	broker := servertest.SharedBroker(t)
	s := start(t, harness.Config{AMQP: []string{broker.URL}})
	b := signedInBrowser(s)

	pages := map[string]string{"overview": "/"}
	for _, list := range strings.Fields("messages dead jobs outboxes queues topics producers users") {
		pages[list] = "/" + list
	}
	b.tour("empty", pages)

	job := furnish(s, broker)
	pages["outbox"] = "/outboxes/" + furnishOutboxes(s)
	b.setCookie("rmq_session", s.signIn(map[string][]string{"name": {"night-shift"}, "password": {password}}).cookie)
	for _, form := range strings.Fields("queue topic producer user role token") {
		pages["new-"+form] = "/new/" + form
	}
	maps.Copy(pages, map[string]string{
		"reference": "/reference", "dead-reasons": "/dead?reason_group=ledger%3A+account+%23+is+frozen", "login": "/login", "account": "/account", "not-found": "/nowhere", "roles": "/roles", "tokens": "/tokens", "audit": "/audit",
		"message-dead": "/message?id=pay-20417", "message-doubt": "/message?id=refund-3051", "message-binary": "/message?id=scan-7",
		"message-routed": "/message?id=order-88", "new-job": "/new/job?state=dead&queue=payments.captured", "job": "/jobs/" + job,
		"queue": "/queues/payments.captured", "queue-edit": "/queues/partner.webhook/edit", "topic": "/topics/orders",
		"bind": "/topics/orders/bind", "queue-bound": "/queues/stock.reserve", "reconcile": "/reconcile", "backfill": "/topics/orders/backfill", "redeliver": "/new/job?state=done&queue=payments.captured",
		"producer": "/producers/checkout", "user": "/users/night-shift", "role": "/roles/payments-team", "token": "/tokens/checkout",
	})
	b.tour("full", pages)
}

// furnish fills a system with a shop's queues, messages and people, and returns a running job.
func furnish(s *webClient, broker *servertest.Broker) (job string) {
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	s.t.Cleanup(down.Close)
	pull, check := object{"kind": "pull"}, object{"url": unasked, "secret": signingSecret, "after": "1h"}
	mail := fmt.Sprint("mail.receipts.", os.Getpid()) // The broker is shared.
	s.t.Cleanup(func() { broker.Delete(mail) })
	s.must("PUT /queues/"+mail, object{"description": "Receipts by mail"})
	s.must("PUT /queues/payments.captured", object{"description": "Book a captured payment", "target": pull, "check": check, "resend": []string{"0s", "0s"}})
	s.must("PUT /queues/refunds", object{"description": "Pay a refund out", "target": pull, "check": object{"url": down.URL, "after": "10ms", "max_attempts": 3}})
	s.must("PUT /queues/stock.reserve", object{"description": "Reserve stock for an order", "target": pull, "ordered": true, "check": check})
	s.must("PUT /queues/partner.webhook", object{"description": "Tell the carrier", "paused": true, "target": object{"url": down.URL, "secret": signingSecret}})
	s.must("PUT /topics/orders", object{"type": "topic", "bindings": []object{{"queue": "stock.reserve", "key": "order.created"}, {"queue": mail, "key": "order.*"}}})
	s.must("PUT /producers/checkout", object{"check": check})
	s.must("PUT /roles/payments-team", object{"description": "Repairs payments", "permissions": []string{"read", "operate"}, "patterns": []string{"payments.*", "refunds"}})
	s.must("POST /users", object{"name": "night-shift", "password": password, "roles": []string{"admin"}})
	s.newToken("checkout", "producer")

	payment := func(n int) object {
		return object{"key": fmt.Sprint("order-", n), "headers": object{"tenant": "eu-1"}, "body": object{
			"order": n, "amount": object{"cents": 12950, "currency": "EUR"}, "note": "加急", "gift": false, "items": []string{"SKU-1042", "SKU-77"},
		}}
	}
	send := func(count int, fields object) {
		items := make([]object, count)
		for i := range items {
			message := payment(20500 + i)
			maps.Copy(message, fields)
			items[i] = object{"send": message}
		}
		require.NotContains(s.t, s.must("POST /batch", object{"items": items}).body, `"error"`)
	}
	answer := func(queue string, count int, with func(i int, id string) object) {
		var items []object
		for i, d := range s.receive(queue, count) {
			items = append(items, with(i, d.ID))
		}
		require.NotContains(s.t, s.must("POST /batch", object{"items": items}).body, `"error"`)
	}
	send(260, object{"queue": "payments.captured"})
	answer("payments.captured", 260, func(i int, id string) object {
		switch {
		case i%20 == 0:
			return object{"fail": object{"id": id, "permanent": true, "reason": fmt.Sprintf("ledger: account %d is frozen", 4100+i)}}
		case i%90 == 1:
			return object{"fail": object{"id": id, "permanent": true, "reason": fmt.Sprintf("no exchange rate for order %d", 20500+i)}}
		}
		return object{"ack": object{"id": id}}
	})
	s.kill("payments.captured", "the body is not JSON", object{"id": "scan-7", "body_base64": "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ"})
	send(1, object{"queue": "payments.captured", "id": "pay-20417", "producer": "checkout"})
	for range 3 {
		answer("payments.captured", 1, func(_ int, id string) object {
			return object{"fail": object{"id": id, "reason": "ledger: timeout after 3000 ms"}}
		})
	}
	send(9, object{"queue": "payments.captured", "mode": "prepare"})
	send(48, object{"queue": "stock.reserve"})
	s.receive("stock.reserve", 6)
	send(12, object{"queue": mail})
	send(1, object{"topic": "orders", "routing_key": "order.created", "id": "order-88"})
	send(1, object{"queue": "refunds", "mode": "prepare", "id": "refund-3051"})
	s.Await(spec.InDoubt, "refund-3051")
	furnishCharts(s, mail, "payments.captured", "refunds", "stock.reserve")
	return decode[admin.Job](s.must("POST /jobs", object{"action": "retry", "filter": object{"queue": "stock.reserve"}, "rate": 0.1, "reason": "the warehouse is back"})).ID
}

// furnishOutboxes reports one outbox that is retired, one that is well, and one in trouble, which it returns.
func furnishOutboxes(s *webClient) string {
	s.Report(harness.RelayReport("old-billing", spec.RelayStopped))
	s.Tables(s.t).AgeReports(time.Hour)
	s.Report(harness.RelayReport("warehouse", spec.RelayWorking))
	shop := harness.RelayReport("shop", spec.RelayWorking, "payments.refunded", "partner.webhook")
	shop.Backlog.Waiting, shop.Backlog.Parked, shop.Backlog.Oldest.Age = 1280, 17, (12 * time.Minute).Milliseconds()
	shop.Backlog.Groups[0].Count, shop.Backlog.Groups[0].Retried = 14, true
	shop.Backlog.Groups[1].First.MessageId, shop.Backlog.Groups[1].Reason = spec.NewID(), "TOO_LARGE: body is 5242880 bytes; the limit is 4194304"
	s.Report(shop)
	shop.Relay, shop.Status, shop.Backlog = "shop-7d9c6b5f4-x2k8q#start-2", string(spec.RelayFailing), nil
	shop.Error = "cannot read the outbox: too many connections"
	return s.Report(shop)
}

// furnishCharts makes up the past hour.
func furnishCharts(s *webClient, queues ...string) {
	random := rand.New(rand.NewPCG(1, 2))
	now := time.Now().Truncate(time.Minute)
	var counts []*stats.Activity
	for ago := range 60 {
		for i, queue := range queues {
			accepted := int64(260+70*math.Sin(float64(ago)/7+float64(i)/2)) + random.Int64N(50)
			failed := random.Int64N(2)
			if queue == "payments.captured" {
				failed += int64(90 * math.Exp(-math.Pow(float64(ago-14)/4, 2)))
			}
			minute := now.Add(-time.Duration(ago) * time.Minute).UnixMilli()
			counts = append(counts, &stats.Activity{Minute: minute, Queue: queue, Confirmed: accepted, Done: accepted - 2*failed, Failed: failed, Dead: failed / 40})
		}
	}
	s.Tables(s.t).AddActivity(counts)
}
