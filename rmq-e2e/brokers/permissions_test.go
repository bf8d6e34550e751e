package brokers_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// user is one of the broker's. It starts with no access to any virtual host.
type user struct {
	f         *harness.Fixture
	name, url string
}

func newUser(f *harness.Fixture) user {
	name, password := rmq.NewID(), rmq.NewID()
	f.PrivateBroker.Control("add_user", name, password)
	login, err := url.Parse(f.PrivateBroker.URL)
	require.NoError(f, err)
	login.User = url.UserPassword(name, password)
	return user{f, name, login.String()}
}

// permissions lists the names of the queues and exchanges for each permission.
type permissions struct{ configure, write, read []string }

func (u user) permit(p permissions) {
	pattern := func(names []string) string { return "^(" + strings.Join(names, "|") + ")$" }
	u.f.PrivateBroker.Control("set_permissions", u.name, pattern(p.configure), pattern(p.write), pattern(p.read))
}

// logBuffer is safe for concurrent use.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *logBuffer) has(text string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Contains(b.text.String(), text)
}

func refusal(resource, name string) string { return fmt.Sprintf("access to %s '%s'", resource, name) }

func TestTheDocumentedPermissionsSufficeAndEachMissingOneShows(t *testing.T) {
	owner := onRabbitMQ4(t)
	service, consumer := newUser(owner), newUser(owner)
	f := through(t, owner, service.url)
	f.Until("the missing access shows", func() bool {
		w := warning(f, admin.WarnBrokerDown, "")
		return w != nil && strings.Contains(w.Text, "vhost")
	})

	service.permit(permissions{})
	existing, missing, behind := f.Broker.Queue(nil), f.Broker.Name(), f.Broker.Queue(nil)
	exchange := f.Broker.Exchange(map[string]string{"": behind})
	send := func(q rmq.Queue) (queue, id string) {
		q.Resend = slices.Repeat([]rmq.Duration{5 * moment}, 100)
		queue = f.Declare(q)
		return queue, f.Send(rmq.Message{Queue: queue})
	}
	_, toExisting := send(rmq.Queue{Name: existing})
	_, toMissing := send(rmq.Queue{Name: missing})
	viaExchange, toExchange := send(rmq.Queue{Target: rmq.Target{Exchange: exchange, Queue: behind}, DoneOn: rmq.DoneOnConsumer})
	f.AwaitReason(toExisting, refusal("exchange", "amq.default"))
	f.AwaitReason(toExchange, refusal("exchange", exchange))

	granted := permissions{write: []string{`amq\.default`, exchange}}
	service.permit(granted)
	f.AwaitReason(toMissing, refusal("queue", missing))
	granted.configure = []string{missing}
	service.permit(granted)
	f.Await(rmq.Sent, toExisting, toExchange, toMissing)

	var log logBuffer
	client := f.ClientWith(func(c *rmq.Config) {
		c.AMQP, c.Logger = []string{consumer.url}, slog.New(slog.NewTextHandler(&log, nil))
	})
	uncreated := f.Declare(rmq.Queue{})
	consumer.permit(permissions{})
	for _, queue := range []string{existing, missing, viaExchange, uncreated} {
		f.ConsumeWith(client, rmq.ConsumerConfig{Queue: queue}, nil)
	}
	f.Until("the consumers log what they lack", func() bool {
		return log.has(refusal("queue", existing)) && log.has(refusal("queue", behind)) && log.has(refusal("queue", uncreated))
	})
	consumer.permit(permissions{configure: []string{uncreated}, read: []string{existing, missing, behind, uncreated}})
	f.Await(rmq.Done, toExisting, toExchange, toMissing)
	awaitConsumer(f, uncreated)
}

func TestADepthThatMayNotBeReadIsAFaultUntilThePermissionIsGiven(t *testing.T) {
	owner := onRabbitMQ4(t)
	service, own, behind := newUser(owner), owner.Broker.Queue(nil), owner.Broker.Queue(nil)
	exchange := owner.Broker.Exchange(map[string]string{"": behind})
	granted := permissions{write: []string{`amq\.default`, exchange}}
	service.permit(granted)
	f := through(t, owner, withStrictPassiveDeclares(t, service.url))

	q := rmq.Queue{Name: own, AckTimeout: moment, Resend: []rmq.Duration{moment}, DoneOn: rmq.DoneOnConsumer}
	brokerQueues := map[string]string{f.Declare(q): own}
	q.Name, q.Target = "", rmq.Target{Exchange: exchange, Queue: behind}
	brokerQueues[f.Declare(q)] = behind
	ids := map[string]string{}
	for queue := range brokerQueues {
		ids[queue] = f.Send(rmq.Message{Queue: queue})
	}
	series := func(queue string) string { return `rmq_queue_fault{fault="depth_unreadable",queue="` + queue + `"} 1` }
	for queue, brokerQueue := range brokerQueues {
		cause := "ACCESS_REFUSED - configure " + refusal("queue", brokerQueue)
		f.AwaitReason(ids[queue], cause)
		require.Len(t, f.Broker.Take(brokerQueue), 1) // and so it is lost
		assert.Equal(t, admin.NextDepth, f.Message(ids[queue]).Next.Code)
		assert.Contains(t, awaitWarning(f, admin.WarnDepthUnreadable, queue).Reason, cause)
		assert.Regexp(t, `WARNING: Queue "`+queue+`" resends no.*`+cause, command(f, "status"))
		f.Until("the metric is there", func() bool { return strings.Contains(metrics(f), series(queue)) })
	}

	granted.configure = []string{own, behind}
	service.permit(granted)
	for queue := range brokerQueues {
		awaitHeld(f, 2, ids[queue])
		assert.Nil(t, warning(f, admin.WarnDepthUnreadable, queue))
		f.Until("the metric is gone", func() bool { return !strings.Contains(metrics(f), series(queue)) })
	}
}
