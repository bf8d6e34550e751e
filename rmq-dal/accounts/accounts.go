// Package accounts stores users, API tokens, roles, sessions and the counts of wrong passwords.
// The rules about them are the service's.
package accounts

import (
	"context"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Store is safe for concurrent use, and any number of stores may share a database.
type Store struct{ db *database.DB }

// New returns the accounts in db.
func New(db *database.DB) *Store { return &Store{db: db} }

// Account returns one account, and whether it exists.
func (s *Store) Account(ctx context.Context, id string) (Account, bool, error) {
	var found []Account
	if err := s.db.Reads.NewSelect().Model(&found).Where("id = ?", id).Scan(ctx); err != nil || len(found) == 0 {
		return Account{}, false, s.db.Safe(err)
	}
	return found[0], true, nil
}

// Use is a call with one of a token's secrets.
type Use struct{ AccountID, Hash string }

// Touch notes when secrets were used. That changes nobody's rights, so the directory's version stays.
// A use counts for its own secret, even if a rotation has come in between.
func (s *Store) Touch(ctx context.Context, uses []Use, at int64) error {
	const touch = `UPDATE rmq_accounts SET last_used_at = CASE WHEN secret_hash IN (?2) AND last_used_at < ?0 THEN ?0 ELSE last_used_at END,
		previous_used_at = CASE WHEN previous_hash IN (?2) AND previous_used_at < ?0 THEN ?0 ELSE previous_used_at END WHERE id IN (?1)`
	for chunk := range slices.Chunk(uses, database.StatementRows) {
		ids, hashes := slice.Map(chunk, func(u Use) string { return u.AccountID }), slice.Map(chunk, func(u Use) string { return u.Hash })
		if _, err := s.db.Exec(ctx, touch, at, bun.List(ids), bun.List(hashes)); err != nil {
			return err
		}
	}
	return nil
}

// PurgeExpired deletes the sessions and the counts of tries that have expired.
func (s *Store) PurgeExpired(ctx context.Context, now int64) error {
	for _, table := range []string{"rmq_sessions", "rmq_login_tries"} {
		if _, err := s.db.Exec(ctx, "DELETE FROM "+table+" WHERE expires_at <= ?", now); err != nil {
			return err
		}
	}
	return nil
}
