package admin

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

const (
	// A depth is asked for again after depthFresh, or after depthOffPage if it only serves an alert. It is no longer shown after depthUsable.
	depthFresh   = 2 * time.Second
	depthOffPage = 15 * time.Second
	depthUsable  = 30 * time.Second
	// depthWait is how long a page waits for the broker, and firstDepthWait how long if there is no earlier answer. A later answer serves the next page.
	depthWait      = 100 * time.Millisecond
	firstDepthWait = time.Second
	depthTimeout   = 5 * time.Second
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
	// err is why the question failed.
	err    error
	toldAt time.Time
	// answered is open while a question is out.
	answered chan struct{}
	// waitUntil is when pages stop waiting for that question.
	waitUntil time.Time
}

// depths is what targets have said about some queues.
type depths struct {
	told map[string]target.Depth
	// untold counts the queues whose targets are up, and have failed to answer or are late.
	untold int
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

// ask starts to look up the queues whose answers are older than fresh. The function that it returns gives the answers.
func (c *depthCache) ask(queues []*spec.Queue, fresh time.Duration) func() depths {
	pending := c.refresh(queues, fresh)
	return func() depths {
		for _, question := range pending {
			select {
			case <-question.answered:
			case <-time.After(time.Until(question.waitUntil)):
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		found := depths{told: map[string]target.Depth{}}
		for _, q := range queues {
			switch known := c.queues[q.Name]; {
			case known == nil || !c.canInspect(q):
			case known.err == nil && time.Since(known.toldAt) < depthUsable:
				found.told[q.Name] = known.depth
			case !errors.Is(known.err, errors.ErrUnsupported) && !errors.Is(known.err, spec.NotFound) && c.targets.Of(q).Status() == nil:
				found.untold++
			}
		}
		return found
	}
}

func (c *depthCache) refresh(queues []*spec.Queue, fresh time.Duration) (pending []queueDepth) {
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
		if known.answered == nil && time.Since(known.toldAt) >= fresh {
			known.answered, known.waitUntil = make(chan struct{}), time.Now().Add(depthWait)
			if known.toldAt.IsZero() {
				known.waitUntil = time.Now().Add(firstDepthWait)
			}
			c.asking.Go(func() { c.inspect(inspector, q, known) })
		}
		if known.answered != nil {
			pending = append(pending, *known)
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
	known.depth, known.err, known.toldAt = depth, err, time.Now()
	close(known.answered)
	known.answered = nil
}
