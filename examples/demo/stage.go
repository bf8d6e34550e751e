package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reliable-message/rmq/examples/internal/app"
	rmq "github.com/reliable-message/rmq/rmq-api"
)

// stage holds the shop with its check-back handler, and the warehouse with its consumer.
type stage struct {
	dir       string
	shop      *shop
	warehouse *sql.DB
	// floor keeps the story in order: whoever holds it is not interrupted by a check-back or a delivery.
	floor sync.Mutex
	// checks and attempts count check-backs and deliveries by message id. The floor guards them.
	checks, attempts map[string]int

	closers []func() error
}

func setStage(ctx context.Context, server *server, dir, queue string) (*stage, error) {
	s := &stage{dir: dir, checks: map[string]int{}, attempts: map[string]int{}}
	err := s.startShop(ctx, server, queue)
	if err == nil {
		err = s.startWarehouse(ctx, server, queue)
	}
	if err != nil {
		s.strike()
		return nil, err
	}
	return s, nil
}

// strike stops everything, last to first. The data is about to be deleted, so no error matters.
func (s *stage) strike() {
	for _, closer := range slices.Backward(s.closers) {
		_ = closer()
	}
}

func (s *stage) startShop(ctx context.Context, server *server, queue string) error {
	listener, err := net.Listen("tcp", freePort)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, listener.Close)
	s.shop, err = openShop(ctx, shopSettings{
		Service: server.rpcAddr, Token: server.token, Queue: queue, DB: filepath.Join(s.dir, "shop.db"),
		CheckURL: "http://" + listener.Addr().String() + "/rmq/check", Secret: rand.Text(),
	})
	if err != nil {
		return err
	}
	checks := &http.Server{Handler: http.HandlerFunc(s.checkBack), ReadTimeout: time.Minute}
	go func() { _ = checks.Serve(listener) }() // until it is closed
	s.closers = append(s.closers, s.shop.close, checks.Close)
	_, err = s.shop.client.DeclareQueue(ctx, rmq.Queue{
		Name: queue, Description: "Orders for the warehouse to ship", Resend: slices.Repeat([]rmq.Duration{rmq.Duration(time.Second)}, 3),
	})
	return err
}

func (s *stage) checkBack(w http.ResponseWriter, r *http.Request) {
	s.floor.Lock()
	defer s.floor.Unlock()
	s.checks[r.Header.Get("webhook-id")]++
	say("RMQ", "asks the shop's other process whether that transaction committed")
	s.shop.barrier.ServeHTTP(w, r)
}

func (s *stage) startWarehouse(ctx context.Context, server *server, queue string) (err error) {
	// The table has no key, so a second shipment of one order would show.
	if s.warehouse, err = app.OpenSQLite(ctx, filepath.Join(s.dir, "warehouse.db"), "CREATE TABLE shipments (number INTEGER)"); err != nil {
		return err
	}
	s.closers = append(s.closers, s.warehouse.Close)
	client, err := rmq.New(rmq.Config{
		Addrs: []string{server.rpcAddr}, Token: server.token, AMQP: strings.Fields(server.amqp), Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return err
	}
	s.closers = append(s.closers, client.Close)
	inbox, err := rmq.NewInbox(ctx, client, rmq.InboxConfig{DB: s.warehouse, Dialect: rmq.SQLite, Consumer: "warehouse"})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var consuming sync.WaitGroup
	consuming.Go(func() {
		err := client.Consume(ctx, rmq.ConsumerConfig{Queue: queue, DrainTimeout: 3 * time.Second}, inbox.Handler(s.ship))
		if ctx.Err() == nil {
			say("warehouse", "has stopped: %v", err)
		}
	})
	s.closers = append(s.closers, func() error {
		stop()
		consuming.Wait()
		return nil
	})
	return nil
}

func (s *stage) ship(ctx context.Context, tx *sql.Tx, d *rmq.Delivery) error {
	s.floor.Lock()
	defer s.floor.Unlock()
	s.attempts[d.ID]++
	var o order
	if err := json.Unmarshal(d.Body, &o); err != nil {
		return rmq.Permanent(err)
	}
	if _, err := tx.ExecContext(ctx, "INSERT INTO shipments VALUES (?)", o.Number); err != nil {
		return err
	}
	switch {
	case o == jammed && d.Attempt == 1:
		say("warehouse", "fails half-way, because the label printer is jammed, and rolls back")
		return errors.New("the label printer is jammed")
	case d.Attempt > 1:
		say("RMQ", "delivers it again: attempt %d", d.Attempt)
	}
	say("warehouse", "ships order %d", o.Number)
	return nil
}
