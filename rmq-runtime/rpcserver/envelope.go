package rpcserver

import (
	"bufio"
	"encoding/binary"
	"errors"
	"math"

	"github.com/cloudwego/gopkg/protocol/thrift"
	"github.com/cloudwego/gopkg/protocol/ttheader"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	// maxFrame leaves room for the names, ids and field headers of the longest list of items.
	maxFrame = spec.MaxRequestBytes + spec.MaxItems*(2<<10)
	// maxTTHeader and maxMethodName keep an envelope within a connection's read buffer.
	maxTTHeader   = 4 << 10
	maxMethodName = 255

	// strictCall opens a call in the strict binary protocol.
	strictCall = 0x80010000 | uint32(thrift.CALL)
	word       = 4
)

var errNotThrift = errors.New("not a Thrift call in the strict binary protocol")

// envelope is what precedes a call's arguments:
//
//	[length, TTHeader] [length] strictCall, name, sequence number
type envelope struct {
	ttHeader     bool
	ttHeaderSize int
	framed       bool
	name         []byte // valid until the next read from the connection
	sequence     int32

	size   int // of the whole request, as it claims
	unread int // how much of it is still to be taken from the connection
	argsAt int
}

// readEnvelope looks at the start of a request. It consumes nothing of one that validateFraming accepts.
func readEnvelope(in *bufio.Reader) (envelope, error) {
	e := envelope{size: math.MaxInt} // with no length, a request lasts as long as its connection
	at, skipped := 0, 0
	head, err := in.Peek(2 * word)
	if err != nil {
		return e, err
	}
	if ttheader.IsTTHeader(head) {
		if head, err = in.Peek(ttheader.TTHeaderMetaSize); err != nil {
			return e, err
		}
		e.ttHeader, e.size = true, word+int(int32At(head, 0))
		e.ttHeaderSize = word * int(binary.BigEndian.Uint16(head[ttheader.TTHeaderMetaSize-2:]))
		at = ttheader.TTHeaderMetaSize + e.ttHeaderSize
		if e.ttHeaderSize > maxTTHeader { // the refusal needs the name that follows
			if skipped, err = in.Discard(at); err != nil {
				return e, err
			}
			at = 0
		}
		if head, err = in.Peek(at + 2*word); err != nil {
			return e, err
		}
	}
	if binary.BigEndian.Uint32(head[at:]) != strictCall {
		size := skipped + at + word + int(int32At(head, at))
		if binary.BigEndian.Uint32(head[at+word:]) != strictCall || (e.ttHeader && size != e.size) {
			return e, errNotThrift
		}
		e.framed, e.size = true, size
		at += word
	}
	e.unread = e.size - skipped
	return e, e.readName(in, at+word)
}

func (e *envelope) readName(in *bufio.Reader, at int) error {
	head, err := in.Peek(at + word)
	if err != nil {
		return err
	}
	length := int(int32At(head, at))
	at += word
	e.argsAt = at + length + word
	if length < 1 || length > maxMethodName || e.argsAt > e.unread {
		return errNotThrift
	}
	if head, err = in.Peek(e.argsAt); err != nil {
		return err
	}
	e.name, e.sequence = head[at:at+length], int32At(head, at+length)
	return nil
}

func (e *envelope) validateFraming() error {
	switch {
	case !e.framed && !e.ttHeader:
		return spec.Invalid.Errorf("the request is not framed; use TFramedTransport or TTHeader")
	case e.ttHeaderSize > maxTTHeader:
		return spec.TooLarge.Errorf("the TTHeader is %d bytes; the limit is %d", e.ttHeaderSize, maxTTHeader)
	}
	return nil
}

// errorReply is the method's result with its declared exception set.
func (e *envelope) errorReply(method *method, refusal error) []byte {
	message := thrift.Binary.AppendMessageBegin(nil, method.name, thrift.REPLY, e.sequence)
	return e.wrap(append(message, thrift.FastMarshal(method.failure(wire.EncodeError(refusal)))...))
}

func (e *envelope) unknownMethodReply() []byte {
	message := thrift.Binary.AppendMessageBegin(nil, string(e.name), thrift.EXCEPTION, e.sequence)
	exception := thrift.NewApplicationException(thrift.UNKNOWN_METHOD, "unknown method "+string(e.name))
	return e.wrap(append(message, thrift.FastMarshal(exception)...))
}

// wrap frames a reply as its request was framed.
func (e *envelope) wrap(message []byte) []byte {
	if e.framed {
		message = withLength(message)
	}
	if e.ttHeader {
		header := binary.BigEndian.AppendUint32(nil, ttheader.TTHeaderMagic)
		header = thrift.Binary.AppendI32(header, e.sequence)
		header = append(header, 0, 1, 0, 0, 0, 0) // one word: the binary protocol, no transforms, padding
		message = withLength(append(header, message...))
	}
	return message
}

func withLength(message []byte) []byte { return thrift.Binary.AppendBinary(nil, message) }

func int32At(data []byte, at int) int32 {
	return int32(binary.BigEndian.Uint32(data[at:]))
}
