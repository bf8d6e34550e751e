package messages

import (
	"cmp"
	"context"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
)

// batchLockTimeout is how long an item whose row is locked may hold up the reply to the others, which may be other callers'.
const batchLockTimeout = 500 * time.Millisecond

// Batch runs message calls in one commit, with a result or an error for each.
func (h *Handler) Batch(ctx context.Context, r *rmqpb.BatchRequest) (*rmqpb.BatchReply, error) {
	return h.batch(ctx, r, nil)
}

// ForwardMessages is Batch for the rows of an outbox, which must be stored in the order of each key.
func (h *Handler) ForwardMessages(ctx context.Context, r *rmqpb.BatchRequest) (*rmqpb.BatchReply, error) {
	return h.batch(ctx, r, keyOrder{})
}

func (h *Handler) batch(ctx context.Context, r *rmqpb.BatchRequest, order keyOrder) (*rmqpb.BatchReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.BatchReply, error) {
		if err := cmp.Or(spec.ValidateCount("items", len(r.Items)), validateSize(r.Items)); err != nil {
			return nil, err
		}
		reader := newItemReader(caller, h.Store)
		reply := &rmqpb.BatchReply{Results: make([]*rmqpb.ItemOutcome, len(r.Items))}
		answer := func(i int, id string, state spec.State, err error) {
			if err != nil {
				reply.Results[i] = &rmqpb.ItemOutcome{Error: h.Faults.Encode(err)}
			} else {
				reply.Results[i] = &rmqpb.ItemOutcome{Receipt: &rmqpb.Receipt{MessageId: id, State: string(state)}}
			}
		}

		ops, places := make([]dal.Op, 0, len(r.Items)), make([]int, 0, len(r.Items))
		var directs []directSend
		for i, item := range r.Items {
			op, message, err := reader.read(item)
			if order != nil && item.SaveAndSendMessage != nil {
				err = order.add(item.SaveAndSendMessage, &op, err)
			}
			switch {
			case err != nil:
				answer(i, "", "", err)
			case message == nil:
				ops, places = append(ops, op), append(places, i)
			default:
				directs = append(directs, directSend{place: i, message: message})
			}
		}
		h.startDirect(ctx, directs)
		lockTimeout := commit.CallTimeout
		if len(r.Items) > 1 {
			lockTimeout = batchLockTimeout
		}
		for i, result := range h.Committer.DoWithLockTimeout(ctx, lockTimeout, ops...) {
			answer(places[i], ops[i].ID, result.State, result.Err)
			if m := result.Held; m != nil && result.Err == nil {
				reply.Results[places[i]].Receipt = &rmqpb.Receipt{MessageId: m.ID, State: string(m.State), Delivery: m.Delivery, Crashes: m.Holder.Crashes}
			}
		}
		for _, direct := range directs {
			if direct.err == nil {
				direct.err = direct.confirmed()
			}
			answer(direct.place, "", spec.Sent, direct.err)
		}
		return reply, nil
	})
}

// directSend is a batch's item that is published and not stored.
type directSend struct {
	place     int
	message   *spec.Message
	confirmed func() error
	err       error
}

// startDirect reads the settings once for all, so that a pause, a new binding or a deleted queue holds at once.
func (h *Handler) startDirect(ctx context.Context, directs []directSend) {
	if len(directs) == 0 {
		return
	}
	catalog, err := h.Store.Reload(ctx)
	for i := range directs {
		direct := &directs[i]
		if direct.err = err; err == nil {
			direct.confirmed, direct.err = h.Deliverer.Direct(catalog, direct.message)
		}
	}
}

func validateSize(items []*rmqpb.BatchItem) error {
	size := 0
	for _, item := range items {
		send := cmp.Or(item.CreatePreMessage, item.SaveAndSendMessage, item.DirectSendMessage)
		if item.HandOverMessage != nil {
			send = item.HandOverMessage.Message
		}
		if send != nil {
			m := wire.DecodeMessage(send)
			size += m.Size()
		}
	}
	// A lone message gets the error that names its own field.
	if size > spec.MaxRequestBytes && len(items) > 1 {
		return spec.TooLarge.Fieldf("items", "are %d bytes together; the limit is %d (16 MiB)", size, spec.MaxRequestBytes)
	}
	return nil
}
