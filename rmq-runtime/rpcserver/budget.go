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

// take adds n bytes if they fit. Small requests may go on to twice the size, so that a flood of
// bodies does not shut out the confirms and acknowledgements that end it.
func (b *budget) take(n int, large bool) bool {
	limit := b.size
	if !large {
		limit *= 2
	}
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

// hasRoom tells whether a large request of n bytes would fit now.
func (b *budget) hasRoom(n int) bool { return b.used.Load()+int64(n) <= b.size }

// add changes the count whether or not the bytes fit.
func (b *budget) add(n int) { b.used.Add(int64(n)) }
