package sdk_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

func TestPropertiesGoThroughTheOutboxAndTheBarrier(t *testing.T) {
	onEachVariant(t, func(t *testing.T, a *app) {
		m := rmq.Message{Queue: a.queue, Body: []byte("x"), Headers: map[string]string{"type": "mine"}, Properties: rmq.Properties{
			Priority: 7, CorrelationID: `订单 "7"`, ReplyTo: "replies", Type: "order.paid", ContentEncoding: "identity",
		}}
		outbox := a.outbox(a.Client)
		a.add(outbox, m)
		// As a relay of the first release leaves it.
		a.exec(`UPDATE rmq_outbox SET parked_at = 1, reason = 'INVALID: headers may not use the name "x-rmq-type", which RMQ or RabbitMQ reserves'`)
		a.Background(outbox.Relay)
		require.NoError(t, a.barrier(a.Client, rmq.BarrierConfig{}).Transact(t.Context(), func(tx *sendingTx) error {
			_, err := tx.Send(t.Context(), m)
			return err
		}))
		for _, d := range a.PullExactly(a.queue, 2) {
			require.Equal(t, m.Properties, d.Properties)
			require.Equal(t, m.Headers, d.Headers)
		}

		a.exec(strings.Replace(a.documented("A row with properties"), "'credits'", "'"+a.queue+"'", 1))
		d := a.PullExactly(a.queue, 1)[0]
		require.Equal(t, rmq.Properties{Priority: 5, CorrelationID: "order-7"}, d.Properties)
		require.Empty(t, d.Headers)

		for _, headers := range []string{`{"x-rmq-priority":"256"}`, `{"x-rmq-priority":"high"}`} {
			a.exec(fmt.Sprintf("INSERT INTO rmq_outbox (queue, body, headers) VALUES ('%s', 'x', '%s')", a.queue, headers))
		}
		a.Until("bad priorities are parked", func() bool { return a.count("rmq_outbox WHERE reason LIKE '%INVALID: priority must be%'") == 2 })
	})
}
