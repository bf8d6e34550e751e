// Package wire converts between the types of package spec and the generated Thrift structs.
package wire

import (
	"errors"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// EncodeMessage returns the request that sends m, without a token.
func EncodeMessage(m *spec.Message) *rmqpb.SendRequest {
	return &rmqpb.SendRequest{
		MessageId: m.ID, ConsumerQueue: m.Queue, Topic: m.Topic, RoutingKey: m.RoutingKey,
		MessageBody: m.Body, ContentType: m.ContentType, Key: m.Key, Producer: m.Producer, Headers: m.Headers,
		Delay: spec.CeilMillis(m.Delay), DeliverAt: EncodeTime(m.DeliverAt), Properties: EncodeProperties(m.Properties),
	}
}

// DecodeMessage returns the message that r sends.
func DecodeMessage(r *rmqpb.SendRequest) spec.Message {
	return spec.Message{
		ID: r.MessageId, Queue: r.ConsumerQueue, Topic: r.Topic, RoutingKey: r.RoutingKey,
		Body: r.MessageBody, ContentType: r.ContentType, Key: r.Key, Producer: r.Producer, Headers: r.Headers,
		Delay: spec.Millis(r.Delay), DeliverAt: DecodeTime(r.DeliverAt), Properties: DecodeProperties(r.Properties),
	}
}

// EncodeProperties returns nil if none is set, so that they then take no room.
func EncodeProperties(p spec.Properties) *rmqpb.Properties {
	if p == (spec.Properties{}) {
		return nil
	}
	return &rmqpb.Properties{
		Priority: Int32(p.Priority), CorrelationId: p.CorrelationID, ReplyTo: p.ReplyTo, Type: p.Type, ContentEncoding: p.ContentEncoding,
	}
}

// DecodeProperties is the inverse of EncodeProperties.
func DecodeProperties(p *rmqpb.Properties) spec.Properties {
	if p == nil {
		return spec.Properties{}
	}
	return spec.Properties{
		Priority: int(p.Priority), CorrelationID: p.CorrelationId, ReplyTo: p.ReplyTo, Type: p.Type, ContentEncoding: p.ContentEncoding,
	}
}

// EncodeTime returns Unix milliseconds, rounded up so that nothing is early. The zero time is 0.
func EncodeTime(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.Add(time.Millisecond - 1).UnixMilli()
}

// DecodeTime is the inverse of EncodeTime.
func DecodeTime(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms).UTC()
}

// EncodeError returns what a caller may see of err. Only a *spec.Error keeps its text.
func EncodeError(err error) *rmqpb.RmqError {
	if e, ok := errors.AsType[*spec.Error](err); ok {
		return &rmqpb.RmqError{Code: string(e.Code), Message: e.Message, Field: e.Field}
	}
	return &rmqpb.RmqError{Code: string(spec.Internal), Message: "internal error; the service's log has the cause"}
}

// DecodeError turns an RmqError in err's chain into a *spec.Error. It returns any other error as it is.
func DecodeError(err error) error {
	if e, ok := errors.AsType[*rmqpb.RmqError](err); ok {
		return &spec.Error{Code: spec.Code(e.Code), Message: e.Message, Field: e.Field}
	}
	return err
}
