package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"time"

	"github.com/reliable-message/rmq/examples/internal/app"
	"github.com/reliable-message/rmq/examples/payment"
	rmq "github.com/reliable-message/rmq/rmq-api"
)

const schema = `CREATE TABLE IF NOT EXISTS orders (
	id      TEXT PRIMARY KEY,
	account TEXT NOT NULL,
	cents   INTEGER NOT NULL,
	paid    INTEGER NOT NULL DEFAULT 0
) STRICT`

const (
	maxCents = 100_000_000_00
	// payTimeout bounds how long a payment keeps its transaction open while RMQ is away.
	payTimeout = 5 * time.Second
)

var name = regexp.MustCompile(`^[\w-]{1,64}$`)

type terms struct {
	Account string `json:"account"`
	Cents   int64  `json:"cents"`
}

type order struct {
	ID string `json:"id"`
	terms
	Paid bool `json:"paid"`
}

type orders struct {
	db      *sql.DB
	barrier *rmq.Barrier
	queue   string
}

// pay is safe to repeat: only the call that changes the row sends a message.
func (o *orders) pay(r *http.Request) (order, error) {
	ctx, cancel := context.WithTimeout(r.Context(), payTimeout)
	defer cancel()
	err := o.barrier.Transact(ctx, func(tx *rmq.Tx) error {
		paid := payment.OrderPaid{Order: r.PathValue("id")}
		err := tx.QueryRowContext(ctx, "UPDATE orders SET paid = 1 WHERE id = ? AND paid = 0 RETURNING account, cents", paid.Order).
			Scan(&paid.Account, &paid.Cents)
		if err != nil {
			return err
		}
		body, err := json.Marshal(paid)
		if err != nil {
			return err
		}
		_, err = tx.Send(ctx, rmq.Message{Queue: o.queue, Key: paid.Order, Body: body})
		return err
	})
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		slog.Warn("a payment failed", "error", err)
		return order{}, app.Refuse(http.StatusServiceUnavailable, "the payment could not be completed; it is safe to try again")
	}
	return o.get(r)
}

// create is safe to repeat too, with the same terms.
func (o *orders) create(r *http.Request) (order, error) {
	asked, err := app.Read[terms](r)
	switch {
	case err != nil:
		return order{}, err
	case !name.MatchString(r.PathValue("id")):
		return order{}, app.Refuse(http.StatusBadRequest, "id must be 1 to 64 letters, digits, - or _")
	case !name.MatchString(asked.Account):
		return order{}, app.Refuse(http.StatusBadRequest, "account must be 1 to 64 letters, digits, - or _")
	case asked.Cents < 1 || asked.Cents > maxCents:
		return order{}, app.Refuse(http.StatusBadRequest, "cents must be from 1 to %d", int64(maxCents))
	}
	_, err = o.db.ExecContext(r.Context(), "INSERT INTO orders (id, account, cents) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
		r.PathValue("id"), asked.Account, asked.Cents)
	if err != nil {
		return order{}, err
	}
	stored, err := o.get(r)
	if err == nil && stored.terms != asked {
		return order{}, app.Refuse(http.StatusConflict, "an order with this id has another account or amount")
	}
	return stored, err
}

func (o *orders) get(r *http.Request) (order, error) {
	found := order{ID: r.PathValue("id")}
	err := o.db.QueryRowContext(r.Context(), "SELECT account, cents, paid FROM orders WHERE id = ?", found.ID).
		Scan(&found.Account, &found.Cents, &found.Paid)
	if errors.Is(err, sql.ErrNoRows) {
		return order{}, app.Refuse(http.StatusNotFound, "there is no such order")
	}
	return found, err
}
