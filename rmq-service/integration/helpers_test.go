package integration_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
	"github.com/reliable-message/rmq/rmq-service/internal/target/amqpbroker"
)

const (
	timeout = 2 * time.Minute
	poll    = 10 * time.Millisecond
)

func TestMain(m *testing.M) {
	servertest.AllowParallel(12)
	// The proxy of a cut link can leave a goroutine that holds undelivered data.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/Shopify/toxiproxy/v2/toxics.(*ToxicStub).Run"),
		goleak.IgnoreAnyFunction("github.com/Shopify/toxiproxy/v2.(*ToxicLink).read"),
		goleak.IgnoreAnyFunction("github.com/Shopify/toxiproxy/v2.(*ToxicLink).write"),
	)
}

// publisher counts how often it became ready, and fails its test if a Done is called twice.
type publisher struct {
	*amqpbroker.Publisher
	t       *testing.T
	readies atomic.Int32
}

func start(t *testing.T, config amqpbroker.Config) *publisher {
	t.Helper()
	p := &publisher{t: t}
	config.OnReady = func() { p.readies.Add(1) }
	var err error
	p.Publisher, err = amqpbroker.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = p.Close(t.Context()) })
	return p
}

func connect(t *testing.T, urls ...string) *publisher {
	t.Helper()
	p := start(t, amqpbroker.Config{URLs: urls})
	p.awaitReadies(1)
	return p
}

func (p *publisher) awaitReadies(count int32) {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return p.readies.Load() >= count && p.Ready() }, timeout, poll)
}

func (p *publisher) awaitStatus(text string) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(t *assert.CollectT) { assert.ErrorContains(t, p.Status(), text) }, timeout, poll)
}

// begin publishes the messages, and returns a function that waits for their outcomes.
func (p *publisher) begin(messages ...amqpbroker.Publishing) (wait func() []target.Outcome) {
	outcomes := make([]target.Outcome, len(messages))
	var pending sync.WaitGroup
	pending.Add(len(messages))
	for i, message := range messages {
		var called atomic.Bool
		message.Done = func(outcome target.Outcome) {
			if assert.False(p.t, called.Swap(true), "Done was called twice") {
				outcomes[i] = outcome
				pending.Done()
			}
		}
		p.Publish(&message)
	}
	return func() []target.Outcome {
		pending.Wait()
		return outcomes
	}
}

func (p *publisher) once(messages ...amqpbroker.Publishing) []target.Outcome {
	return p.begin(messages...)()
}

// answers repeats what was unreachable, as the service does: on a busy machine that may be anything.
func (p *publisher) answers(messages ...amqpbroker.Publishing) []target.Outcome {
	p.t.Helper()
	outcomes := make([]target.Outcome, len(messages))
	for deadline := time.Now().Add(timeout); ; time.Sleep(poll) {
		var places []int
		var again []amqpbroker.Publishing
		for i, outcome := range outcomes {
			if outcome.Kind == target.Unreachable {
				places, again = append(places, i), append(again, messages[i])
			}
		}
		if len(again) == 0 {
			return outcomes
		}
		require.True(p.t, time.Now().Before(deadline), "still unreachable: %s", outcomes[places[0]].Reason)
		for i, outcome := range p.once(again...) {
			outcomes[places[i]] = outcome
		}
	}
}

func (p *publisher) confirm(messages ...amqpbroker.Publishing) {
	p.t.Helper()
	requireAll(p.t, p.answers(messages...), target.Confirmed, "")
}

func (p *publisher) depth(queue string) (depth amqpbroker.Depth) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(t *assert.CollectT) {
		var err error
		depth, err = p.Inspect(context.Background(), queue)
		assert.NoError(t, err)
	}, timeout, poll)
	return depth
}

func requireAll(t *testing.T, outcomes []target.Outcome, kind target.OutcomeKind, reason string) {
	t.Helper()
	require.NotEmpty(t, outcomes)
	for i, outcome := range outcomes {
		require.Equal(t, kind, outcome.Kind, "message %d: %s", i, outcome.Reason)
		require.Contains(t, outcome.Reason, reason)
	}
}

// copies numbers count messages like the template.
func copies(count int, template amqpbroker.Publishing) []amqpbroker.Publishing {
	messages := make([]amqpbroker.Publishing, count)
	for i := range messages {
		messages[i] = template
		messages[i].MessageID = strconv.Itoa(i)
		if template.Body == nil {
			messages[i].Body = []byte("body")
		}
	}
	return messages
}

func toQueue(queue string, count int) []amqpbroker.Publishing {
	return copies(count, amqpbroker.Publishing{Queue: queue})
}

// takeIDs empties a queue and counts its copies by id.
func takeIDs(broker *servertest.Broker, queue string) map[string]int {
	ids := map[string]int{}
	for _, delivery := range broker.Take(queue) {
		ids[delivery.MessageId]++
	}
	return ids
}
