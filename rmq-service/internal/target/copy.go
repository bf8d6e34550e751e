package target

import (
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/tracing"
)

// Copy is one attempt to deliver a message. A Sender must not change it.
type Copy struct {
	Queue *spec.Queue
	// Message has this attempt's trace context among its headers.
	Message spec.Message
	// OriginID is the producer's id, if the message came through a topic.
	OriginID string
	// Run is 0 unless an operator has redelivered the message to have its effect again.
	Run int64
	// Direct is set if the message is not stored. Its ID is then a random one, and the three numbers are 0.
	Direct                          bool
	Attempt, Delivery, DiscardCount int64
	// Timeout is that of the target's traits when the copy was leased. The queue's settings may have changed since.
	Timeout time.Duration
	// Done must be called exactly once, and well within 10 s plus Timeout, when the
	// copy's lease ends. It does not wait, and may be called before Send returns.
	Done func(Outcome)
}

// Outcome is how an attempt ended.
type Outcome struct {
	Kind OutcomeKind
	// Reason is the cause of a failure, as operators will read it.
	Reason string
	// RetryAfter can lengthen the wait after a refusal.
	RetryAfter time.Duration
}

// OutcomeKind decides what becomes of the message.
type OutcomeKind int

// The kinds of outcome.
const (
	// Unreachable costs no attempt: the target is down or gave no answer. The copy may still arrive.
	Unreachable OutcomeKind = iota
	// Refused costs an attempt: the target said no to this very message.
	Refused
	// Confirmed means that the target holds the copy for a consumer. The queue's done_on says what follows.
	Confirmed
	// Acknowledged means that the message has been handled, and is done.
	Acknowledged
)

func (k OutcomeKind) String() string {
	return [...]string{"unreachable", "refused", "confirmed", "acknowledged"}[k]
}

// Content returns a stored message as it goes out. Its headers are the caller's to change.
func Content(m *dal.Message) spec.Message {
	headers, properties := m.HeadersAndProperties()
	return spec.Message{
		ID: m.ID, Queue: m.Queue, Topic: m.Topic, RoutingKey: m.RoutingKey, Key: m.Key, Producer: m.Producer,
		ContentType: m.ContentType, Headers: headers, Properties: properties, Body: m.Body,
	}
}

// Trace starts the span of one attempt. The copy that goes out with headers continues under it.
func Trace(m *dal.Message, headers map[string]string) tracing.Span {
	return tracing.Start(headers, tracing.Step{
		Operation: "deliver", Destination: m.Queue, Kind: trace.SpanKindProducer, MessageID: m.ID, Attempt: m.Attempts,
	})
}
