package rmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/reliable-message/rmq/rmq-api/internal/fake"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// batchTrial consumes numbered messages until three or more share a batch, and then shuts the consumer down.
type batchTrial struct {
	pullQueue
	client   Config
	consumer ConsumerConfig
	discards int64
	// change, if set, may change each message, and watch sees each batch.
	change func(n int, m *rmqpb.Delivery)
	watch  func(batch []*Delivery)
	// shutDown ends the consumer's context.
	shutDown func()
}

// run gives that batch to handler. It returns the first report on each of its messages, and the consumer's result.
func (b *batchTrial) run(t *testing.T, handler BatchHandler) (outcomes []string, err error) {
	var chosen atomic.Pointer[[]string]
	var made atomic.Int64
	service := b.service()
	service.Discards.Store(b.discards)
	service.OnReceive = func(limit int) (messages []*rmqpb.Delivery) {
		time.Sleep(time.Millisecond) // an empty queue must not make the test spin
		for len(messages) < min(limit, 8) && chosen.Load() == nil {
			n := int(made.Add(1))
			m := &rmqpb.Delivery{MessageId: strconv.Itoa(n), ConsumerQueue: "q", Attempt: 1, Delivery: 1}
			if messages = append(messages, m); b.change != nil {
				b.change(n, m)
			}
		}
		return messages
	}
	c, _ := connect(t, service, b.client)
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	b.consumer.Queue, b.consumer.Concurrency, b.shutDown = "q", 1, cancel
	err = c.ConsumeBatches(ctx, b.consumer, func(ctx context.Context, batch []*Delivery) []error {
		if b.watch != nil {
			b.watch(batch)
		}
		if len(batch) < 3 || !chosen.CompareAndSwap(nil, new(slice.Map(batch, func(d *Delivery) string { return d.ID }))) {
			return nil
		}
		defer cancel()
		return handler(ctx, batch)
	})
	require.NotNil(t, chosen.Load(), "no three messages shared a batch")
	reports := b.reports()
	return slice.Map(*chosen.Load(), func(id string) string {
		at := slices.IndexFunc(reports, func(item *rmqpb.BatchItem) bool {
			return item.DeleteMessageById != nil && item.DeleteMessageById.MessageId == id || item.FailMessage != nil && item.FailMessage.MessageId == id
		})
		require.NotEqual(t, -1, at, "no report on %s", id)
		switch fail := reports[at].FailMessage; {
		case fail == nil:
			return "done"
		case fail.Release:
			return "released"
		default:
			return fmt.Sprint(fail.Reason, " ", fail.Permanent)
		}
	}), err
}

// requireAll demands that the consumer stops cleanly, and that all messages of the batch have one outcome.
func (b *batchTrial) requireAll(t *testing.T, want string, handler BatchHandler) {
	t.Helper()
	outcomes, err := b.run(t, handler)
	require.NoError(t, err)
	require.Equal(t, []string{want}, slices.Compact(outcomes))
}

func succeedAll(context.Context, []*Delivery) []error { return nil }

func TestEachMessageOfABatchHasItsOwnOutcome(t *testing.T) {
	t.Parallel()
	outcomes, err := new(batchTrial).run(t, func(_ context.Context, batch []*Delivery) []error {
		results := make([]error, len(batch))
		results[1], results[2] = errors.New("later"), Permanent(errors.New("never"))
		return results
	})
	require.NoError(t, err)
	require.Equal(t, []string{"done", "later false", "never true"}, outcomes[:3])
}

func TestABatchThatGivesNoUsableResultsCostsNoAttempt(t *testing.T) {
	t.Parallel()
	for name, handler := range map[string]BatchHandler{
		"panic":    func(context.Context, []*Delivery) []error { panic("boom") },
		"too few":  func(context.Context, []*Delivery) []error { return []error{nil} },
		"too many": func(_ context.Context, batch []*Delivery) []error { return make([]error, len(batch)+1) },
		"reordered": func(_ context.Context, batch []*Delivery) []error {
			slices.Reverse(batch)
			return make([]error, len(batch))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			new(batchTrial).requireAll(t, "released", handler)
		})
	}
}

func TestShutdownLetsABatchFinish(t *testing.T) {
	t.Parallel()
	b := &batchTrial{}
	b.requireAll(t, "done", func(ctx context.Context, batch []*Delivery) []error {
		b.shutDown()
		return slices.Repeat([]error{ctx.Err()}, len(batch))
	})
}

func TestABatchThatOutlastsTheDrainIsNotBlamed(t *testing.T) {
	t.Parallel()
	b := &batchTrial{consumer: ConsumerConfig{DrainTimeout: time.Millisecond}}
	outcomes, err := b.run(t, func(ctx context.Context, batch []*Delivery) []error {
		b.shutDown()
		<-ctx.Done()
		return slices.Repeat([]error{ctx.Err()}, len(batch))
	})
	require.ErrorIs(t, err, ErrDrainTimeout)
	require.Equal(t, []string{"released"}, slices.Compact(outcomes))
}

func TestABatchIsBoundedByCountAndByBytes(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ batchSize, body int }{{3, 1}, {DefaultBatchSize, batchBytes / 3}} {
		b := &batchTrial{
			consumer: ConsumerConfig{BatchSize: c.batchSize},
			change:   func(_ int, m *rmqpb.Delivery) { m.MessageBody = make([]byte, c.body) },
			watch:    func(batch []*Delivery) { assert.LessOrEqual(t, len(batch), 3) },
		}
		b.requireAll(t, "done", succeedAll)
	}
}

func TestAMessageThatHasBeenOutBeforeJoinsNoBatch(t *testing.T) {
	t.Parallel()
	b := &batchTrial{
		change: func(n int, m *rmqpb.Delivery) {
			if n < 40 && n%3 == 0 { // so no three share a batch before all of these have run
				m.Delivery = 2
			}
		},
		watch: func(batch []*Delivery) {
			assert.False(t, len(batch) > 1 && slices.ContainsFunc(batch, func(d *Delivery) bool { return d.Number > 1 }))
		},
	}
	b.requireAll(t, "done", succeedAll)
}

func TestADiscardedMessageIsLeftOutOfItsBatch(t *testing.T) {
	t.Parallel()
	isDiscarded := func(id string) bool { return id[len(id)-1]%2 == 0 }
	b := &batchTrial{discards: 1, watch: func(batch []*Delivery) {
		assert.False(t, slices.ContainsFunc(batch, func(d *Delivery) bool { return isDiscarded(d.ID) }))
	}}
	b.answer = func(item *rmqpb.BatchItem) *rmqpb.RmqError {
		if item.ExtendMessage != nil && isDiscarded(idOf(item)) {
			return fake.Refusal(spec.Conflict)
		}
		return nil
	}
	b.requireAll(t, "done", succeedAll)
}

func TestBadBatchSettingsAreRefused(t *testing.T) {
	t.Parallel()
	c, _ := connect(t, newPullQueue().service(), Config{})
	for _, size := range []int{-1, spec.MaxItems + 1} {
		assert.ErrorContains(t, c.ConsumeBatches(t.Context(), ConsumerConfig{Queue: "q", BatchSize: size}, succeedAll), "batch_size must be between")
	}
	assert.ErrorContains(t, c.ConsumeBatches(t.Context(), ConsumerConfig{Queue: "q"}, nil), "handler is required")
	assert.ErrorContains(t, c.Consume(t.Context(), ConsumerConfig{Queue: "q", BatchSize: 2}, succeed), "needs ConsumeBatches")
}

// linkTracer puts a span's links into its context.
type linkTracer struct{ noop.Tracer }

type linkProvider struct{ noop.TracerProvider }

func (linkProvider) Tracer(string, ...trace.TracerOption) trace.Tracer { return linkTracer{} }

func (l linkTracer) Start(ctx context.Context, name string, opts ...trace.SpanStartOption) (context.Context, trace.Span) {
	config := trace.NewSpanStartConfig(opts...)
	return l.Tracer.Start(context.WithValue(ctx, linkTracer{}, config.Links()), name, opts...)
}

func TestABatchsSpanLinksToEachMessagesTrace(t *testing.T) {
	t.Parallel()
	b := &batchTrial{client: Config{TracerProvider: linkProvider{}}, change: func(n int, m *rmqpb.Delivery) {
		m.Headers = map[string]string{headerTraceParent: fmt.Sprintf("00-%032x-%016x-01", n, n)}
	}}
	b.requireAll(t, "done", func(ctx context.Context, batch []*Delivery) []error {
		links, _ := ctx.Value(linkTracer{}).([]trace.Link)
		assert.Equal(t, slice.Map(batch, func(d *Delivery) string { return d.Headers[headerTraceParent][3:35] }),
			slice.Map(links, func(l trace.Link) string { return l.SpanContext.TraceID().String() }))
		assert.False(t, trace.SpanContextFromContext(ctx).IsValid(), "it is the child of none")
		return nil
	})
}
