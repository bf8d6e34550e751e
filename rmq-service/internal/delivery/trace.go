package delivery

import (
	"go.opentelemetry.io/otel/trace"

	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/tracing"
)

// traceCopy starts the span of one attempt. The copy that goes out with headers continues under it.
func traceCopy(m *dal.Message, headers map[string]string) tracing.Span {
	return tracing.Start(headers, tracing.Step{
		Operation: "deliver", Destination: m.Queue, Kind: trace.SpanKindProducer, MessageID: m.ID, Attempt: m.Attempts,
	})
}

// traceDirect starts the span of a direct message, which has no id and no attempts.
func traceDirect(destination string, headers map[string]string) tracing.Span {
	return tracing.Start(headers, tracing.Step{Operation: "deliver", Destination: destination, Kind: trace.SpanKindProducer})
}
