package commit

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// CallTimeout bounds a call. Kitex never cancels a handler whose caller has left.
const CallTimeout = 8 * time.Second

// Do applies ops in order, and returns a result for each. An op that fails or waits on a lock does so alone.
// After UNAVAILABLE the op may or may not have happened.
func (c *Committer) Do(ctx context.Context, ops ...dal.Op) []dal.Result {
	return c.DoWithPatience(ctx, CallTimeout, ops...)
}

// DoWithPatience is Do for ops that many parties wait on. One whose row stays locked for that long, as
// under a frozen replica, gets UNAVAILABLE, so that the results of the others do not wait for it.
func (c *Committer) DoWithPatience(ctx context.Context, patience time.Duration, ops ...dal.Op) []dal.Result {
	if len(ops) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	return c.settle(ctx, ops, true, waiting{patience: patience})
}

// waiting spaces the tries of ops that were put off.
type waiting struct {
	patience time.Duration
	// paused adds up the pauses since an op last got its result.
	paused time.Duration
}

// pause reports whether to try again. The pauses double, from 1 ms to 100 ms.
func (w *waiting) pause(ctx context.Context) bool {
	if w.paused >= w.patience {
		return false
	}
	pause := min(max(w.paused, time.Millisecond), 100*time.Millisecond)
	pause += rand.N(pause / 2) //nolint:gosec // jitter
	w.paused += pause
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// settle applies ops, and repeats those that were put off.
func (c *Committer) settle(ctx context.Context, ops []dal.Op, shared bool, wait waiting) []dal.Result {
	results, err := c.try(ctx, ops, shared)
	switch {
	case err == nil:
	case blameless(err) || (!shared && len(ops) == 1):
		results = make([]dal.Result, len(ops))
		for i := range results {
			results[i].Err = err
		}
	case shared:
		// Some op spoiled the commit. Each call tries by itself, and then by halves, to find out which.
		return c.settle(ctx, ops, false, wait)
	default:
		half := len(ops) / 2
		return append(c.settle(ctx, ops[:half], false, wait), c.settle(ctx, ops[half:], false, wait)...)
	}

	var again []dal.Op
	var places []int
	for i, result := range results {
		if result.Err != nil && errors.Is(result.Err, database.ErrContended) {
			again, places = append(again, ops[i]), append(places, i)
		}
	}
	if len(again) < len(ops) {
		wait.paused = 0
	}
	if len(again) == 0 || !wait.pause(ctx) {
		return results
	}
	for i, result := range c.settle(ctx, again, shared, wait) {
		results[places[i]] = result
	}
	return results
}

func (c *Committer) try(ctx context.Context, ops []dal.Op, shared bool) ([]dal.Result, error) {
	if shared {
		return c.share(ctx, ops)
	}
	call := &dal.Call{Ops: ops, Results: make([]dal.Result, len(ops))}
	return call.Results, c.store.Apply(ctx, []*dal.Call{call})
}
