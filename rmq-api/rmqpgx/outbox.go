package rmqpgx

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

// Outbox is [rmq.Outbox] on pgx. Run its Relay, here or in another process.
type Outbox struct {
	*rmq.OutboxCore
	pool *pgxpool.Pool
}

// NewOutbox is [rmq.NewOutbox] on pgx.
func NewOutbox(ctx context.Context, client *rmq.Client, pool *pgxpool.Pool, cfg rmq.OutboxConfig) (*Outbox, error) {
	if err := checkPool(pool, cfg.DB != nil, cfg.Dialect); err != nil {
		return nil, err
	}
	cfg.Dialect = rmq.Postgres
	core, err := rmq.NewOutboxCore(ctx, client, adaptPool(pool), cfg)
	if err != nil {
		return nil, err
	}
	return &Outbox{core, pool}, nil
}

// Transact is [rmq.Outbox.Transact]: it runs body in a transaction, whose messages are delivered if and only if it commits.
func (o *Outbox) Transact(ctx context.Context, body func(*Tx) error) error {
	return o.TransactWith(ctx, pgx.TxOptions{}, body)
}

// TransactWith is [Outbox.Transact] with transaction options, such as an isolation level.
func (o *Outbox) TransactWith(ctx context.Context, opts pgx.TxOptions, body func(*Tx) error) error {
	return transact(ctx, o.pool, opts, o.OutboxCore.Transact, body)
}

// Add is [rmq.Outbox.Add]: it sends m from a transaction that the caller began and will end, and returns the message's id.
func (o *Outbox) Add(ctx context.Context, tx pgx.Tx, m rmq.Message) (id string, err error) {
	return o.OutboxCore.Add(ctx, querier{tx}, m)
}

// CallOff is [rmq.Sender.CallOff] in a transaction that the caller began and will end.
func (o *Outbox) CallOff(ctx context.Context, tx pgx.Tx, m rmq.Message) error {
	return o.OutboxCore.CallOff(ctx, querier{tx}, m)
}
