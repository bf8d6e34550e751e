// Package outboxes stores what relays report about the outboxes in users' databases.
// Whether an outbox needs attention is the service's matter.
package outboxes

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

const metaServiceStarted = "service_started"

// Outbox is all that is stored of one outbox.
type Outbox struct {
	ID string
	Summary
	// Relays is never empty. The one that was heard last comes first.
	Relays []Relay
}

// Relay is one run of a relay, as it last reported itself.
type Relay struct {
	bun.BaseModel `bun:"table:rmq_reported_relays"`

	OutboxID string `bun:"outbox_id,pk"`
	ID       string `bun:"id,pk"`
	Name     string
	Status   spec.RelayStatus
	Failure  string
	HeardAt  int64
}

type outboxRow struct {
	bun.BaseModel `bun:"table:rmq_reported_outboxes"`

	ID string `bun:"id,pk"`
	// Account reported it first. Account and Slot are unique together, which bounds an account's rows without a lock.
	Account string
	Slot    int64
	Summary []byte
}

// Store is safe for concurrent use, and any number of stores may share a database.
type Store struct{ db *database.DB }

// New returns the outboxes in db.
func New(db *database.DB) *Store { return &Store{db: db} }

// List returns every outbox, in the order of their ids.
func (s *Store) List(ctx context.Context) ([]Outbox, error) {
	return s.read(ctx, bun.SafeQuery("> ''"))
}

// Get returns one outbox.
func (s *Store) Get(ctx context.Context, id string) (Outbox, error) {
	found, err := s.read(ctx, bun.SafeQuery("= ?", id))
	if err != nil {
		return Outbox{}, err
	}
	if len(found) == 0 {
		return Outbox{}, spec.NotFound.Errorf("outbox %q is unknown, or has been forgotten", id)
	}
	return found[0], nil
}

// read returns the outboxes whose id passes a comparison.
func (s *Store) read(ctx context.Context, comparison schema.QueryWithArgs) ([]Outbox, error) {
	var rows []outboxRow
	if err := s.db.Reads.NewSelect().Model(&rows).Where("id ?", comparison).Order("id").Scan(ctx); err != nil || len(rows) == 0 {
		return nil, s.db.Safe(err)
	}
	var relays []Relay
	if err := s.db.Reads.NewSelect().Model(&relays).Where("outbox_id ?", comparison).Order("heard_at DESC", "id").Scan(ctx); err != nil {
		return nil, s.db.Safe(err)
	}
	relaysOf := map[string][]Relay{}
	for _, relay := range relays {
		relaysOf[relay.OutboxID] = append(relaysOf[relay.OutboxID], relay)
	}
	found := make([]Outbox, len(rows))
	for i, row := range rows {
		found[i] = Outbox{ID: row.ID, Relays: relaysOf[row.ID]}
		if err := json.Unmarshal(row.Summary, &found[i].Summary); err != nil {
			return nil, err
		}
	}
	// One without a relay was forgotten between the two queries.
	return slices.DeleteFunc(found, func(o Outbox) bool { return len(o.Relays) == 0 }), nil
}

// Forget deletes an outbox and its relays, and stores the audit entry with that.
func (s *Store) Forget(ctx context.Context, id string, entry audit.Entry) error {
	return s.db.InTx(ctx, func(ctx context.Context, tx bun.Tx) error {
		if _, err := tx.ExecContext(ctx, "DELETE FROM rmq_reported_outboxes WHERE id = ?", id); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "DELETE FROM rmq_reported_relays WHERE outbox_id = ?", id); err != nil {
			return err
		}
		return audit.Insert(ctx, tx, entry)
	})
}

// NoteStart records that a replica of the service has started. Relays may have been unable to report until then.
func (s *Store) NoteStart(ctx context.Context, now int64) error {
	_, err := s.db.Exec(ctx, "UPDATE rmq_meta SET value = ? WHERE name = ?", now, metaServiceStarted)
	return err
}

// LatestStart returns when a replica last started.
func (s *Store) LatestStart(ctx context.Context) (int64, error) {
	return s.db.Meta(ctx, s.db.Reads, metaServiceStarted)
}
