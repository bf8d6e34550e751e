package dal

import (
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// watermarks is what replicas share about a queue, apart from its settings.
type watermarks struct {
	bun.BaseModel `bun:"table:rmq_watermarks,alias:rmq_watermarks"`

	// Queue is a queue's name, or a Message.Watermark. The row of a priority has only AnsweredLease.
	Queue string
	// AnsweredLease is when the latest copy that a consumer has answered went out.
	AnsweredLease int64
	// RateUsedUntil is the time, in microseconds, up to which deliveries have used the queue's rate.
	RateUsedUntil int64
	// HoldReason says why its messages are held, and HeldUntil is when they are looked at next.
	HoldReason string
	HeldUntil  int64
}

// RateBurstMs is how much unused rate a queue saves up. Claims must come more often than this to reach the rate.
const RateBurstMs = 250

// rateSkew is how far replicas' clocks may differ without a queue exceeding its rate.
const rateSkew = time.Minute

// withinRate calls take with as much of a capacity as the queue's rate allows now, and charges for what it took.
func (t *transaction) withinRate(ctx context.Context, q *spec.Queue, capacity Capacity, take func(Capacity) ([]*Message, error)) ([]*Message, error) {
	if q.Rate == 0 || capacity.Count <= 0 {
		return take(capacity)
	}
	row, err := t.store.rateRow(ctx, q.Name)
	var locked []int64
	if err == nil {
		err = t.scan(ctx, tables.SQL("SELECT rate_used_until FROM rmq_watermarks s WHERE queue = ?"+t.store.db.SkipLocked(), row), &locked)
	}
	if err != nil || len(locked) == 0 { // another claim is using the rate
		return nil, err
	}
	usedUntil := locked[0]
	now, gap := t.store.config.Now().UnixMicro(), 1e6/q.Rate
	if usedUntil > now+int64(gap)+rateSkew.Microseconds() {
		usedUntil = now // a clock that was far ahead left this
	}
	usedUntil = max(usedUntil, now-RateBurstMs*1000)
	if usedUntil > now {
		return nil, nil
	}
	capacity.Count = min(capacity.Count, 1+int(float64(now-usedUntil)/gap))
	taken, err := take(capacity)
	if err != nil || len(taken) == 0 {
		return nil, err
	}
	usedUntil += int64(math.Ceil(float64(len(taken)) * gap))
	return taken, t.exec(ctx, "UPDATE rmq_watermarks SET rate_used_until = ? WHERE queue = ?", usedUntil, row)
}

// rateRow names the row that a queue's rate is charged to. While the shard of its own row is down, all replicas pick the same spare one.
func (s *Store) rateRow(ctx context.Context, queue string) (string, error) {
	const spares = 64
	down := s.db.ShardOf(queue).Err()
	if down == nil {
		return queue, nil
	}
	for i := range spares {
		if spare := queue + "/spare" + strconv.Itoa(i); s.db.ShardOf(spare).Err() == nil {
			return spare, s.db.Retry(ctx, func() error { return s.addWatermarks(ctx, s.db.Reads, spare) }) // the caller may hold the last connection of Writes
		}
	}
	return "", down
}

func (s *Store) addWatermarks(ctx context.Context, db bun.IDB, name string) error {
	_, err := db.NewInsert().Model(&watermarks{Queue: name}).On(s.db.KeepOnConflict("queue")).Exec(database.Routed(ctx))
	return err
}

// updateWatermarks changes one row if a condition holds. It does nothing while the row's shard is down, which only holds messages longer.
func (s *Store) updateWatermarks(ctx context.Context, name string, set, condition tables.Fragment) error {
	if s.db.ShardOf(name).Err() != nil {
		return nil //nolint:nilerr // as said
	}
	_, err := s.db.Exec(database.Routed(ctx), "UPDATE rmq_watermarks SET ? WHERE queue = ? AND ?", set, name, condition)
	return err
}

// readWatermarks leaves out the shards that are down.
func (s *Store) readWatermarks(ctx context.Context, where tables.Fragment) ([]watermarks, error) {
	ctx, _ = s.db.WithoutDownShards(ctx)
	return database.Gather[watermarks](ctx, s.db, s.db.Reads, tables.SQL("SELECT queue, answered_lease, hold_reason, held_until FROM rmq_watermarks WHERE ?", where))
}

// NoteAnswered raises, for each Message.Watermark, the time at which the latest answered copy went out.
func (s *Store) NoteAnswered(ctx context.Context, leases map[string]int64) error {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(leases)), func(name string) bool { return s.db.ShardOf(name).Err() != nil })
	for queues := range slices.Chunk(names, database.StatementRows) {
		rows := slice.Map(queues, func(queue string) watermarks { return watermarks{Queue: queue, AnsweredLease: leases[queue]} })
		stored, incoming := "rmq_watermarks.answered_lease", s.db.Incoming("answered_lease")
		_, err := s.db.UpdateOnConflict(s.db.Writes.NewInsert().Model(&rows), "queue").
			Set("answered_lease = CASE WHEN " + incoming + " > " + stored + " THEN " + incoming + " ELSE " + stored + " END").Exec(database.Routed(ctx))
		if err != nil {
			return s.db.Safe(err)
		}
	}
	return nil
}
