package dal

import (
	"context"
	"maps"
	"math"
	"slices"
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

// withinRate calls take with the count that the queue's rate allows now, and charges for what it took.
func (t *transaction) withinRate(ctx context.Context, q *spec.Queue, count int, take func(count int) ([]*Message, error)) ([]*Message, error) {
	if q.Rate == 0 {
		return take(count)
	}
	var locked []int64
	err := t.scan(ctx, tables.SQL("SELECT rate_used_until FROM rmq_watermarks s WHERE queue = ?"+t.store.db.SkipLocked(), q.Name), &locked)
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
	taken, err := take(min(count, 1+int(float64(now-usedUntil)/gap)))
	if err != nil || len(taken) == 0 {
		return nil, err
	}
	usedUntil += int64(math.Ceil(float64(len(taken)) * gap))
	return taken, t.exec(ctx, "UPDATE rmq_watermarks SET rate_used_until = ? WHERE queue = ?", usedUntil, q.Name)
}

// NoteAnswered raises, for each Message.Watermark, the time at which the latest answered copy went out.
func (s *Store) NoteAnswered(ctx context.Context, leases map[string]int64) error {
	for queues := range slices.Chunk(slices.Sorted(maps.Keys(leases)), database.StatementRows) {
		rows := slice.Map(queues, func(queue string) watermarks { return watermarks{Queue: queue, AnsweredLease: leases[queue]} })
		stored, incoming := "rmq_watermarks.answered_lease", s.db.Incoming("answered_lease")
		_, err := s.db.UpdateOnConflict(s.db.Writes.NewInsert().Model(&rows), "queue").
			Set("answered_lease = CASE WHEN " + incoming + " > " + stored + " THEN " + incoming + " ELSE " + stored + " END").Exec(ctx)
		if err != nil {
			return s.db.Safe(err)
		}
	}
	return nil
}
