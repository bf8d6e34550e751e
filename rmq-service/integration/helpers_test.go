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
	"github.com/reliable-message/rmq/rmq-service/internal/rabbit"
)

const (
	patience = 2 * time.Minute
	poll     = 10 * time.Millisecond
)

func TestMain(m *testing.M) {
	servertest.AllowParallel(12)
	// The proxy of a cut link can leave a goroutine that holds undelivered data.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/Shopify/toxiproxy/v2/toxics.(*ToxicStub).Run"))
}

// publisher counts how often it became ready, and fails its test if a Done is called twice.
type publisher struct {
	*rabbit.Publisher
	t       *testing.T
	readies atomic.Int32
}

func start(t *testing.T, config rabbit.Config) *publisher {
	t.Helper()
	p := &publisher{t: t}
	config.OnReady = func() { p.readies.Add(1) }
	var err error
	p.Publisher, err = rabbit.New(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = p.Close(t.Context()) })
	return p
}

func connect(t *testing.T, urls ...string) *publisher {
	t.Helper()
	p := start(t, rabbit.Config{URLs: urls})
	p.awaitReadies(1)
	return p
}

func (p *publisher) awaitReadies(count int32) {
	p.t.Helper()
	require.Eventually(p.t, func() bool { return p.readies.Load() >= count && p.Ready() }, patience, poll)
}

func (p *publisher) awaitStatus(text string) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(t *assert.CollectT) { assert.ErrorContains(t, p.Status(), text) }, patience, poll)
}

// begin publishes the messages, and returns a function that waits for their outcomes.
func (p *publisher) begin(messages ...rabbit.Publishing) (wait func() []rabbit.Outcome) {
	outcomes := make([]rabbit.Outcome, len(messages))
	var pending sync.WaitGroup
	pending.Add(len(messages))
	for i, message := range messages {
		var called atomic.Bool
		message.Done = func(outcome rabbit.Outcome) {
			if assert.False(p.t, called.Swap(true), "Done was called twice") {
				outcomes[i] = outcome
				pending.Done()
			}
		}
		p.Publish(&message)
	}
	return func() []rabbit.Outcome {
		pending.Wait()
		return outcomes
	}
}

func (p *publisher) once(messages ...rabbit.Publishing) []rabbit.Outcome {
	return p.begin(messages...)()
}

// answers repeats what was unreachable, as the service does: on a busy machine that may be anything.
func (p *publisher) answers(messages ...rabbit.Publishing) []rabbit.Outcome {
	p.t.Helper()
	outcomes := make([]rabbit.Outcome, len(messages))
	for deadline := time.Now().Add(patience); ; time.Sleep(poll) {
		var places []int
		var again []rabbit.Publishing
		for i, outcome := range outcomes {
			if outcome.Kind == rabbit.Unreachable {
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

func (p *publisher) confirm(messages ...rabbit.Publishing) {
	p.t.Helper()
	requireAll(p.t, p.answers(messages...), rabbit.Confirmed, "")
}

func (p *publisher) depth(queue string) (depth rabbit.Depth) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(t *assert.CollectT) {
		var err error
		depth, err = p.Inspect(context.Background(), queue)
		assert.NoError(t, err)
	}, patience, poll)
	return depth
}

func requireAll(t *testing.T, outcomes []rabbit.Outcome, kind rabbit.Kind, reason string) {
	t.Helper()
	require.NotEmpty(t, outcomes)
	for i, outcome := range outcomes {
		require.Equal(t, kind, outcome.Kind, "message %d: %s", i, outcome.Reason)
		require.Contains(t, outcome.Reason, reason)
	}
}

// copies numbers count messages like the template.
func copies(count int, template rabbit.Publishing) []rabbit.Publishing {
	messages := make([]rabbit.Publishing, count)
	for i := range messages {
		messages[i] = template
		messages[i].MessageID = strconv.Itoa(i)
		if template.Body == nil {
			messages[i].Body = []byte("body")
		}
	}
	return messages
}

func toQueue(queue string, count int) []rabbit.Publishing {
	return copies(count, rabbit.Publishing{Queue: queue})
}

// takeIDs empties a queue and counts its copies by id.
func takeIDs(broker *servertest.Broker, queue string) map[string]int {
	ids := map[string]int{}
	for _, delivery := range broker.Take(queue) {
		ids[delivery.MessageId]++
	}
	return ids
}
