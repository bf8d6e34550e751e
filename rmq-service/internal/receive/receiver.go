// Package receive serves the consumers that fetch their messages from RMQ: those of pull queues, and those
// that take back what they handed over.
//
// Calls that wait stand in a queue of their own, and only as many act as there is work for. A message that this
// replica has just made ready is taken by its id, in the group commit. The table is queried only when it may
// hold others. What is remembered here decides only who asks and how: the store decides who gets a message.
package receive

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
)

const (
	// PollInterval is the longest gap between two calls of Poll.
	PollInterval = 250 * time.Millisecond
	// A call that waits for less than shortWait cannot count on Poll, so it queries the table itself.
	shortWait = 2 * PollInterval
	// idleTimeout is how long a source is kept after its last call.
	idleTimeout = 5 * time.Second
	// All sources together list about maxListed messages. Each may list at least minListed.
	maxListed = 16384
	minListed = 64
)

// Store is the part of dal.Store that a Receiver uses.
type Store interface {
	Pull(ctx context.Context, pull dal.Pull) ([]dal.Change, error)
	WithContent(ctx context.Context, messages []*dal.Message) ([]*dal.Message, error)
	ExpectTake(m *dal.Message)
	KnownDiscardCount() int64
	Catalog() *dal.Catalog
	Now() int64
}

// Receiver is safe for concurrent use.
type Receiver struct {
	store     Store
	committer *commit.Committer

	mu sync.Mutex
	// sources holds, by name, the partitions that consumers have asked for lately.
	sources map[string]*source
	// turns counts the times that a source was served.
	turns int64
}

// Result is what one pull got.
type Result struct {
	Copies []Copy
	Err    error
}

// Copy is a message for a consumer. It is already committed as sent.
type Copy struct {
	*dal.Message
	// CopyHeaders are the producer's, with this copy's trace context.
	CopyHeaders map[string]string
	Properties  spec.Properties
	// Redelivered is set when the previous copy was never answered.
	Redelivered  bool
	DiscardCount int64
}

// New returns a Receiver. It runs no goroutine, but its Observe and Poll must be called.
func New(store Store, committer *commit.Committer) *Receiver {
	return &Receiver{store: store, committer: committer, sources: map[string]*source{}}
}

// Receive returns a result for each pull, as soon as any has a message or an error, or after wait, or when stop is closed.
func (r *Receiver) Receive(ctx context.Context, pulls []dal.Pull, wait time.Duration, stop <-chan struct{}) []Result {
	deadline, timeout := time.Now().Add(wait), time.After(wait)
	c := r.enter(pulls, wait < shortWait)
	defer r.leave(c)
	for {
		if t := r.nextTurn(c); t != nil {
			r.run(ctx, t)
			if c.answered() || (!c.owesQuery() && !time.Now().Before(deadline)) {
				return c.results
			}
			continue
		}
		select {
		case <-c.wake:
		case <-timeout:
			return c.results
		case <-stop:
			return c.results
		}
	}
}

// Observe learns from a commit which messages have become due.
func (r *Receiver) Observe(changes []dal.Change) {
	now := r.store.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range changes {
		m := changes[i].After
		if m.Step != dal.StepDeliver || m.DueAt > now {
			continue
		}
		switch s := r.sources[m.Partition]; {
		case s == nil:
		case changes[i].Takeable && len(s.listed) < max(minListed, maxListed/len(r.sources)):
			r.store.ExpectTake(m)
			s.list(m)
		default:
			s.dropList()
		}
	}
}

// Poll learns from a reading of the due index what other replicas, and the passing of time, have made due.
func (r *Receiver) Poll(partitions []dal.Partition) {
	now := r.store.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range partitions {
		if s := r.sources[p.Name]; s != nil && p.DueAt <= now && !s.accountsFor(p.DueAt) {
			s.suspectMore()
		}
	}
	for name, s := range r.sources {
		s.takenDueAt = s.takenDueAt[:0]
		if len(s.calls) == 0 && time.Since(s.lastCall) > idleTimeout {
			delete(r.sources, name)
		}
	}
}

// PollFailed stands for a Poll when the index could not be read. Calls then ask the table, and get its error.
func (r *Receiver) PollFailed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.sources {
		s.suspectMore()
	}
}

// call is one Receive. Receiver.mu guards busy; the rest belongs to its goroutine.
type call struct {
	wants   []want
	results []Result
	wake    chan struct{}
	// busy is set while it has a turn, so that work goes to the calls behind it.
	busy bool
}

// want is one pull of a call.
type want struct {
	dal.Pull
	source *source
	result *Result
	// mustQuery is set until a call with a short wait has queried the table.
	mustQuery bool
}

func (c *call) answered() bool {
	return slices.ContainsFunc(c.results, func(r Result) bool { return len(r.Copies) > 0 || r.Err != nil })
}

func (c *call) owesQuery() bool {
	return slices.ContainsFunc(c.wants, func(w want) bool { return w.mustQuery })
}

// enter puts a new call behind those that wait for the same sources.
func (r *Receiver) enter(pulls []dal.Pull, mustQuery bool) *call {
	c := &call{wants: make([]want, len(pulls)), results: make([]Result, len(pulls)), wake: make(chan struct{}, 1)}
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, pull := range pulls {
		name := pull.Handover.Partition(pull.Queue)
		s := r.sources[name]
		if s == nil {
			s = &source{mu: &r.mu, queries: 1}
			r.sources[name] = s
		}
		s.calls = append(s.calls, c)
		c.wants[i] = want{Pull: pull, source: s, result: &c.results[i], mustQuery: mustQuery}
	}
	return c
}

func (r *Receiver) leave(c *call) {
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range c.wants {
		s := c.wants[i].source
		s.calls, s.lastCall = slices.DeleteFunc(s.calls, func(other *call) bool { return other == c }), now
		s.wakeNext() // c may have been woken for work that it now leaves
	}
}
