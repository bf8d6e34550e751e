// Command mail accepts mails over HTTP, stores them through the outbox, and sends them over SMTP.
package main

import (
	"context"
	"flag"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reliable-message/rmq/examples/internal/app"
	rmq "github.com/reliable-message/rmq/rmq-api"
)

const schema = `CREATE TABLE IF NOT EXISTS mails (
	id         TEXT PRIMARY KEY,
	recipient  TEXT NOT NULL,
	title      TEXT NOT NULL,
	sent       INTEGER NOT NULL DEFAULT 0,
	last_error TEXT NOT NULL DEFAULT ''
) STRICT`

const retries = 3

var (
	addr     = flag.String("addr", "127.0.0.1:8083", "where to serve HTTP")
	dbPath   = flag.String("db", "mail.db", "the SQLite database")
	queue    = flag.String("queue", "mail", "the queue's name")
	smtpAddr = flag.String("smtp", "127.0.0.1:2525", "the mail server; SMTP_USER and SMTP_PASSWORD sign in to it")
	from     = flag.String("from", "shop@example.com", "the sender's address")
	retryGap = app.DurationFlag("retry-gap", 30*time.Second, "the wait before each of the three retries")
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
	sender, err := newSender(db, *smtpAddr, *from)
	if err != nil {
		return err
	}
	client, err := app.Connect()
	if err != nil {
		return err
	}
	defer client.Close()

	// This is the whole retry policy. RMQ applies it to the broker's refusals and to the sender's errors alike.
	_, err = client.DeclareQueue(ctx, rmq.Queue{
		Name: *queue, Description: "Outgoing mail", Resend: slices.Repeat([]rmq.Duration{rmq.Duration(*retryGap)}, retries),
	})
	if err != nil {
		return err
	}
	outbox, err := rmq.NewOutbox(ctx, client, rmq.OutboxConfig{DB: db, Dialect: rmq.SQLite})
	if err != nil {
		return err
	}

	api := &api{db: db, client: client, outbox: outbox, queue: *queue}
	mux := http.NewServeMux()
	mux.Handle("POST /send", app.JSON(http.StatusAccepted, api.send))
	mux.Handle("GET /mail/{id}", app.JSON(http.StatusOK, api.get))

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return app.Serve(ctx, *addr, mux) })
	group.Go(func() error { return outbox.Relay(ctx) })
	group.Go(func() error { // SMTP is slow, so the consumer holds few mails at a time
		return client.Consume(ctx, rmq.ConsumerConfig{Queue: *queue, Concurrency: 4, Prefetch: 8}, sender.handle)
	})
	return group.Wait()
}
