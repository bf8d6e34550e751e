package rmq

import (
	"context"
	"maps"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

const (
	headerTraceParent = "traceparent"
	tracerName        = "github.com/reliable-message/rmq/rmq-api"
)

// withTrace returns the valid message m with the W3C trace context of ctx among its headers, unless
// it has its own or there is no room.
func withTrace(ctx context.Context, m Message) Message {
	if !trace.SpanContextFromContext(ctx).IsValid() || m.Headers[headerTraceParent] != "" {
		return m
	}
	traced := m
	traced.Headers = make(map[string]string, len(m.Headers)+2)
	maps.Copy(traced.Headers, m.Headers)
	propagation.TraceContext{}.Inject(ctx, propagation.MapCarrier(traced.Headers))
	if traced.Validate(time.Now()) != nil {
		return m
	}
	return traced
}

// traced wraps handler in a consumer span for each message that carries trace context.
func (c *Client) traced(handler Handler) Handler {
	provider := c.cfg.TracerProvider
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	tracer := provider.Tracer(tracerName)
	return func(ctx context.Context, d *Delivery) error {
		if d.Headers[headerTraceParent] == "" {
			return handler(ctx, d)
		}
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier(d.Headers))
		ctx, span := tracer.Start(ctx, "process "+d.Queue, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
			attribute.String("messaging.system", "rmq"),
			attribute.String("messaging.operation.type", "process"),
			attribute.String("messaging.destination.name", d.Queue),
			attribute.String("messaging.message.id", d.ID),
			attribute.Int("messaging.rmq.attempt", d.Attempt),
		))
		defer span.End()
		err := handler(ctx, d)
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		return err
	}
}
