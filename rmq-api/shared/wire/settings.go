package wire

import (
	"cmp"
	"math"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// EncodeQueue converts a queue's settings, secrets included, and names those that are off too. A reply needs q.Redacted().
func EncodeQueue(q spec.Queue) *rmqpb.Queue {
	out := EncodeQueuePatch("", q.Patch()).Queue
	out.Description, out.Ordered, out.Rate, out.Version = &q.Description, &q.Ordered, &q.Rate, q.Version
	out.Check.Url, out.Target.Url, out.Target.Queue = &q.Check.URL, &q.Target.URL, &q.Target.Queue
	out.Target.QueueType, out.Target.MaxPriority = (*string)(&q.Target.QueueType), new(Int32(q.Target.MaxPriority))
	return out
}

// DecodeQueue is the inverse of EncodeQueue. Nil gives the zero value.
func DecodeQueue(q *rmqpb.Queue) spec.Queue {
	q = cmp.Or(q, &rmqpb.Queue{})
	out := DecodeQueuePatch(&rmqpb.DeclareQueueRequest{Queue: q}).Over(spec.Queue{})
	out.Version = q.Version
	return out
}

// EncodeProducer converts a producer's settings, secret included. A reply needs p.Redacted().
func EncodeProducer(p spec.Producer) *rmqpb.Producer {
	out := EncodeProducerPatch("", p.Patch()).Producer
	out.Check.Url, out.Version = &p.Check.URL, p.Version
	return out
}

// DecodeProducer is the inverse of EncodeProducer. Nil gives the zero value.
func DecodeProducer(p *rmqpb.Producer) spec.Producer {
	p = cmp.Or(p, &rmqpb.Producer{})
	out := DecodeProducerPatch(&rmqpb.DeclareProducerRequest{Producer: p}).Over(spec.Producer{})
	out.Version = p.Version
	return out
}

// EncodeTopic converts a topic's settings, secret included. A reply needs t.Redacted().
func EncodeTopic(t spec.Topic) *rmqpb.Topic {
	out := EncodeTopicPatch("", t.Patch()).Topic
	out.Check.Url, out.Version, out.HiddenBindings = &t.Check.URL, t.Version, Int32(t.HiddenBindings)
	return out
}

// DecodeTopic is the inverse of EncodeTopic. Nil gives the zero value.
func DecodeTopic(t *rmqpb.Topic) spec.Topic {
	t = cmp.Or(t, &rmqpb.Topic{})
	out := DecodeTopicPatch(&rmqpb.DeclareTopicRequest{Topic: t}).Over(spec.Topic{})
	out.Version, out.HiddenBindings = t.Version, int(t.HiddenBindings)
	return out
}

// EncodeBinding converts a binding.
func EncodeBinding(b spec.Binding) *rmqpb.Binding {
	return &rmqpb.Binding{Queue: b.Queue, Key: b.Key, Headers: b.Headers, Match: string(b.Match)}
}

// DecodeBinding is the inverse of EncodeBinding. Nil gives the zero value.
func DecodeBinding(b *rmqpb.Binding) spec.Binding {
	b = cmp.Or(b, &rmqpb.Binding{})
	return spec.Binding{Queue: b.Queue, Key: b.Key, Headers: b.Headers, Match: spec.Match(b.Match)}
}

// DecodeTopicBinding converts an item of a reply.
func DecodeTopicBinding(b *rmqpb.TopicBinding) spec.TopicBinding {
	return spec.TopicBinding{Topic: b.Topic, Binding: DecodeBinding(b.Binding)}
}

// EncodeUnbind returns the request that removes the bindings which f selects.
func EncodeUnbind(token, topic string, f spec.BindingFilter) *rmqpb.UnbindRequest {
	return &rmqpb.UnbindRequest{Token: token, Topic: topic, Queue: f.Queue, Key: f.Key, Headers: f.Headers}
}

// Int32 narrows n for an i32 field. It saturates, so that a huge value is refused and does not wrap around.
func Int32(n int) int32 { return int32(max(math.MinInt32, min(n, math.MaxInt32))) }

// convert maps a list, and keeps nil apart from empty.
func convert[From, To any](list []From, one func(From) To) []To {
	if list == nil {
		return nil
	}
	return slice.Map(list, one)
}
