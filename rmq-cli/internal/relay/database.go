package relay

import (
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // the driver

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-dal/database"
)

// open prepares a pool for the producer's database. It changes none of that database's settings.
func open(rawURL string) (*sql.DB, rmq.Dialect, error) {
	switch scheme, rest, _ := strings.Cut(rawURL, ":"); scheme {
	case "postgres", "postgresql":
		config, err := database.PostgresConfig(rawURL)
		if err != nil {
			return nil, "", err
		}
		return stdlib.OpenDB(*config), rmq.Postgres, nil
	case "mysql", "mariadb":
		config, err := database.MySQLConfig(rawURL)
		if err != nil {
			return nil, "", err
		}
		connector, err := mysql.NewConnector(config)
		if err != nil {
			return nil, "", err
		}
		return sql.OpenDB(connector), rmq.MySQL, nil
	case "sqlite":
		db, err := openSQLite(strings.TrimPrefix(rest, "//"))
		return db, rmq.SQLite, err
	}
	return nil, "", errors.New("the URL must start with postgres://, mysql:// or sqlite: and a path")
}

// openSQLite never creates the file: a relay on a mistyped path would look healthy and forward nothing.
func openSQLite(path string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	dsn := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: "mode=rw&_pragma=busy_timeout(5000)"}
	return sql.Open("sqlite", dsn.String())
}
