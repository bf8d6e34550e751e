package rmq

import (
	"context"
	"math"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/ascii"
	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
)

// Backlog counts the rows that wait to be forwarded, and those that are parked.
func (o *OutboxCore) Backlog(ctx context.Context) (waiting, parked int, err error) {
	err = o.db.reading(ctx, func(on sqldriver.Querier) error {
		return queryRow(ctx, on, "SELECT COUNT(*) - COUNT(parked_at), COUNT(parked_at) FROM rmq_outbox WHERE seq IS NOT NULL").Scan(&waiting, &parked)
	})
	return waiting, parked, err
}

// Parked is a row that the service refused. Later rows with its key and destination wait behind it.
type Parked struct {
	ID, Queue, Topic, Key string
	Reason                string
	At                    time.Time
	// Retried says that the cause can pass, and that the relay tries the row again by itself.
	Retried bool
}

// Parked returns the oldest parked rows, up to limit.
func (o *OutboxCore) Parked(ctx context.Context, limit int) ([]Parked, error) {
	rows, err := o.readDecodedHeads(ctx, where("parked_at IS NOT NULL"), max(limit, 0))
	if len(rows) == 0 {
		return nil, err
	}
	return slice.Map(rows, func(row *outboxRow) Parked {
		m := row.message
		return Parked{ID: m.ID, Queue: m.Queue, Topic: m.Topic, Key: m.Key, Reason: row.reason, At: wire.DecodeTime(row.parkedAt.Int64), Retried: row.isRetried()}
	}), err
}

// Unpark makes the relay try a parked row again, whatever it was parked for.
func (o *OutboxCore) Unpark(ctx context.Context, id string) error {
	return o.changeParked(ctx, "UPDATE rmq_outbox SET parked_at = NULL WHERE seq = ? AND parked_at IS NOT NULL", id)
}

// Discard deletes a parked row, which lets those behind it go.
func (o *OutboxCore) Discard(ctx context.Context, id string) error {
	return o.changeParked(ctx, "DELETE FROM rmq_outbox WHERE seq = ? AND parked_at IS NOT NULL", id)
}

// changeParked finds the row with a plain read, so that the write locks that row alone.
// It looks again if the relay has set the row aside meanwhile.
func (o *OutboxCore) changeParked(ctx context.Context, statement, id string) error {
	named := where("parked_at IS NOT NULL AND id = ?", id)
	if o.db.server != "" && !ascii.Is(id) { // its bytes depend on who wrote the row
		named = where("parked_at IS NOT NULL")
	}
	for total, missed := 0, true; missed; {
		rows, err := o.readDecodedHeads(ctx, named, math.MaxInt32)
		if err != nil {
			return err
		}
		missed = false
		for _, row := range rows {
			if row.message.ID != id {
				continue
			}
			n, err := o.db.Exec(ctx, o.db.bind(statement), row.seq)
			if err != nil {
				return err
			}
			total, missed = total+n, missed || n == 0
		}
		if total == 0 && !missed {
			return ErrNotFound.Errorf("the outbox has no parked row with id %.128q", id)
		}
	}
	signal(o.mended)
	signal(o.written)
	return nil
}
