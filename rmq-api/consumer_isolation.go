package rmq

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// A crash says nothing about which of the running messages caused it. So none of them spends an attempt, and one that
// was running in several crashes runs alone. Only a crash then is held against it.

const (
	suspectAfter = 3
	// A suspect waits this long for the other handlers, and then keeps them waiting as long. Each further crash doubles
	// it, so that a message which takes longer to crash its process is still found.
	firstIsolation = 5 * time.Second
	maxDoublings   = 7
	everyHandler   = 1 << 40
)

// A crash ends the whole process, so these span all consumers of all clients.
var (
	processHandlers = semaphore.NewWeighted(everyHandler)
	processSuspects = semaphore.NewWeighted(1)
	// processDelayed is set when a suspect has kept another handler from starting.
	processDelayed atomic.Bool
)

// turn is one suspect's time. All others in the process wait for theirs.
type turn struct {
	began  time.Time
	passed atomic.Bool
}

// pass ends a turn, which may be nil. Messages that it has delayed get as much time as it took, before the next one begins.
func (t *turn) pass() {
	if t == nil || t.passed.Swap(true) {
		return
	}
	var pause time.Duration
	if processDelayed.Swap(false) {
		pause = min(time.Since(t.began), firstIsolation)
	}
	time.AfterFunc(pause, func() { processSuspects.Release(1) })
}

// awaitTurn puts a suspect back into the buffer once it may run.
func (j *job) awaitTurn() {
	j.setStatus(spec.LeaseWaiting)
	if processSuspects.Acquire(j.intake, 1) == nil {
		j.turn = &turn{began: time.Now()}
	}
	j.mu.Lock()
	j.lease.announce, j.alone = true, true
	j.mu.Unlock()
	if !j.buffer.resume(j) {
		j.giveBack(reasonShutdown)
	}
}

// admission is a job's share of processHandlers.
type admission struct {
	weight atomic.Int64
	// limit is how long the job may run alone, or 0 if it does not.
	limit time.Duration
}

// admit waits until the job may run in this process. The admission is valid even with an error.
func (j *job) admit() (*admission, error) {
	a := &admission{}
	if j.turn != nil {
		limit := firstIsolation << min(max(j.crashes()-suspectAfter, 0), maxDoublings)
		ctx, cancel := context.WithTimeout(j.intake, limit)
		defer cancel()
		if processHandlers.Acquire(ctx, everyHandler) == nil {
			a.weight.Store(everyHandler)
			a.limit = limit
			return a, nil
		}
		j.turn.pass()
	}
	if !processHandlers.TryAcquire(1) {
		processDelayed.Store(true)
		if err := processHandlers.Acquire(j.intake, 1); err != nil {
			return a, err
		}
	}
	a.weight.Store(1)
	return a, nil
}

// endIsolation lets others run beside a suspect, once the service knows that a crash would no longer be its fault.
func (j *job) endIsolation(a *admission) {
	j.setStatus(spec.LeaseShared)
	if a.weight.CompareAndSwap(everyHandler, 1) {
		processHandlers.Release(everyHandler - 1)
	}
	j.turn.pass()
}

func (a *admission) status() spec.LeaseStatus {
	if a.limit > 0 {
		return spec.LeaseRunning
	}
	return spec.LeaseShared
}

func (a *admission) leave() { processHandlers.Release(a.weight.Swap(0)) }
