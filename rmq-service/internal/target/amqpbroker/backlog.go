package amqpbroker

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

const (
	// maxWindow and maxWindowBytes bound what one channel has written and the broker has not confirmed.
	maxWindow      = 512
	maxWindowBytes = 8 << 20

	// A message is written within writeLimit and has its outcome within outcomeLimit, well inside its lease.
	writeLimit   = 5 * time.Second
	outcomeLimit = 8 * time.Second
	// confirmLimit counts from the write. It must not exceed the 5 s after which the library drops
	// a return that nobody has read: a later confirm does not prove that the message was routed.
	confirmLimit = 5 * time.Second
)

var (
	errNotWritten   = errors.New("the broker was not ready for the message in time")
	errNotConfirmed = errors.New("the broker did not confirm the message in time")
)

// entry is a message that a session has accepted.
type entry struct {
	Publishing
	outstanding *sync.WaitGroup
	finished    atomic.Bool
	accepted    time.Time

	// These change under the session's lock.
	written time.Time
	overdue bool

	// These belong to the channel's goroutine.
	confirm  *amqp.DeferredConfirmation
	answered bool
	returned string // the broker's reason, if this copy came back
	bounces  int
}

// finish gives the first outcome to the caller and ignores later ones.
func (e *entry) finish(outcome target.Outcome) {
	if e.finished.CompareAndSwap(false, true) {
		e.Done(outcome)
		e.outstanding.Done()
	}
}

func finishAll(entries []*entry, outcome target.Outcome) {
	for _, e := range entries {
		e.finish(outcome)
	}
}

// backlog holds one channel's messages, oldest first. The session's lock guards it. Only the channel's
// goroutine changes flight, so it may read that without the lock.
type backlog struct {
	waiting   []*entry
	lastAdded time.Time

	// flight is what the broker owes an answer for, even if the caller has stopped waiting.
	flight      []*entry
	flightBytes int
	// stalled counts overdue messages by routing key. Nothing follows them, so that a stuck queue
	// neither collects duplicates nor makes the broker stop reading the connection.
	stalled map[string]int
}

func (b *backlog) empty() bool { return len(b.waiting) == 0 && len(b.flight) == 0 }

func (b *backlog) add(e *entry) {
	b.waiting = append(b.waiting, e)
	b.lastAdded = e.accepted
}

// launch moves the next message into flight, if the window has room. Each stalled routing key widens
// it by one, because an exchange's other keys may lead to healthy queues.
func (b *backlog) launch(window int) *entry {
	if len(b.flight) >= min(window+len(b.stalled), maxWindow) || b.flightBytes >= maxWindowBytes {
		return nil
	}
	i := slices.IndexFunc(b.waiting, func(e *entry) bool { return b.stalled[e.RoutingKey] == 0 })
	if i < 0 {
		return nil
	}
	e := b.waiting[i]
	copy(b.waiting[1:], b.waiting[:i])
	b.waiting[0] = nil
	b.waiting = b.waiting[1:]

	e.written = time.Now()
	b.flight = append(b.flight, e)
	b.flightBytes += len(e.Body)
	return e
}

// land takes the answered messages out of flight and appends them to into.
func (b *backlog) land(into []*entry) []*entry {
	b.flight = slices.DeleteFunc(b.flight, func(e *entry) bool {
		if !e.answered {
			return false
		}
		into = append(into, e)
		b.flightBytes -= len(e.Body)
		if e.overdue {
			if b.stalled[e.RoutingKey]--; b.stalled[e.RoutingKey] == 0 {
				delete(b.stalled, e.RoutingKey)
			}
		}
		return true
	})
	return into
}

// retry puts landed messages ahead of the waiting ones. Those that are overdue have had their outcome.
func (b *backlog) retry(entries []*entry) {
	again := make([]*entry, 0, len(entries)+len(b.waiting))
	for _, e := range entries {
		if !e.overdue {
			e.confirm, e.answered, e.returned = nil, false, ""
			again = append(again, e)
		}
	}
	b.waiting = append(again, b.waiting...)
	slices.SortStableFunc(b.waiting, func(x, y *entry) int { return x.accepted.Compare(y.accepted) })
}

// remove takes the chosen messages out of waiting.
func (b *backlog) remove(chosen func(*entry) bool) (removed []*entry) {
	b.waiting = slices.DeleteFunc(b.waiting, func(e *entry) bool {
		if !chosen(e) {
			return false
		}
		removed = append(removed, e)
		return true
	})
	return removed
}

func (b *backlog) expireWaiting(now time.Time) []*entry {
	return b.remove(func(e *entry) bool { return now.Sub(e.accepted) >= writeLimit })
}

func (b *backlog) expireFlight(now time.Time) (expired []*entry) {
	for _, e := range b.flight {
		if !e.overdue && (now.Sub(e.written) >= confirmLimit || now.Sub(e.accepted) >= outcomeLimit) {
			if b.stalled == nil {
				b.stalled = map[string]int{}
			}
			e.overdue = true
			b.stalled[e.RoutingKey]++
			expired = append(expired, e)
		}
	}
	return expired
}
