package rmq

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reliable-message/rmq/rmq-api/internal/fake"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

func TestPullsShareCallsAndEachGetsItsOwnResult(t *testing.T) {
	t.Parallel()
	const consumers = 2 * maxMergedPulls
	sizes := make(chan int, consumers)
	c, _ := connect(t, &fake.Service{OnReceiveBatch: func(items []*rmqpb.ReceiveRequest) []*rmqpb.ReceiveOutcome {
		sizes <- len(items)
		return slice.Map(items, func(r *rmqpb.ReceiveRequest) *rmqpb.ReceiveOutcome {
			if r.ConsumerQueue == "0" {
				return &rmqpb.ReceiveOutcome{Error: fake.Refusal(spec.Forbidden)}
			}
			return &rmqpb.ReceiveOutcome{Messages: []*rmqpb.Delivery{{MessageId: r.ConsumerQueue}}}
		})
	}}, Config{})
	c.pulls.timeout = time.Hour // so only a full call ends the wait
	for range consumers {
		defer c.pulls.join()()
	}
	var pulling sync.WaitGroup
	for i := range consumers {
		pulling.Go(func() {
			queue := fmt.Sprint(i)
			messages, err := c.pulls.do(t.Context(), &rmqpb.ReceiveRequest{ConsumerQueue: queue})
			if i == 0 {
				assert.ErrorIs(t, err, ErrForbidden)
			} else if assert.NoError(t, err) && assert.Len(t, messages, 1) {
				assert.Equal(t, queue, messages[0].MessageId)
			}
		})
	}
	pulling.Wait()
	assert.ElementsMatch(t, []int{maxMergedPulls, maxMergedPulls}, []int{<-sizes, <-sizes})
}

func TestPullDoesNotWaitForAConsumerThatIsBusy(t *testing.T) {
	t.Parallel()
	c, _ := connect(t, newPullQueue("a").service(), Config{})
	defer c.pulls.join()()
	defer c.pulls.join()()
	messages, err := c.pulls.do(t.Context(), &rmqpb.ReceiveRequest{ConsumerQueue: "q", Limit: 1})
	assert.NoError(t, err)
	assert.Len(t, messages, 1)
}

func TestSoleConsumerWaitsForNobody(t *testing.T) {
	t.Parallel()
	c, _ := connect(t, newPullQueue("a").service(), Config{})
	c.pulls.timeout = time.Hour
	c.pulls.join()() // one that has left
	defer c.pulls.join()()
	messages, err := c.pulls.do(t.Context(), &rmqpb.ReceiveRequest{ConsumerQueue: "q", Limit: 1})
	assert.NoError(t, err)
	assert.Len(t, messages, 1)
}

func TestMessagesThatComeForAConsumerWhichHasLeftAreGivenBack(t *testing.T) {
	t.Parallel()
	asked, left, released := make(chan struct{}), make(chan struct{}), make(chan *rmqpb.FailRequest, 1)
	c, _ := connect(t, &fake.Service{
		OnReceiveBatch: func(items []*rmqpb.ReceiveRequest) []*rmqpb.ReceiveOutcome {
			close(asked)
			<-left
			return slice.Map(items, func(r *rmqpb.ReceiveRequest) *rmqpb.ReceiveOutcome {
				return &rmqpb.ReceiveOutcome{Messages: []*rmqpb.Delivery{{MessageId: r.ConsumerQueue, Delivery: 3}}}
			})
		},
		OnBatch: func(items []*rmqpb.BatchItem) ([]*rmqpb.ItemOutcome, error) {
			released <- items[0].FailMessage
			return []*rmqpb.ItemOutcome{{Receipt: &rmqpb.Receipt{}}}, nil
		},
	}, Config{})
	c.pulls.timeout = time.Hour
	defer c.pulls.join()()
	defer c.pulls.join()()
	leaving, leave := context.WithCancel(t.Context())
	go func() {
		<-asked
		leave()
	}()
	go func() {
		_, err := c.pulls.do(leaving, &rmqpb.ReceiveRequest{ConsumerQueue: "leaves"})
		assert.ErrorIs(t, err, context.Canceled)
		close(left)
	}()
	messages, err := c.pulls.do(t.Context(), &rmqpb.ReceiveRequest{ConsumerQueue: "stays"})
	assert.NoError(t, err)
	assert.Len(t, messages, 1)
	assert.Equal(t, &rmqpb.FailRequest{MessageId: "leaves", Delivery: 3, Reason: reasonShutdown, Release: true}, <-released)
}
