package accounts

import (
	"context"

	"github.com/uptrace/bun"
)

// loginTries counts the tries of one subject until it expires.
type loginTries struct {
	bun.BaseModel `bun:"table:rmq_login_tries,alias:rmq_login_tries"`

	Subject   string
	Tries     int
	ExpiresAt int64
}

// CountTry counts a try at a password, unless the subject has used up its limit. The first try of a window sets its end.
func (s *Store) CountTry(ctx context.Context, subject string, limit int, now, windowEnd int64) (allowed bool, err error) {
	// MySQL assigns in order, so tries comes first, while expires_at still has its old value.
	const count = `UPDATE rmq_login_tries SET tries = CASE WHEN expires_at <= ?2 THEN 1 ELSE tries + 1 END,
		expires_at = CASE WHEN expires_at <= ?2 THEN ?3 ELSE expires_at END WHERE subject = ?0 AND (expires_at <= ?2 OR tries < ?1)`
	_, err = s.db.Exec(ctx, "INSERT INTO rmq_login_tries (subject, tries, expires_at) VALUES (?, 0, ?) ON "+s.db.KeepOnConflict("subject"),
		subject, windowEnd)
	if err != nil {
		return false, err
	}
	return s.db.Exec(ctx, count, subject, limit, now, windowEnd)
}

// ForgiveTries follows a right password. It clears one subject's count, and marks another as familiar until a time.
func (s *Store) ForgiveTries(ctx context.Context, subject, familiar string, until int64) error {
	if _, err := s.db.Exec(ctx, "UPDATE rmq_login_tries SET tries = 0 WHERE subject = ?", subject); err != nil {
		return err
	}
	return s.db.Retry(ctx, func() error {
		_, err := s.db.UpdateOnConflict(s.db.Writes.NewInsert().Model(&loginTries{Subject: familiar, ExpiresAt: until}), "subject").
			Set("expires_at = ?", until).Exec(ctx)
		return err
	})
}

// IsFamiliar reports whether ForgiveTries marked a subject, and the mark still holds.
func (s *Store) IsFamiliar(ctx context.Context, subject string, now int64) (bool, error) {
	familiar, err := s.db.Reads.NewSelect().Table("rmq_login_tries").ColumnExpr("1").Where("subject = ? AND expires_at > ?", subject, now).Exists(ctx)
	return familiar, s.db.Safe(err)
}
