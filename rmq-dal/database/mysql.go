package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/mysqldialect"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// mysql serves MySQL 8 and MariaDB 10.6, and later ones.
type mysql struct{}

// MySQLConfig turns a mysql:// URL into the driver's settings. The query holds the driver's parameters.
func MySQLConfig(rawURL string) (*mysqldriver.Config, error) {
	rawURL, err := spec.EscapeUserinfo(rawURL)
	if err != nil {
		return nil, err
	}
	u, err := url.Parse(rawURL)
	if err != nil || u.Hostname() == "" || len(u.Path) < 2 {
		return nil, errors.New("the URL must look like mysql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")
	}
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	query := u.Query()
	query.Del("strict") // older drivers took it, and this one panics on it
	verified, err := takeMySQLTLS(query, u.Hostname())
	if err != nil {
		return nil, fmt.Errorf("the parameters of the mysql:// URL: %w", err)
	}
	config, err := mysqldriver.ParseDSN("tcp(" + address + ")/?" + query.Encode())
	if err != nil {
		return nil, fmt.Errorf("the parameters of the mysql:// URL: %w", err)
	}
	config.User, config.DBName = u.User.Username(), u.Path[1:]
	config.Passwd, _ = u.User.Password()
	config.TLS = cmp.Or(verified, config.TLS)
	config.Logger = &mysqldriver.NopLogger{}
	return config, config.Apply(mysqldriver.Charset("utf8mb4", ""))
}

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

func (mysql) classify(err error) *Failure {
	e, ok := errors.AsType[*mysqldriver.MySQLError](err)
	if !ok {
		return nil
	}
	code := fmt.Sprintf("MySQL error %d", e.Number)
	switch e.Number {
	case 1205:
		return &Failure{kind: ErrContended, detail: "lock timeout", waited: true}
	case mysqlGuardFailed:
		return ErrStale
	case 1020, 1062, 1213: // changed since read, duplicate key, deadlock
		return &Failure{kind: ErrContended, detail: code}
	case 3, 1021, 1030, 1114, 1180, // the disk is full or failing
		1040, 1044, 1045, 1049, 1130, 1142, 1203, 1698, 3159, // the login
		1047, 1053, 1152, 1158, 1159, 1160, 1161, 1290, 1317, 1665, 1836, 1927, 4031: // the server is going away or read-only
		// These quote no data.
		return &Failure{kind: ErrUnreachable, detail: code + ": " + e.Message}
	}
	return &Failure{kind: ErrRejected, detail: code}
}

func (mysql) Name() string { return "mysql" }

func (mysql) isRepeat(statement string, err error) bool {
	is := func(number uint16) bool { return errors.Is(err, &mysqldriver.MySQLError{Number: number}) }
	return is(1060) || (strings.Contains(statement, "RENAME TABLE") && (is(1050) || is(1146))) // a column or table exists, or is gone
}

func (mysql) migrating(ctx context.Context, db *bun.DB, fn func(bun.IDB) error) (err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	const lock = "CONCAT('rmq.', LEFT(DATABASE(), 60))"
	defer func() {
		_, releaseErr := conn.ExecContext(ctx, "DO RELEASE_LOCK("+lock+")")
		err = cmp.Or(err, releaseErr, conn.Close())
	}()
	var locked bool
	if err := conn.QueryRowContext(ctx, "SELECT GET_LOCK("+lock+", 3600)").Scan(&locked); err != nil {
		return err
	}
	if !locked {
		return ErrStale
	}
	return fn(conn)
}

func (mysql) ForUpdate() string             { return " FOR UPDATE" }
func (mysql) SkipLocked() string            { return " FOR UPDATE SKIP LOCKED" }
func (mysql) UseIndex(name string) string   { return " FORCE INDEX (" + name + ")" }
func (mysql) onConflict(string) string      { return "DUPLICATE KEY UPDATE" }
func (mysql) Incoming(column string) string { return "VALUES(" + column + ")" }

func (mysql) Branch(query string) string { return "(" + query + ")" }
func (mysql) SkipsGroups() bool          { return true }
func (mysql) begin() string              { return "BEGIN" }

func (d mysql) JoinByID(table, alias, id string) string {
	return " STRAIGHT_JOIN " + table + " " + alias + d.UseIndex("PRIMARY") + " ON " + alias + ".id = " + id
}

// INSERT IGNORE would also hide truncation.
func (mysql) KeepOnConflict(key string) string { return "DUPLICATE KEY UPDATE " + key + " = " + key }

func (mysql) LockCatalog(ctx context.Context, tx bun.Tx) error {
	_, err := tx.ExecContext(ctx, "SELECT value FROM rmq_meta WHERE name = ? FOR UPDATE", MetaRevision)
	return err
}

// A guard adds its failure, as 1, to the largest number. The overflow is an error, which skips the statements after it.
const mysqlGuardFailed = 1690

// commit sends all statements in one packet, unless they are large.
func (mysql) commit(ctx context.Context, tx *Tx, revision int64, writes []Write) error {
	var packet []byte
	if !tx.open {
		packet, tx.open = append(packet, "BEGIN;"...), true
	}
	for s := range asText(tx.db, writes, spec.MaxBody) {
		packet = append(append(packet, s.text...), ';')
		if s.mustChange > 0 {
			packet = fmt.Appendf(packet, "SET @rmq_guard = ~0 + (ROW_COUNT() <> %d);", s.mustChange)
		}
		if len(packet) >= statementBytes {
			if _, err := tx.conn.Conn.ExecContext(ctx, string(packet[:len(packet)-1])); err != nil {
				return err
			}
			packet = packet[:0]
		}
	}
	packet = fmt.Appendf(packet, "SELECT ~0 + (value <> %d) INTO @rmq_guard FROM rmq_meta WHERE name = '%s' LOCK IN SHARE MODE;COMMIT", revision, MetaRevision)
	_, err := tx.conn.Conn.ExecContext(ctx, string(packet))
	return err
}
