package integration_test

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-e2e/servertest"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
	"github.com/reliable-message/rmq/rmq-service/internal/target/amqpbroker"
)

// BenchmarkPublish keeps 2,048 messages of 256 bytes outstanding for one quorum queue.
func BenchmarkPublish(b *testing.B) {
	broker := servertest.SharedBroker(b)
	p, err := amqpbroker.New(amqpbroker.Config{URLs: []string{broker.URL}})
	require.NoError(b, err)
	require.Eventually(b, p.Ready, timeout, poll)

	outstanding := make(chan struct{}, 2048)
	message := &amqpbroker.Publishing{
		Queue:   broker.Queue(amqp.Table{"x-queue-type": "quorum"}),
		Headers: amqp.Table{"x-rmq-attempt": int32(1), "x-rmq-delivery": int64(1)},
		Body:    make([]byte, 256),
		Done: func(outcome target.Outcome) {
			if outcome.Kind != target.Confirmed {
				b.Error(outcome.Reason)
			}
			<-outstanding
		},
	}
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N {
		outstanding <- struct{}{}
		p.Publish(message)
	}
	require.NoError(b, p.Close(b.Context()))
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "messages/s")
}
