package rmq

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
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

// traced wraps handler in a consumer span, if a message carries trace context. The span of one message is the child of
// that context, and the span of several has a link to each.
func (c *Client) traced(handler BatchHandler) BatchHandler {
	provider := c.cfg.TracerProvider
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	tracer := provider.Tracer(tracerName)
	return func(ctx context.Context, batch []*Delivery) []error {
		if !slices.ContainsFunc(batch, func(d *Delivery) bool { return d.Headers[headerTraceParent] != "" }) {
			return handler(ctx, batch)
		}
		d := batch[0]
		options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
			attribute.String("messaging.system", "rmq"),
			attribute.String("messaging.operation.type", "process"),
			attribute.String("messaging.destination.name", d.Queue),
		)}
		if len(batch) == 1 {
			ctx = traceOf(ctx, d)
			options = append(options, trace.WithAttributes(attribute.String("messaging.message.id", d.ID), attribute.Int("messaging.rmq.attempt", d.Attempt)))
		} else {
			links := slice.Map(batch, func(d *Delivery) trace.Link {
				return trace.LinkFromContext(traceOf(ctx, d), attribute.String("messaging.message.id", d.ID))
			})
			options = append(options, trace.WithLinks(links...), trace.WithAttributes(attribute.Int("messaging.batch.message_count", len(batch))))
		}
		ctx, span := tracer.Start(ctx, "process "+d.Queue, options...)
		defer span.End()
		results := handler(ctx, batch)
		if err := cmp.Or(results...); err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		return results
	}
}

func traceOf(ctx context.Context, d *Delivery) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier(d.Headers))
}
