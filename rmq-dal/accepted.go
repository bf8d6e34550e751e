package dal

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Replicas count the messages that they have stored, apart from the messages' own rows, so that a balance has two sides.
// A count is stored after its messages and is never tried twice. So it can be too low, and if it is too high, rows are gone.

// MinuteMs is the span of creation that one count covers.
const MinuteMs = 60_000

// PlaceMinute is what a count is about.
type PlaceMinute struct {
	Place
	// Minute is the start of the minute.
	Minute int64
}

// PlaceMinute returns the count that m belongs to.
func (m *Message) PlaceMinute() PlaceMinute {
	return PlaceMinute{m.Place(), m.CreatedAt - m.CreatedAt%MinuteMs}
}

// MinuteCount is the number of a place's messages that were created in one minute.
type MinuteCount struct{ Minute, Messages int64 }

type acceptedRow struct {
	bun.BaseModel `bun:"table:rmq_accepted,alias:rmq_accepted"`

	Destination      string
	Minute, Messages int64
}

// AddAccepted adds to the counts. It must not be repeated after an error.
func (s *Store) AddAccepted(ctx context.Context, counts map[PlaceMinute]int64) error {
	keys := slices.SortedFunc(maps.Keys(counts), func(a, b PlaceMinute) int {
		return cmp.Or(comparePlaces(a.Place, b.Place), cmp.Compare(a.Minute, b.Minute))
	})
	for chunk := range slices.Chunk(keys, database.StatementRows) {
		rows := slice.Map(chunk, func(k PlaceMinute) acceptedRow {
			return acceptedRow{Destination: k.key(), Minute: k.Minute, Messages: counts[k]}
		})
		_, err := s.db.UpdateOnConflict(s.db.Writes.NewInsert().Model(&rows), "destination, minute").
			Set("messages = rmq_accepted.messages + " + s.db.Incoming("messages")).Exec(ctx)
		if err != nil {
			return s.db.Safe(err)
		}
	}
	return nil
}

// Accepted returns the first counts of the minutes that start in a span, whose end is left out.
func (s *Store) Accepted(ctx context.Context, place Place, from, to int64, limit int) (counts []MinuteCount, err error) {
	err = s.db.Reads.NewRaw("SELECT minute, messages FROM rmq_accepted WHERE destination = ? AND minute >= ? AND minute < ? ORDER BY minute LIMIT ?",
		place.key(), from, to, limit).Scan(ctx, &counts)
	return counts, s.db.Safe(err)
}
