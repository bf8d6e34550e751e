package messages

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-api/wire"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
)

// batchPatience is how long an item whose row is locked may hold up the reply to the others, which may be other callers'.
const batchPatience = 500 * time.Millisecond

// Batch runs message calls in one commit, with a result or an error for each.
func (h *Handler) Batch(ctx context.Context, r *rmqpb.BatchRequest) (*rmqpb.BatchReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context, caller *access.Principal) (*rmqpb.BatchReply, error) {
		if err := cmp.Or(spec.ValidateCount("items", len(r.Items)), validateSize(r.Items)); err != nil {
			return nil, err
		}
		reader := newItemReader(caller, time.UnixMilli(h.Store.Now()))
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
		patience := commit.CallTimeout
		if len(r.Items) > 1 {
			patience = batchPatience
		}
		for i, result := range h.Committer.DoWithPatience(ctx, patience, ops...) {
			answer(places[i], ops[i].ID, result.State, result.Err)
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
		if send := cmp.Or(item.CreatePreMessage, item.SaveAndSendMessage, item.DirectSendMessage); send != nil {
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

// itemReader validates and authorises one caller's items.
type itemReader struct {
	caller                 *access.Principal
	now                    time.Time
	mayProduce, mayConsume func(destination string) error
}

func newItemReader(caller *access.Principal, now time.Time) *itemReader {
	return &itemReader{
		caller: caller, now: now,
		mayProduce: func(destination string) error { return caller.CanReach(spec.Produce, destination) },
		mayConsume: func(destination string) error { return caller.CanReach(spec.Consume, destination) },
	}
}

// read returns an item's op, or its message if it is a direct send.
func (r *itemReader) read(item *rmqpb.BatchItem) (op dal.Op, direct *spec.Message, err error) {
	switch {
	case fieldsSet(item) != 1:
		err = spec.Invalid.Fieldf("items", "need exactly one call in each")
	case item.CreatePreMessage != nil:
		op, err = r.store(dal.Prepare, item.CreatePreMessage)
	case item.SaveAndSendMessage != nil:
		op, err = r.store(dal.Send, item.SaveAndSendMessage)
	case item.DirectSendMessage != nil:
		direct = new(wire.DecodeMessage(item.DirectSendMessage))
		err = r.admit(direct)
	case item.ConfirmAndSendMessage != nil:
		op, err = r.byID(dal.Confirm, item.ConfirmAndSendMessage.MessageId)
	case item.CancelMessage != nil:
		op, err = r.byID(dal.Cancel, item.CancelMessage.MessageId)
	case item.DeleteMessageById != nil:
		op, err = r.byID(dal.Ack, item.DeleteMessageById.MessageId)
	default:
		op, err = r.fail(item.FailMessage)
	}
	return op, direct, err
}

func fieldsSet(item *rmqpb.BatchItem) (count int) {
	for _, set := range [...]bool{
		item.CreatePreMessage != nil, item.SaveAndSendMessage != nil, item.DirectSendMessage != nil,
		item.ConfirmAndSendMessage != nil, item.CancelMessage != nil, item.DeleteMessageById != nil, item.FailMessage != nil,
	} {
		if set {
			count++
		}
	}
	return count
}

func (r *itemReader) admit(m *spec.Message) error {
	if err := r.caller.Has(spec.Produce); err != nil {
		if refusal, ok := errors.AsType[*spec.Error](err); ok {
			refusal.Field = spec.FieldToken
		}
		return err
	}
	if err := m.Validate(r.now); err != nil {
		return err
	}
	return r.caller.Can(spec.Produce, cmp.Or(m.Queue, m.Topic))
}

func (r *itemReader) store(verb dal.Verb, request *rmqpb.SendRequest) (dal.Op, error) {
	m := wire.DecodeMessage(request)
	if err := r.admit(&m); err != nil {
		return dal.Op{}, err
	}
	if m.ID == "" {
		m.ID = spec.NewID()
	}
	return dal.StoreOp(verb, &m), nil
}

func (r *itemReader) byID(verb dal.Verb, id string) (dal.Op, error) {
	permission, allow := spec.Produce, r.mayProduce
	if verb == dal.Ack || verb == dal.Fail {
		permission, allow = spec.Consume, r.mayConsume
	}
	return dal.Op{Verb: verb, ID: id, Allow: allow}, cmp.Or(r.caller.Has(permission), spec.ValidateID(id))
}

func (r *itemReader) fail(request *rmqpb.FailRequest) (dal.Op, error) {
	op, err := r.byID(dal.Fail, request.MessageId)
	op.Number, op.Permanent, op.Release = request.Delivery, request.Permanent, request.Release
	op.Reason, op.RetryAfter = spec.CleanReason(request.Reason), spec.Millis(request.RetryAfter)
	switch {
	case err != nil:
	case op.Number < 0:
		err = spec.Invalid.Fieldf("delivery", "must be the number that came with the copy, or 0")
	case op.Release && op.Number == 0:
		err = spec.Invalid.Fieldf("delivery", "is required with release")
	case op.Release && op.Permanent:
		err = spec.Invalid.Fieldf("release", "cannot be used with permanent")
	case op.RetryAfter < 0 || op.RetryAfter > spec.MaxDelay:
		err = spec.Invalid.Fieldf("retry_after", "must be between 0s and %s", spec.Duration(spec.MaxDelay))
	}
	return op, err
}
