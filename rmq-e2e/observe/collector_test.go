package observe_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

const attemptKey = "messaging.rmq.attempt"

// collector takes the daemons' spans by OTLP, and the test's own as an exporter.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	httpURL, grpcURL string
	// connections counts those over HTTP.
	connections atomic.Int32

	mu      sync.Mutex
	spans   map[trace.SpanID]span
	daemons map[string]bool
}

type span struct {
	trace   trace.TraceID
	parent  trace.SpanID
	name    string
	attempt int64
	events  []string
	failed  bool
}

func newCollector(t *testing.T) *collector {
	c := &collector{spans: map[trace.SpanID]span{}, daemons: map[string]bool{}}
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request collectorpb.ExportTraceServiceRequest
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // its daemon was killed
		}
		assert.Equal(t, "/v1/traces", r.URL.Path)
		assert.NotContains(t, string(body), "private body")
		assert.NoError(t, proto.Unmarshal(body, &request))
		_, _ = c.Export(r.Context(), &request)
	}))
	web.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			c.connections.Add(1)
		}
	}
	web.Start()
	t.Cleanup(web.Close)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	rpc := grpc.NewServer()
	collectorpb.RegisterTraceServiceServer(rpc, c)
	go func() { _ = rpc.Serve(listener) }()
	t.Cleanup(rpc.Stop)
	c.httpURL, c.grpcURL = web.URL, "http://"+listener.Addr().String()
	return c
}

func (c *collector) Export(_ context.Context, r *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range r.ResourceSpans {
		for _, attribute := range resource.Resource.Attributes {
			if attribute.Key == "service.name" {
				c.daemons[attribute.Value.GetStringValue()] = true
			}
		}
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				got := span{trace: trace.TraceID(s.TraceId), name: s.Name, failed: s.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR}
				copy(got.parent[:], s.ParentSpanId)
				for _, attribute := range s.Attributes {
					if attribute.Key == attemptKey {
						got.attempt = attribute.Value.GetIntValue()
					}
				}
				for _, event := range s.Events {
					got.events = append(got.events, event.Name)
				}
				c.spans[trace.SpanID(s.SpanId)] = got
			}
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (c *collector) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range spans {
		got := span{trace: s.SpanContext().TraceID(), parent: s.Parent().SpanID(), name: s.Name(), failed: s.Status().Code == codes.Error}
		for _, attribute := range s.Attributes() {
			if attribute.Key == attemptKey {
				got.attempt = attribute.Value.AsInt64()
			}
		}
		c.spans[s.SpanContext().SpanID()] = got
	}
	return nil
}

func (*collector) Shutdown(context.Context) error { return nil }

// services lists the daemons that have exported.
func (c *collector) services() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.daemons))
}

// paths describes each span of a trace by the way to it from the root, which is left out.
func (c *collector) paths(id trace.TraceID) (paths []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.spans {
		if s.trace == id && s.parent.IsValid() {
			paths = append(paths, c.path(s))
		}
	}
	return paths
}

func (c *collector) path(s span) string {
	text := s.name
	if s.attempt > 0 {
		text += fmt.Sprintf(" #%d", s.attempt)
	}
	if len(s.events) > 0 {
		text += fmt.Sprintf(" %v", s.events)
	}
	if s.failed {
		text += " (error)"
	}
	switch parent, known := c.spans[s.parent]; {
	case !known:
		return "? > " + text
	case parent.parent.IsValid():
		return c.path(parent) + " > " + text
	}
	return text
}
