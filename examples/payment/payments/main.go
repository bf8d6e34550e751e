// Command payments is the producer of the payment example. It marks an order as paid and tells the
// account service, both or neither.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"net/http"
	"os"
	"time"

	"github.com/reliable-message/rmq/examples/internal/app"
	"github.com/reliable-message/rmq/examples/payment"
	rmq "github.com/reliable-message/rmq/rmq-api"
)

var (
	addr       = flag.String("addr", "127.0.0.1:8081", "where to serve HTTP")
	dbPath     = flag.String("db", "payments.db", "the SQLite database")
	queue      = flag.String("queue", payment.Queue, "the queue to the account service")
	checkURL   = flag.String("check-url", "", "where RMQ reaches this service (default http://ADDR/rmq/check)")
	checkAfter = app.DurationFlag("check-after", 10*time.Second, "how long RMQ waits for a confirm before it asks")
)

func main() {
	flag.Parse()
	app.Main(run)
}

func run(ctx context.Context) error {
	secret := os.Getenv("CHECK_SECRET")
	if secret == "" {
		return errors.New("set CHECK_SECRET, the key that signs RMQ's check-backs")
	}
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

	if _, err := client.DeclareQueue(ctx, rmq.Queue{Name: *queue, Description: "Paid orders, to be credited"}); err != nil {
		return err
	}
	barrier, err := rmq.NewBarrier(ctx, client, rmq.BarrierConfig{
		DB: db, Dialect: rmq.SQLite, Producer: "payments",
		CheckURL: cmp.Or(*checkURL, "http://"+*addr+"/rmq/check"), Secret: secret, CheckAfter: *checkAfter,
	})
	if err != nil {
		return err
	}

	orders := &orders{db: db, barrier: barrier, queue: *queue}
	mux := http.NewServeMux()
	mux.Handle("PUT /orders/{id}", app.JSON(http.StatusOK, orders.create))
	mux.Handle("GET /orders/{id}", app.JSON(http.StatusOK, orders.get))
	mux.Handle("POST /orders/{id}/pay", app.JSON(http.StatusOK, orders.pay))
	mux.Handle("POST /rmq/check", barrier)
	return app.Serve(ctx, *addr, mux)
}
