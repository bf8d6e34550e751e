package rabbit

import (
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// burst is how many messages are written between two looks at the confirms.
	burst = 64
	// maxBounces bounds how often one message goes out again after it found its queue missing.
	maxBounces = 3
	// abandonLimit gives up a channel that still owes a confirm.
	abandonLimit = 30 * time.Second
	// nackLimit gives up a channel that gets nacks. One that first meets a quorum queue while it has
	// no leader goes on asking the lost node, and refuses every message for as long as it is open.
	nackLimit = time.Second
	// startLimit is how long nacks are not held against messages while their queue has confirmed none.
	// A quorum queue that is still starting answers just as a full one does.
	startLimit = 4 * time.Second

	nackReason = "the broker refused the message (basic.nack): a queue is full or has failed"
)

// lane publishes to one destination, on a channel and a goroutine of its own.
type lane struct {
	session *session
	to      destination
	backlog backlog
	wake    chan struct{}
	retired chan struct{}

	// The rest belongs to run.
	channel *amqp.Channel
	returns chan amqp.Return
	closed  chan *amqp.Error
	// window starts at 1 on each channel and grows with each confirm, so that a destination which
	// is missing, forbidden or stuck is found out with one message.
	window int
	// suspects is how many messages must still go out alone, to find the one that closed a channel.
	suspects int
	// missing is set from a return until the queue has been declared.
	missing bool
	// running is set once the queue has confirmed a message. Until then, firstNack starts startLimit.
	running   bool
	firstNack time.Time
	// nackedAt is when the channel's run of nacks began, if its last answer was one.
	nackedAt time.Time
	landed   []*entry
}

func newLane(s *session, to destination) *lane {
	return &lane{session: s, to: to, wake: make(chan struct{}, 1), retired: make(chan struct{})}
}

func (l *lane) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *lane) run() {
	for {
		l.collect()
		if l.missing && len(l.backlog.flight) == 0 {
			l.declare()
		}
		more := l.write()
		if l.session.ctx.Err() != nil || (!more && !l.wait()) {
			return
		}
	}
}

// wait returns when there may be work, or false when the lane is over. A confirm that overtakes an
// older one is seen at the watchdog's next nudge.
func (l *lane) wait() bool {
	var confirmed <-chan struct{}
	var evict chan chan struct{}
	if flight := l.backlog.flight; len(flight) > 0 {
		confirmed = flight[0].confirm.Done()
	} else if l.channel != nil {
		evict = l.session.evict
	}
	select {
	case <-l.wake:
	case <-confirmed:
	case returned, open := <-l.returns:
		if open {
			markReturned(l.backlog.flight, &returned)
		}
	case vacated := <-evict:
		l.closeChannel()
		close(vacated)
	case <-l.retired:
		if l.channel != nil {
			l.closeChannel()
			l.session.releaseChannel()
		}
		return false
	case <-l.session.ctx.Done():
		return false
	}
	return true
}

// write publishes what the window allows, and reports whether there is more to do at once.
func (l *lane) write() bool {
	if l.missing || (l.channel == nil && !l.open()) {
		return false
	}
	more, err := l.writeBurst()
	if err != nil {
		if !errors.Is(err, amqp.ErrClosed) {
			l.session.conn.cut() // half a message may be on the wire
		}
		l.recoverChannel()
	}
	return more
}

func (l *lane) writeBurst() (more bool, err error) {
	l.session.conn.socket.gather()
	defer l.session.conn.socket.flush()
	for range burst {
		e := l.launch()
		if e == nil {
			return false, nil
		}
		e.confirm, err = l.channel.PublishWithDeferredConfirm(l.to.exchange, e.RoutingKey, true, false, amqp.Publishing{
			DeliveryMode: amqp.Persistent,
			MessageId:    e.MessageID,
			ContentType:  e.ContentType,
			Headers:      e.Headers,
			Body:         e.Body,
		})
		if err != nil || len(l.returns) > 0 {
			break
		}
	}
	return true, err
}

func (l *lane) launch() *entry {
	l.session.mu.Lock()
	defer l.session.mu.Unlock()
	switch {
	case l.session.blocked:
		return nil
	case l.suspects > 0:
		return l.backlog.launch(1)
	}
	return l.backlog.launch(l.window)
}

// open gets a channel if a message waits for one.
func (l *lane) open() bool {
	l.session.mu.Lock()
	idle := l.backlog.empty()
	l.session.mu.Unlock()
	if idle || l.session.reserveChannel() != nil {
		return false
	}
	channel, err := l.session.conn.Channel()
	if err == nil {
		err = channel.Confirm(false)
	}
	if err != nil {
		l.session.releaseChannel()
		l.finishWaiting(unreachable(fmt.Errorf("cannot open a channel: %s", describe(err))), everyEntry)
		return false
	}
	l.channel, l.window, l.nackedAt = channel, 1, time.Time{}
	l.returns = channel.NotifyReturn(make(chan amqp.Return, 8))
	l.closed = channel.NotifyClose(make(chan *amqp.Error, 1))
	return true
}

// closeChannel keeps the lane's token. It drops returns, which would hold up the connection's reader.
func (l *lane) closeChannel() {
	returns := l.returns
	l.session.workers.Go(func() {
		for range returns {
		}
	})
	_ = l.channel.Close() // after an error the channel is gone as well
	l.channel, l.returns, l.closed = nil, nil, nil
}

func (l *lane) collect() {
	switch flight := l.backlog.flight; {
	case l.channel == nil:
	case l.channel.IsClosed():
		l.recoverChannel()
	case len(flight) > 0 && time.Since(flight[0].written) > abandonLimit:
		l.settle()
		l.retry(l.dropChannel())
	default:
		l.settle()
		if !l.nackedAt.IsZero() && time.Since(l.nackedAt) > nackLimit {
			finishAll(l.dropChannel(), unreachable(errNotConfirmed))
		}
	}
}

// settle gives an outcome to each message that the broker has answered. The order matters: a return
// comes before its confirm, so it is certain to be seen only if it is looked for afterwards.
func (l *lane) settle() {
	answers := 0
	for _, e := range l.backlog.flight {
		// A closed channel fails its confirms too, and that is no answer.
		if e.answered = resolved(e.confirm) && (e.confirm.Acked() || !l.channel.IsClosed()); e.answered {
			answers++
		}
	}
	for len(l.returns) > 0 {
		returned := <-l.returns
		markReturned(l.backlog.flight, &returned)
	}
	if answers == 0 {
		return
	}
	l.session.progress.Store(true)
	l.session.mu.Lock()
	l.landed = l.backlog.land(l.landed[:0])
	l.session.mu.Unlock()
	l.window = min(l.window+answers, maxWindow)
	l.suspects = max(l.suspects-answers, 0)

	var bounced []*entry
	now := time.Now()
	for _, e := range l.landed {
		if e.confirm.Acked() {
			l.nackedAt = time.Time{}
		} else if l.nackedAt.IsZero() {
			l.nackedAt = now
		}
		l.running = l.running || (e.confirm.Acked() && e.returned == "")
		switch {
		case !e.confirm.Acked() && (now.Before(l.session.settledAt) || l.mayBeStarting(now)):
			e.finish(Outcome{Unreachable, nackReason})
		case !e.confirm.Acked():
			e.finish(Outcome{Refused, nackReason})
		case e.returned == "" && now.Sub(e.written) >= confirmLimit:
			e.finish(unreachable(errNotConfirmed))
		case e.returned == "":
			e.finish(Outcome{Kind: Confirmed})
		case l.to.queue == "":
			e.finish(Outcome{Refused, fmt.Sprintf("%s - exchange '%s' has no queue for the message", e.returned, l.to.exchange)})
		case e.bounces == maxBounces:
			e.finish(Outcome{Unreachable, fmt.Sprintf("%s - queue '%s' is declared but takes no message", e.returned, l.to.queue)})
		default:
			e.bounces++
			bounced = append(bounced, e)
			l.missing = true
		}
	}
	clear(l.landed)
	l.retry(bounced)
}

// mayBeStarting is asked about each nack.
func (l *lane) mayBeStarting(now time.Time) bool {
	if l.firstNack.IsZero() {
		l.firstNack = now
	}
	return l.to.queue != "" && !l.running && now.Sub(l.firstNack) < startLimit
}

// recoverChannel deals with a channel that the broker closed. Its error names no message, so it
// counts against one only if that was alone in flight.
func (l *lane) recoverChannel() {
	cause := <-l.closed
	l.settle()
	unanswered := l.dropChannel()
	if cause == nil || l.session.conn.IsClosed() {
		l.retry(unanswered) // the session's end gives them its reason
		<-l.session.ctx.Done()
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
		l.suspects = len(written)
		l.retry(unanswered)
		return
	}
	culprit, outcome := written[0], outcomeOf(cause)
	culprit.finish(outcome)
	l.suspects = 0
	l.retry(unanswered[1:])
	// Older messages would have had the same answer: the exchange is missing, or this key is forbidden.
	l.finishWaiting(outcome, func(e *entry) bool {
		same := cause.Code == amqp.NotFound || (cause.Code == amqp.AccessRefused && e.RoutingKey == culprit.RoutingKey)
		return same && !e.accepted.After(culprit.written)
	})
}

// dropChannel gives up the channel and returns what was in flight on it.
func (l *lane) dropChannel() []*entry {
	l.closeChannel()
	l.session.releaseChannel()
	for _, e := range l.backlog.flight {
		e.answered = true
	}
	l.session.mu.Lock()
	defer l.session.mu.Unlock()
	return l.backlog.land(nil)
}

// declare creates the lane's queue. Waiting messages share the fate of the attempt.
func (l *lane) declare() {
	l.missing, l.window = false, 1
	l.running, l.firstNack = false, time.Time{}
	if err := l.session.queues.ensure(l.session.ctx, l.to.queue); err != nil && l.session.ctx.Err() == nil {
		l.finishWaiting(outcomeOf(err), everyEntry)
	}
}

func (l *lane) retry(entries []*entry) {
	if len(entries) == 0 {
		return
	}
	l.session.mu.Lock()
	defer l.session.mu.Unlock()
	l.backlog.retry(entries)
}

func (l *lane) finishWaiting(outcome Outcome, chosen func(*entry) bool) {
	l.session.mu.Lock()
	removed := l.backlog.remove(chosen)
	l.session.mu.Unlock()
	finishAll(removed, outcome)
}

func everyEntry(*entry) bool { return true }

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
