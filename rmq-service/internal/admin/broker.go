package admin

import (
	"context"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-service/internal/rabbit"
)

const (
	// A depth is asked for again after depthFresh, and is no longer shown after depthUsable.
	depthFresh  = 2 * time.Second
	depthUsable = 30 * time.Second
	// depthWait is how long a page waits for the broker. A later answer serves the next page.
	depthWait    = 100 * time.Millisecond
	depthTimeout = 5 * time.Second
)

// brokerView remembers what the broker said about queues, so that a slow broker never makes a slow page.
type brokerView struct {
	// publisher is nil when the service has no broker.
	publisher *rabbit.Publisher
	ctx       context.Context
	cancel    context.CancelFunc
	asking    sync.WaitGroup

	mu     sync.Mutex
	queues map[string]*queueDepth
}

type queueDepth struct {
	depth  rabbit.Depth
	toldAt time.Time
	// answered is open while a question is out.
	answered chan struct{}
}

func newBrokerView(publisher *rabbit.Publisher) *brokerView {
	ctx, cancel := context.WithCancel(context.Background())
	return &brokerView{publisher: publisher, ctx: ctx, cancel: cancel, queues: map[string]*queueDepth{}}
}

func (b *brokerView) close() {
	b.mu.Lock()
	b.cancel()
	b.mu.Unlock()
	b.asking.Wait()
}

func (b *brokerView) state() string {
	switch {
	case b.publisher == nil:
		return admin.BrokerNone
	case b.publisher.Ready():
		return admin.BrokerUp
	}
	return admin.BrokerDown
}

// ask starts to look queues up. The function that it returns gives those that the broker has, as far as it has told.
func (b *brokerView) ask(names []string) func() map[string]rabbit.Depth {
	patience := time.After(depthWait)
	pending := b.refresh(names)
	return func() map[string]rabbit.Depth {
	waiting:
		for _, answered := range pending {
			select {
			case <-answered:
			case <-patience:
				break waiting
			}
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		depths := map[string]rabbit.Depth{}
		for _, name := range names {
			if q := b.queues[name]; q != nil && time.Since(q.toldAt) < depthUsable && !q.depth.Missing {
				depths[name] = q.depth
			}
		}
		return depths
	}
}

func (b *brokerView) refresh(names []string) (pending []chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for name, q := range b.queues {
		if q.answered == nil && time.Since(q.toldAt) >= depthUsable {
			delete(b.queues, name)
		}
	}
	if b.publisher == nil || b.ctx.Err() != nil {
		return nil
	}
	for _, name := range names {
		q := b.queues[name]
		if q == nil {
			q = &queueDepth{}
			b.queues[name] = q
		}
		if q.answered == nil && time.Since(q.toldAt) >= depthFresh {
			q.answered = make(chan struct{})
			b.asking.Go(func() { b.inspect(name, q) })
		}
		if q.answered != nil {
			pending = append(pending, q.answered)
		}
	}
	return pending
}

func (b *brokerView) inspect(name string, q *queueDepth) {
	ctx, cancel := context.WithTimeout(b.ctx, depthTimeout)
	defer cancel()
	depth, err := b.publisher.Inspect(ctx, name)
	b.mu.Lock()
	defer b.mu.Unlock()
	if q.depth, q.toldAt = depth, time.Now(); err != nil {
		q.depth.Missing = true
	}
	close(q.answered)
	q.answered = nil
}
