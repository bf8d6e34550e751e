package database

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"
)

// On Vitess, a statement's context says where vtgate sends it. By default that is the first shard, which has the small tables.
// A statement about messages needs Routed, Shard.Only or Gather. On the other databases these change nothing.

// slots is the number of values that the first byte of a keyspace id can have. A shard is a range of them.
const slots = 256

// Shard is one shard of a Vitess keyspace. Nil stands for the whole of any other database.
type Shard struct {
	Name       string
	first, end int

	down     atomic.Pointer[Failure]
	loggedAt atomic.Int64
	// announced holds, by name, the value that this replica last copied to the shard's fences.
	announced sync.Map
	// probing guards passedAt, which is when the shard last passed its test.
	probing  atomic.Bool
	passedAt time.Time
}

// Err is nil unless the shard failed its latest test write.
func (s *Shard) Err() error {
	if s == nil {
		return nil
	}
	if failure := s.down.Load(); failure != nil {
		return failure
	}
	return nil
}

// Sharded reports whether the database is Vitess, however many shards it has.
func (d *DB) Sharded() bool { return d.keyspace != nil }

// Shards lists the shards in their order. The list is shared, and after a resharding it is up to a second behind.
func (d *DB) Shards() []*Shard {
	if !d.Sharded() {
		return []*Shard{nil}
	}
	return d.keyspace.list()
}

// FirstShard returns the shard with the settings, the accounts and the other small tables.
func (d *DB) FirstShard() *Shard { return d.Shards()[0] }

// ShardOf returns the shard that vtgate picks for an id. It serves to group work and to leave out what must fail.
// The rows are still found by vtgate.
func (d *DB) ShardOf(id string) *Shard {
	if !d.Sharded() {
		return nil
	}
	shards, slot := d.keyspace.list(), slotOf(id)
	return shards[slices.IndexFunc(shards, func(s *Shard) bool { return slot < s.end })]
}

// Reaches is nil unless one of the ids lies on a shard that is down.
func (d *DB) Reaches(ids ...string) error {
	for i := 0; i < len(ids) && d.Sharded(); i++ {
		if err := d.ShardOf(ids[i]).Err(); err != nil {
			return err
		}
	}
	return nil
}

// slotOf follows the vindex xxhash, whose keyspace id is the hash in little-endian order.
func slotOf(id string) int { return int(xxhash.Sum64String(id) % slots) }

// scope is where statements go.
type scope struct {
	// target follows the keyspace's name in USE.
	target string
	// shard is set if the target is one shard.
	shard *Shard
}

type (
	scopeKey   struct{}
	leftOutKey struct{}
)

// Routed lets vtgate plan the statements, and send each to the shards that its ids lie on.
func Routed(ctx context.Context) context.Context { return context.WithValue(ctx, scopeKey{}, scope{}) }

// Everywhere sends the statements to all shards as they are. The shards' results follow one another.
func Everywhere(ctx context.Context) context.Context { return onSlots(ctx, 0, slots) }

func onSlots(ctx context.Context, first, end int) context.Context {
	bound := func(slot int) string {
		if slot%slots == 0 {
			return ""
		}
		return fmt.Sprintf("%02x", slot)
	}
	return context.WithValue(ctx, scopeKey{}, scope{target: "[" + bound(first) + "-" + bound(end) + "]"})
}

// Only sends the statements to this shard as they are.
func (s *Shard) Only(ctx context.Context) context.Context {
	if s == nil {
		return ctx
	}
	return context.WithValue(ctx, scopeKey{}, s.scope())
}

// scope names a keyspace id, which some shard has also after a resharding.
func (s *Shard) scope() scope { return scope{fmt.Sprintf("[%02x]", s.first), s} }

// WithoutDownShards has Gather leave out the shards that are down now, and returns those.
func (d *DB) WithoutDownShards(ctx context.Context) (context.Context, []*Shard) {
	if !d.Sharded() {
		return ctx, nil
	}
	down := slices.DeleteFunc(slices.Clone(d.Shards()), func(s *Shard) bool { return s.Err() == nil })
	return context.WithValue(ctx, leftOutKey{}, down), down
}

// Gather returns the rows that a query gives on each shard, one shard after another. So an order, a limit or a count holds
// only within a shard. It fails if a shard is down, unless the context is from WithoutDownShards or Shard.Only.
func Gather[Row any](ctx context.Context, d *DB, on bun.IDB, query schema.QueryAppender) (all []Row, err error) {
	parts, err := d.parts(ctx)
	for _, part := range parts {
		var rows []Row
		if err := on.NewRaw("?", query).Scan(part, &rows); err != nil {
			return nil, d.Safe(err)
		}
		if all == nil {
			all = rows
		} else {
			all = append(all, rows...)
		}
	}
	return all, err
}

// parts returns a context for each run of shards that Gather reads.
func (d *DB) parts(ctx context.Context) (parts []context.Context, err error) {
	if at, _ := ctx.Value(scopeKey{}).(scope); !d.Sharded() || at.shard != nil {
		return []context.Context{ctx}, nil
	}
	leftOut, _ := ctx.Value(leftOutKey{}).([]*Shard)
	for _, s := range d.Shards() {
		if err := s.Err(); err != nil && (!slices.Contains(leftOut, s) || len(leftOut) == len(d.Shards())) {
			return nil, err
		}
	}
	first := 0
	for _, s := range append(slices.Clone(leftOut), &Shard{first: slots}) {
		if first < s.first {
			parts = append(parts, onSlots(ctx, first, s.first))
		}
		first = s.end
	}
	return parts, nil
}

// AwaitsCommits ends a SELECT that must find a row if another row of the same commit has been seen. It is empty unless the database
// is Vitess, whose atomic commits show on one shard before they do on the next. It needs a connection of Writes.
func (d *DB) AwaitsCommits() string {
	if !d.Sharded() {
		return ""
	}
	return " LOCK IN SHARE MODE"
}
