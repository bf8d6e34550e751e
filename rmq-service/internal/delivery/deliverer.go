// Package delivery takes ready messages to their targets, of which it knows no kind.
//
// On the fast path, the commit that makes a message ready also leases it, and Observe sends it from memory.
// A message that got no lease, or whose lease ran out, is found in the due index and claimed by its queue's fetcher.
// Outcomes go back through the group commit.
package delivery

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
	"github.com/reliable-message/rmq/rmq-service/internal/receive"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

const (
	// maxClaims bounds the claims that run at once.
	maxClaims = 4
	// defaultStopGrace leaves the rest of a shutdown half of the minute that the manual asks for.
	defaultStopGrace = 30 * time.Second
)

// Config holds what a Deliverer works with.
type Config struct {
	Store     *dal.Store
	Committer *commit.Committer
	Targets   target.Set
	// Receiver is told of the messages that become due, since consumers fetch some of them themselves.
	Receiver *receive.Receiver
	Faults   *fault.Log
	// StopGrace is how long a shutdown waits for slow attempts before it interrupts them. Zero takes the default.
	StopGrace time.Duration
}

// Deliverer is safe for concurrent use.
type Deliverer struct {
	Config
	// outlets holds the targets that are senders. It never changes.
	outlets map[spec.TargetKind]*outlet
	// tasks counts the fetchers, the reads of content and the copies that are under way.
	tasks      sync.WaitGroup
	claimSlots chan struct{}
	// wake asks for a reading of the due index, and reportNow for a write of the outcomes.
	wake, reportNow chan struct{}
	// stopped is closed when no more messages may be taken on.
	stopped chan struct{}
	unsent  sendQueue

	mu     sync.Mutex
	queues map[string]*queueState
	// copies holds, by id, those that are with their target or whose outcome is not written yet.
	copies   map[string]*outgoing
	outcomes []outcome
	tracked  bool
	// nextPoll is when the due index is read next.
	nextPoll int64
}

// New returns a Deliverer. Give its Capacity and Observe to the store, and call Run.
func New(config Config) *Deliverer {
	return &Deliverer{
		Config: config, outlets: newOutlets(config.Targets), claimSlots: make(chan struct{}, maxClaims),
		wake: make(chan struct{}, 1), reportNow: make(chan struct{}, 1), stopped: make(chan struct{}),
		unsent: sendQueue{filled: make(chan struct{}, 1), hurry: make(chan struct{}, 1)},
		queues: map[string]*queueState{}, copies: map[string]*outgoing{},
	}
}

// Run delivers until ctx ends. It then waits for the copies under way, and writes the last outcomes.
func (d *Deliverer) Run(ctx context.Context) {
	looping, stopLoops := context.WithCancel(context.WithoutCancel(ctx))
	var loops sync.WaitGroup
	loops.Go(func() { d.sendLoop(looping) })
	loops.Go(func() { d.reportLoop(looping) })

	d.pollLoop(ctx)

	d.mu.Lock()
	close(d.stopped)
	d.mu.Unlock()
	grace := time.AfterFunc(cmp.Or(d.StopGrace, defaultStopGrace), d.interrupt)
	d.tasks.Wait()
	grace.Stop()
	stopLoops()
	loops.Wait()
}

// interrupt hands slow copies back, so that another replica need not wait for their leases after this one is killed.
func (d *Deliverer) interrupt() {
	for _, o := range d.outlets {
		if slow, ok := o.Sender.(target.Interrupter); ok {
			slow.Interrupt()
		}
	}
}

// Wake makes the Deliverer look for due messages now.
func (d *Deliverer) Wake() { signal(d.wake) }

func (d *Deliverer) isStopped() bool {
	select {
	case <-d.stopped:
		return true
	default:
		return false
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
