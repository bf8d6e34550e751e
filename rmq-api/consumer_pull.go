package rmq

import (
	"context"
	"errors"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// pullWait is also the longest that an idle consumer of a pull queue takes to stop.
const pullWait = time.Second

// pull consumes a queue whose target is pull.
func (co *consumer) pull() error {
	for co.intake.Err() == nil {
		limit, held := co.buffer.demand()
		// Each pull is a transaction, so it waits for room for many while the handlers have work.
		if room := limit - held; room >= max(1, (limit-co.cfg.Concurrency)/2) {
			// It is not abandoned at shutdown, because the messages in its reply would wait out their lease.
			if err := co.fetch(co.work, room, pullWait, ""); err != nil {
				return err
			}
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
		room := co.buffer.roomInFront()
		if room == 0 {
			sleep(ctx, resizeGap)
			continue
		}
		switch err := co.fetch(ctx, room, spec.MaxWait, brokerQueue); {
		case err == nil:
			waits.Reset()
		case errors.Is(err, ErrUnauthenticated), errors.Is(err, ErrForbidden):
			co.abort(err)
		default:
			sleep(ctx, waits.NextBackOff())
		}
	}
}

// fetch makes one pull. Its messages come with a lease.
func (co *consumer) fetch(ctx context.Context, room int, wait time.Duration, handedOverFrom string) error {
	request := &rmqpb.ReceiveRequest{
		ConsumerQueue: co.cfg.Queue, Limit: wire.Int32(min(room, spec.MaxItems)),
		Consumer: co.newHolder(), Lease: co.leaseLength().Milliseconds(), HandedOverFrom: handedOverFrom,
	}
	reply, err := co.client.receive(ctx, request, wait)
	switch {
	case err != nil:
		return co.client.callError(ctx, err)
	case reply == nil:
		return errMalformedReply()
	}
	for _, m := range reply.Messages {
		j := &job{delivery: pulledDelivery(m), first: handedOverFrom != "", lease: jobLease{
			id: m.MessageId, number: m.Delivery, holder: request.Consumer, held: true, discardCount: m.DiscardCount, announce: m.Delivery > 1,
		}}
		if handedOverFrom != "" {
			j.delivery.ID = m.AmqpMessageId
		}
		co.accept(j)
	}
	return nil
}
