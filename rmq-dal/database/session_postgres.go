package database

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// postgresSession is a connection straight to a server. That server cannot become a standby without closing it.
type postgresSession struct{ *stdlib.Conn }

func (s postgresSession) wire() *pgconn.PgConn { return s.Conn.Conn().PgConn() }

func (s postgresSession) IsValid() bool { return !s.wire().IsClosed() }

func (s postgresSession) inspect(ctx context.Context) (server, error) {
	return inspectPostgres(ctx, s.wire())
}

func (s postgresSession) socket() io.Closer {
	if secure, ok := s.wire().Conn().(*tls.Conn); ok {
		return secure.NetConn() // TLS would first try to say goodbye
	}
	return s.wire().Conn()
}

// beginReadCommitted also works on a standby whose default is serializable.
const beginReadCommitted = "BEGIN ISOLATION LEVEL READ COMMITTED"

// isReadOnly holds on a standby, and where default_transaction_read_only is on.
const isReadOnly = "current_setting('transaction_read_only') = 'on'"

// lacksStandby holds if commits must wait for a standby, and none is connected or one of this account's has waited for long.
// It needs no privilege.
const lacksStandby = `CASE WHEN current_setting('synchronous_standby_names') = '' THEN false ELSE NOT EXISTS (SELECT FROM pg_stat_get_wal_senders())
	OR EXISTS (SELECT FROM pg_stat_get_activity(NULL) WHERE wait_event = 'SyncRep' AND query_start < now() - interval '2 s') END`

var (
	inspection = beginReadCommitted + "; SELECT " + isReadOnly + ", pg_backend_pid(), extract(epoch FROM pg_postmaster_start_time()), " +
		lacksStandby + ", " + settings{idleSetting}.calls(true)[0]
	errStatementPooling = &Failure{kind: ErrUnreachable, detail: "its pooler allows no transactions: set pool_mode to transaction or session"}
)

// inspectPostgres leaves its transaction open if the server is read-only. When the caller then hangs up,
// a pooler closes its own connection to that server, and its next one may reach the new primary.
func inspectPostgres(ctx context.Context, conn *pgconn.PgConn) (server, error) {
	results, err := conn.Exec(ctx, inspection).ReadAll()
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && strings.Contains(e.Message, "statement pooling") {
		return server{}, errStatementPooling
	} else if err != nil {
		return server{}, err
	}
	row := results[len(results)-1].Rows[0]
	if string(row[0]) != "f" {
		return server{}, errReadOnly
	}
	// A pooler makes up the process id that it gives at the login. So may other proxies, and what suits a pooler works on them too.
	found := server{id: string(row[2]), impaired: string(row[3]) == "t", pooled: string(row[1]) != strconv.FormatUint(uint64(conn.PID()), 10)}
	return found, conn.Exec(ctx, "COMMIT").Close()
}
