// Package delivery takes ready messages to their targets.
//
// On the fast path, the commit that makes a message ready also leases it, and Observe sends it from memory.
// A message that got no lease, or whose lease ran out, is found on the agenda and claimed by a pump.
// Outcomes go back through the group commit.
package delivery

import (
	"context"
	"sync"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/outbound"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
	"github.com/reliable-message/rmq/rmq-service/internal/rabbit"
)

// Config holds what a Deliverer works with.
type Config struct {
	Store     *dal.Store
	Committer *commit.Committer
	// Broker is nil when the service has none.
	Broker *rabbit.Publisher
	Faults *fault.Log
}

// Deliverer is safe for concurrent use.
type Deliverer struct {
	Config
	http *outbound.Client
	// tasks are the pumps, the reads of content and the webhook requests.
	tasks      sync.WaitGroup
	claimSlots chan struct{}
	// wake asks for a look at the agenda, and reportNow for a write of the outcomes.
	wake, reportNow chan struct{}
	// stopped is closed when no more messages may be taken on.
	stopped chan struct{}

	mu               sync.Mutex
	flows            map[string]*flow
	broker, webhooks budget
	// copies holds, by id, those that are with the broker or whose outcome is not written yet.
	copies   map[string]*outgoing
	outcomes []outcome
	tracked  bool
	// dueHandovers holds the lanes of handed-over messages that were due when the agenda was last read.
	dueHandovers map[string]bool
	// nextLook is when the agenda is read next.
	nextLook int64
}

// New returns a Deliverer. Give its Room and Observe to the store, and call Run.
func New(config Config) *Deliverer {
	return &Deliverer{
		Config: config, http: outbound.New(), claimSlots: make(chan struct{}, 4),
		wake: make(chan struct{}, 1), reportNow: make(chan struct{}, 1), stopped: make(chan struct{}),
		flows: map[string]*flow{}, copies: map[string]*outgoing{}, dueHandovers: map[string]bool{},
		broker:   budget{own: dal.Capacity{Count: 256, Bytes: 1 << 20}, perQueue: dal.Capacity{Count: 4096, Bytes: 16 << 20}, left: dal.Capacity{Count: 32768, Bytes: 64 << 20}},
		webhooks: budget{own: dal.Capacity{Count: 8, Bytes: 1 << 20}, perQueue: dal.Capacity{Count: 32, Bytes: 8 << 20}, left: dal.Capacity{Count: 2048, Bytes: 64 << 20}},
	}
}

// Run delivers until ctx ends. It then waits for the copies under way, closes the broker and writes the last outcomes.
func (d *Deliverer) Run(ctx context.Context) {
	lasting := context.WithoutCancel(ctx)
	reporting, stopReporting := context.WithCancel(lasting)
	var reporter sync.WaitGroup
	reporter.Go(func() { d.reportLoop(reporting) })

	d.agendaLoop(ctx)

	d.mu.Lock()
	close(d.stopped)
	d.mu.Unlock()
	d.tasks.Wait()
	d.http.Close()
	if d.Broker != nil {
		closing, cancel := context.WithTimeout(lasting, commit.CallTimeout)
		_ = d.Broker.Close(closing) // what it cuts off is released, and delivered later
		cancel()
	}
	stopReporting()
	reporter.Wait()
}

// Wake makes the Deliverer look for due messages now.
func (d *Deliverer) Wake() { signal(d.wake) }

// Observe acts on a commit: it sends what was leased, and notes what will need a claim.
func (d *Deliverer) Observe(changes []dal.Change) {
	catalog, now := d.Store.Catalog(), d.Store.Now()
	var whole, partial []*outgoing

	d.mu.Lock()
	for i := range changes {
		c := &changes[i]
		m := c.After
		if earlier := d.copies[m.ID]; earlier != nil && !m.Is(dal.Leased) && m.Delivery >= earlier.delivery {
			earlier.overtaken = true
		}
		q := catalog.Queues[m.Queue]
		switch {
		case m.Step != dal.StepDeliver || q == nil || m.Partition != q.Name || d.isStopped():
		case !m.Is(dal.Leased):
			d.expect(q, m.DueAt, now)
		case !c.NewCopy() || d.budgetOf(q) == nil: // after a change of target, the lease just runs out
		case q.Target.Kind == spec.Webhook && d.flow(q.Name).out.Count >= d.webhooks.perQueue.Count:
			// Commits that run together are each offered the same room, and a receiver relies on the bound.
			d.queueOutcome(&outgoing{id: m.ID, delivery: m.Delivery}, dal.Op{Verb: dal.Released}, 0)
		case len(m.Body) > 0 && q.Target.Kind.UsesBroker():
			whole = append(whole, d.track(q, c))
		default:
			partial = append(partial, d.track(q, c))
		}
	}
	if len(partial) > 0 {
		d.tasks.Go(func() { d.completeAndSend(partial) })
	}
	d.mu.Unlock()

	for _, out := range whole {
		d.publish(out)
	}
}

func (d *Deliverer) isStopped() bool {
	select {
	case <-d.stopped:
		return true
	default:
		return false
	}
}

func (d *Deliverer) budgetOf(q *spec.Queue) *budget {
	switch {
	case q.Target.Kind == spec.Webhook:
		return &d.webhooks
	case q.Target.Kind.UsesBroker() && d.Broker != nil:
		return &d.broker
	}
	return nil
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
