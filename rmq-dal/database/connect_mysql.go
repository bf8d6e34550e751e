package database

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"strconv"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/mysqldialect"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

func (mysql) hosts(url string) ([]host, error) {
	configs, err := MySQLConfigs(url)
	return slice.Map(configs, func(config *mysqldriver.Config) host {
		return host{config.Addr, func(ctx context.Context, u use) (session, server, error) { return connectMySQL(ctx, config.Clone(), u) }}
	}), err
}

func connectMySQL(ctx context.Context, config *mysqldriver.Config, u use) (session, server, error) {
	s := &mysqlSession{guardsInline: u == forWrites}
	config.MultiStatements = u == forWrites // so that a commit is one round trip
	config.RejectReadOnly = false           // the session does that, and keeps the server's words
	config.DialFunc = func(ctx context.Context, network, addr string) (_ net.Conn, err error) {
		s.dialed, err = new(net.Dialer).DialContext(ctx, network, addr)
		return s.dialed, err
	}
	connector, err := NewMySQLConnector(config)
	if err != nil {
		return nil, server{}, err
	}
	conn, err := connector.Connect(ctx)
	if err != nil {
		return nil, server{}, s.note(err)
	}
	s.mysqlConn = conn.(mysqlConn)
	var found server
	gate, err := isVitess(ctx, s.mysqlConn)
	if gate {
		name, _, _ := strings.Cut(config.DBName, "@")
		return &vitessSession{mysqlConn: s.mysqlConn, dialed: s.dialed, name: name}, server{id: vitessServer, keyspace: name}, nil
	}
	if err == nil {
		found, err = s.inspect(ctx)
	}
	for _, statement := range mysqlSettings(u, found) {
		if err == nil {
			_, err = s.mysqlConn.ExecContext(ctx, statement, nil)
		}
	}
	if err != nil {
		return nil, server{}, errors.Join(s.note(err), conn.Close())
	}
	return s, found, nil
}

// mysqlSettings returns the statements that pin the settings of a new connection.
func mysqlSettings(u use, on server) []string {
	if u == plain {
		return nil
	}
	// MySQL has no timeout for idle transactions alone, so idle connections get one; the pool closes them first.
	idle := strconv.Itoa(int(idleTimeout.Seconds()))
	settings := []string{
		"SET NAMES utf8mb4", // after the URL's parameters, which may have set one of its variables
		// bun's quoting needs backslash escapes.
		"SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1, innodb_lock_wait_timeout = 1, " +
			"wait_timeout = " + idle + ", net_read_timeout = " + idle + ", net_write_timeout = " + idle,
		// The default level's gap locks would make sweeps block inserts.
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
	}
	if on.cluster != "" {
		return append(settings, galeraCausalReads)
	}
	return settings
}

func (d mysql) adopt(ctx context.Context, writes, reads *sql.DB) (*bun.DB, *bun.DB, error) {
	for _, pool := range []*sql.DB{writes, reads} {
		pool.SetConnMaxIdleTime(idleTimeout / 2)
		// bun asks for the server's version as it starts, and only logs a failure.
		if err := pool.PingContext(ctx); err != nil {
			return nil, nil, sanitize(d, err)
		}
	}
	return bun.NewDB(writes, mysqldialect.New()), bun.NewDB(reads, mysqldialect.New()), nil
}
