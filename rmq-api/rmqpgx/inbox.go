package rmqpgx

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
)

// TxHandler applies a message's effect in tx. It neither commits nor rolls back.
type TxHandler func(ctx context.Context, tx pgx.Tx, d *rmq.Delivery) error

// TxBatchHandler applies the effects of several messages in tx. It neither commits nor rolls back.
type TxBatchHandler func(ctx context.Context, tx pgx.Tx, batch []*rmq.Delivery) error

// Inbox is [rmq.Inbox] on pgx.
type Inbox struct{ *rmq.InboxCore }

// NewInbox is [rmq.NewInbox] on pgx.
func NewInbox(ctx context.Context, client *rmq.Client, pool *pgxpool.Pool, cfg rmq.InboxConfig) (*Inbox, error) {
	if err := checkPool(pool, cfg.DB != nil, cfg.Dialect); err != nil {
		return nil, err
	}
	cfg.Dialect = rmq.Postgres
	core, err := rmq.NewInboxCore(ctx, client, adaptPool(pool), cfg)
	if err != nil {
		return nil, err
	}
	return &Inbox{core}, nil
}

// Handler is [rmq.Inbox.Handler]: it runs handle in a transaction, unless the message has had its effect.
func (in *Inbox) Handler(handle TxHandler) rmq.Handler {
	return in.InboxCore.Handler(func(ctx context.Context, tx sqldriver.Tx, d *rmq.Delivery) error {
		return handle(ctx, callerTx{tx.(*transaction)}, d)
	})
}

// BatchHandler is [rmq.Inbox.BatchHandler]: several messages share one transaction, and one that fails does so alone.
func (in *Inbox) BatchHandler(handle TxBatchHandler) rmq.BatchHandler {
	return in.InboxCore.BatchHandler(func(ctx context.Context, tx sqldriver.Tx, batch []*rmq.Delivery) error {
		return handle(ctx, callerTx{tx.(*transaction)}, batch)
	})
}

// Claim is [rmq.Inbox.Claim]: it records d in a transaction that the caller began and will end, and reports whether
// to apply its effect there. Commit in both cases.
func (in *Inbox) Claim(ctx context.Context, tx pgx.Tx, d *rmq.Delivery) (first bool, err error) {
	return in.InboxCore.Claim(ctx, querier{tx}, d)
}
