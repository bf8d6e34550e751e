package database

import (
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// PostgresConfig turns a postgres:// URL into the driver's settings.
func PostgresConfig(url string) (*pgx.ConnConfig, error) {
	url, err := spec.EscapeUserinfo(url)
	if err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(verifyingPostgresURL(url))
	if err != nil {
		// The parser's own text can quote the URL, and so the password.
		return nil, errors.New("the postgres:// URL is malformed, as when a % or a space in it is not percent-encoded, or names a certificate file that cannot be read")
	}
	return config, nil
}
