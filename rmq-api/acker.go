package rmq

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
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
	wake    chan struct{}
	quit    chan struct{}
	flusher sync.WaitGroup
	writing sync.Mutex // a multi-ack must not overtake the single ack of an older copy

	mu      sync.Mutex
	unacked []unacked // in the order of their tags
	lastTag uint64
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

func newAcker(channel ackChannel) *acker {
	a := &acker{channel: channel, wake: make(chan struct{}, 1), quit: make(chan struct{})}
	a.flusher.Go(func() {
		for {
			select {
			case <-a.wake:
				runtime.Gosched() // reports return in batches; let the rest of this one settle
				a.flush()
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

// flush writes the acks of all settled copies. A failed write means a closed channel, and the broker then redelivers.
func (a *acker) flush() {
	a.writing.Lock()
	defer a.writing.Unlock()
	upTo, singles := a.takeSettled()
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

func (a *acker) takeSettled() (upTo uint64, singles []unacked) {
	a.mu.Lock()
	defer a.mu.Unlock()
	running := a.unacked[:0]
	for _, u := range a.unacked {
		switch {
		case u.verdict == verdictNone:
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
