package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestOverviewSaysPlainlyWhatIsStuck(t *testing.T) {
	t.Parallel()
	broker := servertest.SharedBroker(t)
	link := servertest.NewLink(t, broker.URL)
	s := start(t, harness.Config{AMQP: []string{link.URL}})
	me := s.signInWith(s.Token)
	says := func(text string) {
		t.Helper()
		s.Until(text, func() bool { return strings.Contains(s.get(me, "/").is(http.StatusOK).text(), text) })
	}

	queue := s.Declare(rmq.Queue{})
	says("Nothing is stuck.")
	s.must("POST /messages", object{"queue": queue, "body": "x"})
	says(queue + " has no consumer")

	blind := s.Declare(rmq.Queue{
		Target: rmq.Target{Exchange: broker.Exchange(map[string]string{"": broker.Queue(nil)}), Queue: "mistyped"},
		DoneOn: rmq.DoneOnConsumer, AckTimeout: rmq.Duration(time.Second), Resend: []rmq.Duration{},
	})
	s.must("POST /messages", object{"queue": blind, "id": "held", "body": "x"})

	s.must("PUT /queues/mute", object{"target": object{"kind": "pull"}, "ack_timeout": "50ms"})
	s.must("POST /messages", object{"queue": "mute", "body": "x"})
	s.receive("mute", 1)
	says("mute drains, but no consumer has reported lately")

	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	defer webhook.Close()
	s.must("PUT /queues/hook", object{"target": object{"url": webhook.URL}})
	s.must("POST /messages", object{"queue": "hook", "body": "x"})
	says("hook finishes nothing")
	says("HTTP 502")

	says(blind + " resends no unanswered message")
	assert.Contains(t, s.get(me, "/queues/"+blind).text(), `Reason: target.queue "mistyped" does not exist`)
	assert.Contains(t, s.get(me, "/message?id=held").text(), "held until RMQ can read the depth")

	link.Cut()
	s.must("POST /messages", object{"queue": queue, "id": "kept", "body": "x"})
	says("The broker is down")
	assert.NotContains(t, s.get(me, "/").text(), "Nothing is stuck.")
	link.Restore()
	says("Broker up")
}
