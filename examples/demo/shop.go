package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/reliable-message/rmq/examples/internal/app"
	rmq "github.com/reliable-message/rmq/rmq-api"
)

// order is a row of the shop's database, and the body of its message.
type order struct {
	Number int    `json:"order"`
	Item   string `json:"item"`
}

// shopSettings are the same for all of the shop's processes.
type shopSettings struct {
	Service, Token, Queue, DB, CheckURL, Secret string
}

// shop is the producer.
type shop struct {
	shopSettings
	db      *sql.DB
	client  *rmq.Client
	barrier *rmq.Barrier
}

func openShop(ctx context.Context, settings shopSettings) (s *shop, err error) {
	s = &shop{shopSettings: settings}
	if s.db, err = app.OpenSQLite(ctx, s.DB, "CREATE TABLE IF NOT EXISTS orders (number INTEGER PRIMARY KEY, item TEXT)"); err != nil {
		return nil, err
	}
	if s.client, err = rmq.New(rmq.Config{Addrs: []string{s.Service}, Token: s.Token, Logger: slog.New(slog.DiscardHandler)}); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	s.barrier, err = rmq.NewBarrier(ctx, s.client, rmq.BarrierConfig{
		DB: s.db, Dialect: rmq.SQLite, Producer: "shop", CheckURL: s.CheckURL, Secret: s.Secret, CheckAfter: time.Second,
	})
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *shop) close() error { return errors.Join(s.client.Close(), s.db.Close()) }

// place stores an order and its message in one transaction, which commits if finish returns nil.
func (s *shop) place(ctx context.Context, o order, finish func(tx *sql.Tx, messageID string) error) (messageID string, err error) {
	body, err := json.Marshal(o)
	if err != nil {
		return "", err
	}
	err = s.barrier.Transact(ctx, func(tx *rmq.Tx) error {
		if _, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES (?, ?)", o.Number, o.Item); err != nil {
			return err
		}
		if messageID, err = tx.Send(ctx, rmq.Message{Queue: s.Queue, Key: o.Item, Body: body}); err != nil {
			return err
		}
		say("shop", "inserts order %d (%s) and stores a pre-message", o.Number, o.Item)
		return finish(tx.Tx, messageID)
	})
	return messageID, err
}

// doomedVariable holds a doomed as JSON, and makes this program play that part.
const doomedVariable = "DEMO_DOOMED"

// doomed is a second process of the shop, which dies in the middle of an order.
type doomed struct {
	Shop   shopSettings
	Order  order
	Commit bool
	// IDFile receives the message's id, just before the end.
	IDFile string
}

func playDoomed(ctx context.Context, part string) error {
	var d doomed
	if err := json.Unmarshal([]byte(part), &d); err != nil {
		return err
	}
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	s, err := openShop(ctx, d.Shop)
	if err != nil {
		return err
	}
	_, err = s.place(ctx, d.Order, func(tx *sql.Tx, messageID string) error {
		// A real program leaves the commit to the barrier. This one has to die right after it.
		if d.Commit {
			if err := tx.Commit(); err != nil {
				return err
			}
			say("shop", "commits")
		}
		if err := os.WriteFile(d.IDFile, []byte(messageID), 0o600); err != nil {
			return err
		}
		if err := self.Kill(); err != nil {
			return err
		}
		<-ctx.Done()
		return ctx.Err()
	})
	return err
}
