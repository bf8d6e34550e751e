// Package commit is the group commit: concurrent calls share one transaction, and each returns after it.
// There is no timer. A batch is whatever arrived during the previous commit.
package commit

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

const (
	// A commit takes calls until it has this much. One call is never divided.
	batchOps   = 1000
	batchBytes = 4 << 20
	// Commits run one at a time, which makes them large. Another starts when all that run are slow, as with a
	// distant database, or when a whole batch waits.
	slowCommit = 3 * time.Millisecond
	maxCommits = 4
	// A commit of this many ops counts as slow from its start.
	slowOps = 128
	// commitTimeout ends a commit on a database that does not answer.
	commitTimeout = 15 * time.Second

	// Beyond these, new calls are refused at once.
	maxWaitingOps   = 32 * batchOps
	maxWaitingBytes = 64 << 20
	maxWait         = time.Second
)

var errOverloaded = spec.Unavailable.Errorf("the service is overloaded, or its database is stalled; try again")

// Store is the part of dal.Store that commits.
type Store interface {
	Apply(ctx context.Context, calls []*dal.Call) error
	Writers() int
}

// Committer is safe for concurrent use.
type Committer struct {
	store   Store
	most    int // commits at a time
	workers sync.WaitGroup
	// ofShards holds a *Committer for each dal.Part.
	ofShards sync.Map

	mu           sync.Mutex
	waiting      []*waiter
	waitingOps   int
	waitingBytes int
	// running counts the commits under way, and slow those among them that have taken longer than slowCommit.
	running, slow int
}

type waiter struct {
	dal.Call
	bytes int
	since time.Time
	done  chan error
	gone  atomic.Bool
}

// New returns a Committer. It runs no goroutine while it is idle.
func New(store Store) *Committer {
	return &Committer{store: store, most: min(maxCommits, store.Writers())}
}

// Wait returns once no commit is running. Call it after the last Do has returned.
func (c *Committer) Wait() {
	c.workers.Wait()
	for _, own := range c.ofShards.Range {
		own.(*Committer).Wait()
	}
}

// share applies ops in a commit that other calls may share.
func (c *Committer) share(ctx context.Context, ops []dal.Op) ([]dal.Result, error) {
	w := &waiter{Call: dal.Call{Ops: ops, Results: make([]dal.Result, len(ops))}, since: time.Now(), done: make(chan error, 1)}
	for i := range ops {
		w.bytes += ops[i].Weight()
	}
	if !c.enqueue(w) {
		return nil, errOverloaded
	}
	select {
	case err := <-w.done:
		return w.Results, err
	case <-ctx.Done():
		w.gone.Store(true)
		return nil, errOverloaded
	}
}

func (c *Committer) enqueue(w *waiter) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) > 0 && (c.waitingOps+len(w.Ops) > maxWaitingOps ||
		c.waitingBytes+w.bytes > maxWaitingBytes || w.since.Sub(c.waiting[0].since) > maxWait) {
		return false
	}
	c.waiting = append(c.waiting, w)
	c.waitingOps += len(w.Ops)
	c.waitingBytes += w.bytes
	c.startWorker()
	return true
}

func (c *Committer) startWorker() {
	if batch := c.nextBatch(); batch != nil {
		c.workers.Go(func() {
			for batch != nil {
				batch = c.commit(batch)
			}
		})
	}
}

// nextBatch takes the calls for a commit, if one should start now. The caller holds mu.
func (c *Committer) nextBatch() []*waiter {
	whole := c.waitingOps >= batchOps || c.waitingBytes >= batchBytes
	if len(c.waiting) == 0 || c.running == c.most || (c.running > c.slow && !whole) {
		return nil
	}
	n, ops, bytes := 0, 0, 0
	for ; n < len(c.waiting) && ops < batchOps && bytes < batchBytes; n++ {
		ops, bytes = ops+len(c.waiting[n].Ops), bytes+c.waiting[n].bytes
	}
	batch := c.waiting[:n:n]
	c.waiting = append([]*waiter(nil), c.waiting[n:]...)
	c.waitingOps, c.waitingBytes = c.waitingOps-ops, c.waitingBytes-bytes
	c.running++
	return batch
}

// commit runs one batch, and returns the next.
func (c *Committer) commit(batch []*waiter) []*waiter {
	var finished, slow bool
	calls, ops := make([]*dal.Call, 0, len(batch)), 0
	for _, w := range batch {
		if !w.gone.Load() {
			calls, ops = append(calls, &w.Call), ops+len(w.Ops)
		}
	}
	slowAfter := slowCommit
	if ops >= slowOps {
		slowAfter = 0
	}
	timer := time.AfterFunc(slowAfter, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if slow = !finished; slow {
			c.slow++
			c.startWorker()
		}
	})
	var err error
	if len(calls) > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
		err = c.store.Apply(ctx, calls)
		cancel()
	}
	timer.Stop()
	for _, w := range batch {
		w.done <- err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	finished = true
	c.running--
	if slow {
		c.slow--
	}
	return c.nextBatch()
}
