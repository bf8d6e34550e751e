package rmq

import (
	"sync/atomic"
	"time"
)

// window is one AMQP consumer. A quorum queue fixes its prefetch, so another size takes a new one.
type window struct {
	tag     string
	size    int
	unacked atomic.Int64
	// usedUp is set once the size may have made the broker wait.
	usedUp  atomic.Bool
	closing atomic.Bool
	drained chan struct{}

	// recent counts the copies that were unacknowledged at recentFrom, or have arrived since. Only count uses the two.
	recent     int64
	recentFrom time.Time
}

// count notes a copy that has arrived, and reports whether it is the one that uses the window up.
// The broker counts a copy until it has the acknowledgement, so a copy that was settled a moment ago counts here too.
func (w *window) count(now time.Time) bool {
	if now.Sub(w.recentFrom) > aheadTime {
		w.recent, w.recentFrom = w.unacked.Load(), now
	}
	w.unacked.Add(1)
	w.recent++
	return w.recent >= int64(w.size) && !w.usedUp.Swap(true)
}

// suits reports whether the window, or the lack of one, can stay while the consumer holds held jobs and should hold limit.
// A new window costs a quorum queue two commits. So one that supplies every handler grows only after it has been used up.
func (w *window) suits(limit, held, concurrency int) bool {
	supply, least := held, min(limit, concurrency)
	if w != nil {
		supply = max(held+w.size-int(w.unacked.Load()), w.size)
	}
	if w == nil || w.usedUp.Load() {
		least = max(least, limit*3/4)
	}
	return least <= supply && supply <= 2*limit
}
