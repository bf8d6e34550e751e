package messages

import (
	"cmp"
	"context"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/receive"
)

// ReceiveMessages takes due messages from a pull queue.
func (h *Handler) ReceiveMessages(ctx context.Context, r *rmqpb.ReceiveRequest) (*rmqpb.ReceiveReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.ReceiveReply, error) {
		result := h.receive(ctx, caller, []*rmqpb.ReceiveRequest{r}, r.Wait)[0]
		return &rmqpb.ReceiveReply{Messages: slice.Map(result.Copies, encodeDelivery)}, result.Err
	})
}

// ReceiveBatch is ReceiveMessages for several queues, with a result or an error for each.
func (h *Handler) ReceiveBatch(ctx context.Context, r *rmqpb.ReceiveBatchRequest) (*rmqpb.ReceiveBatchReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.ReceiveBatchReply, error) {
		if err := caller.Has(spec.Consume); err != nil {
			return nil, err
		}
		if len(r.Items) > spec.MaxReceives {
			return nil, spec.TooLarge.Fieldf("items", "has %d entries; the limit is %d", len(r.Items), spec.MaxReceives)
		}
		return &rmqpb.ReceiveBatchReply{Results: slice.Map(h.receive(ctx, caller, r.Items, r.Wait), func(result receive.Result) *rmqpb.ReceiveOutcome {
			if result.Err != nil {
				return &rmqpb.ReceiveOutcome{Error: h.Faults.Encode(result.Err)}
			}
			return &rmqpb.ReceiveOutcome{Messages: slice.Map(result.Copies, encodeDelivery)}
		})}, nil
	})
}

// receive returns a result for each request. One that is refused does not end the wait of the others.
func (h *Handler) receive(ctx context.Context, caller *access.Principal, requests []*rmqpb.ReceiveRequest, waitMs int64) []receive.Result {
	results := make([]receive.Result, len(requests))
	pulls, places := make([]dal.Pull, 0, len(requests)), make([]int, 0, len(requests))
	for i, r := range requests {
		pull, err := h.readPull(ctx, caller, r, waitMs)
		if results[i].Err = err; err != nil {
			continue
		}
		pulls, places = append(pulls, pull), append(places, i)
		if pull.Handover.Account != "" { // it also gets what was handed over for any account
			pull.Handover.Account = ""
			pulls, places = append(pulls, pull), append(places, i)
		}
	}
	if len(pulls) == 0 {
		return results
	}
	wait := time.Duration(min(waitMs, spec.MaxWait.Milliseconds())) * time.Millisecond
	for i, got := range h.Receiver.Receive(ctx, pulls, wait, h.Stopping) {
		result := &results[places[i]]
		result.Copies, result.Err = append(result.Copies, got.Copies...), cmp.Or(result.Err, got.Err)
	}
	return results
}

// readPull authorises and validates one request.
func (h *Handler) readPull(ctx context.Context, caller *access.Principal, r *rmqpb.ReceiveRequest, waitMs int64) (pull dal.Pull, err error) {
	if err := cmp.Or(caller.Has(spec.Consume), validateReceive(r, waitMs), caller.Can(spec.Consume, r.ConsumerQueue)); err != nil {
		return pull, err
	}
	pull = dal.Pull{Queue: r.ConsumerQueue, Capacity: dal.Capacity{Count: max(1, int(r.Limit))}}
	if r.Lease != 0 {
		if pull.Lease, err = readLease(caller, r.Consumer, r.Lease, spec.LeaseWaiting); err != nil {
			return pull, err
		}
	}
	if r.HandedOverFrom != "" {
		pull.Handover = dal.Handover{BrokerQueue: r.HandedOverFrom, Account: caller.Name}
		return pull, nil
	}
	return pull, h.checkPulled(ctx, r.ConsumerQueue)
}

func validateReceive(r *rmqpb.ReceiveRequest, waitMs int64) error {
	switch {
	case r.Limit < 0 || r.Limit > spec.MaxItems:
		return spec.Invalid.Fieldf("limit", "must be between 1 and %d", spec.MaxItems)
	case waitMs < 0:
		return spec.Invalid.Fieldf("wait", "must not be negative")
	}
	return spec.ValidateName("queue", r.ConsumerQueue)
}

// checkPulled refuses a queue whose consumers do not pull. Before it does, it reads the latest settings.
func (h *Handler) checkPulled(ctx context.Context, name string) error {
	if q := h.Store.Catalog().Queues[name]; q != nil && h.Targets.Traits(q).Pulled {
		return nil
	}
	q, err := h.freshQueue(ctx, name)
	if err == nil && !h.Targets.Traits(q).Pulled {
		return spec.Conflict.Errorf("queue %q has the target %s; only a pull queue can be read with receiveMessages", q.Name, q.Target.Kind)
	}
	return err
}

func encodeDelivery(c receive.Copy) *rmqpb.Delivery {
	return &rmqpb.Delivery{
		MessageId: c.ID, ConsumerQueue: c.Queue, MessageBody: c.Body, Attempt: c.Attempts, Delivery: c.Delivery,
		Key: c.Key, Topic: c.Topic, RoutingKey: c.RoutingKey, ContentType: spec.ContentTypeOf(c.ContentType, c.Properties, c.Body),
		Headers: c.CopyHeaders, Redelivered: c.Redelivered, DiscardCount: c.DiscardCount, AmqpMessageId: c.Holder.Handover.MessageID,
		Properties: wire.EncodeProperties(c.Properties), OriginId: c.OriginID(), Run: c.Repairs.Run,
	}
}
