package main

import (
	"context"
	"errors"
	"net/http"
	"regexp"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/reliable-message/rmq/examples/internal/app"
	"github.com/reliable-message/rmq/examples/orders/store"
	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/rmqpgx"
)

var name = regexp.MustCompile(`^[\w-]{1,64}$`)

type shop struct {
	pool    *pgxpool.Pool
	queries *store.Queries
	outbox  *rmqpgx.Outbox
}

func (s *shop) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("PUT /orders/{id}", app.JSON(http.StatusOK, s.create))
	mux.Handle("POST /orders/{id}/pay", app.JSON(http.StatusOK, s.pay))
	mux.Handle("GET /orders/{id}", app.JSON(http.StatusOK, s.get))
	mux.Handle("GET /sales/{item}", app.JSON(http.StatusOK, func(r *http.Request) (int64, error) {
		return s.queries.GetSales(r.Context(), r.PathValue("item"))
	}))
	return mux
}

// create stores an order together with its timer. Here the outbox begins the transaction, and sqlc's queries join it.
func (s *shop) create(r *http.Request) (store.Order, error) {
	ctx, id := r.Context(), r.PathValue("id")
	asked, err := app.Read[struct{ Item string }](r)
	if err != nil {
		return store.Order{}, err
	}
	if !name.MatchString(id) || !name.MatchString(asked.Item) {
		return store.Order{}, app.Refuse(http.StatusBadRequest, "id and item must be 1 to 64 letters, digits, - or _")
	}
	err = s.outbox.Transact(ctx, func(tx *rmqpgx.Tx) error {
		order, err := s.queries.WithTx(tx).CreateOrder(ctx, store.CreateOrderParams{ID: id, Item: asked.Item, TimerID: rmq.NewID()})
		if err != nil {
			return err
		}
		_, err = tx.Send(ctx, rmq.Message{ID: order.TimerID, Queue: unpaidQueue, Key: id, Body: []byte(id), Delay: *payWithin})
		return err
	})
	if err != nil && !errors.Is(err, pgx.ErrNoRows) { // with no row, the order exists already
		return store.Order{}, err
	}
	order, err := s.get(r)
	if err == nil && order.Item != asked.Item {
		return order, app.Refuse(http.StatusConflict, "an order with this id has another item")
	}
	return order, err
}

// pay calls the timer off and reports the sale. Here the program begins the transaction, and the outbox joins it.
func (s *shop) pay(r *http.Request) (store.Order, error) {
	ctx := r.Context()
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		order, err := s.queries.WithTx(tx).PayOrder(ctx, r.PathValue("id"))
		if err != nil {
			return err
		}
		if err := s.outbox.CallOff(ctx, tx, rmq.Message{ID: order.TimerID, Queue: unpaidQueue}); err != nil {
			return err
		}
		_, err = s.outbox.Add(ctx, tx, rmq.Message{Queue: salesQueue, Key: order.Item, Body: []byte(order.Item)})
		return err
	})
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return store.Order{}, err
	}
	order, err := s.get(r)
	if err == nil && order.State != "paid" {
		return order, app.Refuse(http.StatusConflict, "the order was not paid in time, and is cancelled")
	}
	return order, err
}

func (s *shop) get(r *http.Request) (store.Order, error) {
	order, err := s.queries.GetOrder(r.Context(), r.PathValue("id"))
	if errors.Is(err, pgx.ErrNoRows) {
		return order, app.Refuse(http.StatusNotFound, "there is no such order")
	}
	return order, err
}

// cancel handles a timer. Its query looks at the state again, because a payment can commit while the timer goes off.
func (s *shop) cancel(ctx context.Context, tx pgx.Tx, d *rmq.Delivery) error {
	return s.queries.WithTx(tx).CancelOrder(ctx, string(d.Body))
}

// countSales adds a batch of sales in one statement. The inbox sees to it that each counts once.
func (s *shop) countSales(ctx context.Context, tx pgx.Tx, batch []*rmq.Delivery) error {
	var items []string
	for _, d := range batch {
		items = append(items, string(d.Body))
	}
	return s.queries.WithTx(tx).CountSales(ctx, items)
}
