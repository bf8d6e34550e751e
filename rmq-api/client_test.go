package rmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/pkg/endpoint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/internal/fake"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const timeout = 30 * time.Second

func TestMain(m *testing.M) { fake.VerifyNoLeaks(m) }

// recorder is a service that remembers its batches. It accepts each item unless answer refuses it.
type recorder struct {
	answer func(item *rmqpb.BatchItem) *rmqpb.RmqError

	mu      sync.Mutex
	batches [][]*rmqpb.BatchItem
}

func (r *recorder) batch(items []*rmqpb.BatchItem) ([]*rmqpb.ItemOutcome, error) {
	r.mu.Lock()
	r.batches = append(r.batches, items)
	r.mu.Unlock()
	results := make([]*rmqpb.ItemOutcome, len(items))
	for i, item := range items {
		results[i] = &rmqpb.ItemOutcome{}
		if r.answer != nil {
			results[i].Error = r.answer(item)
		}
		if results[i].Error == nil {
			results[i].Receipt = &rmqpb.Receipt{MessageId: idOf(item), State: string(Ready)}
		}
	}
	return results, nil
}

func (r *recorder) seen() [][]*rmqpb.BatchItem {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.batches)
}

func (r *recorder) items() []*rmqpb.BatchItem { return slices.Concat(r.seen()...) }

func idOf(item *rmqpb.BatchItem) string {
	if send := cmp.Or(item.CreatePreMessage, item.SaveAndSendMessage, item.DirectSendMessage); send != nil {
		return send.MessageId
	}
	if item.ExtendMessage != nil {
		return item.ExtendMessage.MessageId
	}
	if item.FailMessage != nil {
		return item.FailMessage.MessageId
	}
	return cmp.Or(item.ConfirmAndSendMessage, item.CancelMessage, item.DeleteMessageById).MessageId
}

func connect(t *testing.T, service *fake.Service, cfg Config) (*Client, *fake.Server) {
	t.Helper()
	server := fake.Serve(t, service, nil)
	cfg.Addrs, cfg.Token, cfg.Timeout = []string{server.HostPort()}, "token", time.Hour
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	c, err := New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c, server
}

func record(t *testing.T, cfg Config, answer func(*rmqpb.BatchItem) *rmqpb.RmqError) (*Client, *recorder) {
	t.Helper()
	r := &recorder{answer: answer}
	c, _ := connect(t, &fake.Service{OnBatch: r.batch}, cfg)
	return c, r
}

// hangOn makes the service sit on the items that match until the test ends.
func hangOn(t *testing.T, match func(*rmqpb.BatchItem) bool) (answer func(*rmqpb.BatchItem) *rmqpb.RmqError, arrived chan struct{}) {
	arrived = make(chan struct{}, 100)
	return func(item *rmqpb.BatchItem) *rmqpb.RmqError {
		if match(item) {
			arrived <- struct{}{}
			<-t.Context().Done()
		}
		return nil
	}, arrived
}

func message(id string) Message { return Message{ID: id, Queue: "q", Body: []byte("hello")} }

// holdMerger makes calls wait as they do behind a request in flight. release sends them once n are waiting.
func holdMerger(t *testing.T, m *merger) (release func(n int)) {
	m.running = true
	return func(n int) {
		require.Eventually(t, func() bool { m.mu.Lock(); defer m.mu.Unlock(); return len(m.waiting) == n }, timeout, time.Millisecond)
		m.run()
	}
}

func TestCallsThatArriveDuringARequestShareTheNextAndKeepTheirOwnResults(t *testing.T) {
	t.Parallel()
	c, r := record(t, Config{}, func(item *rmqpb.BatchItem) *rmqpb.RmqError {
		if idOf(item) == "7" {
			return fake.Refusal(spec.Conflict)
		}
		return nil
	})
	const calls = maxMergedItems + 20
	release := holdMerger(t, c.stored)
	var callers sync.WaitGroup
	for i := range calls {
		callers.Go(func() {
			id := fmt.Sprint(i)
			receipt, err := c.Send(t.Context(), message(id))
			if i == 7 {
				assert.ErrorIs(t, err, ErrConflict)
				return
			}
			assert.NoError(t, err)
			assert.Equal(t, Receipt{ID: id, State: Ready}, receipt)
		})
	}
	release(calls)
	callers.Wait()
	batches := r.seen()
	require.Len(t, batches, 2)
	assert.ElementsMatch(t, []int{maxMergedItems, 20}, []int{len(batches[0]), len(batches[1])})
}

func TestAMergedBatchIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	c, r := record(t, Config{}, nil)
	release := holdMerger(t, c.stored)
	var callers sync.WaitGroup
	for range 25 {
		callers.Go(func() {
			_, err := c.Send(t.Context(), Message{Queue: "q", Body: make([]byte, 100<<10)})
			assert.NoError(t, err)
		})
	}
	release(25)
	callers.Wait()
	assert.Len(t, r.seen(), 3)
}

func TestAStuckCallHoldsUpNoLaterOne(t *testing.T) {
	t.Parallel()
	stuck := message("stuck")
	for name, call := range map[string]func(*Client){
		"ordinary": func(c *Client) { _, _ = c.Send(t.Context(), stuck) },
		"huge": func(c *Client) {
			_, _ = c.Send(t.Context(), Message{ID: "stuck", Queue: "q", Body: make([]byte, 1<<20)})
		},
		"direct": func(c *Client) { _ = c.SendDirect(t.Context(), stuck) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			answer, arrived := hangOn(t, func(item *rmqpb.BatchItem) bool { return idOf(item) == "stuck" })
			c, _ := record(t, Config{}, answer)
			go call(c)
			<-arrived
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			_, err := c.Send(ctx, message("next"))
			assert.NoError(t, err)
		})
	}
}

func TestACallerWhoseContextEndsReturnsWithItsID(t *testing.T) {
	t.Parallel()
	answer, arrived := hangOn(t, func(*rmqpb.BatchItem) bool { return true })
	c, r := record(t, Config{}, answer)
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-arrived; cancel() }()
	receipt, err := c.Send(ctx, message(""))
	require.ErrorIs(t, err, context.Canceled)
	assert.Len(t, receipt.ID, 32)
	assert.Equal(t, receipt.ID, idOf(r.items()[0]))
}

func TestACallAbandonedWhileWaitingIsNeverSent(t *testing.T) {
	t.Parallel()
	c, r := record(t, Config{}, nil)
	release := holdMerger(t, c.stored)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		assert.Eventually(t, func() bool { c.stored.mu.Lock(); defer c.stored.mu.Unlock(); return len(c.stored.waiting) == 1 }, timeout, time.Millisecond)
		cancel()
	}()
	_, err := c.Send(ctx, message("abandoned"))
	require.ErrorIs(t, err, context.Canceled)
	release(1)
	assert.Empty(t, r.items())
}

func TestACallerMayReuseItsMemoryOnceTheCallReturns(t *testing.T) {
	t.Parallel()
	m := Message{Queue: "q", Body: []byte("hello"), Headers: map[string]string{"a": "1"}}
	request, _, err := encodeMessage(t.Context(), m)
	require.NoError(t, err)
	m.Body[0], m.Headers["a"] = 'j', "2"
	assert.Equal(t, "hello", string(request.MessageBody))
	assert.Equal(t, "1", request.Headers["a"])
}

func TestARetryNamesTheSameID(t *testing.T) {
	t.Parallel()
	var server *fake.Server
	var attempts atomic.Int32
	ready := make(chan struct{})
	r := &recorder{answer: func(*rmqpb.BatchItem) *rmqpb.RmqError {
		<-ready
		switch attempts.Add(1) {
		case 1:
			server.Cut()
		case 2:
			return fake.Refusal(spec.Unavailable)
		}
		return nil
	}}
	c, server := connect(t, &fake.Service{OnBatch: r.batch}, Config{})
	close(ready)
	receipt, err := c.Prepare(t.Context(), message(""))
	require.NoError(t, err)
	require.Len(t, r.items(), 3)
	for _, item := range r.items() {
		assert.Equal(t, receipt.ID, item.CreatePreMessage.MessageId)
	}
}

func TestRetriesEndWithUnavailableAndTheID(t *testing.T) {
	t.Parallel()
	c, _ := record(t, Config{RetryFor: 200 * time.Millisecond}, func(*rmqpb.BatchItem) *rmqpb.RmqError { return fake.Refusal(spec.Unavailable) })
	receipt, err := c.Send(t.Context(), message(""))
	require.ErrorIs(t, err, ErrUnavailable)
	assert.NotEmpty(t, receipt.ID)
}

func TestADirectSendIsRepeatedOnlyIfItNeverLeft(t *testing.T) {
	t.Parallel()
	c, r := record(t, Config{}, func(*rmqpb.BatchItem) *rmqpb.RmqError { return fake.Refusal(spec.Unavailable) })
	require.ErrorIs(t, c.SendDirect(t.Context(), message("")), ErrUnavailable)
	_, err := c.Batch(t.Context(), SendDirectOp(message("")))
	require.ErrorIs(t, err, ErrUnavailable)
	assert.Len(t, r.items(), 2)

	var attempts atomic.Int32
	ctx, cancel := context.WithCancel(t.Context())
	c, server := connect(t, &fake.Service{}, Config{KitexOptions: []client.Option{client.WithInstanceMW(func(next endpoint.Endpoint) endpoint.Endpoint {
		return func(ctx context.Context, request, response any) error {
			if attempts.Add(1) == 2 {
				cancel()
			}
			return next(ctx, request, response)
		}
	})}})
	server.Kill()
	assert.ErrorIs(t, c.SendDirect(ctx, message("")), context.Canceled)
}

func TestBadInputIsRefusedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	c, r := record(t, Config{}, nil)
	fieldOf := func(_ Receipt, err error) string {
		e, ok := errors.AsType[*Error](err)
		require.True(t, ok, "%v", err)
		return e.Field
	}
	assert.Equal(t, "body", fieldOf(c.Send(t.Context(), Message{Queue: "q"})))
	assert.Equal(t, "body", fieldOf(c.Prepare(t.Context(), Message{Queue: "q", Body: make([]byte, spec.MaxBody+1)})))
	assert.Equal(t, "queue", fieldOf(c.Send(t.Context(), Message{Body: []byte("x")})))
	assert.Equal(t, "id", fieldOf(c.Confirm(t.Context(), "")))
	assert.Equal(t, "id", fieldOf(c.Ack(t.Context(), strings.Repeat("x", spec.MaxID+1))))
	_, err := c.Batch(t.Context(), Op{})
	require.ErrorIs(t, err, ErrInvalid)
	assert.Empty(t, r.items())
}

func TestNewNamesABadSettingAndNoPassword(t *testing.T) {
	t.Parallel()
	_, err := New(Config{})
	require.ErrorContains(t, err, "token is required")
	_, err = New(Config{Token: "t", AMQP: []string{"amqp://user:hunter2@host:port/"}})
	require.ErrorIs(t, err, ErrInvalid)
	assert.NotContains(t, err.Error(), "hunter2")
}

func TestABatchGivesEachOpItsResultAndSplitsAtTheLimits(t *testing.T) {
	t.Parallel()
	c, r := record(t, Config{}, func(item *rmqpb.BatchItem) *rmqpb.RmqError {
		if idOf(item) == "refused" {
			return fake.Refusal(spec.NotFound)
		}
		return nil
	})
	ops := []Op{SendOp(Message{}), ConfirmOp("refused")}
	for range spec.MaxItems {
		ops = append(ops, PrepareOp(message("")))
	}
	for range 4 {
		ops = append(ops, SendOp(Message{Queue: "q", Body: make([]byte, spec.MaxBody)}))
	}
	results, err := c.Batch(t.Context(), ops...)
	require.ErrorIs(t, err, ErrInvalid)
	require.ErrorIs(t, results[1].Err, ErrNotFound)
	for i, result := range results[2:] {
		require.Equal(t, Result{Receipt: Receipt{ID: ops[i+2].ID(), State: Ready}}, result)
	}
	var sizes []int
	for _, batch := range r.seen() {
		sizes = append(sizes, len(batch))
	}
	assert.Equal(t, []int{spec.MaxItems, 4, 1}, sizes)
}

func TestABatchRetriesAConfirmTogetherWithItsPreSend(t *testing.T) {
	t.Parallel()
	var preSends atomic.Int32
	c, r := record(t, Config{}, func(item *rmqpb.BatchItem) *rmqpb.RmqError {
		switch {
		case item.CreatePreMessage != nil && preSends.Add(1) == 1:
			return fake.Refusal(spec.Unavailable)
		case item.ConfirmAndSendMessage != nil && preSends.Load() == 1:
			return fake.Refusal(spec.NotFound)
		}
		return nil
	})
	_, err := c.Batch(t.Context(), PrepareOp(message("a")), SendOp(message("b")), ConfirmOp("a"))
	require.NoError(t, err)
	assert.Len(t, r.seen()[1], 2)
}

func TestAReplyOfTheWrongLengthIsAnError(t *testing.T) {
	t.Parallel()
	c, _ := connect(t, &fake.Service{OnBatch: func([]*rmqpb.BatchItem) ([]*rmqpb.ItemOutcome, error) { return nil, nil }}, Config{})
	_, err := c.Send(t.Context(), message(""))
	assert.ErrorIs(t, err, ErrInternal)
}

func TestCloseEndsCallsAndRefusesLaterOnes(t *testing.T) {
	t.Parallel()
	answer, arrived := hangOn(t, func(*rmqpb.BatchItem) bool { return true })
	c, _ := record(t, Config{}, answer)
	go func() { <-arrived; assert.NoError(t, c.Close()) }()
	_, err := c.Send(t.Context(), message(""))
	require.ErrorIs(t, err, ErrClosed)
	_, err = c.Send(t.Context(), message(""))
	require.ErrorIs(t, err, ErrClosed)
	_, err = c.GetQueue(t.Context(), "q")
	assert.ErrorIs(t, err, ErrClosed)
}

func TestFirstCallOfAClosedClientFailsAtOnce(t *testing.T) {
	t.Parallel()
	c, _ := connect(t, &fake.Service{}, Config{})
	require.NoError(t, c.Close())
	_, err := c.Send(t.Context(), message(""))
	require.ErrorIs(t, err, ErrClosed)
}

func TestABrokersPasswordIsNeverTakenForItsHost(t *testing.T) {
	t.Parallel()
	for _, password := range []string{"P@ssw0rd", "12/ssw0rd", "12?ssw0rd", "12#ssw0rd", "%ssw0rd"} {
		c, err := New(Config{Token: "token", AMQP: []string{"amqp://app:" + password + "@broker/"}})
		if err != nil {
			assert.NotContains(t, err.Error(), "ssw0rd")
			continue
		}
		uri, err := amqp.ParseURI(c.brokerNodes[0].URL)
		require.NoError(t, err)
		assert.Equal(t, "broker "+password, uri.Host+" "+uri.Password)
		require.NoError(t, c.Close())
	}
}

func TestReportsWaitForCompanyButNotForEver(t *testing.T) {
	t.Parallel()
	report := func(c *Client, id string) {
		it := item{canWait: true}
		assert.NoError(t, new(AckOp(id)).encode(t.Context(), &it))
		assert.NoError(t, c.stored.do(t.Context(), it).err)
	}
	for name, test := range map[string]struct{ reports, sends int }{"a call takes them along": {3, 1}, "a full batch goes": {maxMergedItems, 0}} {
		c, r := record(t, Config{}, nil)
		c.stored.sentAt = time.Now().Add(time.Hour) // so the gap outlasts the test
		var reporters sync.WaitGroup
		for i := range test.reports {
			reporters.Go(func() { report(c, fmt.Sprint(i)) })
		}
		for range test.sends {
			require.Eventually(t, func() bool {
				c.stored.mu.Lock()
				defer c.stored.mu.Unlock()
				return len(c.stored.waiting) == test.reports
			}, timeout, time.Millisecond)
			_, err := c.Send(t.Context(), message("urgent"))
			require.NoError(t, err)
		}
		reporters.Wait()
		require.Len(t, r.seen(), 1, name)
		assert.Len(t, r.items(), test.reports+test.sends, name)
	}

	c, r := record(t, Config{}, nil)
	began := time.Now()
	report(c, "first")
	report(c, "second")
	assert.Len(t, r.seen(), 2)
	assert.GreaterOrEqual(t, time.Since(began), reportGap)
}

func TestAPullThatEndsBeforeItIsSentDoesNotHoldUpClose(t *testing.T) {
	t.Parallel()
	c, _ := record(t, Config{}, nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	call := &pullCall{ctx: ctx, done: make(chan struct{})}
	(&pullMerger{client: c}).start([]*pullCall{call})
	select {
	case <-call.done:
		require.ErrorIs(t, call.err, context.Canceled)
	case <-time.After(timeout):
		t.Fatal("the pull never ends, so whoever gives its messages back waits for ever")
	}
}
