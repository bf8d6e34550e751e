package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strconv"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/mysqldialect"
)

func (d mysql) open(ctx context.Context, rawURL string) (db, reads *bun.DB, err error) {
	config, err := MySQLConfig(rawURL)
	if err != nil {
		return nil, nil, err
	}
	reader, readerErr := mysqldriver.NewConnector(config)
	config.MultiStatements = true // so that a commit is one round trip
	writer, writerErr := mysqldriver.NewConnector(config)
	if err := cmp.Or(readerErr, writerErr); err != nil {
		return nil, nil, err
	}
	writePool := limitPool(sql.OpenDB(mysqlSession{writer}), writeConnections)
	readPool := limitPool(sql.OpenDB(mysqlSession{reader}), readConnections)
	for _, pool := range []*sql.DB{writePool, readPool} {
		pool.SetConnMaxIdleTime(idleTimeout / 2)
		// bun asks for the server's version as it starts, and only logs a failure.
		if err := pool.PingContext(ctx); err != nil {
			return nil, nil, errors.Join(sanitize(d, err), writePool.Close(), readPool.Close())
		}
	}
	return bun.NewDB(writePool, mysqldialect.New()), bun.NewDB(readPool, mysqldialect.New()), nil
}

// mysqlSession pins the settings of each new connection.
type mysqlSession struct{ driver.Connector }

func (s mysqlSession) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := s.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	session, ok := conn.(driver.ExecerContext)
	if !ok {
		return nil, errors.Join(errors.ErrUnsupported, conn.Close())
	}
	// MySQL has no timeout for idle transactions alone, so idle connections get one; the pool closes them first.
	idle := strconv.Itoa(int(idleTimeout.Seconds()))
	for _, statement := range []string{
		"SET NAMES utf8mb4", // after the URL's parameters, which may have set one of its variables
		// bun's quoting needs backslash escapes.
		"SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1, innodb_lock_wait_timeout = 1, " +
			"wait_timeout = " + idle + ", net_read_timeout = " + idle + ", net_write_timeout = " + idle,
		// The default level's gap locks would make sweeps block inserts.
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	} {
		if _, err := session.ExecContext(ctx, statement, nil); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
	}
	return conn, nil
}
