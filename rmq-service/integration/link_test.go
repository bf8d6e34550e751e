package integration_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
	"github.com/reliable-message/rmq/rmq-service/internal/target/amqpbroker"
)

func linked(t *testing.T) (link *servertest.Link, broker *servertest.Broker, queue string) {
	t.Helper()
	t.Parallel()
	broker = servertest.SharedBroker(t)
	return servertest.NewLink(t, broker.URL), broker, broker.Queue(nil)
}

func TestPublisherStartsBeforeTheBroker(t *testing.T) {
	link, _, queue := linked(t)
	link.Cut()
	p := start(t, amqpbroker.Config{URLs: []string{link.URL}})
	p.awaitStatus("connection refused")
	requireAll(t, p.once(toQueue(queue, 1)...), target.Unreachable, "cannot connect to the broker")
	require.ErrorContains(t, p.Ensure(t.Context(), queue, nil), "cannot connect to the broker")
	assert.Zero(t, p.readies.Load())

	link.Restore()
	p.awaitReadies(1)
	p.confirm(toQueue(queue, 1)...)
	assert.Equal(t, 1, p.depth(queue).Ready)
}

func TestCutLinkRefusesNothingAndConfirmsOnlyWhatArrived(t *testing.T) {
	link, broker, queue := linked(t)
	p := connect(t, link.URL)
	for round := range int32(4) {
		messages := toQueue(queue, 3000)
		first := p.begin(messages[:200]...)
		rest := p.begin(messages[200:]...)
		outcomes := first()
		link.Restore()
		outcomes = append(outcomes, rest()...)

		arrived := takeIDs(broker, queue)
		for i, outcome := range outcomes {
			require.NotEqual(t, target.Refused, outcome.Kind, outcome.Reason)
			if outcome.Kind == target.Confirmed {
				require.Contains(t, arrived, messages[i].MessageID)
			}
		}
		p.awaitReadies(round + 2)
	}
}

// Towards the server, heartbeats still arrive, so only the probe can tell.
func TestSilentLinkFailsOverToTheNextURL(t *testing.T) {
	for _, direction := range []servertest.Direction{servertest.ToServer, servertest.ToClient} {
		t.Run(string(direction), func(t *testing.T) {
			link, broker, queue := linked(t)
			p := connect(t, link.URL+"?heartbeat=600", broker.URL)
			p.confirm(toQueue(queue, 10)...)
			p.depth(queue)

			link.Silence(direction)
			outcomes := p.begin(toQueue(queue, 100)...)
			_, err := p.Inspect(t.Context(), queue)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			requireAll(t, outcomes(), target.Unreachable, "")

			p.awaitReadies(2)
			p.confirm(toQueue(queue, 10)...)
			assert.GreaterOrEqual(t, p.depth(queue).Ready, 20)
		})
	}
}

func TestNodeThatNeverGreetsIsPassedOver(t *testing.T) {
	link, broker, queue := linked(t)
	link.Silence(servertest.ToClient)
	connect(t, link.URL, broker.URL).confirm(toQueue(queue, 1)...)
}

func TestCloseEndsWithItsContextAndAnswersEveryMessage(t *testing.T) {
	link, _, queue := linked(t)
	p := connect(t, link.URL)
	link.Silence(servertest.ToClient)
	outcomes := p.begin(toQueue(queue, 100)...)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, p.Close(ctx), context.Canceled)
	requireAll(t, outcomes(), target.Unreachable, "")
}
