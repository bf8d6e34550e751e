package chaos_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

// The orders that a consumer takes.
const (
	// While this file exists, each handler takes slowHandler.
	beSlow = "slow"
	// The handler that removes this file hangs until its context ends.
	hangOnce = "hang"

	slowHandler = 2 * time.Second
)

// consume applies every queue's messages through an inbox, with the default settings, until SIGTERM.
func (a *actor) consume(ctx context.Context) error {
	handlers := map[string]rmq.Handler{poisoned: func(context.Context, *rmq.Delivery) error {
		os.Exit(1)
		return nil
	}}
	for _, queue := range allQueues() {
		inbox := insist(ctx, func(ctx context.Context) (*rmq.Inbox, error) {
			return rmq.NewInbox(ctx, a.client, rmq.InboxConfig{DB: a.db, Dialect: a.dialect, Consumer: queue})
		})
		handlers[queue] = func(ctx context.Context, d *rmq.Delivery) error { return a.apply(ctx, inbox, d) }
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM)
	defer stop()
	var consumers sync.WaitGroup
	for queue, handler := range handlers {
		consumers.Go(func() {
			if err := a.client.Consume(ctx, rmq.ConsumerConfig{Queue: queue}, handler); err != nil && !errors.Is(err, rmq.ErrDrainTimeout) {
				log.Panic(err)
			}
		})
	}
	consumers.Wait()
	return nil
}

// apply makes a message's effect. One attempt in a hundred fails after its write.
func (a *actor) apply(ctx context.Context, inbox *rmq.Inbox, d *rmq.Delivery) error {
	began := time.Now()
	if d.Queue != ordered && os.Remove(filepath.Join(a.Orders, hangOnce)) == nil { // on an ordered queue, its key would rightly wait
		note(a.journal, hung, string(d.Body))
		<-ctx.Done()
		return ctx.Err()
	}
	if _, err := os.Stat(filepath.Join(a.Orders, beSlow)); err == nil {
		time.Sleep(slowHandler)
	}
	ctx, cancel := context.WithTimeout(ctx, workTimeout)
	defer cancel()
	fresh := false
	err := inbox.Handler(func(ctx context.Context, tx *sql.Tx, d *rmq.Delivery) error {
		fresh = true
		_, err := tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO effects (queue, name, began, made) VALUES ('%s', '%s', %d, %d)",
			d.Queue, d.Body, began.UnixMilli(), time.Now().UnixMilli()))
		if err == nil && rand.IntN(100) == 0 {
			return errOnPurpose
		}
		return err
	})(ctx, d)
	if err == nil && !fresh {
		note(a.journal, duplicate, string(d.Body))
	}
	return err
}
