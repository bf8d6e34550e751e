package rpcserver

import (
	"sync/atomic"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

var errOverBudget = spec.Unavailable.Errorf("the service is overloaded; try again")

// budget counts the bytes held by requests and replies in progress. Nothing waits for it.
type budget struct {
	size int64
	used atomic.Int64
}

// limit is how far a request with a frame of this size may fill the budget. Beyond the size lies a
// reserve as large again. Half of it is open to ordinary calls, so that a few huge uploads do not shut
// them out. The rest is for the confirms and acknowledgements that end a flood.
func (b *budget) limit(frame int) int64 {
	switch {
	case frame <= smallFrame:
		return 2 * b.size
	case frame <= mergedFrame:
		return b.size + b.size/2
	default:
		return b.size
	}
}

// take adds n bytes for a request with a frame of this size, if they fit.
func (b *budget) take(n, frame int) bool {
	limit := b.limit(frame)
	for {
		used := b.used.Load()
		if n > 0 && used+int64(n) > limit {
			return false
		}
		if b.used.CompareAndSwap(used, used+int64(n)) {
			return true
		}
	}
}

// hasRoom tells whether a frame of this size would fit now.
func (b *budget) hasRoom(frame int) bool { return b.used.Load()+int64(frame) <= b.limit(frame) }

// add changes the count whether or not the bytes fit.
func (b *budget) add(n int) { b.used.Add(int64(n)) }
