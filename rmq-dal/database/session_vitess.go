package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"time"
)

// vitessServer is the id of every vtgate, since all lead to the same shards.
const vitessServer = "vitess"

// vitessSession is a connection to a vtgate. Until join, it sends statements as they are.
type vitessSession struct {
	mysqlConn
	dialed net.Conn
	// name is the keyspace's.
	name     string
	keyspace *keyspace
	// target and workload are the last USE and the last SET that vtgate has taken.
	target, workload string
	// provisional is set if it lacks MySQL's own settings, which vtgate takes only after asking the first shard. Commits are
	// just as safe then, but wait for more locks. It is closed once that shard is back.
	provisional bool
	// turn is odd during a statement.
	turn atomic.Int64
}

// isVitess asks what a vtgate answers by itself. Its version can be set to anything, but not its comment.
func isVitess(ctx context.Context, conn mysqlConn) (bool, error) {
	rows, err := conn.QueryContext(ctx, "SELECT @@version, @@version_comment", nil)
	if err != nil {
		return false, err
	}
	row := make([]driver.Value, 2)
	err = rows.Next(row)
	about := fmt.Sprintf("%s", row)
	return strings.Contains(about, "Vitess") || strings.Contains(about, "(Git revision "), errors.Join(err, rows.Close())
}

func (s *vitessSession) socket() io.Closer { return s.dialed }

// inspect leaves the shards to shards_watch.go.
func (s *vitessSession) inspect(ctx context.Context) (server, error) {
	return server{id: vitessServer, keyspace: s.name}, s.Ping(ctx)
}

// join pins the settings.
func (s *vitessSession) join(ctx context.Context, k *keyspace, u use) error {
	s.keyspace = k
	settings := fmt.Sprintf("SET autocommit = 1, transaction_mode = 'twopc', transaction_timeout = %d", idleTimeout.Milliseconds())
	if s.provisional = u == forWrites && k.list()[0].Err() != nil; u == forWrites && !s.provisional {
		settings += ", transaction_isolation = 'READ-COMMITTED', innodb_lock_wait_timeout = 1"
	}
	_, err := s.ExecContext(Routed(ctx), settings, nil)
	return err
}

func (s *vitessSession) IsValid() bool {
	return s.mysqlConn.IsValid() && (!s.provisional || s.keyspace.list()[0].Err() != nil)
}

// endStuckStatements closes the connections whose present statement is still under way after grace.
func (p *primary) endStuckStatements(grace time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.conns {
		if s, ok := conn.session.(*vitessSession); ok {
			if turn := s.turn.Load(); turn%2 == 1 {
				time.AfterFunc(grace, func() {
					if s.turn.Load() == turn {
						_ = s.dialed.Close()
					}
				})
			}
		}
	}
}

func (s *vitessSession) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if query != rollback { // which must work whatever shard is down
		if err := s.aim(ctx, "oltp"); err != nil {
			return nil, err
		}
	}
	s.turn.Add(1)
	defer s.turn.Add(1)
	return s.mysqlConn.ExecContext(ctx, query, args)
}

// QueryContext streams, because any other result may have only 10,000 rows and 16 MiB. It also keeps a tablet from
// answering with the result of an equal query that is under way, and that may have begun before the caller's last commit.
func (s *vitessSession) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if err := s.aim(ctx, "olap"); err != nil {
		return nil, err
	}
	if s.keyspace != nil {
		query = strings.Replace(query, "SELECT ", "SELECT /*vt+ CONSOLIDATOR=disabled */ ", 1)
	}
	s.turn.Add(1)
	rows, err := s.mysqlConn.QueryContext(ctx, query, args)
	if err != nil {
		s.turn.Add(1)
		return nil, err
	}
	return streamedRows{rows, s}, nil
}

// streamedRows count as part of their statement, since one shard can send its rows while another hangs.
type streamedRows struct {
	driver.Rows
	session *vitessSession
}

func (r streamedRows) Close() error {
	defer r.session.turn.Add(1)
	return r.Rows.Close()
}

// aim prepares the session for a statement with this context.
func (s *vitessSession) aim(ctx context.Context, workload string) error {
	if s.keyspace == nil {
		return nil
	}
	at, ok := ctx.Value(scopeKey{}).(scope)
	if !ok {
		at = s.keyspace.list()[0].scope()
	}
	if err := at.shard.Err(); err != nil {
		return err
	}
	if err := s.change(ctx, &s.target, "USE "+quoteName(s.name+at.target)); err != nil {
		return err
	}
	return s.change(ctx, &s.workload, "SET workload = '"+workload+"'")
}

func (s *vitessSession) change(ctx context.Context, last *string, statement string) (err error) {
	if *last != statement {
		*last = ""
		if _, err = s.mysqlConn.ExecContext(ctx, statement, nil); err == nil {
			*last = statement
		}
	}
	return err
}
