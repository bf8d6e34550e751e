// Command accounts is the consumer of the payment example. It credits each paid order once.
package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/reliable-message/rmq/examples/internal/app"
	"github.com/reliable-message/rmq/examples/payment"
	rmq "github.com/reliable-message/rmq/rmq-api"
)

const schema = `CREATE TABLE IF NOT EXISTS accounts (name TEXT PRIMARY KEY, cents INTEGER NOT NULL) STRICT`

var (
	addr   = flag.String("addr", "127.0.0.1:8082", "where to serve HTTP")
	dbPath = flag.String("db", "accounts.db", "the SQLite database")
	queue  = flag.String("queue", payment.Queue, "the queue from the payment service")
)

func main() {
	flag.Parse()
	app.Main(run)
}

func run(ctx context.Context) error {
	db, err := app.OpenSQLite(ctx, *dbPath, schema)
	if err != nil {
		return err
	}
	defer db.Close()
	client, err := app.Connect()
	if err != nil {
		return err
	}
	defer client.Close()
	inbox, err := rmq.NewInbox(ctx, client, rmq.InboxConfig{DB: db, Dialect: rmq.SQLite, Consumer: "accounts"})
	if err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.Handle("GET /accounts/{name}", app.JSON(http.StatusOK, func(r *http.Request) (account, error) {
		return balance(r.Context(), db, r.PathValue("name"))
	}))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return app.Serve(ctx, *addr, mux) })
	group.Go(func() error { // SQLite has one writer at a time, so more handlers would only wait
		return client.Consume(ctx, rmq.ConsumerConfig{Queue: *queue, Concurrency: 1}, inbox.Handler(credit))
	})
	return group.Wait()
}

// credit adds to a balance, which must not happen twice. The inbox commits the message's id with it.
func credit(ctx context.Context, tx *sql.Tx, d *rmq.Delivery) error {
	var paid payment.OrderPaid
	if err := json.Unmarshal(d.Body, &paid); err != nil {
		return rmq.Permanent(err)
	}
	if paid.Account == "" || paid.Cents < 1 {
		return rmq.Permanent(errors.New("the message needs an account and a positive amount"))
	}
	_, err := tx.ExecContext(ctx, "INSERT INTO accounts VALUES (?, ?) ON CONFLICT DO UPDATE SET cents = cents + excluded.cents",
		paid.Account, paid.Cents)
	return err
}

type account struct {
	Name  string `json:"name"`
	Cents int64  `json:"cents"`
}

// balance is zero until the first credit.
func balance(ctx context.Context, db *sql.DB, name string) (account, error) {
	found := account{Name: name}
	err := db.QueryRowContext(ctx, "SELECT COALESCE(SUM(cents), 0) FROM accounts WHERE name = ?", name).Scan(&found.Cents)
	return found, err
}
