package outboxes

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// The bounds on what reports can store.
const (
	// MaxPerAccount counts the outboxes that an account was the first to report.
	MaxPerAccount = 100
	// MaxRelays is for one outbox. A further relay takes the place of another.
	MaxRelays = 100
	// RelayRetention is how long a relay stays after its last report, once another relay reports.
	RelayRetention = 5 * time.Minute
)

// Report is one report of a relay, whose texts are fit to store.
type Report struct {
	Account string
	Relay   Relay
	Summary
}

// Record stores a report. It is a CONFLICT if the outbox is new, and the account has MaxPerAccount already.
func (s *Store) Record(ctx context.Context, r Report) error {
	// Most reports come from relays that stand by. They cost one statement, and do not wait for one another.
	if r.Backlog == nil && len(r.Destinations) == 0 {
		var known bool
		err := s.db.Retry(ctx, func() (err error) {
			known, err = updateRelay(ctx, s.db.Writes, r.Relay)
			return err
		})
		if known || err != nil {
			return err
		}
	}
	return s.db.InTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		if err := s.saveOutbox(ctx, tx, r); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "DELETE FROM rmq_reported_relays WHERE outbox_id = ? AND heard_at < ?",
			r.Relay.OutboxID, r.Relay.HeardAt-RelayRetention.Milliseconds())
		if err != nil {
			return err
		}
		if known, err := updateRelay(ctx, tx, r.Relay); known || err != nil {
			return err
		}
		return addRelay(ctx, tx, r.Relay)
	})
}

// saveOutbox leaves the outbox's row locked, so that its relays are added one at a time.
func (s *Store) saveOutbox(ctx context.Context, tx bun.Tx, r Report) error {
	var rows []outboxRow
	err := tx.NewRaw("SELECT summary FROM rmq_reported_outboxes WHERE id = ?"+s.db.ForUpdate(), r.Relay.OutboxID).Scan(ctx, &rows)
	if err != nil {
		return err
	}
	var stored Summary
	if len(rows) > 0 {
		if err := json.Unmarshal(rows[0].Summary, &stored); err != nil {
			return err
		}
	}
	row := outboxRow{ID: r.Relay.OutboxID, Account: r.Account}
	if row.Summary, err = json.Marshal(r.after(stored)); err != nil {
		return err
	}
	if len(rows) == 0 {
		return addOutbox(ctx, tx, row)
	}
	_, err = tx.NewUpdate().Model(&row).Column("summary").WherePK().Exec(ctx)
	return err
}

// addOutbox takes a free slot of the account. If another transaction takes the same slot or id, this one is retried.
func addOutbox(ctx context.Context, tx bun.Tx, row outboxRow) error {
	var taken []int64
	if err := tx.NewRaw("SELECT slot FROM rmq_reported_outboxes WHERE account = ?", row.Account).Scan(ctx, &taken); err != nil {
		return err
	}
	for slices.Contains(taken, row.Slot) {
		row.Slot++
	}
	if row.Slot >= MaxPerAccount {
		return spec.Conflict.Errorf("%s has reported %d outboxes, which is the limit; forget those that are retired, or use another token",
			row.Account, MaxPerAccount)
	}
	_, err := tx.NewInsert().Model(&row).Exec(ctx)
	return err
}

func updateRelay(ctx context.Context, db bun.IDB, relay Relay) (changed bool, err error) {
	result, err := db.NewUpdate().Model(&relay).WherePK().Exec(ctx)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

// addRelay makes room if it must. It keeps the relays that work or fail, which decide an outbox's state, and then the latest.
func addRelay(ctx context.Context, tx bun.Tx, relay Relay) error {
	var others []string
	err := tx.NewRaw("SELECT id FROM rmq_reported_relays WHERE outbox_id = ? AND id <> ? ORDER BY status = ? DESC, status = ? DESC, heard_at DESC",
		relay.OutboxID, relay.ID, spec.RelayWorking, spec.RelayFailing).Scan(ctx, &others)
	if err != nil {
		return err
	}
	// Its own row can exist too: MySQL does not count an update that changes no value.
	leaving := slices.Concat(others[min(len(others), MaxRelays-1):], []string{relay.ID})
	_, err = tx.ExecContext(ctx, "DELETE FROM rmq_reported_relays WHERE outbox_id = ? AND id IN (?)", relay.OutboxID, bun.List(leaving))
	if err == nil {
		_, err = tx.NewInsert().Model(&relay).Exec(ctx)
	}
	return err
}
