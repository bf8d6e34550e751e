package commit

import (
	"context"
	"errors"
	"sync"

	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// shardedStore is a Store whose database may have shards.
type shardedStore interface {
	Sharded() bool
	InOrder(ops []dal.Op) []dal.Op
	PartOf(id string) dal.Part
}

// applyByShard gives each shard a group commit of its own, so that none waits for another. The ops that those put off,
// such as the ones that span shards, then share an atomic commit, in their order.
func (c *Committer) applyByShard(ctx context.Context, store shardedStore, ops []dal.Op, wait retryWait) []dal.Result {
	ops, places := store.InOrder(ops), map[dal.Part][]int{}
	for i := range ops {
		part := store.PartOf(ops[i].ID)
		places[part] = append(places[part], i)
	}
	results := make([]dal.Result, len(ops))
	var parts sync.WaitGroup
	for part, own := range places {
		parts.Go(func() {
			applyAt(ops, results, own, func(ops []dal.Op) []dal.Result {
				results, err := c.committerOf(part).share(ctx, ops)
				if spoiled(err) {
					err = database.ErrContended
				}
				return orAllFailed(results, len(ops), err)
			})
		})
	}
	parts.Wait()

	// No op may pass an earlier one of its key. One whose shard is down goes along, to bar its key. One that may have happened
	// cannot be tried again, so the later ones fail with it.
	var left []int
	var open error
	for i, result := range results {
		switch putOff := errors.Is(result.Err, database.ErrContended) || database.ShardIsDown(result.Err); {
		case putOff && open != nil:
			results[i].Err = open
		case putOff:
			left = append(left, i)
		case result.Err != nil && !spoiled(result.Err):
			open = result.Err
		}
	}
	applyAt(ops, results, left, func(ops []dal.Op) []dal.Result { return c.applyShared(ctx, ops, wait) })
	return results
}

func (c *Committer) committerOf(part dal.Part) *Committer {
	own, ok := c.ofShards.Load(part)
	if !ok {
		own, _ = c.ofShards.LoadOrStore(part, New(part))
	}
	return own.(*Committer)
}
