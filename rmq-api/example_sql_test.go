package rmq_test

import (
	"context"
	"database/sql"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

// openDatabase needs a driver in the program, such as github.com/jackc/pgx/v5/stdlib.
func openDatabase() *sql.DB {
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	check(err)
	_, err = db.Exec("CREATE TABLE IF NOT EXISTS entries (id SERIAL PRIMARY KEY, amount INTEGER NOT NULL)")
	check(err)
	return db
}

func ExampleBarrier() {
	ctx, db, client := context.Background(), openDatabase(), connect("payments")
	defer db.Close()
	defer client.Close()

	server := httptest.NewUnstartedServer(nil) // in a program, a route of your own HTTP server
	defer server.Close()
	barrier, err := rmq.NewBarrier(ctx, client, rmq.BarrierConfig{
		DB: db, Dialect: rmq.Postgres,
		Producer: "shop", CheckURL: "http://" + server.Listener.Addr().String(), Secret: os.Getenv("CHECK_SECRET"),
	})
	check(err)
	server.Config.Handler = barrier
	server.Start()

	check(barrier.Transact(ctx, func(tx *rmq.Tx) error {
		var entry int
		if err := tx.QueryRowContext(ctx, "INSERT INTO entries (amount) VALUES (-100) RETURNING id").Scan(&entry); err != nil {
			return err
		}
		_, err := tx.Send(ctx, rmq.Message{Queue: "payments", Body: fmt.Appendf(nil, `{"entry":%d}`, entry)})
		return err
	}))
	printNext(client, "payments")
}

func ExampleOutbox() {
	ctx, db, client := context.Background(), openDatabase(), connect("refunds")
	defer db.Close()
	defer client.Close()

	outbox, err := rmq.NewOutbox(ctx, client, rmq.OutboxConfig{DB: db, Dialect: rmq.Postgres})
	check(err)
	relaying, stop := context.WithCancel(ctx)
	relayed := make(chan error)
	go func() { relayed <- outbox.Relay(relaying) }()

	check(outbox.Transact(ctx, func(tx *rmq.Tx) error {
		if _, err := tx.ExecContext(ctx, "INSERT INTO entries (amount) VALUES (-30)"); err != nil {
			return err
		}
		_, err := tx.Send(ctx, rmq.Message{Queue: "refunds", Key: "order-7", Body: []byte(`{"amount":30}`)})
		return err
	}))
	printNext(client, "refunds")

	stop()
	check(<-relayed)
}

func ExampleSender_CallOff() {
	ctx, db, client := context.Background(), openDatabase(), connect("unpaid")
	defer db.Close()
	defer client.Close()

	outbox, err := rmq.NewOutbox(ctx, client, rmq.OutboxConfig{DB: db, Dialect: rmq.Postgres})
	check(err)
	timer := rmq.Message{ID: rmq.NewID(), Queue: "unpaid", Body: []byte("cancel order 7"), Delay: time.Millisecond}
	check(outbox.Transact(ctx, func(tx *rmq.Tx) error { // the order's transaction
		_, err := tx.Send(ctx, timer)
		return err
	}))
	check(outbox.Transact(ctx, func(tx *rmq.Tx) error { return tx.CallOff(ctx, timer) })) // the payment's
	check(outbox.Transact(ctx, func(tx *rmq.Tx) error {
		_, err := tx.Send(ctx, rmq.Message{Queue: "unpaid", Body: []byte("cancel order 8"), Delay: time.Millisecond})
		return err
	}))

	relaying, stop := context.WithCancel(ctx)
	relayed := make(chan error)
	go func() { relayed <- outbox.Relay(relaying) }()
	printNext(client, "unpaid")
	stop()
	check(<-relayed)
}

func ExampleInbox_BatchHandler() {
	ctx, db, client := context.Background(), openDatabase(), connect("credits")
	defer db.Close()
	defer client.Close()

	inbox, err := rmq.NewInbox(ctx, client, rmq.InboxConfig{DB: db, Dialect: rmq.Postgres, Consumer: "accounts"})
	check(err)
	handler := inbox.BatchHandler(func(ctx context.Context, tx *sql.Tx, batch []*rmq.Delivery) error {
		for _, d := range batch {
			if _, err := tx.ExecContext(ctx, "INSERT INTO entries (amount) VALUES ($1)", string(d.Body)); err != nil {
				return err
			}
		}
		return nil
	})

	// A program passes the handler to Client.ConsumeBatches.
	batch := []*rmq.Delivery{{ID: rmq.NewID(), Body: []byte("10")}, {ID: rmq.NewID(), Body: []byte("ten")}, {ID: rmq.NewID(), Body: []byte("30")}}
	for i, err := range handler(ctx, batch) {
		fmt.Println(string(batch[i].Body), err == nil)
	}
}

func ExampleInbox() {
	ctx, db, client := context.Background(), openDatabase(), connect("credits")
	defer db.Close()
	defer client.Close()

	inbox, err := rmq.NewInbox(ctx, client, rmq.InboxConfig{DB: db, Dialect: rmq.Postgres, Consumer: "accounts"})
	check(err)
	handler := inbox.Handler(func(ctx context.Context, tx *sql.Tx, d *rmq.Delivery) error {
		fmt.Println("crediting", string(d.Body))
		_, err := tx.ExecContext(ctx, "INSERT INTO entries (amount) VALUES ($1)", string(d.Body))
		return err
	})

	// A program passes the handler to Client.Consume. Of two copies, only the first reaches the function.
	delivery := &rmq.Delivery{ID: rmq.NewID(), Body: []byte("100")}
	check(handler(ctx, delivery))
	check(handler(ctx, delivery))
}

func ExampleDialect_DDL() {
	for line := range strings.Lines(rmq.Postgres.DDL()) {
		if table, ok := strings.CutPrefix(line, "CREATE TABLE IF NOT EXISTS "); ok {
			fmt.Println(strings.Fields(table)[0])
		}
	}
	// Output:
	// rmq_barrier
	// rmq_barrier_tag
	// rmq_outbox
	// rmq_outbox_lease
	// rmq_inbox
}

// printNext waits for a message, and prints its body.
func printNext(client *rmq.Client, queue string) {
	for range 60 {
		deliveries, err := client.Receive(context.Background(), queue, 1, time.Second)
		check(err)
		if len(deliveries) > 0 {
			fmt.Println(string(deliveries[0].Body))
			return
		}
	}
}
