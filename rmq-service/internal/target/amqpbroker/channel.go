package amqpbroker

import (
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/shared/amqpdial"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

const (
	// burst is how many messages are written between two looks at the confirms.
	burst = 64
	// abandonLimit gives up an AMQP channel that still owes a confirm.
	abandonLimit = 30 * time.Second
	// nackLimit gives up an AMQP channel that gets nacks. One that first meets a quorum queue while it has
	// no leader goes on asking the lost node, and refuses every message for as long as it is open.
	nackLimit = time.Second
)

// channel publishes to one destination, on a goroutine of its own. It opens an AMQP channel when it needs one, and replaces it after an error.
type channel struct {
	session *session
	to      destination
	backlog backlog
	wake    chan struct{}
	retired chan struct{}

	// The rest belongs to run.
	wire    *amqp.Channel
	returns chan amqp.Return
	closed  chan *amqp.Error
	// window starts at 1 on each AMQP channel and grows with each confirm, so that a destination which
	// is missing, forbidden or stuck is found out with one message.
	window int
	// suspects is how many messages must still go out alone, to find the one that closed an AMQP channel.
	suspects int
	// missing is set from a return until the queue has been declared, with the settings of the message that came back.
	missing  bool
	settings *spec.Target
	// running is set once the queue has confirmed a message. Until then, firstNack starts startLimit.
	running   bool
	firstNack time.Time
	// nackedAt is when the channel's run of nacks began, if its last answer was one.
	nackedAt time.Time
	landed   []*entry
}

func newChannel(s *session, to destination) *channel {
	return &channel{session: s, to: to, wake: make(chan struct{}, 1), retired: make(chan struct{})}
}

func (c *channel) nudge() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *channel) run() {
	for {
		c.collect()
		if c.missing && len(c.backlog.flight) == 0 {
			c.declare()
		}
		more := c.write()
		if c.session.ctx.Err() != nil || (!more && !c.wait()) {
			return
		}
	}
}

// wait returns when there may be work, or false when the channel is over. A confirm that overtakes an
// older one is seen at the watchdog's next nudge.
func (c *channel) wait() bool {
	var confirmed <-chan struct{}
	var evict chan chan struct{}
	if flight := c.backlog.flight; len(flight) > 0 {
		confirmed = flight[0].confirm.Done()
	} else if c.wire != nil {
		evict = c.session.evict
	}
	select {
	case <-c.wake:
	case <-confirmed:
	case returned, open := <-c.returns:
		if open {
			markReturned(c.backlog.flight, &returned)
		}
	case vacated := <-evict:
		c.closeWire()
		close(vacated)
	case <-c.retired:
		if c.wire != nil {
			c.closeWire()
			c.session.releaseToken()
		}
		return false
	case <-c.session.ctx.Done():
		return false
	}
	return true
}

// write publishes what the window allows, and reports whether there is more to do at once.
func (c *channel) write() bool {
	if c.missing || (c.wire == nil && !c.open()) {
		return false
	}
	more, err := c.writeBurst()
	if err != nil {
		if !errors.Is(err, amqp.ErrClosed) {
			c.session.conn.Cut() // half a message may be on the wire
		}
		c.recoverWire()
	}
	return more
}

func (c *channel) writeBurst() (more bool, err error) {
	c.session.socket.gather()
	defer c.session.socket.flush()
	for range burst {
		e := c.launch()
		if e == nil {
			return false, nil
		}
		e.confirm, err = c.wire.PublishWithDeferredConfirm(c.to.exchange, e.RoutingKey, true, false, e.forAMQP())
		if err != nil || len(c.returns) > 0 {
			break
		}
	}
	return true, err
}

func (c *channel) launch() *entry {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	switch {
	case c.session.blocked:
		return nil
	case c.suspects > 0:
		return c.backlog.launch(1)
	}
	return c.backlog.launch(c.window)
}

// open gets an AMQP channel if a message waits for one.
func (c *channel) open() bool {
	c.session.mu.Lock()
	idle := c.backlog.empty()
	c.session.mu.Unlock()
	if idle || c.session.reserveToken() != nil {
		return false
	}
	wire, err := c.session.conn.Channel()
	if err == nil {
		err = wire.Confirm(false)
	}
	if err != nil {
		c.session.releaseToken()
		c.finishWaiting(unreachable(fmt.Errorf("cannot open a channel: %s", amqpdial.Describe(err))), everyEntry)
		return false
	}
	c.wire, c.window, c.nackedAt = wire, 1, time.Time{}
	c.returns = wire.NotifyReturn(make(chan amqp.Return, 8))
	c.closed = wire.NotifyClose(make(chan *amqp.Error, 1))
	return true
}

// closeWire keeps the channel's token. It drops returns, which would hold up the connection's reader.
func (c *channel) closeWire() {
	returns := c.returns
	c.session.workers.Go(func() {
		for range returns {
		}
	})
	_ = c.wire.Close() // after an error it is gone as well
	c.wire, c.returns, c.closed = nil, nil, nil
}

func (c *channel) collect() {
	switch flight := c.backlog.flight; {
	case c.wire == nil:
	case c.wire.IsClosed():
		c.recoverWire()
	case len(flight) > 0 && time.Since(flight[0].written) > abandonLimit:
		c.settle()
		c.retry(c.dropWire())
	default:
		c.settle()
		if !c.nackedAt.IsZero() && time.Since(c.nackedAt) > nackLimit {
			finishAll(c.dropWire(), unreachable(errNotConfirmed))
		}
	}
}

// recoverWire deals with an AMQP channel that the broker closed. Its error names no message, so it
// counts against one only if that was alone in flight.
func (c *channel) recoverWire() {
	cause := <-c.closed
	c.settle()
	unanswered := c.dropWire()
	if cause == nil || c.session.conn.IsClosed() {
		c.retry(unanswered) // the session's end gives them its reason
		<-c.session.ctx.Done()
		return
	}
	// A write that found the channel closed never reached the broker.
	var written []*entry
	for _, e := range unanswered {
		if e.confirm != nil {
			written = append(written, e)
		}
	}
	if len(written) != 1 {
		c.suspects = len(written)
		c.retry(unanswered)
		return
	}
	culprit, outcome := written[0], outcomeOf(cause)
	culprit.finish(outcome)
	c.suspects = 0
	c.retry(unanswered[1:])
	// Older messages would have had the same answer: the exchange is missing, or this key is forbidden.
	c.finishWaiting(outcome, func(e *entry) bool {
		same := cause.Code == amqp.NotFound || (cause.Code == amqp.AccessRefused && e.RoutingKey == culprit.RoutingKey)
		return same && !e.accepted.After(culprit.written)
	})
}

// dropWire gives up the AMQP channel and returns what was in flight on it.
func (c *channel) dropWire() []*entry {
	c.closeWire()
	c.session.releaseToken()
	for _, e := range c.backlog.flight {
		e.answered = true
	}
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	return c.backlog.land(nil)
}

// declare creates the channel's queue. Waiting messages share the fate of the attempt.
func (c *channel) declare() {
	c.missing, c.window = false, 1
	c.running, c.firstNack = false, time.Time{}
	if err := c.session.queues.ensure(c.session.ctx, c.to.queue, c.settings); err != nil && c.session.ctx.Err() == nil {
		c.finishWaiting(outcomeOf(err), everyEntry)
	}
}

func (c *channel) retry(entries []*entry) {
	if len(entries) == 0 {
		return
	}
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	c.backlog.retry(entries)
}

func (c *channel) finishWaiting(outcome target.Outcome, chosen func(*entry) bool) {
	c.session.mu.Lock()
	removed := c.backlog.remove(chosen)
	c.session.mu.Unlock()
	finishAll(removed, outcome)
}

func everyEntry(*entry) bool { return true }
