package service

import (
	"context"
	"errors"
	"log/slog"

	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
)

// ResetAdmin is the way back in for someone who can reach the database. It leaves an enabled user
// with this name, the admin role and no session, and returns its password, which is generated if
// none is given. Replicas may be running.
func ResetAdmin(ctx context.Context, databaseURL, name, password string) (string, error) {
	db, err := database.Open(ctx, database.Config{URL: databaseURL})
	if err != nil {
		return "", err
	}
	if password == "" {
		password = access.NewPassword()
	}
	err = access.New(db, slog.New(slog.DiscardHandler)).ResetAdmin(ctx, name, password)
	return password, errors.Join(err, db.Close())
}
