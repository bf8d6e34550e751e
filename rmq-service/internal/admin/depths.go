package admin

import (
	"context"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

const (
	// A depth is asked for again after depthFresh, and is no longer shown after depthUsable.
	depthFresh  = 2 * time.Second
	depthUsable = 30 * time.Second
	// depthWait is how long a page waits for the broker. A later answer serves the next page.
	depthWait    = 100 * time.Millisecond
	depthTimeout = 5 * time.Second
)

// depthCache remembers what targets said about their queues, so that a slow broker never makes a slow page.
type depthCache struct {
	targets target.Set
	ctx     context.Context
	cancel  context.CancelFunc
	asking  sync.WaitGroup

	mu     sync.Mutex
	queues map[string]*queueDepth
}

type queueDepth struct {
	depth target.Depth
	// found is unset if the question failed.
	found  bool
	toldAt time.Time
	// answered is open while a question is out.
	answered chan struct{}
}

func newDepthCache(targets target.Set) *depthCache {
	ctx, cancel := context.WithCancel(context.Background())
	return &depthCache{targets: targets, ctx: ctx, cancel: cancel, queues: map[string]*queueDepth{}}
}

func (c *depthCache) close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	c.asking.Wait()
}

// ask starts to look queues up. The function that it returns gives those that their targets have told of.
func (c *depthCache) ask(queues []*spec.Queue) func() map[string]target.Depth {
	timeout := time.After(depthWait)
	pending := c.refresh(queues)
	return func() map[string]target.Depth {
	waiting:
		for _, answered := range pending {
			select {
			case <-answered:
			case <-timeout:
				break waiting
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		depths := map[string]target.Depth{}
		for _, q := range queues {
			if known := c.queues[q.Name]; known != nil && known.found && time.Since(known.toldAt) < depthUsable && c.canInspect(q) {
				depths[q.Name] = known.depth
			}
		}
		return depths
	}
}

func (c *depthCache) refresh(queues []*spec.Queue) (pending []chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, q := range c.queues {
		if q.answered == nil && time.Since(q.toldAt) >= depthUsable {
			delete(c.queues, name)
		}
	}
	for _, q := range queues {
		inspector, ok := c.targets.Of(q).(target.Inspector)
		if !ok || c.ctx.Err() != nil {
			continue
		}
		known := c.queues[q.Name]
		if known == nil {
			known = &queueDepth{}
			c.queues[q.Name] = known
		}
		if known.answered == nil && time.Since(known.toldAt) >= depthFresh {
			known.answered = make(chan struct{})
			c.asking.Go(func() { c.inspect(inspector, q, known) })
		}
		if known.answered != nil {
			pending = append(pending, known.answered)
		}
	}
	return pending
}

// canInspect reports whether a queue's target has a depth to tell.
func (c *depthCache) canInspect(q *spec.Queue) bool {
	_, ok := c.targets.Of(q).(target.Inspector)
	return ok
}

func (c *depthCache) inspect(inspector target.Inspector, q *spec.Queue, known *queueDepth) {
	ctx, cancel := context.WithTimeout(c.ctx, depthTimeout)
	defer cancel()
	depth, err := inspector.Inspect(ctx, q)
	c.mu.Lock()
	defer c.mu.Unlock()
	known.depth, known.found, known.toldAt = depth, err == nil, time.Now()
	close(known.answered)
	known.answered = nil
}
