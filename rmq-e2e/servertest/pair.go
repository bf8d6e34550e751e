package servertest

import (
	"database/sql"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/daltest"
)

// Pair is a private database server and its streaming standby, with the same login. The test is their failover manager.
type Pair struct {
	Primary, Standby *Private

	t        testing.TB
	postgres bool
	// words turns MariaDB's statements about replication into the server's.
	words *strings.Replacer
}

// StartPair starts two servers of the kind postgres or mysql.
func StartPair(t testing.TB, kind daltest.Kind) *Pair {
	t.Helper()
	first := NewPrivate(t, string(kind))
	second := first.Beside(string(kind) + "-2")
	p := &Pair{Primary: first, Standby: second, t: t, postgres: kind == daltest.Postgres, words: strings.NewReplacer()}
	if p.postgres {
		first.Config, second.Config = smallPostgres, following(first)
		first.Start()
		second.Start()
		return p
	}
	for i, server := range []*Private{first, second} {
		server.Config = fmt.Sprintf("log_bin = log\nsync_binlog = 1\nserver_id = %d\ninnodb_buffer_pool_size = 32M", i+1)
		server.Start()
	}
	if !strings.Contains(p.ask(first, "SELECT VERSION()")[0], "MariaDB") {
		p.words = strings.NewReplacer("SHOW MASTER", "SHOW BINARY LOG", "CHANGE MASTER TO", "CHANGE REPLICATION SOURCE TO GET_SOURCE_PUBLIC_KEY = 1,", "MASTER_", "SOURCE_")
	}
	p.ask(second, "SET GLOBAL read_only = ON")
	p.follow()
	return p
}

const smallPostgres = "shared_buffers = 32MB\nwal_retrieve_retry_interval = 100ms\nwal_keep_size = 256MB\n"

func following(primary *Private) string {
	return smallPostgres + "primary_conninfo = '" + primary.URL + "'"
}

// follow makes a MySQL standby replicate all that the primary writes from now on.
func (p *Pair) follow() {
	u, err := url.Parse(p.Primary.URL)
	require.NoError(p.t, err)
	password, _ := u.User.Password()
	end := p.ask(p.Primary, "SHOW MASTER STATUS")
	p.ask(p.Standby, fmt.Sprintf("CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %s, MASTER_USER = '%s', MASTER_PASSWORD = '%s', MASTER_LOG_FILE = '%s', MASTER_LOG_POS = %s",
		u.Hostname(), u.Port(), u.User.Username(), password, end[0], end[1]))
	p.ask(p.Standby, "START REPLICA")
}

// CatchUp returns once the standby has all that the primary has committed so far.
func (p *Pair) CatchUp() {
	p.t.Helper()
	if !p.postgres {
		end := p.ask(p.Primary, "SHOW MASTER STATUS")
		require.Equal(p.t, []string{"1"}, p.ask(p.Standby, fmt.Sprintf("SELECT MASTER_POS_WAIT('%s', %s, 120) >= 0", end[0], end[1])), "replication has stopped")
		return
	}
	caughtUp := "SELECT pg_last_wal_replay_lsn() >= '" + p.ask(p.Primary, "SELECT pg_current_wal_flush_lsn()")[0] + "'"
	for began := time.Now(); p.ask(p.Standby, caughtUp)[0] != "true"; time.Sleep(20 * time.Millisecond) {
		require.Less(p.t, time.Since(began), 2*time.Minute, "replication has stopped")
	}
}

// Demote makes the primary a standby too, and loses nothing. PostgreSQL restarts for that, and MySQL keeps its connections.
func (p *Pair) Demote() {
	p.t.Helper()
	if !p.postgres {
		p.ask(p.Primary, "SET GLOBAL read_only = ON")
	}
	p.CatchUp()
	if p.postgres {
		p.Primary.Config = following(p.Standby)
		p.Primary.Restart()
	}
}

// Promote lets the standby take writes, and swaps the two fields. Without Demote before it, both servers take writes.
func (p *Pair) Promote() {
	p.t.Helper()
	p.Primary, p.Standby = p.Standby, p.Primary
	if p.postgres {
		require.Equal(p.t, []string{"true"}, p.ask(p.Primary, "SELECT pg_promote(true, 120)"))
		return
	}
	p.ask(p.Primary, "STOP REPLICA")
	p.ask(p.Primary, "RESET REPLICA ALL")
	if p.ask(p.Standby, "SELECT CONCAT(@@read_only) IN ('0', 'OFF')")[0] == "0" {
		p.follow()
	}
	p.ask(p.Primary, "SET GLOBAL read_only = OFF")
}

// ask runs a statement on a new connection, and returns its first row, if any.
func (p *Pair) ask(server *Private, statement string) (row []string) {
	p.t.Helper()
	db := daltest.Connect(p.t, server.URL)
	db.SetMaxIdleConns(0)
	rows, err := db.QueryContext(p.t.Context(), p.words.Replace(statement))
	require.NoError(p.t, err)
	defer rows.Close()
	if rows.Next() {
		columns, err := rows.Columns()
		require.NoError(p.t, err)
		into := make([]any, len(columns))
		for i := range into {
			into[i] = new(sql.NullString)
		}
		require.NoError(p.t, rows.Scan(into...))
		for _, value := range into {
			row = append(row, value.(*sql.NullString).String)
		}
	}
	require.NoError(p.t, rows.Err())
	return row
}
