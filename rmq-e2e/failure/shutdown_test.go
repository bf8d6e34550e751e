package failure_test

import (
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

// A call that was cut off half way would be stored, and its caller would have no answer.
func TestSIGTERMUnderLoadFinishesEveryAcceptedCall(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		f := start(t, harness.Config{Database: kind, Broker: harness.UsualBroker, Race: true})
		queue := f.Declare(rmq.Queue{})

		var mu sync.Mutex
		var answered, failed []string
		stop := repeat(t, 32, func() bool {
			id := rmq.NewID()
			_, err := f.RMQ.SaveAndSendMessage(t.Context(), &rmqpb.SendRequest{Token: f.Token, ConsumerQueue: queue, MessageId: id, MessageBody: []byte("good")})
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				answered = append(answered, id)
			} else {
				failed = append(failed, id)
			}
			return err == nil || len(failed) < 1000
		})
		require.Eventually(t, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(answered) > 300
		}, harness.Timeout, harness.Poll)
		f.Services[0].Stop()
		stop()

		f.Services[0].Start()
		assert.NotEmpty(t, failed, "the load should outlast the service")
		assert.Empty(t, slices.Collect(maps.Keys(f.States(failed...))), "stored, and never answered")
		f.Consume(queue, nil)
		f.Await(rmq.Done, answered...)
	})
}
