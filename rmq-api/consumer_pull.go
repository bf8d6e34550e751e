package rmq

import (
	"cmp"
	"context"
	"errors"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/pause"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// pull consumes a queue whose target is pull.
func (co *consumer) pull() error {
	defer co.client.pulls.join()()
	for co.intake.Err() == nil {
		limit, held := co.buffer.demand()
		// Each pull is a call and a commit, so it waits until it can ask for many while the handlers have work.
		if capacity := limit - held; capacity >= max(1, (limit-co.cfg.Concurrency)/2) {
			// It is not abandoned at shutdown, because the messages in its reply would wait out their lease.
			request := co.pullRequest(capacity, "")
			messages, err := co.client.pulls.do(co.work, request)
			if err != nil {
				return err
			}
			co.acceptPulled(request, messages)
			continue
		}
		select {
		case <-co.buffer.changed:
		case <-co.intake.Done():
		}
	}
	return nil
}

// pullHandedOver fetches further attempts at the messages that were handed over from a RabbitMQ queue, until ctx ends.
func (co *consumer) pullHandedOver(ctx context.Context, brokerQueue string) {
	for waits := newBackOff(maxReconnectWait); ctx.Err() == nil; {
		capacity := co.buffer.capacityInFront()
		if capacity == 0 {
			pause.For(ctx, resizeGap)
			continue
		}
		request := co.pullRequest(capacity, brokerQueue)
		switch messages, err := co.client.receiveOnce(ctx, request, spec.MaxWait); {
		case err == nil:
			co.acceptPulled(request, messages)
			waits.Reset()
		case errors.Is(err, ErrUnauthenticated), errors.Is(err, ErrForbidden):
			co.abort(err)
		default:
			pause.For(ctx, waits.NextBackOff())
		}
	}
}

// pullRequest asks for messages that come with a lease.
func (co *consumer) pullRequest(count int, handedOverFrom string) *rmqpb.ReceiveRequest {
	return &rmqpb.ReceiveRequest{
		ConsumerQueue: co.cfg.Queue, Limit: wire.Int32(min(count, spec.MaxItems)),
		Consumer: co.newHolder(), Lease: co.leaseLength().Milliseconds(), HandedOverFrom: handedOverFrom,
	}
}

func (co *consumer) acceptPulled(request *rmqpb.ReceiveRequest, messages []*rmqpb.Delivery) {
	handedOver := request.HandedOverFrom != ""
	for _, m := range messages {
		j := &job{delivery: pulledDelivery(m), first: handedOver, lease: jobLease{
			id: m.MessageId, number: m.Delivery, holder: request.Consumer, held: true, discardCount: m.DiscardCount, announce: m.Delivery > 1,
		}}
		if handedOver {
			j.delivery.ID, j.delivery.OriginID = m.AmqpMessageId, cmp.Or(m.OriginId, m.AmqpMessageId)
		}
		co.accept(j)
	}
}
