package messages

import (
	"cmp"
	"crypto/hmac"
	"errors"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// itemReader validates and authorises one caller's items.
type itemReader struct {
	caller                 *access.Principal
	sealer                 *dal.Store
	now                    time.Time
	mayProduce, mayConsume func(*dal.Message) error
}

func newItemReader(caller *access.Principal, store *dal.Store) *itemReader {
	return &itemReader{
		caller: caller, sealer: store, now: time.UnixMilli(store.Now()),
		mayProduce: func(m *dal.Message) error {
			if err := caller.CanReach(spec.Produce, m.Destination()); err != nil || m.Producer == "" || caller.Covers(spec.Produce, m.Producer) {
				return err
			}
			return spec.Forbidden.Errorf("%s lacks the produce permission for the message's producer", caller.Name)
		},
		mayConsume: func(m *dal.Message) error { return caller.CanReach(spec.Consume, m.Destination()) },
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
		err = r.admit(direct, direct.Validate(r.now))
	case item.ConfirmAndSendMessage != nil:
		op, err = r.byID(dal.Confirm, item.ConfirmAndSendMessage.MessageId)
	case item.CancelMessage != nil:
		op, err = r.byID(dal.Cancel, item.CancelMessage.MessageId)
	case item.DeleteMessageById != nil:
		op, err = r.byID(dal.Ack, item.DeleteMessageById.MessageId)
	case item.ExtendMessage != nil:
		op, err = r.extend(item.ExtendMessage)
	case item.HandOverMessage != nil:
		op, err = r.handOver(item.HandOverMessage)
	case item.CallOffMessage != nil:
		op, err = r.callOff(item.CallOffMessage)
	default:
		op, err = r.fail(item.FailMessage)
	}
	op.Actor = r.caller.Name
	return op, direct, err
}

func fieldsSet(item *rmqpb.BatchItem) (count int) {
	for _, set := range [...]bool{
		item.CreatePreMessage != nil, item.SaveAndSendMessage != nil, item.DirectSendMessage != nil,
		item.ConfirmAndSendMessage != nil, item.CancelMessage != nil, item.DeleteMessageById != nil, item.FailMessage != nil,
		item.ExtendMessage != nil, item.HandOverMessage != nil, item.CallOffMessage != nil,
	} {
		if set {
			count++
		}
	}
	return count
}

// mayProduce refuses a caller who may send nowhere at all. Its error names the token, so that no message is blamed.
func mayProduce(caller *access.Principal) error {
	err := caller.Has(spec.Produce)
	if refusal, ok := errors.AsType[*spec.Error](err); ok {
		refusal.Field = spec.FieldToken
	}
	return err
}

// admit takes what validation has found wrong with m, so that a caller with no right hears of that first.
func (r *itemReader) admit(m *spec.Message, invalid error) error {
	if err := cmp.Or(mayProduce(r.caller), invalid); err != nil {
		return err
	}
	if err := r.caller.Can(spec.Produce, cmp.Or(m.Queue, m.Topic)); err != nil || m.Producer == "" {
		return err
	}
	return r.caller.Can(spec.Produce, m.Producer)
}

func (r *itemReader) store(verb dal.Verb, request *rmqpb.SendRequest) (dal.Op, error) {
	m := wire.DecodeMessage(request)
	if err := r.admit(&m, m.Validate(r.now)); err != nil {
		return dal.Op{}, err
	}
	if m.ID == "" {
		m.ID = spec.NewID()
	}
	return dal.StoreOp(verb, &m), nil
}

func (r *itemReader) callOff(request *rmqpb.CallOffRequest) (dal.Op, error) {
	m := &spec.Message{ID: request.MessageId, Queue: request.ConsumerQueue, Topic: request.Topic, Producer: request.Producer}
	op := dal.CallOffOp(m, request.PreMessageId)
	op.Allow = r.mayProduce
	return op, r.admit(m, cmp.Or(m.ValidateCallOff(), spec.ValidateID(op.ID)))
}

func (r *itemReader) byID(verb dal.Verb, id string) (dal.Op, error) {
	permission, allow := spec.Produce, r.mayProduce
	if verb == dal.Ack || verb == dal.Fail || verb == dal.Extend {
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

func (r *itemReader) extend(request *rmqpb.ExtendRequest) (dal.Op, error) {
	op, err := r.byID(dal.Extend, request.MessageId)
	if err == nil {
		op.Lease, err = readLease(r.caller, request.Consumer, request.Lease, cmp.Or(spec.LeaseStatus(request.Status), spec.LeaseRunning))
	}
	return op, err
}

func (r *itemReader) handOver(request *rmqpb.HandOverRequest) (dal.Op, error) {
	if err := r.caller.Has(spec.Consume); err != nil {
		return dal.Op{}, err
	}
	m := wire.DecodeMessage(cmp.Or(request.Message, &rmqpb.SendRequest{}))
	m.Producer, m.Delay, m.DeliverAt = "", 0, time.Time{}
	lease, err := readLease(r.caller, request.Consumer, request.Lease, spec.LeaseWaiting)
	if request.BrokerQueue == "" {
		err = spec.Invalid.Fieldf("broker_queue", "is required")
	}
	err = cmp.Or(err, m.ValidateCopy(),
		spec.ValidateLine("broker_queue", request.BrokerQueue, spec.MaxShortText),
		spec.ValidateLine("amqp_message_id", request.AmqpMessageId, spec.MaxShortText), r.caller.Can(spec.Consume, m.Queue))
	if err != nil {
		return dal.Op{}, err
	}
	op := dal.StoreOp(dal.HandOver, &m)
	op.Lease, op.Run = lease, max(0, request.Run)
	op.Handover = &dal.Handover{BrokerQueue: request.BrokerQueue, MessageID: request.AmqpMessageId, Delivery: max(0, request.Delivery)}
	if dal.DeliveryID(request.OriginId, m.Queue) == request.AmqpMessageId && spec.ValidateID(request.OriginId) == nil { // so no consumer can name another origin
		op.Handover.OriginID = request.OriginId
	}
	if !r.caller.Covers(spec.Produce, m.Queue) && !hmac.Equal([]byte(request.Seal), []byte(r.sealer.Seal(&m, request.AmqpMessageId))) {
		op.Handover.Account = r.caller.Name
	}
	return op, nil
}

func readLease(caller *access.Principal, consumer string, length int64, status spec.LeaseStatus) (*dal.Lease, error) {
	lease := &dal.Lease{Consumer: cmp.Or(consumer, caller.Name), Status: status, Length: spec.Millis(length)}
	switch {
	case status != spec.LeaseRunning && status != spec.LeaseShared && status != spec.LeaseWaiting:
		return nil, spec.Invalid.Fieldf("status", "must be running, shared or waiting")
	case lease.Length < 0 || lease.Length > spec.MaxDelay:
		return nil, spec.Invalid.Fieldf("lease", "must be between 1ms and %s", spec.Duration(spec.MaxDelay))
	}
	return lease, spec.ValidateLine("consumer", consumer, spec.MaxShortText)
}
