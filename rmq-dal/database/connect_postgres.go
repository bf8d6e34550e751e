package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
)

func (postgres) hosts(url string) (hosts []host, err error) {
	config, err := PostgresConfig(url)
	if err != nil {
		return nil, err
	}
	// pgx lists a host once for each way to reach it, such as with TLS and without.
	waysOf := func(c *pgx.ConnConfig) []*pgconn.FallbackConfig {
		return slices.Concat([]*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port, TLSConfig: c.TLSConfig}}, c.Fallbacks)
	}
	for start, end := 0, 0; end <= len(config.Fallbacks); start = end {
		own := config.Copy()
		ways := waysOf(own) // a copy finds the client's certificate only for TLS settings of its own
		first := ways[start]
		for end < len(ways) && ways[end].Host == first.Host && ways[end].Port == first.Port {
			end++
		}
		own.Host, own.Port, own.TLSConfig, own.Fallbacks = first.Host, first.Port, first.TLSConfig, ways[start+1:end]
		hosts = append(hosts, host{
			addr:    net.JoinHostPort(first.Host, strconv.Itoa(int(first.Port))),
			connect: func(ctx context.Context, u use) (session, server, error) { return connectPostgres(ctx, own.Copy(), u) },
		})
	}
	return hosts, nil
}

func connectPostgres(ctx context.Context, config *pgx.ConnConfig, u use) (_ session, found server, err error) {
	settings := takeSettings(config.RuntimeParams, u)
	if u != plain {
		config.DefaultQueryExecMode = pgx.QueryExecModeExec // bun sends finished SQL text, which is not worth preparing
	}
	// As a validator, it lets pgx go on to a name's next address. It takes the place of target_session_attrs.
	var standby atomic.Pointer[string]
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) (err error) {
		if found, err = inspectPostgres(ctx, conn); isNotPrimary(err) {
			standby.Store(new(conn.Conn().RemoteAddr().String()))
		}
		return err
	}
	// pgx would log in to a standby again, without TLS.
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if last := standby.Load(); last != nil && *last == addr {
			return nil, errReadOnly
		}
		return dial(ctx, network, addr)
	}
	// Hanging up inside a transaction also makes a pooler give up its connection to that server.
	isHarmless := config.OnPgError
	config.OnPgError = func(conn *pgconn.PgConn, e *pgconn.PgError) bool { return !saysReadOnly(e) && isHarmless(conn, e) }
	conn, err := stdlib.GetConnector(*config).Connect(ctx)
	if err != nil {
		return nil, found, settingError(err)
	}
	direct := postgresSession{conn.(*stdlib.Conn)}
	if found.pooled {
		return newPooledSession(direct, settings), found, nil
	}
	if _, err := direct.ExecContext(ctx, "SELECT "+strings.Join(settings.calls(false), ", "), nil); err != nil {
		return nil, found, errors.Join(settingError(err), conn.Close())
	}
	return direct, found, nil
}

// atLogin are the parameters that go with the login. A pooler keeps the first five for each client, and refuses all others.
// The last two have no effect later.
var atLogin = []string{"application_name", "client_encoding", "datestyle", "standard_conforming_strings", "timezone", "options", "default_transaction_read_only"}

// setting is a parameter of PostgreSQL, and an SQL expression for its value.
type setting struct{ name, value string }

type settings []setting

// takeSettings returns the settings of a connection, and leaves in params only those for its login.
func takeSettings(params map[string]string, u use) (list settings) {
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if !slices.Contains(atLogin, strings.ToLower(name)) {
			list = append(list, setting{name, quoteAlways(params[name])})
			delete(params, name)
		}
	}
	list = append(list, setting{"bytea_output", "'hex'"}) // pgx reads no other
	if u == plain {
		return list
	}
	// bun's quoting relies on these two. A pooler would undo a change of them that it had not heard of at the login.
	params["standard_conforming_strings"], params["client_encoding"] = "on", "UTF8"
	return append(list, settings{
		{"standard_conforming_strings", "'on'"},
		{"client_encoding", "'UTF8'"},
		{"default_transaction_isolation", "'read committed'"},
		{"synchronous_commit", "CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END"},
		{"lock_timeout", "'250ms'"},
		idleSetting,
		// The tables swing between empty and millions of rows faster than their statistics follow.
		{"enable_seqscan", "'off'"},
		{"enable_bitmapscan", "'off'"},
		{"plan_cache_mode", "'force_generic_plan'"},
		{"jit", "'off'"},
	}...)
}

var idleSetting = setting{"idle_in_transaction_session_timeout", quoteAlways(strconv.FormatInt(idleTimeout.Milliseconds(), 10))}

// calls returns the expressions that make the settings, for one transaction or for the session.
func (list settings) calls(local bool) (calls []string) {
	for _, s := range list {
		calls = append(calls, fmt.Sprintf("set_config(%s, %s, %t)", quoteAlways(s.name), s.value, local))
	}
	return calls
}

// quoteAlways makes a literal that means the same whatever standard_conforming_strings is.
func quoteAlways(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, "'", "''").Replace(text) + "'"
}

// settingError keeps the server's words about a parameter of the URL, which name it.
func settingError(err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains([]string{"42601", "42602", "42704", "22023", "55P02"}, e.Code) {
		return &Failure{kind: ErrUnreachable, detail: "a parameter of the URL: " + e.Message}
	}
	return err
}

func (d postgres) adopt(ctx context.Context, writes, reads *sql.DB) (*bun.DB, *bun.DB, error) {
	writes.SetConnMaxLifetime(10 * time.Minute) // which bounds the statements that a connection keeps prepared
	return bun.NewDB(writes, pgdialect.New()), bun.NewDB(reads, pgdialect.New()), cmp.Or(d.checkSchema(ctx, writes), d.checkEncoding(ctx, writes))
}

// checkEncoding refuses a database that cannot hold every text. SQL_ASCII can, because it stores the bytes that it gets.
func (d postgres) checkEncoding(ctx context.Context, db *sql.DB) error {
	var encoding string
	if err := db.QueryRowContext(ctx, "SHOW server_encoding").Scan(&encoding); err != nil || encoding == "UTF8" || encoding == "SQL_ASCII" {
		return sanitize(d, err)
	}
	return fmt.Errorf("its encoding is %s, which cannot hold every text: use one made with CREATE DATABASE rmq ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0, "+
		"and bring any data over with pg_dump and pg_restore", encoding)
}
