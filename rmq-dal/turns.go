package dal

import (
	"context"
	"sync/atomic"
	"time"
)

// A sweep that is bounded only in rows runs into its call's deadline on a slow database, and never reaches its last parts.

// Late returns a function that reports whether a call should start no more work: a third of the time that it has now is used.
func Late(ctx context.Context) func() bool {
	deadline, limited := ctx.Deadline()
	until := time.Now().Add(time.Until(deadline) / 3)
	return func() bool { return limited && time.Now().After(until) }
}

// sparing gives work on one of several shards half of a call's remaining time, so that a slow shard cannot use it up.
func (s *Store) sparing(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, limited := ctx.Deadline(); limited && len(s.db.Shards()) > 1 {
		return context.WithTimeout(ctx, time.Until(deadline)/2)
	}
	return ctx, func() {}
}

// Turns shares the time of a sweep's calls among its parts. The zero value is ready, and it is safe for concurrent use.
type Turns struct{ next atomic.Int64 }

// Take calls do for the parts from 0 to count-1, until it is late. It reports whether it left any out, and the next call starts with those.
func (t *Turns) Take(count int, late func() bool, do func(part int)) (leftOut bool) {
	first := int(t.next.Swap(0))
	for i := range count {
		part := (first + i) % count
		if i > 0 && late() {
			t.next.Store(int64(part))
			return true
		}
		do(part)
	}
	return false
}
