package rmq

import (
	"bytes"
	"context"
	"maps"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

type opKind uint8

const (
	opPrepare opKind = iota + 1
	opSend
	opDirect
	opConfirm
	opCancel
	opAck
	opFail
	opExtend
	opCallOff
)

// itemOverhead is more than Thrift adds to an item, or to a header, on the wire.
const itemOverhead, headerOverhead = 160, 8

// Op is one item of [Client.Batch].
type Op struct {
	kind    opKind
	message Message // only its ID, unless the op sends it
	fail    *rmqpb.FailRequest
	lease   time.Duration
	// preMessageID is that of a barrier's call-off.
	preMessageID string
}

// PrepareOp is [Client.Prepare] as an item of a batch.
func PrepareOp(m Message) Op { return Op{kind: opPrepare, message: withID(m)} }

// SendOp is [Client.Send] as an item of a batch.
func SendOp(m Message) Op { return Op{kind: opSend, message: withID(m)} }

// SendDirectOp is [Client.SendDirect] as an item of a batch.
func SendDirectOp(m Message) Op { return Op{kind: opDirect, message: m} }

// ConfirmOp is [Client.Confirm] as an item of a batch.
func ConfirmOp(id string) Op { return Op{kind: opConfirm, message: Message{ID: id}} }

// CancelOp is [Client.Cancel] as an item of a batch.
func CancelOp(id string) Op { return Op{kind: opCancel, message: Message{ID: id}} }

// AckOp is [Client.Ack] as an item of a batch.
func AckOp(id string) Op { return Op{kind: opAck, message: Message{ID: id}} }

// FailOp is [Client.Fail] as an item of a batch.
func FailOp(d *Delivery, cause error) Op {
	wish := wishOf(cause)
	request := &rmqpb.FailRequest{
		MessageId: d.ID, Delivery: d.Number, Permanent: wish.permanent, RetryAfter: spec.CeilMillis(wish.retryAfter),
	}
	if cause != nil {
		request.Reason = spec.CleanReason(cause.Error())
	}
	return Op{kind: opFail, message: Message{ID: d.ID}, fail: request}
}

// ExtendOp is [Client.Extend] as an item of a batch.
func ExtendOp(id string, lease time.Duration) Op {
	return Op{kind: opExtend, message: Message{ID: id}, lease: lease}
}

// ID returns the id of the op's message, which PrepareOp and SendOp generate if it has none.
func (op Op) ID() string { return op.message.ID }

func withID(m Message) Message {
	if m.ID == "" {
		m.ID = NewID()
	}
	return m
}

// item is a valid op in its wire form.
type item struct {
	rmqpb.BatchItem
	size int
	// canWait lets the item wait a moment for company.
	canWait bool
}

// encode validates op and writes it to it.
func (op *Op) encode(ctx context.Context, it *item) error {
	id := op.message.ID
	it.size = itemOverhead + len(id)
	var err error
	switch op.kind {
	case opPrepare:
		it.CreatePreMessage, it.size, err = encodeMessage(ctx, op.message)
		return err
	case opSend:
		it.SaveAndSendMessage, it.size, err = encodeMessage(ctx, op.message)
		return err
	case opDirect:
		it.DirectSendMessage, it.size, err = encodeMessage(ctx, op.message)
		return err
	case opCallOff:
		m := &op.message
		it.CallOffMessage = &rmqpb.CallOffRequest{MessageId: id, ConsumerQueue: m.Queue, Topic: m.Topic, PreMessageId: op.preMessageID, Producer: m.Producer}
		it.size += len(m.Queue) + len(m.Topic) + len(op.preMessageID) + len(m.Producer)
		return m.ValidateCallOff()
	case opConfirm:
		it.ConfirmAndSendMessage = &rmqpb.MessageRequest{MessageId: id}
	case opCancel:
		it.CancelMessage = &rmqpb.MessageRequest{MessageId: id}
	case opAck:
		it.DeleteMessageById = &rmqpb.MessageRequest{MessageId: id}
	case opExtend:
		it.ExtendMessage = &rmqpb.ExtendRequest{MessageId: id, Lease: spec.CeilMillis(op.lease)}
	case opFail:
		it.FailMessage = op.fail
		it.size += len(op.fail.Reason)
	}
	return spec.ValidateID(id)
}

func encodeMessage(ctx context.Context, m Message) (request *rmqpb.SendRequest, size int, err error) {
	if err := m.Validate(time.Now()); err != nil {
		return nil, 0, err
	}
	if ctx.Done() != nil {
		// The call can return while its request is being written, and the caller may then reuse its memory.
		m.Body, m.Headers = bytes.Clone(m.Body), maps.Clone(m.Headers)
	}
	m = withTrace(ctx, m)
	return wire.EncodeMessage(&m), itemOverhead + m.Size() + headerOverhead*len(m.Headers), nil
}
