package observe_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

// app is a traced program that produces and consumes.
type app struct {
	tracer    trace.Tracer
	collector *collector
}

// begin starts a trace. Its paths are those of all spans from the root, such as "deliver q #1 > process q #1".
func (a *app) begin(t *testing.T) (ctx context.Context, awaitPaths func(want ...string)) {
	ctx, span := a.tracer.Start(t.Context(), "checkout")
	span.End()
	return ctx, func(want ...string) {
		t.Helper()
		eventually(t, func(c *assert.CollectT) {
			assert.ElementsMatch(c, want, a.collector.paths(span.SpanContext().TraceID()))
		})
	}
}

// serve is an HTTP server that continues the trace of each request.
func (a *app) serve(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, span := a.tracer.Start(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header)), "handle")
		defer span.End()
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOneTraceFollowsAMessageThroughEveryProcess(t *testing.T) {
	t.Parallel()
	spans := newCollector(t)
	system := harness.Start(t, harness.Config{
		Services: 1, Schedulers: 1, Broker: harness.UsualBroker, Race: true,
		Env: []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + spans.httpURL, "OTEL_BSP_SCHEDULE_DELAY=50"},
	})
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans))
	traced := func(config *rmq.Config) { config.TracerProvider = provider }
	a := &app{tracer: provider.Tracer("app"), collector: spans}
	body, atOnce := []byte("private body"), []rmq.Duration{0, 0}

	t.Run("barrier, broker and a resend", func(t *testing.T) {
		t.Parallel()
		f := system.Fixture(t, traced)
		q := f.Declare(rmq.Queue{Resend: atOnce})
		f.Consume(q, func(_ context.Context, d *rmq.Delivery) error {
			if d.Attempt == 1 {
				return errors.New("not yet")
			}
			return nil
		})
		barrier, err := rmq.NewBarrier(t.Context(), f.Client, rmq.BarrierConfig{
			DB: daltest.Connect(t, daltest.URL(t, daltest.SQLite)), Dialect: rmq.SQLite, PurgeEvery: -1,
			Producer: "shop", CheckURL: "http://127.0.0.1:1/", Secret: "a secret of the shop's own", CheckAfter: time.Hour,
		})
		require.NoError(t, err)
		ctx, awaitPaths := a.begin(t)
		require.NoError(t, barrier.Transact(ctx, func(tx *rmq.Tx) error {
			_, err := tx.Send(ctx, rmq.Message{Queue: q, Body: body})
			return err
		}))
		awaitPaths(
			"prepared "+q, "ready "+q, "deliver "+q+" #1", "deliver "+q+" #1 > process "+q+" #1 (error)",
			"ready "+q+" [failed] (error)", "deliver "+q+" #2", "deliver "+q+" #2 > process "+q+" #2", "done "+q,
		)
	})

	t.Run("outbox and pull", func(t *testing.T) {
		t.Parallel()
		f := system.Fixture(t, traced)
		f.Declare(rmq.Queue{Name: "pulled", Target: harness.PullTarget})
		f.Consume("pulled", nil)
		url := daltest.URL(t, daltest.SQLite)
		outbox, err := rmq.NewOutbox(t.Context(), f.Client, rmq.OutboxConfig{DB: daltest.Connect(t, url), Dialect: rmq.SQLite})
		require.NoError(t, err)
		ctx, awaitPaths := a.begin(t)
		require.NoError(t, outbox.Transact(ctx, func(tx *rmq.Tx) error {
			_, err := tx.Send(ctx, rmq.Message{Queue: "pulled", Body: body})
			return err
		}))
		relay := harness.NewProcess(t, harness.Binary(t, "rmq"), "relay",
			"--outbox", url, "--token", system.Token, "--service", system.Addrs()[0], "--ops-addr", servertest.FreeAddr(t))
		relay.Launch()
		awaitPaths("ready pulled", "deliver pulled #1", "deliver pulled #1 > process pulled #1", "done pulled")
	})

	t.Run("acknowledgement timeout", func(t *testing.T) {
		t.Parallel()
		f := system.Fixture(t, traced)
		f.Declare(rmq.Queue{Name: "silent", Target: harness.PullTarget, Resend: []rmq.Duration{0}, AckTimeout: rmq.Duration(time.Millisecond)})
		ctx, awaitPaths := a.begin(t)
		_, err := f.Client.Send(ctx, rmq.Message{Queue: "silent", Body: body})
		require.NoError(t, err)
		f.Pull("silent", 2)
		awaitPaths("ready silent", "deliver silent #1", "ready silent [silence] (error)", "deliver silent #2", "dead silent [silence dead] (error)")
	})

	t.Run("check-back and webhook", func(t *testing.T) {
		t.Parallel()
		f := system.Fixture(t, traced)
		var posts atomic.Int32
		f.Declare(rmq.Queue{
			Name: "hook", Resend: atOnce,
			Check: rmq.Check{After: rmq.Duration(time.Millisecond), Timeout: rmq.Duration(time.Minute), Endpoint: rmq.Endpoint{
				URL: a.serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"code":0,"data":1}`) }),
			}},
			Target: rmq.Target{Endpoint: rmq.Endpoint{URL: a.serve(t, func(w http.ResponseWriter, _ *http.Request) {
				if posts.Add(1) == 1 {
					w.WriteHeader(http.StatusInternalServerError)
				}
			})}},
		})
		ctx, awaitPaths := a.begin(t)
		_, err := f.Client.Prepare(ctx, rmq.Message{Queue: "hook", Body: body})
		require.NoError(t, err)
		awaitPaths(
			"prepared hook", "check queue/hook #1 [check_yes]", "check queue/hook #1 [check_yes] > handle", "ready hook [check_yes]",
			"deliver hook #1 (error)", "deliver hook #1 (error) > handle", "ready hook [refused] (error)",
			"deliver hook #2", "deliver hook #2 > handle", "done hook",
		)
		assert.Equal(t, []string{"rmq-schedule", "rmq-service"}, spans.services())
	})

	t.Run("topic and direct", func(t *testing.T) {
		t.Parallel()
		f := system.Fixture(t, traced)
		q := f.Declare(rmq.Queue{})
		f.AwaitBrokerQueue(q)
		f.DeclareTopic(harness.Fanout("news", q))
		f.Consume(q, nil)
		ctx, awaitPaths := a.begin(t)
		_, err := f.Client.Send(ctx, rmq.Message{Topic: "news", Body: body})
		require.NoError(t, err)
		awaitPaths("routed news", "deliver "+q+" #1", "deliver "+q+" #1 > process "+q+" #1")

		ctx, awaitPaths = a.begin(t)
		require.NoError(t, f.Client.SendDirect(ctx, rmq.Message{Queue: q, Body: body}))
		awaitPaths("deliver "+q, "deliver "+q+" > process "+q+" #1")
	})
}

const (
	traceID     = "0af7651916cd43dd8448eb211c80319c"
	traceParent = "00-" + traceID + "-00f067aa0ba902b7-01"
)

// passThrough takes a message with the given context through a service, which it then stops. It returns the copy's context.
func passThrough(t *testing.T, parent string, env ...string) string {
	t.Helper()
	f := harness.Own(t, harness.Config{Database: daltest.SQLite, Services: 1, Env: env})
	f.Send(rmq.Message{Queue: f.Declare(rmq.Queue{Name: "q"}), Headers: map[string]string{"traceparent": parent}})
	d := f.Pull("q", 1)[0]
	f.Services[0].Stop()
	for line := range strings.Lines(f.Logs()) {
		assert.Regexp(t, `^\{.*\}\n$`, line)
	}
	return d.Headers["traceparent"]
}

func TestStandardVariablesDecideWhatIsExported(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ parent, env string }{
		"no endpoint":        {traceParent, "OTEL_EXPORTER_OTLP_ENDPOINT="},
		"disabled":           {traceParent, "OTEL_SDK_DISABLED=true"},
		"no exporter":        {traceParent, "OTEL_TRACES_EXPORTER=NONE"},
		"sampler":            {traceParent, "OTEL_TRACES_SAMPLER=always_off"},
		"unsampled producer": {strings.TrimSuffix(traceParent, "1") + "0", "OTEL_SERVICE_NAME=any"},
		"malformed context":  {"00-nonsense", "OTEL_SERVICE_NAME=any"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spans := newCollector(t)
			assert.Equal(t, c.parent, passThrough(t, c.parent, "OTEL_EXPORTER_OTLP_ENDPOINT="+spans.httpURL, c.env))
			assert.Zero(t, spans.connections.Load())
		})
	}
	t.Run("grpc, sent at shutdown", func(t *testing.T) {
		t.Parallel()
		spans := newCollector(t)
		got := passThrough(t, traceParent, "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+spans.grpcURL, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
			"OTEL_SERVICE_NAME=payments-rmq", "OTEL_BSP_SCHEDULE_DELAY=3600000")
		assert.Contains(t, got, traceID)
		assert.NotEqual(t, traceParent, got)
		assert.Equal(t, []string{"payments-rmq"}, spans.services())
	})
	t.Run("a collector that is down stops nothing", func(t *testing.T) {
		t.Parallel()
		assert.Contains(t, passThrough(t, traceParent, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+servertest.FreeAddr(t)), traceID)
	})
}

func TestUntidyTracingVariablesStopNothing(t *testing.T) {
	t.Parallel()
	for name, endpoint := range map[string]func(*collector) []string{
		"http": func(c *collector) []string {
			return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + c.httpURL, "OTEL_EXPORTER_OTLP_PROTOCOL=udp", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=nowhere"}
		},
		"grpc": func(c *collector) []string {
			return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + strings.TrimPrefix(c.grpcURL, "http://"), "OTEL_EXPORTER_OTLP_PROTOCOL=GRPC", "OTEL_EXPORTER_OTLP_INSECURE=True"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spans := newCollector(t)
			passThrough(t, traceParent, append(endpoint(spans), "OTEL_TRACES_EXPORTER=OTLP, console,", "OTEL_RESOURCE_ATTRIBUTES=service.name=shop,")...)
			assert.Equal(t, []string{"shop"}, spans.services())
		})
	}
}
