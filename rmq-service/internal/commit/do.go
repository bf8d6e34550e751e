package commit

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// CallTimeout bounds a call. Kitex never cancels a handler whose caller has left.
const CallTimeout = 8 * time.Second

// Do applies ops in order, and returns a result for each. An op that fails or waits on a lock does so alone.
// After UNAVAILABLE the op may or may not have happened.
func (c *Committer) Do(ctx context.Context, ops ...dal.Op) []dal.Result {
	return c.DoWithLockTimeout(ctx, CallTimeout, ops...)
}

// DoWithLockTimeout is Do for ops that many parties wait on. One whose row stays locked for that long, as
// under a frozen replica, gets UNAVAILABLE, so that the results of the others do not wait for it.
func (c *Committer) DoWithLockTimeout(ctx context.Context, timeout time.Duration, ops ...dal.Op) []dal.Result {
	if len(ops) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	wait := retryWait{timeout: timeout}
	if store, ok := c.store.(shardedStore); ok && store.Sharded() {
		return c.applyByShard(ctx, store, ops, wait)
	}
	return c.applyShared(ctx, ops, wait)
}

// retryWait spaces the tries of ops that were put off.
type retryWait struct {
	timeout time.Duration
	// paused adds up the pauses since an op last got its result.
	paused time.Duration
}

// pause reports whether to try again. The pauses double, from 1 ms to 100 ms.
func (w *retryWait) pause(ctx context.Context) bool {
	if w.paused >= w.timeout {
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

// applyShared applies ops in a commit that other calls may share.
func (c *Committer) applyShared(ctx context.Context, ops []dal.Op, wait retryWait) []dal.Result {
	results, err := c.share(ctx, ops)
	if spoiled(err) {
		// Each call of the commit now tries by itself, to find out whose op it was.
		return c.applyAlone(ctx, ops, wait)
	}
	return retryContended(ctx, ops, orAllFailed(results, len(ops), err), wait, c.applyShared)
}

// applyAlone applies ops in a commit of their own. If one spoils that, it goes on by halves until that one fails alone.
func (c *Committer) applyAlone(ctx context.Context, ops []dal.Op, wait retryWait) []dal.Result {
	call := &dal.Call{Ops: ops, Results: make([]dal.Result, len(ops))}
	err := c.store.Apply(ctx, []*dal.Call{call})
	if half := len(ops) / 2; spoiled(err) && half > 0 {
		first := c.applyAlone(ctx, ops[:half], wait)
		if i := slices.IndexFunc(first, func(r dal.Result) bool { return database.ShardIsDown(r.Err) }); i >= 0 { // the rest might pass it
			return append(first, orAllFailed(nil, len(ops)-half, first[i].Err)...)
		}
		return append(first, c.applyAlone(ctx, ops[half:], wait)...)
	}
	return retryContended(ctx, ops, orAllFailed(call.Results, len(ops), err), wait, c.applyAlone)
}

// spoiled reports whether a commit may have failed for one of its ops, so that trying them apart could help.
func spoiled(err error) bool {
	return err != nil && !errors.Is(err, database.ErrUnreachable) && !errors.Is(err, errOverloaded)
}

// orAllFailed returns the results of a commit, or its error for each of count ops.
func orAllFailed(results []dal.Result, count int, err error) []dal.Result {
	if err != nil {
		return slices.Repeat([]dal.Result{{Err: err}}, count)
	}
	return results
}

type applyFunc func(ctx context.Context, ops []dal.Op, wait retryWait) []dal.Result

// retryContended applies again, after a pause, the ops that were put off, and returns the results with theirs filled in.
func retryContended(ctx context.Context, ops []dal.Op, results []dal.Result, wait retryWait, apply applyFunc) []dal.Result {
	places := contended(results)
	if len(places) < len(ops) {
		wait.paused = 0
	}
	if len(places) > 0 && wait.pause(ctx) {
		applyAt(ops, results, places, func(again []dal.Op) []dal.Result { return apply(ctx, again, wait) })
	}
	return results
}

// contended returns the places of the ops that were put off. Earlier ones whose shard is down go along, to bar their keys.
func contended(results []dal.Result) (places []int) {
	needed := 0
	for i, result := range results {
		switch {
		case result.Err == nil:
		case errors.Is(result.Err, database.ErrContended):
			places = append(places, i)
			needed = len(places)
		case database.ShardIsDown(result.Err):
			places = append(places, i)
		}
	}
	return places[:needed]
}

// applyAt applies the ops at some places, and puts their results at the same ones.
func applyAt(ops []dal.Op, results []dal.Result, places []int, apply func([]dal.Op) []dal.Result) {
	if len(places) == 0 {
		return
	}
	for i, result := range apply(slice.Map(places, func(place int) dal.Op { return ops[place] })) {
		results[places[i]] = result
	}
}
