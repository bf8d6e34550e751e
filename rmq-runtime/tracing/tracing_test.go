package tracing

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestStepsAllocateNothingAndChangeNothingWhileTracingIsOff(t *testing.T) {
	const parent = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01"
	headers := map[string]string{"traceparent": parent}
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		span := Start(headers, Step{Operation: "deliver", Destination: "q", MessageID: "id", Attempt: 1})
		span.Event("failed")
		span.End("failed")
	}))
	assert.Equal(t, map[string]string{"traceparent": parent}, headers)
}
