package rmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/reliable-message/rmq/rmq-api/internal/fake"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// pullQueue hands out its messages once each.
type pullQueue struct {
	recorder
	queueMu sync.Mutex
	waiting []*rmqpb.Delivery
	pulled  int
}

func newPullQueue(ids ...string) *pullQueue {
	q := &pullQueue{}
	for _, id := range ids {
		q.waiting = append(q.waiting, &rmqpb.Delivery{MessageId: id, ConsumerQueue: "q", Attempt: 1, Delivery: 1})
	}
	return q
}

func numbered(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprint(i)
	}
	return ids
}

func (q *pullQueue) service() *fake.Service {
	return &fake.Service{OnBatch: q.batch, OnReceive: q.receive, OnGetQueue: targeting(TargetPull)}
}

func targeting(kind spec.TargetKind) func() (*rmqpb.Queue, error) {
	return func() (*rmqpb.Queue, error) {
		return &rmqpb.Queue{Target: &rmqpb.Target{Kind: string(kind)}, AckTimeout: new(spec.DefaultAckTimeout.Milliseconds())}, nil
	}
}

func (q *pullQueue) receive(limit int) []*rmqpb.Delivery {
	time.Sleep(time.Millisecond) // an empty queue must not make the test spin
	q.queueMu.Lock()
	defer q.queueMu.Unlock()
	reply := q.waiting[:min(limit, len(q.waiting))]
	q.waiting, q.pulled = q.waiting[len(reply):], q.pulled+len(reply)
	return reply
}

func (q *pullQueue) pulledCount() int {
	q.queueMu.Lock()
	defer q.queueMu.Unlock()
	return q.pulled
}

// reports returns the answers, without the calls about leases.
func (q *pullQueue) reports() []*rmqpb.BatchItem {
	return slices.DeleteFunc(q.items(), func(item *rmqpb.BatchItem) bool { return item.ExtendMessage != nil })
}

func (q *pullQueue) awaitReports(t *testing.T, n int) {
	t.Helper()
	require.Eventually(t, func() bool { return len(q.reports()) >= n }, timeout, time.Millisecond)
}

// consume runs a consumer, and returns a function that stops it and gives its result.
func consume(t *testing.T, c *Client, cfg ConsumerConfig, handler Handler) (stop func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error, 1)
	cfg.Queue = "q"
	go func() { result <- c.Consume(ctx, cfg, handler) }()
	stop = sync.OnceValue(func() error { cancel(); return <-result })
	t.Cleanup(func() { _ = stop() })
	return stop
}

func succeed(context.Context, *Delivery) error { return nil }

func TestEveryOutcomeIsReported(t *testing.T) {
	t.Parallel()
	q := newPullQueue("ok", "error", "panic", "permanent", "later")
	c, _ := connect(t, q.service(), Config{})
	stop := consume(t, c, ConsumerConfig{}, func(_ context.Context, d *Delivery) error {
		switch d.ID {
		case "error":
			return errors.New("no\x00luck")
		case "panic":
			panic("boom")
		case "permanent":
			return fmt.Errorf("wrapped: %w", Permanent(errors.New("never")))
		case "later":
			return RetryAfter(errors.New("busy"), time.Minute)
		}
		return nil
	})
	q.awaitReports(t, 5)
	require.NoError(t, stop())
	assert.ElementsMatch(t, []*rmqpb.BatchItem{
		{DeleteMessageById: &rmqpb.MessageRequest{MessageId: "ok"}},
		{FailMessage: &rmqpb.FailRequest{MessageId: "error", Delivery: 1, Reason: "no?luck"}},
		{FailMessage: &rmqpb.FailRequest{MessageId: "panic", Delivery: 1, Reason: "panic: boom"}},
		{FailMessage: &rmqpb.FailRequest{MessageId: "permanent", Delivery: 1, Reason: "wrapped: never", Permanent: true}},
		{FailMessage: &rmqpb.FailRequest{MessageId: "later", Delivery: 1, Reason: "busy", RetryAfter: 60_000}},
	}, q.reports())
}

func TestConcurrencyIsBoundedAndReached(t *testing.T) {
	t.Parallel()
	q := newPullQueue(numbered(100)...)
	c, _ := connect(t, q.service(), Config{})
	var running atomic.Int32
	full := make(chan struct{})
	reached := sync.OnceFunc(func() { close(full) })
	consume(t, c, ConsumerConfig{Concurrency: 4}, func(context.Context, *Delivery) error {
		defer running.Add(-1)
		now := running.Add(1)
		assert.LessOrEqual(t, now, int32(4))
		if now == 4 {
			reached()
		}
		<-full
		time.Sleep(time.Millisecond)
		return nil
	})
	q.awaitReports(t, 100)
}

func TestReportsWaitOutAnOutageWithoutTyingUpHandlers(t *testing.T) {
	t.Parallel()
	q := newPullQueue(numbered(30)...)
	var up atomic.Bool
	var accepted, handled atomic.Int32
	q.answer = func(item *rmqpb.BatchItem) *rmqpb.RmqError {
		if !up.Load() {
			return fake.Refusal(spec.Unavailable)
		}
		if item.DeleteMessageById != nil {
			accepted.Add(1)
		}
		return nil
	}
	c, _ := connect(t, q.service(), Config{RetryFor: -1})
	consume(t, c, ConsumerConfig{Concurrency: 1, Prefetch: 8}, func(context.Context, *Delivery) error { handled.Add(1); return nil })
	q.awaitReports(t, 12) // more than can be held, so some have been tried again
	assert.Greater(t, handled.Load(), int32(1))
	assert.LessOrEqual(t, q.pulledCount(), 8)

	up.Store(true)
	require.Eventually(t, func() bool { return accepted.Load() == 30 }, timeout, time.Millisecond)
	assert.EqualValues(t, 30, handled.Load())
}

func TestShutdownFinishesWhatRunsAndHandsBackTheRest(t *testing.T) {
	t.Parallel()
	q := newPullQueue(numbered(1000)...)
	c, _ := connect(t, q.service(), Config{})
	ctx, cancel := context.WithCancel(t.Context())
	var started atomic.Int32
	require.NoError(t, c.Consume(ctx, ConsumerConfig{Queue: "q", Concurrency: 2}, func(work context.Context, _ *Delivery) error {
		if started.Add(1) > 100 {
			cancel()
			assert.Eventually(t, func() bool { return len(q.reports()) >= q.pulledCount()-2 }, timeout, time.Millisecond)
		}
		return work.Err()
	}))
	require.Len(t, q.reports(), q.pulledCount())
	acknowledged := slices.DeleteFunc(q.reports(), func(item *rmqpb.BatchItem) bool { return item.FailMessage != nil && item.FailMessage.Release })
	assert.Len(t, acknowledged, int(started.Load()))
	assert.Less(t, len(acknowledged), q.pulledCount())
}

func TestAHandlerThatOutlastsTheDrainIsCancelledAndNotBlamed(t *testing.T) {
	t.Parallel()
	q := newPullQueue("slow")
	c, _ := connect(t, q.service(), Config{})
	ctx, cancel := context.WithCancel(t.Context())
	err := c.Consume(ctx, ConsumerConfig{Queue: "q", DrainTimeout: 50 * time.Millisecond}, func(ctx context.Context, _ *Delivery) error {
		cancel()
		<-ctx.Done()
		return ctx.Err()
	})
	require.ErrorIs(t, err, ErrDrainTimeout)
	require.Len(t, q.reports(), 1)
	assert.True(t, q.reports()[0].FailMessage.Release)
}

func TestAHandlerThatIgnoresItsTimeoutLosesItsPlaceAndItsLateSuccessCounts(t *testing.T) {
	t.Parallel()
	q := newPullQueue("hangs", "next")
	c, _ := connect(t, q.service(), Config{})
	release := make(chan struct{})
	consume(t, c, ConsumerConfig{Concurrency: 1, HandlerTimeout: 10 * time.Millisecond}, func(ctx context.Context, d *Delivery) error {
		if d.ID == "hangs" {
			<-release
			assert.ErrorIs(t, context.Cause(ctx), ErrHandlerTimeout)
		}
		return nil
	})
	q.awaitReports(t, 2)
	close(release)
	q.awaitReports(t, 3)
	assert.ElementsMatch(t, []*rmqpb.BatchItem{
		{FailMessage: &rmqpb.FailRequest{MessageId: "hangs", Delivery: 1, Reason: "the handler timed out after 10ms: it has not returned"}},
		{DeleteMessageById: &rmqpb.MessageRequest{MessageId: "next"}},
		{DeleteMessageById: &rmqpb.MessageRequest{MessageId: "hangs"}},
	}, q.reports())
}

func TestAfterADiscardCopiesAreAskedAboutAndNoneStartsUnanswered(t *testing.T) {
	t.Parallel()
	q := newPullQueue("discarded", "purged", "wanted", "current")
	q.waiting[3].DiscardCount = 1
	var asked atomic.Int32
	q.answer = func(item *rmqpb.BatchItem) *rmqpb.RmqError {
		switch {
		case item.ExtendMessage == nil:
		case asked.Add(1) == 1:
			return fake.Refusal(spec.Unavailable)
		case idOf(item) == "discarded":
			return fake.Refusal(spec.Conflict)
		case idOf(item) == "purged":
			return fake.Refusal(spec.NotFound)
		}
		return nil
	}
	service := q.service()
	service.Discards.Store(1)
	c, _ := connect(t, service, Config{})
	stop := consume(t, c, ConsumerConfig{Concurrency: 1}, succeed)
	q.awaitReports(t, 2)
	require.NoError(t, stop())
	assert.ElementsMatch(t, []*rmqpb.BatchItem{
		{DeleteMessageById: &rmqpb.MessageRequest{MessageId: "wanted"}}, {DeleteMessageById: &rmqpb.MessageRequest{MessageId: "current"}},
	}, q.reports())
}

func TestWhatIsHeldFollowsHandlerTimeAndBodySize(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		handler     time.Duration
		size, limit int
	}{{time.Millisecond, 256, 256}, {2 * time.Second, 256, 24}, {time.Hour, 256, 16}, {time.Millisecond, 2 << 20, 24}} {
		b := newBuffer(ConsumerConfig{Concurrency: 16, Prefetch: 256})
		limit, _ := b.demand()
		require.Equal(t, 16, limit, "before any handler has returned")
		b.running++
		b.freePlace(test.handler, 1)
		b.size.add(int64(test.size))
		limit, _ = b.demand()
		assert.Equal(t, test.limit, limit, test)
	}
}

func TestAConsumerLooksForMessagesToHandBackOnlyWhileNoHandlerIsFree(t *testing.T) {
	t.Parallel()
	b := newBuffer(ConsumerConfig{Concurrency: 2, Prefetch: 256})
	b.running = 1
	b.startMore()
	require.Empty(t, b.busy, "with a free handler")
	b.running = 2
	b.startMore()
	for range 2 {
		require.Len(t, b.busy, 1, "with none")
		require.True(t, b.awaitBusy(t.Context()))
		b.shed()
	}
	<-b.busy
	b.freePlace(time.Second, 1)
	b.shed()
	assert.Empty(t, b.busy, "after a handler has returned")
}

func TestAConsumerWaitsForTheServiceAndItsQueue(t *testing.T) {
	t.Parallel()
	q := newPullQueue("a")
	service := q.service()
	var asked atomic.Int32
	service.OnGetQueue = func() (*rmqpb.Queue, error) {
		switch asked.Add(1) {
		case 1:
			return nil, fake.Refusal(spec.Unavailable)
		case 2:
			return nil, fake.Refusal(spec.NotFound)
		}
		return targeting(TargetPull)()
	}
	c, _ := connect(t, service, Config{})
	consume(t, c, ConsumerConfig{}, succeed)
	q.awaitReports(t, 1)
}

func TestAConsumerReturnsWhatWaitingCannotCure(t *testing.T) {
	t.Parallel()
	for want, getQueue := range map[string]func() (*rmqpb.Queue, error){
		"UNAUTHENTICATED":   func() (*rmqpb.Queue, error) { return nil, fake.Refusal(spec.Unauthenticated) },
		"takes no consumer": targeting(TargetWebhook),
		"amqp is required":  targeting(TargetRabbitMQ),
	} {
		c, _ := connect(t, &fake.Service{OnGetQueue: getQueue}, Config{})
		assert.ErrorContains(t, c.Consume(t.Context(), ConsumerConfig{Queue: "q"}, succeed), want)
	}
	c, _ := connect(t, newPullQueue("a").service(), Config{})
	assert.ErrorContains(t, c.Consume(t.Context(), ConsumerConfig{Queue: "q", Concurrency: -1}, succeed), "concurrency")
	assert.ErrorIs(t, c.Consume(t.Context(), ConsumerConfig{Queue: "q"}, func(context.Context, *Delivery) error { return c.Close() }), ErrClosed)
}

// spanLog is a tracer provider that tells of the spans that it starts.
type spanLog struct {
	noop.TracerProvider
	started chan string
}

type loggingTracer struct {
	noop.Tracer
	started chan string
}

func (l spanLog) Tracer(string, ...trace.TracerOption) trace.Tracer {
	return loggingTracer{started: l.started}
}

func (l loggingTracer) Start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	config := trace.NewSpanStartConfig(opts...)
	l.started <- fmt.Sprint(name, " ", config.SpanKind(), " ", trace.SpanContextFromContext(ctx).TraceID())
	return l.Tracer.Start(ctx, name, opts...)
}

func TestTraceContextTravelsFromProducerToHandler(t *testing.T) {
	t.Parallel()
	parent := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: trace.FlagsSampled})
	ctx := trace.ContextWithSpanContext(context.WithoutCancel(t.Context()), parent)
	producer, r := record(t, Config{}, nil)
	m := message("traced")
	m.Headers = map[string]string{"mine": "1"}
	_, err := producer.Send(ctx, m)
	require.NoError(t, err)
	assert.Len(t, m.Headers, 1, "the caller's map is not changed")
	for _, name := range numbered(spec.MaxHeaders - 1) {
		m.Headers[name] = ""
	}
	_, err = producer.Send(ctx, m)
	require.NoError(t, err)
	assert.NotContains(t, r.items()[1].SaveAndSendMessage.Headers, headerTraceParent, "tracing never breaks a limit")

	q := newPullQueue("traced", "plain")
	q.waiting[0].Headers = r.items()[0].SaveAndSendMessage.Headers
	spans := spanLog{started: make(chan string, 2)}
	c, _ := connect(t, q.service(), Config{TracerProvider: spans})
	consume(t, c, ConsumerConfig{}, func(ctx context.Context, d *Delivery) error {
		assert.Equal(t, d.ID == "traced", trace.SpanContextFromContext(ctx).TraceID() == parent.TraceID())
		return nil
	})
	q.awaitReports(t, 2)
	require.Len(t, spans.started, 1)
	assert.Equal(t, "process q consumer "+parent.TraceID().String(), <-spans.started)
}
