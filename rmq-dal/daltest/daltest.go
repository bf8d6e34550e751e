// Package daltest gives each test an empty database of its own, on the servers that make test starts.
package daltest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Kind is a kind of database.
type Kind string

// The kinds of database. MySQL stands for MariaDB too.
const (
	SQLite   Kind = "sqlite"
	Postgres Kind = "postgres"
	MySQL    Kind = "mysql"
	Vitess   Kind = "vitess"
)

// Kinds lists the kinds to test. Under make test-vitess that is Vitess alone.
func Kinds() []Kind {
	if os.Getenv(vitessVariable) != "" {
		return []Kind{Vitess}
	}
	return Unsharded()
}

// Unsharded lists the kinds that the first release ran on.
func Unsharded() []Kind { return []Kind{SQLite, Postgres, MySQL} }

// Each runs test once per kind of database, in parallel, with the URL of an empty one.
func Each(t *testing.T, test func(t *testing.T, url string)) {
	t.Helper()
	EachOf(t, Kinds(), test)
}

// EachOf is Each for some kinds.
func EachOf(t *testing.T, kinds []Kind, test func(t *testing.T, url string)) {
	t.Helper()
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, URL(t, kind))
		})
	}
}

// URL returns the URL of a new, empty database, which is dropped when the test ends.
func URL(tb testing.TB, kind Kind) string {
	tb.Helper()
	switch kind {
	case Vitess:
		return emptyKeyspace(tb)
	case SQLite:
		return "sqlite:" + filepath.Join(tb.TempDir(), "rmq.db")
	default:
		return URLOn(tb, sharedServer(tb, kind))
	}
}

// EncodedURL is URL for a PostgreSQL database with an encoding, such as LATIN1.
func EncodedURL(tb testing.TB, encoding string) string {
	tb.Helper()
	return create(tb, sharedServer(tb, Postgres), " ENCODING '"+encoding+"' LOCALE 'C' TEMPLATE template0")
}

// URLOn is URL for the server at the given URL.
func URLOn(tb testing.TB, server string) string {
	tb.Helper()
	return create(tb, server, "")
}

func sharedServer(tb testing.TB, kind Kind) string {
	tb.Helper()
	variable := "RMQ_TEST_" + strings.ToUpper(string(kind))
	server := os.Getenv(variable)
	require.NotEmpty(tb, server, "%s is not set: run make test, which starts the servers", variable)
	return server
}

func create(tb testing.TB, server, options string) string {
	tb.Helper()
	name := "rmq_test_" + strings.ToLower(rand.Text())
	drop := "DROP DATABASE " + name //nolint:gosec // a generated name
	if strings.HasPrefix(server, "postgres") {
		drop += " WITH (FORCE)"
	}
	admin := Connect(tb, server)
	admin.SetMaxIdleConns(0)
	_, err := admin.ExecContext(tb.Context(), "CREATE DATABASE "+name+options)
	require.NoError(tb, err)
	tb.Cleanup(func() {
		_, err := admin.ExecContext(context.Background(), drop)
		require.NoError(tb, err)
	})
	u, err := url.Parse(server)
	require.NoError(tb, err)
	u.Path = "/" + name
	return u.String()
}

// Connect opens a plain connection pool, which is closed when the test ends.
func Connect(tb testing.TB, url string) *sql.DB {
	tb.Helper()
	var db *sql.DB
	var err error
	switch path, isSQLite := strings.CutPrefix(url, "sqlite:"); {
	case isSQLite:
		db, err = sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_txlock=immediate")
	case strings.HasPrefix(url, "postgres"):
		db, err = sql.Open("pgx", url)
	default:
		configs, err := database.MySQLConfigs(url)
		require.NoError(tb, err)
		connector, err := mysql.NewConnector(configs[0])
		require.NoError(tb, err)
		db = sql.OpenDB(connector)
	}
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, db.Close()) })
	return db
}
