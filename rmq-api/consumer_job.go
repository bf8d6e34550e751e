package rmq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"
)

const reasonShutdown = "the consumer shut down before it had handled this message"

// job is one copy of a message, from its arrival until its outcome is reported or it is given back.
type job struct {
	*consumer
	size    int
	arrived time.Time
	// broker is nil for a pulled copy.
	broker *brokerCopy
	// first puts it before all that wait, and mayRefuse lets the buffer turn it away for its size.
	first, mayRefuse bool
	// alone keeps it out of batches. A message that has been out before may be the one that spoiled its batch.
	alone bool
	// rescued, if set, ends the job's rescue.
	rescued func()
	// turn is set once a suspect of crashes may run.
	turn *turn

	// mu is held across each call about the message, so that they reach the service in order.
	mu       sync.Mutex
	delivery *Delivery
	lease    jobLease
	ended    bool
	// awaitsShard is set once it has left the buffer to wait for its shard.
	awaitsShard bool
}

// accept starts a job's life.
func (co *consumer) accept(j *job) {
	j.consumer, j.size, j.arrived = co, len(j.delivery.Body), time.Now()
	j.alone = j.delivery.Number > 1 || j.delivery.Redelivered
	for name, value := range j.delivery.Headers {
		j.size += len(name) + len(value)
	}
	co.jobs.Add(1)
	j.mu.Lock()
	defer j.mu.Unlock()
	if !co.buffer.add(j) {
		j.delivery.Body = nil // many such copies can arrive before the broker stops sending
		go j.giveBack("the consumer had no room for it")
		return
	}
	j.startRenewing()
}

// copyForHandler returns a delivery that the handler may change.
func (j *job) copyForHandler() *Delivery {
	j.mu.Lock()
	defer j.mu.Unlock()
	d := new(*j.delivery)
	if j.lease.id == "" { // it may yet have to be handed over
		d.Body, d.Headers = bytes.Clone(d.Body), maps.Clone(d.Headers)
	} else {
		j.delivery.Body = nil
	}
	return d
}

// conclude ends a job whose handler has run, with or without other jobs.
func (j *job) conclude(ctx context.Context, err error, withOthers bool) {
	switch {
	case err == nil:
		j.end(func() { j.report(AckOp(j.lease.id)) })
		return
	case withOthers && (errors.As(err, new(handlerFault)) || errors.Is(context.Cause(ctx), ErrHandlerTimeout)):
		j.giveBack("its batch failed as a whole, so it runs alone next time")
		return
	case errors.Is(context.Cause(ctx), ErrHandlerTimeout):
		err = fmt.Errorf("the handler timed out after %s: %w", Duration(j.cfg.HandlerTimeout), err)
	case ctx.Err() != nil:
		j.giveBack(reasonShutdown)
		return
	}
	j.end(func() {
		if j.lease.id == "" && insist(j.calls, j.handOver) != nil && !j.lease.stale {
			j.broker.reject(j.intake, wishOf(err).permanent && j.lease.refused)
			return
		}
		j.report(FailOp(&Delivery{ID: j.lease.id, Number: j.lease.number}, err))
	})
}

// report tells the service, if it follows the message, and then the broker. It keeps trying through an
// outage. The job stays held meanwhile, which in time stops the intake.
func (j *job) report(op Op) {
	var it item
	if op.ID() != "" && op.encode(j.calls, &it) == nil {
		// A key's next message waits for the report, and so does a full buffer. A copy that may have crashed a process must be cleared at once.
		it.canWait = !j.ordered.Load() && j.delivery.Number == 1 && !j.delivery.Redelivered && j.buffer.halfEmpty()
		switch err := insist(j.calls, func() error { return j.tryToReport(it) }); {
		case err == nil, errors.Is(err, ErrNotFound), errors.Is(err, ErrConflict): // a stale copy needs no answer
		case j.calls.Err() != nil, errors.Is(err, ErrUnauthenticated):
			return
		default:
			j.log.Error("rmq: the service refused a report, and will resend the message", "id", op.ID(), "error", err)
		}
	}
	j.broker.ack()
}

// maxAwaitingShard bounds the reports that wait for a shard of the database. A further one is given up, and its message is resent.
const maxAwaitingShard = 1000

// tryToReport lets the intake go on if the message's own shard is all that is down.
func (j *job) tryToReport(it item) error {
	err := j.attempt(it).err
	if shardIsDown(err) && !j.awaitsShard {
		j.awaitsShard = true
		j.broker.ack()
		j.turn.pass()
		if j.buffer.forget(); j.awaitingShard.Add(1) > maxAwaitingShard {
			return nil
		}
	}
	return err
}

// ackLate reports the success of a handler that was left behind, which may spare the message another attempt.
func (j *job) ackLate() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.lease.id != "" {
		_, _ = j.client.Ack(j.client.life, j.lease.id)
	}
}

// giveBack ends a job whose message should go to another consumer. That costs it no attempt.
func (j *job) giveBack(reason string) {
	j.end(func() {
		switch {
		case j.lease.stale:
			j.broker.ack()
		case j.lease.held:
			j.broker.letGo(false)
			j.attempt(releaseItem(j.lease.id, j.lease.number, reason)) // if this fails, the lease runs out
		default:
			j.broker.letGo(true)
		}
	})
}

func (j *job) endRescue() {
	if j.rescued != nil {
		j.rescued()
	}
}

// drop ends a job whose copy must not start.
func (j *job) drop() { j.end(j.broker.ack) }

func (j *job) end(lastWord func()) {
	j.mu.Lock()
	j.ended = true
	j.stopRenewing()
	lastWord()
	j.mu.Unlock()
	j.endRescue()
	if j.awaitsShard {
		j.awaitingShard.Add(-1)
	} else {
		j.turn.pass()
		j.broker.settle(verdictNone) // without a verdict, the end of the connection requeues it
		j.buffer.forget()
	}
	j.jobs.Done()
}
