// Command orders is a shop on pgx and sqlc. It cancels an order that is not paid in time, and counts what it has sold.
package main

//go:generate env CGO_ENABLED=0 go run github.com/sqlc-dev/sqlc/cmd/sqlc@v1.31.1 generate

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/reliable-message/rmq/examples/internal/app"
	"github.com/reliable-message/rmq/examples/orders/store"
	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/rmqpgx"
)

const unpaidQueue, salesQueue = "unpaid-orders", "sales"

//go:embed schema.sql
var schema string

var (
	addr      = flag.String("addr", "127.0.0.1:8084", "where to serve HTTP")
	payWithin = app.DurationFlag("pay-within", 30*time.Minute, "how long an order may stay unpaid")
)

func main() {
	flag.Parse()
	app.Main(run)
}

func run(ctx context.Context) error {
	url := os.Getenv("DATABASE_URL")
	if url == "" {
		return errors.New("set DATABASE_URL to the URL of a PostgreSQL database")
	}
	pool, err := pgxpool.New(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	if _, err := pool.Exec(ctx, schema); err != nil {
		return err
	}
	client, err := app.Connect()
	if err != nil {
		return err
	}
	defer client.Close()
	for _, name := range []string{unpaidQueue, salesQueue} {
		if _, err := client.DeclareQueue(ctx, rmq.Queue{Name: name}); err != nil {
			return err
		}
	}
	outbox, err := rmqpgx.NewOutbox(ctx, client, pool, rmq.OutboxConfig{Name: "orders"})
	if err != nil {
		return err
	}
	inbox, err := rmqpgx.NewInbox(ctx, client, pool, rmq.InboxConfig{Consumer: "orders"})
	if err != nil {
		return err
	}

	s := &shop{pool: pool, queries: store.New(pool), outbox: outbox}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return app.Serve(ctx, *addr, s.routes()) })
	group.Go(func() error { return outbox.Relay(ctx) })
	group.Go(func() error {
		return client.Consume(ctx, rmq.ConsumerConfig{Queue: unpaidQueue}, inbox.Handler(s.cancel))
	})
	group.Go(func() error {
		return client.ConsumeBatches(ctx, rmq.ConsumerConfig{Queue: salesQueue}, inbox.BatchHandler(s.countSales))
	})
	return group.Wait()
}
