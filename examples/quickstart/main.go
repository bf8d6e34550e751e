// Command quickstart tries two orders, ships the one that commits, and then consumes until Ctrl-C.
// It needs a running `rmq serve` with the queue "quickstart", its address in RMQ_SERVICE and a token in RMQ_TOKEN.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"

	_ "modernc.org/sqlite"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

func main() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", "file:shop.db?_txlock=immediate&_pragma=busy_timeout(30000)")
	if err != nil {
		log.Fatal(err)
	}
	if _, err := db.Exec("CREATE TABLE IF NOT EXISTS orders (item CHECK (item <> 'coffee'))"); err != nil {
		log.Fatal(err)
	}
	client, err := rmq.New(rmq.Config{Addrs: []string{os.Getenv("RMQ_SERVICE")}, Token: os.Getenv("RMQ_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	outbox, err := rmq.NewOutbox(ctx, client, rmq.OutboxConfig{DB: db, Dialect: rmq.SQLite})
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(outbox.Relay(ctx)) }() // forwards committed messages to RMQ

	// The producer: a message goes out if and only if its transaction commits.
	for _, item := range []string{"coffee", "tea"} {
		err := outbox.Transact(ctx, func(tx *rmq.Tx) error {
			if _, err := tx.Send(ctx, rmq.Message{Queue: "quickstart", Body: []byte(item)}); err != nil {
				return err
			}
			_, err := tx.Exec("INSERT INTO orders VALUES (?)", item)
			return err
		})
		if err != nil {
			fmt.Printf("no order for %s: %v\n", item, err)
		}
	}

	// The consumer: nil acknowledges the message, and an error makes RMQ send it again.
	log.Fatal(client.Consume(ctx, rmq.ConsumerConfig{Queue: "quickstart"}, func(_ context.Context, d *rmq.Delivery) error {
		fmt.Printf("shipping %s\n", d.Body)
		return nil
	}))
}
