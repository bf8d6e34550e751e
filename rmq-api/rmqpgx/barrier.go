package rmqpgx

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

// Barrier is [rmq.Barrier] on pgx. Serve it, as an http.Handler, at its CheckURL.
type Barrier struct {
	*rmq.BarrierCore
	pool *pgxpool.Pool
}

// NewBarrier is [rmq.NewBarrier] on pgx.
func NewBarrier(ctx context.Context, client *rmq.Client, pool *pgxpool.Pool, cfg rmq.BarrierConfig) (*Barrier, error) {
	if err := checkPool(pool, cfg.DB != nil, cfg.Dialect); err != nil {
		return nil, err
	}
	cfg.Dialect = rmq.Postgres
	core, err := rmq.NewBarrierCore(ctx, client, adaptPool(pool), cfg)
	if err != nil {
		return nil, err
	}
	return &Barrier{core, pool}, nil
}

// Transact is [rmq.Barrier.Transact]: it runs body in a transaction, whose messages are delivered if and only if it commits.
func (b *Barrier) Transact(ctx context.Context, body func(*Tx) error) error {
	return b.TransactWith(ctx, pgx.TxOptions{}, body)
}

// TransactWith is [Barrier.Transact] with transaction options, such as an isolation level.
func (b *Barrier) TransactWith(ctx context.Context, opts pgx.TxOptions, body func(*Tx) error) error {
	return transact(ctx, b.pool, opts, b.BarrierCore.Transact, body)
}

// Add is [rmq.Barrier.Add]: it sends m from a transaction that the caller began and will end, and returns the message's id.
func (b *Barrier) Add(ctx context.Context, tx pgx.Tx, m rmq.Message) (id string, err error) {
	return b.BarrierCore.Add(ctx, querier{tx}, m)
}

// CallOff is [rmq.Sender.CallOff] in a transaction that the caller began and will end.
func (b *Barrier) CallOff(ctx context.Context, tx pgx.Tx, m rmq.Message) error {
	return b.BarrierCore.CallOff(ctx, querier{tx}, m)
}
