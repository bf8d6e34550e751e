package sdk_test

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/rmqpgx"
)

type pgxPool struct{ *pgxpool.Pool }

func openPgx(ctx context.Context, url string, changes ...func(*pgxpool.Config)) (pgxPool, error) {
	cfg, err := pgxpool.ParseConfig(url)
	if err != nil {
		return pgxPool{}, err
	}
	cfg.MaxConns = 32
	for _, change := range changes {
		change(cfg)
	}
	native, err := pgxpool.NewWithConfig(ctx, cfg)
	return pgxPool{native}, err
}

func (p pgxPool) inUse() int { return int(p.Stat().AcquiredConns()) }
func (p pgxPool) dropIdle()  { p.Reset() }

func (p pgxPool) begin(ctx context.Context) (transaction, error) {
	tx, err := p.Begin(ctx)
	return pgxTx{tx}, err
}

func (p pgxPool) newBarrier(ctx context.Context, client *rmq.Client, cfg rmq.BarrierConfig) (*anyBarrier, error) {
	b, err := rmqpgx.NewBarrier(ctx, client, p.Pool, cfg)
	if err != nil {
		return nil, err
	}
	return &anyBarrier{barrierCore{b.BarrierCore}, pgxTransactor{b}}, nil
}

func (p pgxPool) newOutbox(ctx context.Context, client *rmq.Client, cfg rmq.OutboxConfig) (*anyOutbox, error) {
	o, err := rmqpgx.NewOutbox(ctx, client, p.Pool, cfg)
	if err != nil {
		return nil, err
	}
	return &anyOutbox{outboxCore{o.OutboxCore}, pgxTransactor{o}}, nil
}

func (p pgxPool) newInbox(ctx context.Context, client *rmq.Client, cfg rmq.InboxConfig) (*anyInbox, error) {
	in, err := rmqpgx.NewInbox(ctx, client, p.Pool, cfg)
	if err != nil {
		return nil, err
	}
	return &anyInbox{inboxCore{in.InboxCore}, pgxReceiver{in}}, nil
}

type pgxTx struct{ native pgx.Tx }

func (tx pgxTx) exec(ctx context.Context, statement string) error {
	return failure(tx.native.Exec(ctx, statement))
}

func (tx pgxTx) scan(ctx context.Context, query string, into ...any) error {
	return tx.native.QueryRow(ctx, query).Scan(into...)
}

func (tx pgxTx) commit(ctx context.Context) error   { return tx.native.Commit(ctx) }
func (tx pgxTx) rollback(ctx context.Context) error { return tx.native.Rollback(ctx) }

// onPgx returns what a program with pgx gets from Transact.
func (tx *sendingTx) onPgx() pgx.Tx { return tx.transaction.(pgxTx).native }

type pgxTransactor struct {
	helper interface {
		Transact(context.Context, func(*rmqpgx.Tx) error) error
		TransactWith(context.Context, pgx.TxOptions, func(*rmqpgx.Tx) error) error
		Add(context.Context, pgx.Tx, rmq.Message) (string, error)
		CallOff(context.Context, pgx.Tx, rmq.Message) error
	}
}

func pgxBody(body func(*sendingTx) error) func(*rmqpgx.Tx) error {
	return func(tx *rmqpgx.Tx) error { return body(&sendingTx{pgxTx{tx}, tx.Sender}) }
}

func (p pgxTransactor) Transact(ctx context.Context, body func(*sendingTx) error) error {
	return p.helper.Transact(ctx, pgxBody(body))
}

func (p pgxTransactor) TransactSerializably(ctx context.Context, body func(*sendingTx) error) error {
	return p.helper.TransactWith(ctx, pgx.TxOptions{IsoLevel: pgx.Serializable}, pgxBody(body))
}

func (p pgxTransactor) Add(ctx context.Context, tx transaction, m rmq.Message) (string, error) {
	return p.helper.Add(ctx, tx.(pgxTx).native, m)
}

func (p pgxTransactor) CallOff(ctx context.Context, tx transaction, m rmq.Message) error {
	return p.helper.CallOff(ctx, tx.(pgxTx).native, m)
}

type pgxReceiver struct{ inbox *rmqpgx.Inbox }

func (r pgxReceiver) Handler(handle txHandler) rmq.Handler {
	return r.inbox.Handler(func(ctx context.Context, tx pgx.Tx, d *rmq.Delivery) error { return handle(ctx, pgxTx{tx}, d) })
}

func (r pgxReceiver) BatchHandler(handle txBatchHandler) rmq.BatchHandler {
	return r.inbox.BatchHandler(func(ctx context.Context, tx pgx.Tx, batch []*rmq.Delivery) error {
		return handle(ctx, pgxTx{tx}, batch)
	})
}

func (r pgxReceiver) Claim(ctx context.Context, tx transaction, d *rmq.Delivery) (bool, error) {
	return r.inbox.Claim(ctx, tx.(pgxTx).native, d)
}
