package dal

import (
	"context"
	"maps"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// The settings cannot tell how far back a place's messages are all stored, because its retention may have been
// shorter. So the purge notes the latest time of creation among those that it deletes.

// metaPurgesNotedFrom is when that began. It is 0 unless a release that noted nothing has used the database.
const metaPurgesNotedFrom = "purges_noted_from"

type purgedRow struct {
	bun.BaseModel `bun:"table:rmq_purged,alias:rmq_purged"`

	Destination string
	CreatedAt   int64
}

// startNotingPurges needs the catalog.
func (s *Store) startNotingPurges(ctx context.Context) error {
	var from int64
	if s.Catalog().Revision > 0 {
		from = s.Now()
	}
	_, err := s.db.Exec(ctx, "INSERT INTO rmq_meta (name, value) VALUES (?, ?) ON "+s.db.KeepOnConflict("name"), metaPurgesNotedFrom, from)
	return err
}

// notePurged belongs in the transaction that deletes the messages.
func (s *Store) notePurged(ctx context.Context, tx bun.Tx, gone []*Message) error {
	latest := map[Place]int64{}
	for _, m := range gone {
		latest[m.Place()] = max(latest[m.Place()], m.CreatedAt)
	}
	for _, place := range slices.SortedFunc(maps.Keys(latest), comparePlaces) {
		incoming := s.db.Incoming("created_at")
		_, err := s.db.UpdateOnConflict(tx.NewInsert().Model(&purgedRow{Destination: place.key(), CreatedAt: latest[place]}), "destination").
			Set("created_at = CASE WHEN rmq_purged.created_at < " + incoming + " THEN " + incoming + " ELSE rmq_purged.created_at END").Exec(ctx)
		if err == nil {
			_, err = tx.ExecContext(ctx, "DELETE FROM rmq_accepted WHERE destination = ? AND minute <= ?", place.key(), latest[place])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// KeptFrom returns, for each of some places, the time of creation from which none of its messages has been purged.
// It is 0 if none ever was. Ask after reading the messages, since a purge may come in between.
func (s *Store) KeptFrom(ctx context.Context, places []Place) (map[Place]int64, error) {
	notedFrom, err := s.db.Meta(ctx, s.db.Reads, metaPurgesNotedFrom)
	if err != nil {
		return nil, err
	}
	var rows []purgedRow
	from := s.db.Reads
	if s.db.Sharded() { // a purge can show on its own shard before it does here
		from = s.db.Writes
	}
	err = s.db.Retry(ctx, func() error {
		return from.NewRaw("SELECT destination, created_at FROM rmq_purged WHERE destination IN (?)"+s.db.AwaitsCommits(), bun.List(slice.Map(places, Place.key))).Scan(ctx, &rows)
	})
	after := make(map[string]int64, len(rows))
	for _, row := range rows {
		after[row.Destination] = row.CreatedAt + 1
	}
	keptFrom := make(map[Place]int64, len(places))
	for _, place := range places {
		keptFrom[place] = max(notedFrom, after[place.key()])
	}
	return keptFrom, err
}
