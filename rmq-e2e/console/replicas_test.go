package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// startBehindProxy runs two consoles, each with a service of its own. A proxy ends TLS, and gives each request to the other console.
func startBehindProxy(t *testing.T, kind daltest.Kind) (s *webClient, address string) {
	system := harness.New(t, harness.Config{
		Database: kind, Broker: harness.UsualBroker, Services: 2, Schedulers: 1, Consoles: 2,
		Env: []string{"RMQ_TICK=50ms", "RMQ_HTTP_TRUSTED_PROXIES=127.0.0.1"},
	})
	for i, console := range system.Consoles {
		console.Env = append(console.Env, "RMQ_SERVICE="+system.Services[i].RPCAddr)
	}
	for _, p := range system.Processes() {
		p.Start()
	}
	var turn atomic.Int64
	proxy := httptest.NewTLSServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: system.Consoles[turn.Add(1)%2].HTTPAddr})
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}})
	t.Cleanup(proxy.Close)
	return &webClient{Fixture: system.Fixture(t), t: t, base: system.URL()}, proxy.URL
}

// browseAs signs a new admin in through the proxy.
func browseAs(s *webClient, address, name string) *browser {
	s.must("POST /users", object{"name": name, "password": password, "roles": []string{"admin"}})
	b := newBrowser(&webClient{t: s.t, base: address}, chromedp.IgnoreCertErrors)
	b.open("/")
	b.signIn(name)
	return b
}

func TestTwoOperatorsWorkThroughTwoReplicasBehindATLSProxy(t *testing.T) {
	t.Parallel()
	for _, kind := range []daltest.Kind{daltest.Postgres, daltest.MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s, address := startBehindProxy(t, kind)
			ann, bob := browseAs(s, address, "ann"), browseAs(s, address, "bob")
			queue := s.Declare(rmq.Queue{Ordered: true})
			editAtOnce(s, ann, bob, queue)
			replayInOrder(s, ann, queue)
			pauseAndLimit(s, ann, bob, queue)
			revoke(ann, bob, queue)
		})
	}
}

func editAtOnce(s *webClient, ann, bob *browser, queue string) {
	for b, typed := range map[*browser][]string{ann: {"retention", "48h", "by Ann"}, bob: {"ack_timeout", "9m", "by Bob"}} {
		b.open("/queues/" + queue + "/edit")
		b.fill(typed[0], typed[1])
		b.fill("description", typed[2])
	}
	require.Equal(s.t, http.StatusOK, ann.save())
	require.Equal(s.t, http.StatusConflict, bob.save())
	assert.Regexp(s.t, `(?s)Description\s+–\s+by Ann\s+You changed it too.*by Bob.*Retention\s+24h\s+48h`, bob.text("#changes"))
	require.Equal(s.t, http.StatusOK, bob.save())
	q := decode[spec.Queue](s.must("GET /queues/"+queue, nil))
	assert.Equal(s.t, "48h 9m by Bob", fmt.Sprint(q.Retention, " ", q.AckTimeout, " ", q.Description))
}

// replayInOrder has the first message of a key die, discards the whole key, and brings it back.
func replayInOrder(s *webClient, b *browser, queue string) {
	var ids []string
	for range 6 {
		ids = append(ids, s.Send(rmq.Message{Queue: queue, Key: "account-7"}))
	}
	failing := s.Consume(queue, func(context.Context, *rmq.Delivery) error { return rmq.Permanent(errors.New("HTTP 402")) })
	s.Await(rmq.Dead, ids[0])
	failing.Stop()

	b.open("/messages?queue=" + queue)
	exported := run(b, chromedp.Evaluate[string](`fetch([...document.links].find((a) => a.innerText.trim() === "Export").href).then((r) => r.text())`, awaited))
	assert.Equal(s.t, len(ids), strings.Count(exported, `"key":"account-7"`))
	b.follow("Bulk action")
	b.follow("Discard")
	assert.Equal(s.t, "6 messages match", b.text("#count"))
	b.follow("Discard them")
	b.await("#job", "6 of 6")
	b.await("#job .badge", "Done")
	b.follow("Undo")
	b.follow("Bring them back")
	b.await("#job .badge", "Done")

	consumer := s.Consume(queue, nil)
	defer consumer.Stop()
	b.follow("Dead messages")
	b.follow("Replay")
	b.follow("Start the replay")
	s.Await(rmq.Done, ids...)
	assert.Equal(s.t, ids, consumer.IDs())
}

func awaited(p *runtime.EvaluateParams) { p.AwaitPromise = new(true) }

func pauseAndLimit(s *webClient, ann, bob *browser, queue string) {
	const rate, count = 4, 9
	ann.open("/queues/" + queue)
	bob.open("/")
	ann.follow("Pause")
	ann.follow("Edit")
	ann.fill("rate", fmt.Sprint(rate))
	ann.follow("Save")
	consumer := s.Consume(queue, nil)
	s.SendMany(count, rmq.Message{Queue: queue})
	bob.await("#status", fmt.Sprintf("It holds %d messages", count))
	require.Empty(s.t, consumer.All())

	resumed := time.Now()
	ann.follow("Resume")
	// A queue may start with one second's worth.
	assert.GreaterOrEqual(s.t, consumer.Await(count)[count-1].At.Sub(resumed), (count-rate-1)*time.Second/rate)
	bob.await("#status", "Nothing is stuck.")
}

func revoke(ann, bob *browser, queue string) {
	bob.open("/audit")
	ann.open("/users/bob")
	ann.do(script(`for (const role of ["admin", "viewer"]) document.querySelector("[name=roles][value=" + role + "]").click()`))
	ann.follow("Save")
	bob.await("[role=alert]", "You lack the permission")

	bob.open("/queues/" + queue)
	ann.follow("bob")
	ann.tick("disabled")
	ann.follow("Save")
	bob.awaitSignIn()
}
