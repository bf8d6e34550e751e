// Package app is what the examples have in common with any small service: signals, a database,
// JSON over HTTP. Only Connect is about RMQ.
package app

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"

	_ "modernc.org/sqlite" // the driver

	rmq "github.com/reliable-message/rmq/rmq-api"
)

// Main calls run with a context that ends when the program is asked to stop.
func Main(run func(context.Context) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// Connect returns a client for RMQ_SERVICE (by default a local rmq serve), RMQ_TOKEN and RMQ_AMQP.
func Connect() (*rmq.Client, error) {
	token := os.Getenv("RMQ_TOKEN")
	if token == "" {
		return nil, errors.New("set RMQ_TOKEN")
	}
	return rmq.New(rmq.Config{Addrs: list("RMQ_SERVICE"), Token: token, AMQP: list("RMQ_AMQP")})
}

func list(variable string) []string {
	return strings.Fields(strings.ReplaceAll(os.Getenv(variable), ",", " "))
}

// OpenSQLite opens a database file and applies schema to it.
func OpenSQLite(ctx context.Context, path, schema string) (*sql.DB, error) {
	// Without the first two settings, concurrent transactions fail as busy instead of taking turns.
	const settings = "?_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+settings)
	if err != nil {
		return nil, err
	}
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return db, nil
}
