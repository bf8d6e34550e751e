// Package accounts stores users, API tokens, roles, sessions and the counts of wrong passwords.
// The rules about them are the service's.
package accounts

import (
	"context"
	"slices"

	"github.com/uptrace/bun"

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

// Touch notes that accounts were used. That changes nobody's rights, so the directory's version stays.
func (s *Store) Touch(ctx context.Context, ids []string, at int64) error {
	for chunk := range slices.Chunk(ids, database.StatementRows) {
		if _, err := s.db.Exec(ctx, "UPDATE rmq_accounts SET last_used_at = ? WHERE id IN (?)", at, bun.List(chunk)); err != nil {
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
