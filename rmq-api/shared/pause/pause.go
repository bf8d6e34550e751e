// Package pause sleeps in a way that can be interrupted.
package pause

import (
	"context"
	"time"
)

// For sleeps, and reports false if ctx ends first.
func For(ctx context.Context, d time.Duration) bool { return Unless(ctx.Done(), d) }

// Unless sleeps, and reports false if a signal comes first.
func Unless(signal <-chan struct{}, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-signal:
		return false
	}
}
