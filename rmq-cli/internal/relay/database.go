package relay

import (
	"context"
	"database/sql"
	"os"

	_ "modernc.org/sqlite" // the driver

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// producerDB is the database that holds the outbox.
type producerDB struct {
	db      *sql.DB
	dialect rmq.Dialect
	// fault says why it cannot take writes, as far as that is known without asking.
	fault, close func() error
}

// open changes none of the database's settings.
func open(ctx context.Context, config database.Config) (producerDB, error) {
	name, err := database.DialectOf(config.URL)
	if err != nil {
		return producerDB{}, err
	}
	dialect := rmq.Dialect(name)
	if dialect == rmq.SQLite {
		db, err := openSQLite(config.URL)
		return producerDB{db, dialect, func() error { return nil }, db.Close}, err
	}
	pool, err := database.OpenPool(ctx, config)
	if err != nil {
		return producerDB{}, err
	}
	return producerDB{pool.DB, dialect, pool.Fault, pool.Close}, nil
}

// openSQLite never creates the file: a relay on a mistyped path would look healthy and forward nothing.
func openSQLite(url string) (*sql.DB, error) {
	file, err := database.ParseSQLiteURL(url)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(file.Path); err != nil {
		return nil, err
	}
	return sql.Open("sqlite", file.DSN("mode=rw"))
}
