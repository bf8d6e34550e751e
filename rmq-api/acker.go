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
	Qos(prefetchCount, prefetchSize int, global bool) error
}

// acker acknowledges copies to the broker. The oldest ones share one multi-ack. Those behind a copy
// that is still running get an ack each, so that a slow handler does not use up the prefetch.
type acker struct {
	channel ackChannel
	wake    chan struct{}
	quit    chan struct{}
	flusher sync.WaitGroup
	calling sync.Mutex // the library matches replies by type only, so calls must not overlap
	writing sync.Mutex // a multi-ack must not overtake the single ack of an older copy

	mu      sync.Mutex
	unacked []unacked // in the order of their tags
}

type unacked struct {
	tag     uint64
	settled bool
}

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
	a.unacked = append(a.unacked, unacked{tag: tag})
}

// settle marks a copy as one to acknowledge.
func (a *acker) settle(tag uint64) {
	a.mu.Lock()
	if i, ok := slices.BinarySearchFunc(a.unacked, tag, func(u unacked, tag uint64) int { return cmp.Compare(u.tag, tag) }); ok {
		a.unacked[i].settled = true
	}
	a.mu.Unlock()
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// flush writes the acks of all settled copies. A failed write means a closed channel, and the broker then redelivers.
func (a *acker) flush() {
	a.writing.Lock()
	defer a.writing.Unlock()
	upTo, singles := a.takeSettled()
	if upTo > 0 {
		_ = a.channel.Ack(upTo, true)
	}
	for _, tag := range singles {
		_ = a.channel.Ack(tag, false)
	}
}

func (a *acker) takeSettled() (upTo uint64, singles []uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	running := a.unacked[:0]
	for _, u := range a.unacked {
		switch {
		case !u.settled:
			running = append(running, u)
		case len(running) == 0:
			upTo = u.tag
		default:
			singles = append(singles, u.tag)
		}
	}
	a.unacked = running
	return upTo, singles
}

// call makes a call on the channel that waits for the broker's answer, and reports whether it came.
func (a *acker) call(method func() error) bool {
	a.calling.Lock()
	defer a.calling.Unlock()
	return method() == nil
}

func (a *acker) stop() {
	close(a.quit)
	a.flusher.Wait()
}
