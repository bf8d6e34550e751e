package integration_test

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-runtime/tlstest"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
	"github.com/reliable-message/rmq/rmq-service/internal/target/amqpbroker"
)

func TestBrokerOutages(t *testing.T) {
	t.Parallel()
	server := servertest.NewPrivate(t, "rabbitmq")
	server.Start()

	t.Run("an alarm is sat out on one connection", func(t *testing.T) {
		broker, p := server.Broker(t), connect(t, server.URL)
		queue := broker.Queue(nil)
		p.confirm(toQueue(queue, 50)...)
		broker.Take(queue)

		server.Control("set_vm_memory_high_watermark", "0")
		for p.Ready() { // the broker tells only those who publish
			p.begin(toQueue(queue, 1)...)
			// These fill the socket, so that a write is stuck for as long as the alarm lasts.
			p.once(copies(4, amqpbroker.Publishing{Queue: broker.Queue(nil), Body: make([]byte, spec.MaxBody)})...)
		}
		require.ErrorContains(t, p.Status(), "blocks publishers: low on memory")
		created := broker.Name()
		require.NoError(t, p.Ensure(t.Context(), created, nil))
		assert.False(t, p.depth(created).Missing)
		during := copies(1, amqpbroker.Publishing{Queue: queue, Body: []byte("during")})
		// This outlasts the watchdog's timeout.
		require.Never(t, func() bool { return p.Ready() || p.once(during...)[0].Kind != target.Unreachable }, 9*time.Second, poll)

		server.Control("set_vm_memory_high_watermark", "0.4")
		p.awaitReadies(2)
		p.confirm(toQueue(queue, 1)...)
		assert.EqualValues(t, 2, p.readies.Load())
		for _, delivery := range broker.Take(queue) {
			require.NotEqual(t, "during", string(delivery.Body))
		}
	})

	t.Run("a restart keeps what was confirmed, and an empty broker gets its queue back", func(t *testing.T) {
		broker, p := server.Broker(t), connect(t, server.URL)
		queue := broker.Name()
		p.confirm(toQueue(queue, 100)...)
		server.Restart()
		p.confirm(toQueue(queue, 101)[100:]...)
		assert.Len(t, takeIDs(broker, queue), 101)

		server.Wipe()
		assert.True(t, p.depth(queue).Missing)
		p.confirm(toQueue(queue, 100)...)
		assert.Len(t, takeIDs(broker, queue), 100)
	})
}

func TestBrokerWithTightLimits(t *testing.T) {
	t.Parallel()
	server := servertest.NewPrivate(t, "rabbitmq")
	files := tlstest.New(t)
	tlsAddress := "127.0.0.1:" + server.Port("tls")
	server.Config = fmt.Sprintf(`max_message_size = 4096
channel_max = 32
listeners.ssl.default = %s
ssl_options.certfile = %s
ssl_options.keyfile = %s`, tlsAddress, files.Cert, files.Key)
	server.Start()
	subtest := func(name string, test func(*testing.T, *servertest.Broker, *publisher)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, server.Broker(t), connect(t, server.URL))
		})
	}

	subtest("oversized messages are picked out of a thousand good ones", func(t *testing.T, broker *servertest.Broker, p *publisher) {
		queue := broker.Queue(nil)
		messages := toQueue(queue, 1000)
		bad := map[int]bool{0: true, 1: true, 300: true, 301: true, 700: true, 999: true}
		for i := range bad {
			messages[i].Body = make([]byte, 5000)
		}
		for i, outcome := range p.answers(messages...) {
			if bad[i] {
				requireAll(t, []target.Outcome{outcome}, target.Refused, "PRECONDITION_FAILED - message size 5000")
			} else {
				require.Equal(t, target.Outcome{Kind: target.Confirmed}, outcome, "message %d", i)
			}
		}
		assert.Len(t, takeIDs(broker, queue), 1000-len(bad))
		assert.EqualValues(t, 1, p.readies.Load())
	})

	// RMQ_TEST_QUEUES=1000 is the long form.
	subtest("more new queues than channels leave an old queue working", func(t *testing.T, broker *servertest.Broker, p *publisher) {
		count, err := strconv.Atoi(cmp.Or(os.Getenv("RMQ_TEST_QUEUES"), "60"))
		require.NoError(t, err)
		old := broker.Queue(nil)
		var messages []amqpbroker.Publishing
		for range count {
			messages = append(messages, toQueue(broker.Name(), 2)...)
		}
		first := p.begin(messages...)
		p.confirm(toQueue(old, 100)...)
		for _, outcome := range first() {
			require.NotEqual(t, target.Refused, outcome.Kind, outcome.Reason)
		}
		p.confirm(messages...)
		assert.EqualValues(t, 1, p.readies.Load())
	})

	subtest("a forbidden exchange refuses its own messages only", func(t *testing.T, broker *servertest.Broker, _ *publisher) {
		server.Control("eval", `rabbit_auth_backend_internal:add_user(<<"limited">>, <<"password">>, <<"test">>),
			rabbit_auth_backend_internal:set_permissions(<<"limited">>, <<"/">>, <<"^$">>, <<"^amq.default$">>, <<".*">>, <<"test">>).`)
		limited, err := url.Parse(server.URL)
		require.NoError(t, err)
		limited.User = url.UserPassword("limited", "password")
		p, queue := connect(t, limited.String()), broker.Queue(nil)

		outcomes := p.answers(slices.Concat(
			copies(500, amqpbroker.Publishing{Exchange: broker.Exchange(map[string]string{"": queue})}),
			toQueue(broker.Name(), 10),
			toQueue(queue, 10),
		)...)
		requireAll(t, outcomes[:510], target.Refused, "ACCESS_REFUSED")
		requireAll(t, outcomes[510:], target.Confirmed, "")
	})

	subtest("a queue that withholds confirms costs the others one reconnect at most", func(t *testing.T, broker *servertest.Broker, p *publisher) {
		stuck, healthy := broker.Queue(nil), broker.Queue(nil)
		p.confirm(toQueue(stuck, 600)...) // opens the window wide
		signalQueue(server, "suspend", stuck)
		for range 3 {
			withheld := p.begin(toQueue(stuck, 1000)...)
			p.confirm(toQueue(healthy, 100)...)
			requireAll(t, withheld(), target.Unreachable, "")
			p.awaitReadies(1)
		}
		assert.LessOrEqual(t, p.readies.Load(), int32(2))

		signalQueue(server, "resume", stuck)
		p.confirm(toQueue(stuck, 1)...)
		assert.Less(t, p.depth(stuck).Ready, 600+1000, "copies piled up")
	})

	subtest("a stuck queue behind an exchange holds up only its routing key", func(t *testing.T, broker *servertest.Broker, p *publisher) {
		stuck := broker.Queue(nil)
		exchange := broker.Exchange(map[string]string{"stuck": stuck, "healthy": broker.Queue(nil)})
		healthy := copies(20, amqpbroker.Publishing{Exchange: exchange, RoutingKey: "healthy"})
		p.confirm(healthy...)
		signalQueue(server, "suspend", stuck)
		for range 2 {
			withheld := p.begin(copies(2, amqpbroker.Publishing{Exchange: exchange, RoutingKey: "stuck"})...)
			p.confirm(healthy...)
			requireAll(t, withheld(), target.Unreachable, "in time")
		}
		signalQueue(server, "resume", stuck)
		assert.Equal(t, 2, p.depth(stuck).Ready)
		assert.EqualValues(t, 1, p.readies.Load())
	})

	subtest("the zero of a quorum queue that does not answer is doubtful", func(t *testing.T, broker *servertest.Broker, p *publisher) {
		queue := broker.Name()
		p.confirm(toQueue(queue, 3)...)
		signalQueue(server, "suspend", queue)
		require.Eventually(t, func() bool { return p.depth(queue) == amqpbroker.Depth{Doubtful: true} }, time.Minute, poll)
		signalQueue(server, "resume", queue)
		require.Eventually(t, func() bool { return p.depth(queue).Ready >= 3 }, time.Minute, poll)
	})

	subtest("a quorum queue that is not running yet refuses nothing", func(_ *testing.T, broker *servertest.Broker, p *publisher) {
		queue := broker.Queue(amqp.Table{"x-queue-type": "quorum"})
		server.Control("eval", findQueue(queue)+`Member = amqqueue:get_pid(Q), ok = ra:stop_server(quorum_queues, Member),
			spawn(fun() -> timer:sleep(1500), ra:restart_server(quorum_queues, Member) end).`)
		p.confirm(toQueue(queue, 20)...)
	})

	subtest("TLS needs a certificate that is trusted", func(t *testing.T, broker *servertest.Broker, _ *publisher) {
		secure, err := url.Parse(server.URL)
		require.NoError(t, err)
		secure.Scheme, secure.Host = "amqps", tlsAddress
		start(t, amqpbroker.Config{URLs: []string{secure.String()}}).awaitStatus("certificate")
		authority, err := os.ReadFile(files.CA)
		require.NoError(t, err)
		trusting := &tls.Config{RootCAs: x509.NewCertPool()}
		require.True(t, trusting.RootCAs.AppendCertsFromPEM(authority))
		start(t, amqpbroker.Config{URLs: []string{secure.String()}, TLS: trusting}).confirm(toQueue(broker.Name(), 1)...)
	})
}

// signalQueue suspends or resumes the Erlang process of a queue.
func signalQueue(server *servertest.Private, signal, queue string) {
	server.Control("eval", findQueue(queue)+"sys:"+signal+"(amqqueue:get_pid(Q)).")
}

// findQueue returns Erlang that binds Q to a queue.
func findQueue(queue string) string {
	return fmt.Sprintf(`{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"/">>, queue, <<"%s">>)), `, queue)
}
