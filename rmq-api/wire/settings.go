package wire

import (
	"cmp"
	"math"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// EncodeQueue converts a queue's settings, secrets included. A reply needs q.Redacted().
func EncodeQueue(q spec.Queue) *rmqpb.Queue {
	t := q.Target
	return &rmqpb.Queue{
		Name: q.Name, Description: q.Description, Check: encodeCheck(q.Check),
		Resend: convert(q.Resend, spec.Duration.Milliseconds), AckTimeout: q.AckTimeout.Milliseconds(),
		Target: &rmqpb.Target{
			Kind: string(t.Kind), Exchange: t.Exchange, Queue: t.Queue,
			Url: t.URL, Secret: t.Secret, RemoveSecret: t.RemoveSecret, HasSecret: t.HasSecret,
		},
		DoneOn: string(q.DoneOn), Ordered: q.Ordered, Paused: q.Paused, Rate: q.Rate, Retention: q.Retention.Milliseconds(),
		Version: q.Version(),
	}
}

// DecodeQueue is the inverse of EncodeQueue. Nil gives the zero value.
func DecodeQueue(q *rmqpb.Queue) spec.Queue {
	q = cmp.Or(q, &rmqpb.Queue{})
	t := cmp.Or(q.Target, &rmqpb.Target{})
	return spec.Queue{
		Name: q.Name, Description: q.Description, Check: decodeCheck(q.Check),
		Resend: convert(q.Resend, decodeDuration), AckTimeout: decodeDuration(q.AckTimeout),
		Target: spec.Target{
			Kind: spec.TargetKind(t.Kind), Exchange: t.Exchange, Queue: t.Queue,
			Endpoint: spec.Endpoint{URL: t.Url, Secret: t.Secret, RemoveSecret: t.RemoveSecret, HasSecret: t.HasSecret},
		},
		DoneOn: spec.DoneOn(q.DoneOn), Ordered: q.Ordered, Paused: q.Paused, Rate: q.Rate, Retention: decodeDuration(q.Retention),
	}
}

// EncodeProducer converts a producer's settings, secret included. A reply needs p.Redacted().
func EncodeProducer(p spec.Producer) *rmqpb.Producer {
	return &rmqpb.Producer{Name: p.Name, Check: encodeCheck(p.Check), Version: p.Version()}
}

// DecodeProducer is the inverse of EncodeProducer. Nil gives the zero value.
func DecodeProducer(p *rmqpb.Producer) spec.Producer {
	p = cmp.Or(p, &rmqpb.Producer{})
	return spec.Producer{Name: p.Name, Check: decodeCheck(p.Check)}
}

// EncodeTopic converts a topic's settings, secret included. A reply needs t.Redacted().
func EncodeTopic(t spec.Topic) *rmqpb.Topic {
	return &rmqpb.Topic{
		Name: t.Name, Type: string(t.Type), Check: encodeCheck(t.Check), Version: t.Version(),
		Bindings: convert(t.Bindings, func(b spec.Binding) *rmqpb.Binding {
			return &rmqpb.Binding{Queue: b.Queue, Key: b.Key, Headers: b.Headers, Match: string(b.Match)}
		}),
	}
}

// DecodeTopic is the inverse of EncodeTopic. Nil gives the zero value.
func DecodeTopic(t *rmqpb.Topic) spec.Topic {
	t = cmp.Or(t, &rmqpb.Topic{})
	return spec.Topic{
		Name: t.Name, Type: spec.TopicType(t.Type), Check: decodeCheck(t.Check),
		Bindings: convert(t.Bindings, func(b *rmqpb.Binding) spec.Binding {
			return spec.Binding{Queue: b.Queue, Key: b.Key, Headers: b.Headers, Match: spec.Match(b.Match)}
		}),
	}
}

// Int32 narrows n for an i32 field. It saturates, so that a huge value is refused and does not wrap around.
func Int32(n int) int32 { return int32(max(math.MinInt32, min(n, math.MaxInt32))) }

func encodeCheck(c spec.Check) *rmqpb.Check {
	return &rmqpb.Check{
		Url: c.URL, Secret: c.Secret, RemoveSecret: c.RemoveSecret, HasSecret: c.HasSecret,
		After: c.After.Milliseconds(), Timeout: c.Timeout.Milliseconds(), MaxAttempts: Int32(c.MaxAttempts),
	}
}

func decodeCheck(c *rmqpb.Check) spec.Check {
	c = cmp.Or(c, &rmqpb.Check{})
	return spec.Check{
		Endpoint: spec.Endpoint{URL: c.Url, Secret: c.Secret, RemoveSecret: c.RemoveSecret, HasSecret: c.HasSecret},
		After:    decodeDuration(c.After), Timeout: decodeDuration(c.Timeout), MaxAttempts: int(c.MaxAttempts),
	}
}

func decodeDuration(ms int64) spec.Duration { return spec.Duration(spec.Millis(ms)) }

// convert maps a list, and keeps nil apart from empty.
func convert[From, To any](list []From, one func(From) To) []To {
	if list == nil {
		return nil
	}
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = one(item)
	}
	return out
}
