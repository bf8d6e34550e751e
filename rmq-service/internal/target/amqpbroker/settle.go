package amqpbroker

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

const (
	// maxBounces bounds how often one message goes out again after it found its queue missing.
	maxBounces = 3
	// startLimit is how long nacks are not held against messages while their queue has confirmed none.
	// A quorum queue that is still starting answers just as a full one does.
	startLimit = 4 * time.Second

	nackReason = "the broker refused the message (basic.nack): a queue is full or has failed"
)

// settle gives an outcome to each message that the broker has answered. The order matters: a return
// comes before its confirm, so it is certain to be seen only if it is looked for afterwards.
func (c *channel) settle() {
	answers := c.readConfirms()
	c.readReturns()
	if answers == 0 {
		return
	}
	c.land(answers)

	var bounced []*entry
	now := time.Now()
	for _, e := range c.landed {
		c.learnFrom(e, now)
		if c.bounces(e) {
			e.bounces++
			bounced, c.missing, c.settings = append(bounced, e), true, e.Settings
		} else {
			e.finish(c.outcome(e, now))
		}
	}
	clear(c.landed)
	c.retry(bounced)
}

// readConfirms marks the messages in flight that have an ack or a nack, and counts them.
func (c *channel) readConfirms() (answers int) {
	for _, e := range c.backlog.flight {
		// A closed channel fails its confirms too, and that is no answer.
		if e.answered = resolved(e.confirm) && (e.confirm.Acked() || !c.wire.IsClosed()); e.answered {
			answers++
		}
	}
	return answers
}

func (c *channel) readReturns() {
	for len(c.returns) > 0 {
		returned := <-c.returns
		markReturned(c.backlog.flight, &returned)
	}
}

// land moves the answered messages from flight to landed, and widens the window.
func (c *channel) land(answers int) {
	c.session.progress.Store(true)
	c.session.mu.Lock()
	c.landed = c.backlog.land(c.landed[:0])
	c.session.mu.Unlock()
	c.window = min(c.window+answers, maxWindow)
	c.suspects = max(c.suspects-answers, 0)
}

// learnFrom notes what an answer says about the health of the destination.
func (c *channel) learnFrom(e *entry, now time.Time) {
	if e.confirm.Acked() {
		c.nackedAt, c.running = time.Time{}, c.running || e.returned == ""
		return
	}
	if c.nackedAt.IsZero() {
		c.nackedAt = now
	}
	if c.firstNack.IsZero() && !c.session.isSettling(now) {
		c.firstNack = now
	}
}

// bounces reports whether a message found its queue missing, and should go out again once that is declared.
func (c *channel) bounces(e *entry) bool {
	return e.confirm.Acked() && e.returned != "" && c.to.queue != "" && e.bounces < maxBounces
}

// outcome judges an answer that does not bounce.
func (c *channel) outcome(e *entry, now time.Time) target.Outcome {
	switch {
	case !e.confirm.Acked():
		return c.nackOutcome(now)
	case e.returned != "":
		return c.returnOutcome(e.returned)
	case now.Sub(e.written) >= confirmLimit:
		return unreachable(errNotConfirmed)
	}
	return target.Outcome{Kind: target.Confirmed}
}

func (c *channel) nackOutcome(now time.Time) target.Outcome {
	mayBeStarting := c.to.queue != "" && !c.running && now.Sub(c.firstNack) < startLimit
	if c.session.isSettling(now) || mayBeStarting {
		return target.Outcome{Kind: target.Unreachable, Reason: nackReason}
	}
	return target.Outcome{Kind: target.Refused, Reason: nackReason}
}

func (c *channel) returnOutcome(reason string) target.Outcome {
	if c.to.queue == "" {
		return target.Outcome{Kind: target.Refused, Reason: fmt.Sprintf("%s - exchange '%s' has no queue for the message", reason, c.to.exchange)}
	}
	return unreachable(fmt.Errorf("%s - queue '%s' is declared but takes no message", reason, c.to.queue))
}

func resolved(confirm *amqp.DeferredConfirmation) bool {
	if confirm == nil {
		return false
	}
	select {
	case <-confirm.Done():
		return true
	default:
		return false
	}
}
