package sdk_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestAProgramsStartUndoesNothing(t *testing.T) {
	t.Parallel()
	a := newApp(harness.Own(t, harness.Config{}), onSQLite)
	ctx, client := t.Context(), a.Client
	topic := rmq.Topic{Name: "orders", Type: rmq.TypeDirect, Bindings: []rmq.Binding{{Queue: a.queue, Key: "paid"}}}
	start := func() (rmq.Queue, rmq.Topic, rmq.Producer) {
		q, queueErr := client.DeclareQueue(ctx, rmq.Queue{Name: a.queue, Description: "the program's"})
		declared, topicErr := client.DeclareTopic(ctx, topic)
		p, producerErr := client.DeclareProducer(ctx, rmq.Producer{Name: a.barrier(client, rmq.BarrierConfig{Producer: "shop"}).name})
		require.NoError(t, errors.Join(queueErr, topicErr, producerErr))
		return q, declared, p
	}
	start()

	tuned, err := client.DeclareQueue(ctx, rmq.Queue{Name: a.queue, Ordered: true, Rate: 5, Retention: rmq.Duration(720 * time.Hour)})
	require.NoError(t, err)
	_, err = client.DeclareProducer(ctx, rmq.Producer{Name: "shop", Check: rmq.Check{MaxAttempts: 99}})
	require.NoError(t, err)
	other := rmq.Binding{Queue: a.Declare(rmq.Queue{Target: harness.PullTarget})}
	require.NoError(t, client.Bind(ctx, "orders", other))

	q, declared, p := start()
	require.Equal(t, tuned, q)
	require.Equal(t, []rmq.Binding{topic.Bindings[0], other}, declared.Bindings)
	require.Equal(t, 99, p.Check.MaxAttempts)

	for _, c := range []struct {
		binding rmq.Binding
		had     bool
	}{{rmq.Binding{Queue: a.queue}, false}, {other, true}, {other, false}} {
		had, err := client.Unbind(ctx, "orders", c.binding)
		require.NoError(t, err)
		require.Equal(t, c.had, had)
	}

	q.Rate = 0 // settings that were read carry their version
	q, err = client.DeclareQueue(ctx, q)
	require.NoError(t, err)
	require.True(t, q.Ordered && q.Rate == 0, "%+v", q)
	_, err = client.DeclareQueue(ctx, tuned)
	require.ErrorIs(t, err, rmq.ErrConflict)

	_, err = harness.Call(t, a.RMQ.DeclareQueue, &rmqpb.DeclareQueueRequest{Token: a.Token, Queue: &rmqpb.Queue{Name: a.queue, Retention: new(int64(0))}})
	require.ErrorContains(t, err, "retention must be more than 0")
}

func TestAReplicaWithAnOldSecretDoesNotUndoTheRotation(t *testing.T) {
	t.Parallel()
	a := newApp(harness.Own(t, harness.Config{}), onSQLite)
	start := func(secret string) error {
		_, err := rmq.NewBarrier(t.Context(), a.Client, rmq.BarrierConfig{
			DB: a.db, Dialect: rmq.SQLite, Producer: "shop", CheckURL: "http://127.0.0.1:1/", Secret: secret,
		})
		return err
	}
	require.NoError(t, errors.Join(start("old"), start("new"), start("old")))
	_, err := a.Client.PatchProducer(t.Context(), rmq.ProducerPatch{Name: "shop", Check: rmq.CheckPatch{EndpointPatch: rmq.EndpointPatch{RemovePreviousSecret: true}}})
	require.NoError(t, err)
	err = start("old")
	require.ErrorIs(t, err, rmq.ErrConflict)
	require.ErrorContains(t, err, "rmq producer declare shop --check-secret-file FILE --restore-secret")
	require.NoError(t, start("new"))
}
