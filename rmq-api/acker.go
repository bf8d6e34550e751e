package rmq

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// While far more copies are held than run, acknowledgements can wait: gatherAcks for the rest of their batch, and
	// up to stragglerWait for an older copy, without which each would be a write of its own.
	gatherAcks    = 2 * time.Millisecond
	stragglerWait = 60 * time.Millisecond
)

// ackChannel is the part of an AMQP channel that acknowledging needs.
type ackChannel interface {
	Ack(tag uint64, multiple bool) error
	Nack(tag uint64, multiple, requeue bool) error
}

// acker acknowledges copies to the broker. The oldest ones share one multi-ack. Those behind a copy
// that is still running get an ack each, so that a slow handler does not use up the prefetch.
type acker struct {
	channel ackChannel
	// plenty is the number of copies from which acknowledgements can wait.
	plenty  int
	wake    chan struct{}
	quit    chan struct{}
	flusher sync.WaitGroup
	writing sync.Mutex // a multi-ack must not overtake the single ack of an older copy

	mu      sync.Mutex
	unacked []unacked // in the order of their tags
	lastTag uint64
	// straggler is the oldest copy that settled ones have waited for, and since when.
	straggler uint64
	since     time.Time
}

type unacked struct {
	tag     uint64
	verdict verdict
}

// verdict is what the broker is told about a copy.
type verdict uint8

const (
	verdictNone verdict = iota
	verdictAck
	verdictRequeue
	verdictReject
)

func newAcker(channel ackChannel, concurrency int) *acker {
	a := &acker{channel: channel, plenty: max(128, 4*concurrency), wake: make(chan struct{}, 1), quit: make(chan struct{})}
	a.flusher.Go(func() {
		for {
			select {
			case <-a.wake:
				a.flushSoon()
			case <-a.quit:
				return
			}
		}
	})
	return a
}

// expect registers a copy. Every copy must be registered, in the order of arrival.
func (a *acker) expect(tag uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// The library drops a copy that arrives after its consumer was cancelled, and a multi-ack would cover that one too.
	for a.lastTag++; a.lastTag < tag; a.lastTag++ {
		a.unacked = append(a.unacked, unacked{tag: a.lastTag, verdict: verdictRequeue})
	}
	a.unacked = append(a.unacked, unacked{tag: tag})
}

// settle says what the next flush tells the broker about a copy.
func (a *acker) settle(tag uint64, v verdict) {
	a.mu.Lock()
	if i, ok := slices.BinarySearchFunc(a.unacked, tag, func(u unacked, tag uint64) int { return cmp.Compare(u.tag, tag) }); ok {
		a.unacked[i].verdict = v
	}
	a.mu.Unlock()
	signal(a.wake)
}

// flushSoon follows a verdict. Reports return in batches, so it lets the rest of this one settle.
func (a *acker) flushSoon() {
	a.mu.Lock()
	canWait := len(a.unacked) >= a.plenty
	a.mu.Unlock()
	if !canWait {
		runtime.Gosched()
	} else if time.Sleep(gatherAcks); a.awaitsStraggler() {
		a.write(false)
		signal(a.wake)
		return
	}
	a.flush()
}

// awaitsStraggler reports whether settled copies lie behind one that has not kept them waiting for long.
func (a *acker) awaitsStraggler() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	oldest := slices.IndexFunc(a.unacked, func(u unacked) bool { return u.verdict == verdictNone })
	if oldest < 0 || !slices.ContainsFunc(a.unacked[oldest:], func(u unacked) bool { return u.verdict != verdictNone }) {
		return false
	}
	if tag := a.unacked[oldest].tag; tag != a.straggler {
		a.straggler, a.since = tag, time.Now()
	}
	return time.Since(a.since) < stragglerWait
}

// flush writes the acks of all settled copies. A failed write means a closed channel, and the broker then redelivers.
func (a *acker) flush() { a.write(true) }

// write acknowledges the settled copies up to the oldest that is not, or all.
func (a *acker) write(all bool) {
	a.writing.Lock()
	defer a.writing.Unlock()
	upTo, singles := a.takeSettled(all)
	for _, u := range singles { // first, or the multi-ack would cover a nack
		if u.verdict == verdictAck {
			_ = a.channel.Ack(u.tag, false)
		} else {
			_ = a.channel.Nack(u.tag, false, u.verdict == verdictRequeue)
		}
	}
	if upTo > 0 {
		_ = a.channel.Ack(upTo, true)
	}
}

func (a *acker) takeSettled(all bool) (upTo uint64, singles []unacked) {
	a.mu.Lock()
	defer a.mu.Unlock()
	running := a.unacked[:0]
	for _, u := range a.unacked {
		switch {
		case u.verdict == verdictNone, !all && len(running) > 0:
			running = append(running, u)
		case u.verdict == verdictAck && len(running) == 0:
			upTo = u.tag
		default:
			singles = append(singles, u)
		}
	}
	a.unacked = running
	return upTo, singles
}

func (a *acker) stop() {
	close(a.quit)
	a.flusher.Wait()
}
