package commit

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	dal "github.com/reliable-message/rmq/rmq-dal"
)

// CallTimeout bounds a call. Kitex never cancels a handler whose caller has left.
const CallTimeout = 8 * time.Second

// Do applies ops in order, and returns a result for each. An op that fails or waits on a lock does so alone.
// After UNAVAILABLE the op may or may not have happened.
func (c *Committer) Do(ctx context.Context, ops ...dal.Op) []dal.Result {
	if len(ops) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	return c.settle(ctx, ops, true, time.Millisecond)
}

// settle applies ops, and repeats those that met a locked row until ctx ends.
func (c *Committer) settle(ctx context.Context, ops []dal.Op, shared bool, pause time.Duration) []dal.Result {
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
		return c.settle(ctx, ops, false, pause)
	default:
		half := len(ops) / 2
		return append(c.settle(ctx, ops[:half], false, pause), c.settle(ctx, ops[half:], false, pause)...)
	}

	var again []dal.Op
	var places []int
	for i, result := range results {
		if result.Err != nil && errors.Is(result.Err, dal.ErrContended) {
			again, places = append(again, ops[i]), append(places, i)
		}
	}
	if len(again) == 0 {
		return results
	}
	select {
	case <-ctx.Done():
		return results
	case <-time.After(pause + rand.N(pause)): //nolint:gosec // jitter
	}
	for i, result := range c.settle(ctx, again, shared, min(2*pause, 100*time.Millisecond)) {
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
