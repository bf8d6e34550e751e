package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/shared/replica"

	mysqldriver "github.com/go-sql-driver/mysql"
)

// mysqlGuard fails on a read-only server, by giving a variable a value that it cannot have.
const (
	mysqlGuard       = "SET sql_warnings = IF(" + replica.ReadOnly + ", 2, 0)"
	mysqlGuardRefuse = 1231
)

type mysqlConn interface {
	driverConn
	driver.Validator
}

// mysqlSession is a connection to a server that can become a replica and keep it open. That server goes on answering reads,
// and takes the writes of a privileged account. So the session runs mysqlGuard whenever it leaves the pool.
type mysqlSession struct {
	mysqlConn
	dialed net.Conn
	// guardsInline sends the guard in the packet of each statement instead, which spares a round trip.
	guardsInline bool
	unfit        bool
}

func (s *mysqlSession) socket() io.Closer { return s.dialed }

func (s *mysqlSession) IsValid() bool { return !s.unfit && s.mysqlConn.IsValid() }

func (s *mysqlSession) ResetSession(ctx context.Context) error {
	if err := s.mysqlConn.ResetSession(ctx); err != nil || s.guardsInline {
		return err
	}
	if _, err := s.mysqlConn.ExecContext(ctx, mysqlGuard, nil); err != nil {
		return driver.ErrBadConn
	}
	return nil
}

func (s *mysqlSession) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := s.mysqlConn.ExecContext(ctx, s.guarded(query), args)
	return result, s.note(err)
}

func (s *mysqlSession) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	rows, err := s.mysqlConn.QueryContext(ctx, s.guarded(query), args)
	return rows, s.note(err)
}

func (s *mysqlSession) guarded(query string) string {
	if s.guardsInline {
		return mysqlGuard + ";" + query
	}
	return query
}

// note takes the session out of use if err says that its server cannot write.
func (s *mysqlSession) note(err error) error {
	e, ok := errors.AsType[*mysqldriver.MySQLError](err)
	switch {
	case !ok:
		return err
	case e.Number == mysqlGuardRefuse && strings.Contains(e.Message, "sql_warnings"):
		err = errReadOnly
	case replica.Refused(e.Number):
		err = notPrimary(fmt.Sprintf("MySQL error %d: %s", e.Number, e.Message))
	default:
		return err
	}
	s.unfit = true
	return err
}

// inspect uses SHOW, which passes over the names that a server does not have.
func (s *mysqlSession) inspect(ctx context.Context) (server, error) {
	const readOnly = "'read_only', 'super_read_only', 'innodb_read_only', 'transaction_read_only', 'tx_read_only'"
	has, err := s.show(ctx, "VARIABLES", readOnly+", 'hostname', 'port', 'server_id', 'wsrep_on', 'wsrep_reject_queries'")
	if err != nil {
		return server{}, err
	}
	for name, value := range has {
		if strings.HasSuffix(name, "read_only") && value != "OFF" {
			return server{}, errReadOnly
		}
	}
	found := server{id: has["hostname"] + " " + has["port"] + " " + has["server_id"]}
	if has["wsrep_on"] != "ON" {
		return found, nil
	}
	node, err := s.show(ctx, "STATUS", "'wsrep_ready', 'wsrep_cluster_status', 'wsrep_cluster_state_uuid', 'wsrep_local_state'")
	switch {
	case err != nil:
		return server{}, err
	case node["wsrep_ready"] != "ON" || node["wsrep_cluster_status"] != "Primary" || has["wsrep_reject_queries"] != "NONE":
		return server{}, notPrimary("the Galera node is not ready, or is not in the primary component")
	}
	const synced = "4"
	found.cluster, found.impaired = node["wsrep_cluster_state_uuid"], node["wsrep_local_state"] != synced
	return found, nil
}

func (s *mysqlSession) show(ctx context.Context, what, names string) (map[string]string, error) {
	rows, err := s.mysqlConn.QueryContext(ctx, "SHOW GLOBAL "+what+" WHERE Variable_name IN ("+names+")", nil)
	if err != nil {
		return nil, s.note(err)
	}
	defer rows.Close()
	values, row := map[string]string{}, make([]driver.Value, 2)
	for err = rows.Next(row); err == nil; err = rows.Next(row) {
		values[fmt.Sprintf("%s", row[0])] = fmt.Sprintf("%s", row[1])
	}
	if !errors.Is(err, io.EOF) {
		return nil, s.note(err)
	}
	return values, nil
}
