package console

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

type receipt struct {
	ID    string     `json:"id"`
	State spec.State `json:"state"`
}

func (s *webClient) leads(route string, body any, state spec.State) {
	s.t.Helper()
	require.Equal(s.t, state, decode[receipt](s.must(route, body)).State, route)
}

func TestPlainHTTPProducesAndConsumes(t *testing.T) {
	t.Parallel()
	system := start(t, harness.Config{Broker: harness.UsualBroker})
	scenario := func(name string, test func(t *testing.T, s *webClient, queue string)) {
		t.Run(name, func(t *testing.T) {
			s := system.in(t)
			s.must("PUT /queues/"+name, `{"target": {"kind": "pull"}, "resend": ["0s"], "check": {"after": "1h"}}`)
			test(t, s, name)
		})
	}

	scenario("commit", func(t *testing.T, s *webClient, queue string) {
		message := object{"mode": "prepare", "queue": queue, "id": "pay-1", "key": "order-1", "body": "付款 <1>", "headers": object{"tenant": "eu"}}
		s.leads("POST /messages", message, spec.Prepared)
		s.leads("POST /messages", message, spec.Prepared)
		assert.JSONEq(t, `{"items": []}`, s.must("POST /queues/commit/receive", nil).body)
		s.call(s.Token, "POST /messages/pay-1/ack", nil).is(http.StatusConflict)

		s.leads("POST /messages/pay-1/confirm", nil, spec.Ready)
		s.call(s.Token, "POST /messages/pay-1/cancel", nil).is(http.StatusConflict)
		got := s.receive(queue, 1)[0]
		assert.Equal(t, []string{"pay-1", "order-1", "付款 <1>", "eu"}, []string{got.ID, got.Key, got.Body, got.Headers["tenant"]})
		s.leads("POST /messages/pay-1/ack", nil, spec.Done)
		s.leads("POST /messages/pay-1/ack", nil, spec.Done)
		assert.Equal(t, "pay-1", decode[admin.Page[admin.Summary]](s.must("GET /messages?queue=commit&state=done&key=order-1", nil)).Items[0].ID)
	})

	scenario("rollback", func(_ *testing.T, s *webClient, queue string) {
		s.leads("POST /messages", object{"mode": "prepare", "queue": queue, "id": "pay-2", "body": "x"}, spec.Prepared)
		s.leads("POST /messages/pay-2/cancel", nil, spec.Cancelled)
		s.call(s.Token, "POST /messages/pay-2/confirm", nil).is(http.StatusConflict)
	})

	scenario("failure", func(t *testing.T, s *webClient, queue string) {
		s.leads("POST /messages", object{"mode": "send", "queue": queue, "id": "pay-3", "body": "x"}, spec.Ready)
		for attempt, state := range []spec.State{spec.Ready, spec.Dead} {
			got := s.receive(queue, 1)[0]
			assert.Equal(t, attempt+1, got.Attempt)
			s.leads("POST /messages/pay-3/fail", object{"delivery": got.Delivery, "reason": "no stock"}, state)
		}
		dead := s.message("pay-3")
		assert.Equal(t, 2, dead.Attempts)
		assert.Contains(t, dead.Reason, "no stock")
		assert.True(t, slices.ContainsFunc(dead.Timeline, func(e admin.Event) bool { return e.Kind == "failed" && e.Detail == "no stock" }), "%+v", dead.Timeline)
		s.leads("POST /messages/pay-3/discard", object{"reason": "refunded"}, spec.Discarded)
		s.leads("POST /messages/pay-3/resend", nil, spec.Ready)
		assert.Equal(t, 1, s.receive(queue, 1)[0].Attempt)
	})

	scenario("check-back", func(t *testing.T, s *webClient, queue string) {
		producer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"code":0,"data":1}`) }))
		defer producer.Close()
		s.must("PUT /producers/shop", object{"check": object{"url": producer.URL, "secret": signingSecret, "after": "10ms"}})
		s.must("POST /messages", object{"mode": "prepare", "queue": queue, "producer": "shop", "id": "pay-4", "body": "x"})
		assert.Equal(t, "pay-4", s.receive(queue, 1)[0].ID)
	})

	scenario("topic", func(t *testing.T, s *webClient, queue string) {
		s.must("PUT /topics/orders", object{"type": "topic", "bindings": []object{{"queue": queue, "key": "order.*"}}})
		s.leads("POST /messages", object{"topic": "orders", "routing_key": "order.paid", "body": "routed"}, spec.Routed)
		assert.Equal(t, "routed", s.receive(queue, 1)[0].Body)
	})

	scenario("delay", func(t *testing.T, s *webClient, queue string) {
		s.must("POST /messages", object{"queue": queue, "id": "later", "body": "x", "delay": "1h"})
		assert.Equal(t, admin.NextDelayed, s.message("later").Next.Code)
		s.leads("POST /messages/later/cancel", nil, spec.Discarded)
	})

	scenario("direct", func(t *testing.T, s *webClient, _ string) {
		queue := s.Declare(rmq.Queue{})
		s.AwaitBrokerQueue(queue)
		assert.Empty(t, decode[receipt](s.must("POST /messages", object{"mode": "direct", "queue": queue, "body": "at once"})).ID)
		assert.Equal(t, "at once", string(s.Broker.Take(queue)[0].Body))
	})

	scenario("bodies", func(t *testing.T, s *webClient, queue string) {
		const exact = `{"cents": 12345678901234567890.10,  "b": 1, "a": "\u00e9"}`
		s.must("POST /messages", `{"queue": "bodies", "content_type": "application/vnd.pay+json", "body": `+exact+`}`)
		assert.Equal(t, admin.Content{Body: exact, ContentType: "application/vnd.pay+json"}, s.receive(queue, 1)[0].Content)

		largest := base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{0xff, 0}, spec.MaxBody/2))
		s.must("POST /messages", `{"queue": "bodies", "body_base64": "`+largest+`"}`)
		assert.True(t, s.receive(queue, 1)[0].BodyBase64 == largest) //nolint:testifylint // a diff would be megabytes long
	})

	scenario("ids", func(t *testing.T, s *webClient, queue string) {
		me := s.signInWith(s.Token)
		for _, id := range []string{"a/b", "/", "//", "a/../b", "..", ".", "50% ?#&+", "订单 ", "%2F"} {
			path := strings.ReplaceAll(messagePath(id), ".", "%2E")
			s.must("POST /messages", object{"mode": "prepare", "queue": queue, "id": id, "body": "x"})
			assert.Equal(t, receipt{id, spec.Ready}, decode[receipt](s.must("POST "+path+"/confirm", nil)))
			assert.Equal(t, id, decode[receipt](s.must("GET "+path, nil)).ID)
			assert.Contains(t, s.get(me, "/message?id="+url.QueryEscape(id)).is(http.StatusOK).text(), ">"+id+"</h1>")
		}
	})

	scenario("batch", func(t *testing.T, s *webClient, _ string) {
		type outcome struct {
			receipt
			Error problem `json:"error"`
		}
		items := decode[admin.Page[outcome]](s.must("POST /batch", `{"items": [
			{"send": {"mode": "prepare", "queue": "batch", "id": "b-1", "body": "x"}},
			{"send": {"queue": "batch", "bdy": "x"}},
			{"confirm": {"id": "unknown"}},
			{},
			{"confirm": {"id": "b-1"}}
		]}`)).Items
		assert.Equal(t, []string{"prepared", "INVALID", "NOT_FOUND", "INVALID", "ready"},
			slice.Map(items, func(o outcome) string { return string(o.State) + string(o.Error.Code) }))
		assert.JSONEq(t, `{"states": {"b-1": "ready"}}`, s.must("POST /states", `{"ids": ["b-1", "unknown"]}`).body)
	})

	scenario("paging", func(t *testing.T, s *webClient, queue string) {
		var sent, listed, exported []string
		for i := range 7 {
			sent = append(sent, fmt.Sprint("page-", i))
			s.must("POST /messages", object{"queue": queue, "id": sent[i], "body": "line\n" + sent[i]})
		}
		for cursor, more := "", true; more; more = cursor != "" {
			page := decode[admin.Page[receipt]](s.must("GET /messages?queue=paging&limit=3&cursor="+url.QueryEscape(cursor), nil))
			assert.LessOrEqual(t, len(page.Items), 3)
			listed, cursor = append(listed, slice.Map(page.Items, func(r receipt) string { return r.ID })...), page.NextCursor
		}
		for line := range strings.Lines(s.must("GET /export?queue=paging", nil).body) {
			var m admin.Exported
			require.NoError(t, json.Unmarshal([]byte(line), &m))
			assert.Equal(t, "line\n"+m.ID, m.Body)
			exported = append(exported, m.ID)
		}
		assert.ElementsMatch(t, sent, listed)
		assert.Equal(t, listed, exported)
	})

	scenario("settings", func(t *testing.T, s *webClient, _ string) {
		target := object{"url": unasked, "secret": rmq.NewSigningSecret(), "secret_headers": object{"X-Api-Key": signingSecret}}
		stored := s.must("PUT /queues/settings", object{"resend": []string{}, "target": target}).body
		assert.Contains(t, stored, `"has_secret":true`)
		assert.Contains(t, stored, `"resend":[]`)
		assert.JSONEq(t, stored, s.must("PUT /queues/settings", s.must("GET /queues/settings", nil).body).body, "what GET gives can be PUT back")
	})
}
