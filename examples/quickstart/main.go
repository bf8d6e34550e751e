// Command quickstart places an order and ships it, then consumes until Ctrl-C.
// It needs a running `rmq serve`, and a token for it in RMQ_TOKEN.
package main

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"strings"

	_ "modernc.org/sqlite"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

func main() {
	ctx := context.Background()
	db := must(sql.Open("sqlite", "file:shop.db?_txlock=immediate&_pragma=busy_timeout(30000)"))
	must(db.Exec("CREATE TABLE IF NOT EXISTS orders (item); CREATE TABLE IF NOT EXISTS shipments (item)"))
	client := must(rmq.New(rmq.Config{Addrs: strings.Split(cmp.Or(os.Getenv("RMQ_SERVICE"), rmq.DefaultAddr), ","), Token: os.Getenv("RMQ_TOKEN")}))
	must(client.DeclareQueue(ctx, rmq.Queue{Name: "quickstart", Target: rmq.Target{Kind: rmq.TargetPull}}))

	// The producer: the message is delivered if and only if the order commits.
	outbox := must(rmq.NewOutbox(ctx, client, rmq.OutboxConfig{DB: db, Dialect: rmq.SQLite}))
	go func() { log.Fatal(outbox.Relay(ctx)) }()
	check(outbox.Transact(ctx, func(tx *rmq.Tx) error {
		must(tx.Exec("INSERT INTO orders VALUES ('tea')"))
		_, err := tx.Send(ctx, rmq.Message{Queue: "quickstart", Body: []byte("tea")})
		return err
	}))

	// The consumer: the shipment is stored once, however many copies arrive.
	inbox := must(rmq.NewInbox(ctx, client, rmq.InboxConfig{DB: db, Dialect: rmq.SQLite, Consumer: "warehouse"}))
	ship := inbox.Handler(func(_ context.Context, tx *sql.Tx, d *rmq.Delivery) error {
		fmt.Printf("shipping %s\n", d.Body)
		_, err := tx.Exec("INSERT INTO shipments VALUES (?)", string(d.Body))
		return err
	})
	check(client.Consume(ctx, rmq.ConsumerConfig{Queue: "quickstart"}, ship))
}

func must[T any](value T, err error) T { check(err); return value }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
