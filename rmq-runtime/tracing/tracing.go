// Package tracing adds the daemons' spans to the trace that a message carries in its W3C headers.
// The context is stored with the message, so one trace outlasts resends, restarts and replicas.
//
// Tracing is process-wide, as logs are. While it is off, Start costs one atomic load.
package tracing

import (
	"context"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

var tracer atomic.Pointer[trace.Tracer]

// Use sends spans to a provider, for a program that embeds a daemon and sets up its own. Nil turns tracing off.
func Use(provider trace.TracerProvider) {
	if provider == nil {
		tracer.Store(nil)
		return
	}
	tracer.Store(new(provider.Tracer("github.com/reliable-message/rmq/rmq-runtime/tracing")))
}

// On reports whether spans are made, so that a caller can skip the work of finding a message's headers.
func On() bool { return tracer.Load() != nil }

// Step is something that is done with a message. Its span is named Operation and Destination.
type Step struct {
	Operation, Destination string
	Kind                   trace.SpanKind
	MessageID              string
	// Attempt is left out if it is 0.
	Attempt int32
}

// Span is a step under way. The zero value does nothing.
type Span struct{ span trace.Span }

// Start begins a step of a message that has trace context. It changes that context in headers,
// so that whoever receives them continues under this step.
func Start(headers map[string]string, step Step) Span {
	t := tracer.Load()
	if t == nil {
		return Span{}
	}
	ctx := extract(headers)
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return Span{}
	}
	ctx, span := (*t).Start(ctx, step.Operation+" "+step.Destination, trace.WithSpanKind(step.Kind))
	if !span.IsRecording() {
		return Span{}
	}
	span.SetAttributes(
		attribute.String("messaging.system", "rmq"),
		attribute.String("messaging.operation.name", step.Operation),
		attribute.String("messaging.destination.name", step.Destination),
		attribute.String("messaging.message.id", step.MessageID),
	)
	if step.Attempt > 0 {
		span.SetAttributes(attribute.Int("messaging.rmq.attempt", int(step.Attempt)))
	}
	propagation.TraceContext{}.Inject(ctx, propagation.MapCarrier(headers))
	return Span{span}
}

// Event notes something on the span.
func (s Span) Event(name string) {
	if s.span != nil {
		s.span.AddEvent(name)
	}
}

// End ends the step, as an error unless failure is empty.
func (s Span) End(failure string) {
	if s.span == nil {
		return
	}
	if failure != "" {
		s.span.SetStatus(codes.Error, failure)
	}
	s.span.End()
}

// ID returns the id of the trace in a message's headers, or "". It works with tracing off too.
func ID(headers map[string]string) string {
	if span := trace.SpanContextFromContext(extract(headers)); span.IsValid() {
		return span.TraceID().String()
	}
	return ""
}

func extract(headers map[string]string) context.Context {
	return propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier(headers))
}
