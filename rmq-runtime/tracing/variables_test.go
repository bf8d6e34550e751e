package tracing

import (
	"bytes"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVariablesAreReadAsTheSpecificationSays(t *testing.T) {
	const warns, silent = true, false
	for _, c := range []struct {
		variable, value, want string
		warns, off            bool
	}{
		{"OTEL_SDK_DISABLED", " TRUE ", "true", silent, true},
		{"OTEL_SDK_DISABLED", "1", "", warns, false},
		{"OTEL_TRACES_EXPORTER", "NONE", "none", silent, true},
		{"OTEL_TRACES_EXPORTER", "none,", "none", silent, true},
		{"OTEL_TRACES_EXPORTER", " Otlp ,, ", "otlp", silent, false},
		{"OTEL_TRACES_EXPORTER", "otlp,console", "otlp", warns, false},
		{"OTEL_TRACES_EXPORTER", "zipkin", "", warns, false},
		{"OTEL_TRACES_EXPORTER", " ", "", silent, false},
		{"OTEL_RESOURCE_ATTRIBUTES", "a=1, b=x%20y,", "a=1,b=x%20y", silent, false},
		{"OTEL_RESOURCE_ATTRIBUTES", "a=1,hunter2", "", warns, false},
		{"OTEL_RESOURCE_ATTRIBUTES", "a=100%", "", warns, false},
		{"OTEL_TRACES_SAMPLER", "xray", "", warns, false},
		{"OTEL_TRACES_SAMPLER_ARG", "1.5", "", warns, false},
		{"OTEL_TRACES_SAMPLER_ARG", "NaN", "", warns, false},
		{"OTEL_TRACES_SAMPLER_ARG", "0.25", "0.25", silent, false},
		{"OTEL_BSP_SCHEDULE_DELAY", "-1", "", warns, false},
		{"OTEL_BSP_SCHEDULE_DELAY", " 50 ", "50", silent, false},
		{"OTEL_BSP_SCHEDULE_DELAY", "0", "1", silent, false},
		{"OTEL_BSP_MAX_QUEUE_SIZE", "0", "", warns, false},
		{"OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "many", "", warns, false},
		{otlp + "TIMEOUT", "10s", "", warns, false},
		{otlp + "PROTOCOL", "HTTP/JSON", "http/json", silent, false},
		{otlp + "TRACES_PROTOCOL", "udp", "", warns, false},
		{otlp + "COMPRESSION", "zstd", "", warns, false},
		{otlp + "HEADERS", "key=hunter2==,", "key=hunter2==", silent, false},
		{otlp + "HEADERS", "a=1,Bearer hunter2", "a=1", warns, false},
		{otlp + "CERTIFICATE", "ca.pem", "", warns, false},
		{otlp + "ENDPOINT", "hunter2:4318", "", warns, true},
		{otlp + "TRACES_ENDPOINT", "ftp://hunter2", "", warns, false},
	} {
		t.Run(c.variable+"="+c.value, func(t *testing.T) {
			t.Setenv(otlp+"ENDPOINT", "http://collector.invalid") // no span is made, so nothing is dialled
			t.Setenv("OTEL_TRACES_SAMPLER", "traceidratio")
			t.Setenv(c.variable, c.value)
			var log bytes.Buffer
			stop, err := Export(t.Context(), "test", slog.New(slog.NewTextHandler(&log, nil)))
			require.NoError(t, err)
			assert.Equal(t, !c.off, On())
			stop()
			assert.Equal(t, c.want, os.Getenv(c.variable))
			if c.warns {
				assert.Regexp(t, "level=WARN .*variable="+c.variable+" ", log.String())
				assert.Equal(t, 1, strings.Count(log.String(), "\n"), log.String())
			} else {
				assert.Empty(t, log.String())
			}
			assert.NotContains(t, log.String(), "hunter2")
		})
	}
}

func TestPlainGRPCEndpointIgnoresACertificate(t *testing.T) {
	t.Setenv(otlp+"PROTOCOL", "grpc")
	t.Setenv(otlp+"ENDPOINT", "http://collector.invalid:4317")
	t.Setenv(otlp+"CERTIFICATE", "ca.pem")
	tidyVariables(slog.New(slog.DiscardHandler))
	assert.Empty(t, os.Getenv(otlp+"CERTIFICATE"))
}
