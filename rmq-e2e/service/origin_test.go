package service_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func TestEveryTargetGetsTheProducersID(t *testing.T) {
	t.Parallel()
	f := harness.Shared(t, harness.Config{Broker: harness.UsualBroker})
	targets := everyTarget(f, rmq.Queue{})
	waiting := f.Declare(rmq.Queue{Target: harness.PullTarget})
	topic := f.DeclareFanout(append(slices.Collect(maps.Keys(targets)), waiting)...)
	id := f.Prepare(rmq.Message{ID: " 订单 7%/+ " + rmq.NewID(), Topic: topic})
	states, err := f.Client.Deliveries(t.Context(), id)
	require.NoError(t, err)
	require.Empty(t, states)
	f.Confirm(id)

	want := map[string]rmq.State{waiting: rmq.Ready}
	for queue, arrivals := range targets {
		first := arrivals.Await(1)[0]
		require.Equal(t, id, first.OriginID)
		require.NotEqual(t, id, first.ID)
		f.Await(rmq.Done, first.ID)
		want[queue] = rmq.Done

		own := f.Send(rmq.Message{Queue: queue})
		f.Await(rmq.Done, own)
		require.Equal(t, own, arrivals.Of(own)[0].OriginID)
	}
	states, err = f.Client.Deliveries(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, want, states)

	token := f.NewToken(rmq.NewID(), f.NewRole([]string{topic, waiting}, spec.Produce))
	states, err = f.ClientWith(func(cfg *rmq.Config) { cfg.Token = token }).Deliveries(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, map[string]rmq.State{waiting: rmq.Ready}, states, "others' queues stay unknown")
	_, err = f.Client.Deliveries(t.Context(), "never-sent")
	require.ErrorIs(t, err, rmq.ErrNotFound)
}

func TestAHandedOverCopyKeepsItsOriginAndGetsNoOther(t *testing.T) {
	t.Parallel()
	f := harness.Shared(t, harness.Config{Broker: harness.UsualBroker})
	behind := f.Broker.Queue(nil)
	queue := f.Declare(rmq.Queue{Target: rmq.Target{Exchange: f.Broker.Exchange(map[string]string{"": behind}), Queue: behind}, DoneOn: rmq.DoneOnBroker, Resend: []rmq.Duration{0}})
	consumer := f.Consume(queue, func(_ context.Context, d *rmq.Delivery) error {
		if d.Attempt == 1 {
			return errors.New("not yet")
		}
		return nil
	})
	id := f.Send(rmq.Message{Topic: f.DeclareFanout(queue)})
	for _, copy := range consumer.Await(2) {
		require.Equal(t, id, copy.OriginID)
	}

	lease := harness.Must(t, f.RMQ.HandOverMessage, &rmqpb.HandOverRequest{
		Token: f.Token, Message: &rmqpb.SendRequest{ConsumerQueue: queue, MessageId: rmq.NewID(), MessageBody: []byte("x")},
		BrokerQueue: behind, AmqpMessageId: dal.DeliveryID("its-own", queue), OriginId: id,
	})
	harness.Must(t, f.RMQ.FailMessage, &rmqpb.FailRequest{Token: f.Token, MessageId: lease.MessageId, Delivery: lease.Delivery})
	require.NotEqual(t, id, consumer.Await(3)[2].OriginID)
}

func TestARedeliveryCarriesItsRunThroughTheBrokerAndAHandover(t *testing.T) {
	t.Parallel()
	f := harness.Shared(t, harness.Config{Broker: harness.UsualBroker})
	behind := f.Broker.Queue(nil)
	queue := f.Declare(rmq.Queue{Target: rmq.Target{Exchange: f.Broker.Exchange(map[string]string{"": behind}), Queue: behind}, DoneOn: rmq.DoneOnBroker, Resend: []rmq.Duration{0}})
	consumer := f.Consume(queue, func(_ context.Context, d *rmq.Delivery) error {
		if d.Attempt == 1 {
			return errors.New("not yet")
		}
		return nil
	})
	id := f.Send(rmq.Message{Queue: queue})
	consumer.Await(2)
	f.Await(rmq.Done, id, dal.HandedOverID(queue, behind, id))
	harness.Must(t, f.Admin.ActOnMessage, &adminpb.ActionRequest{Token: f.Token, MessageId: id, Action: "redeliver", Inbox: "run"})
	for i, copy := range consumer.Await(4) {
		require.Equal(t, id, copy.ID)
		require.Equal(t, i/2, copy.Run)
	}
}
