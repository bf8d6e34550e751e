package rmq

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cloudwego/kitex/client/callopt"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

const (
	// pullWait is also the longest that an idle consumer of a pull queue takes to stop.
	pullWait = time.Second
	// maxMergedPulls bounds a call, because a message for one queue makes all of its pulls start again.
	maxMergedPulls = 32
	// pullLinger is how long a pull waits for those of the client's other consumers.
	pullLinger = time.Millisecond
)

// pullMerger lets the consumers of a client's pull queues share their calls. With many queues, each has only a
// message or so at a time, and a call for each would cost more than all else. A sole consumer never waits here.
type pullMerger struct {
	client *Client
	// timeout is pullLinger.
	timeout time.Duration

	mu        sync.Mutex
	consumers int
	waiting   []*pullCall
	// linger is set while pulls are waiting.
	linger *time.Timer
}

type pullCall struct {
	ctx     context.Context
	request *rmqpb.ReceiveRequest

	done     chan struct{}
	messages []*rmqpb.Delivery
	err      error
}

// join announces a consumer, which makes one pull at a time until it leaves.
func (m *pullMerger) join() (leave func()) {
	m.count(1)
	return func() { m.count(-1) }
}

func (m *pullMerger) count(more int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.consumers += more
}

// do makes one attempt at a pull. It may return with no message before pullWait is over.
func (m *pullMerger) do(ctx context.Context, request *rmqpb.ReceiveRequest) ([]*rmqpb.Delivery, error) {
	c := &pullCall{ctx: ctx, request: request, done: make(chan struct{})}
	if calls := m.add(c); calls != nil {
		m.start(calls)
	}
	select {
	case <-c.done:
		return c.messages, c.err
	case <-ctx.Done():
		m.client.spawn(func() { m.giveBack(c) })
		return nil, m.client.callError(ctx, ctx.Err())
	}
}

// giveBack releases what a shared call brings for a consumer that has left. If that fails, the leases run out.
func (m *pullMerger) giveBack(c *pullCall) {
	if <-c.done; len(c.messages) > 0 {
		m.client.exchange(m.client.life, slice.Map(c.messages, func(d *rmqpb.Delivery) *rmqpb.BatchItem {
			return new(releaseItem(d.MessageId, d.Delivery, reasonShutdown).BatchItem)
		}))
	}
}

// add returns the pulls to send now, if there is no reason to wait for more.
func (m *pullMerger) add(c *pullCall) []*pullCall {
	m.mu.Lock()
	defer m.mu.Unlock()
	// It also waits for consumers whose calls are under way. Otherwise calls that are apart would never come together.
	if m.waiting = append(m.waiting, c); len(m.waiting) >= min(m.consumers, maxMergedPulls) {
		return m.take()
	}
	if m.linger == nil {
		m.linger = time.AfterFunc(m.timeout, func() {
			m.mu.Lock()
			calls := m.take()
			m.mu.Unlock()
			m.start(calls)
		})
	}
	return nil
}

// take returns the pulls that wait. The caller holds mu.
func (m *pullMerger) take() (calls []*pullCall) {
	if m.linger != nil {
		m.linger.Stop()
	}
	calls, m.waiting, m.linger = m.waiting, nil, nil
	return calls
}

func (m *pullMerger) start(calls []*pullCall) {
	m.client.spawn(func() {
		m.send(slices.DeleteFunc(slices.Clone(calls), func(c *pullCall) bool {
			c.err = m.client.callError(c.ctx, c.ctx.Err())
			return c.err != nil
		}))
		for _, c := range calls {
			close(c.done)
		}
	})
}

// send makes one call, and fills in the result of each pull.
func (m *pullMerger) send(calls []*pullCall) {
	client := m.client
	switch len(calls) {
	case 0:
		return
	case 1:
		calls[0].messages, calls[0].err = client.receiveOnce(calls[0].ctx, calls[0].request, pullWait)
		return
	}
	reply, err := client.stub.ReceiveBatch(client.life, &rmqpb.ReceiveBatchRequest{
		Token: client.cfg.Token, Wait: pullWait.Milliseconds(), Items: slice.Map(calls, func(c *pullCall) *rmqpb.ReceiveRequest { return c.request }),
	}, callopt.WithRPCTimeout(client.cfg.Timeout+pullWait))
	if err = client.callError(client.life, err); err == nil && (reply == nil || len(reply.Results) != len(calls)) {
		err = errMalformedReply()
	}
	for i, c := range calls {
		switch {
		case err != nil:
			c.err = err
		case reply.Results[i].Error != nil:
			c.err = client.callError(client.life, reply.Results[i].Error)
		default:
			c.messages = reply.Results[i].Messages
		}
	}
}
