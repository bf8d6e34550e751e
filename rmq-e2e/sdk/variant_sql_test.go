package sdk_test

import (
	"context"
	"database/sql"
	"database/sql/driver"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

type sqlPool struct {
	db      *sql.DB
	dialect rmq.Dialect
}

func (p sqlPool) inUse() int { return p.db.Stats().InUse }
func (p sqlPool) dropIdle()  { p.db.SetMaxIdleConns(0) }

func (p sqlPool) begin(ctx context.Context) (transaction, error) {
	tx, err := p.db.BeginTx(ctx, nil)
	return sqlTx{tx}, err
}

func (p sqlPool) newBarrier(ctx context.Context, client *rmq.Client, cfg rmq.BarrierConfig) (*anyBarrier, error) {
	cfg.DB, cfg.Dialect = p.db, p.dialect
	b, err := rmq.NewBarrier(ctx, client, cfg)
	if err != nil {
		return nil, err
	}
	return &anyBarrier{barrierCore{b.BarrierCore}, sqlTransactor{b}}, nil
}

func (p sqlPool) newOutbox(ctx context.Context, client *rmq.Client, cfg rmq.OutboxConfig) (*anyOutbox, error) {
	cfg.DB, cfg.Dialect = p.db, p.dialect
	o, err := rmq.NewOutbox(ctx, client, cfg)
	if err != nil {
		return nil, err
	}
	return &anyOutbox{outboxCore{o.OutboxCore}, sqlTransactor{o}}, nil
}

func (p sqlPool) newInbox(ctx context.Context, client *rmq.Client, cfg rmq.InboxConfig) (*anyInbox, error) {
	cfg.DB, cfg.Dialect = p.db, p.dialect
	in, err := rmq.NewInbox(ctx, client, cfg)
	if err != nil {
		return nil, err
	}
	return &anyInbox{inboxCore{in.InboxCore}, sqlReceiver{in}}, nil
}

// sqlTx is a *sql.Tx or an *rmq.Tx.
type sqlTx struct {
	native interface {
		driver.Tx
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	}
}

func (tx sqlTx) exec(ctx context.Context, statement string) error {
	return failure(tx.native.ExecContext(ctx, statement))
}

func (tx sqlTx) scan(ctx context.Context, query string, into ...any) error {
	return tx.native.QueryRowContext(ctx, query).Scan(into...)
}

func (tx sqlTx) commit(context.Context) error   { return tx.native.Commit() }
func (tx sqlTx) rollback(context.Context) error { return tx.native.Rollback() }

// onSQL returns what a program with database/sql gets from Transact.
func (tx *sendingTx) onSQL() *rmq.Tx { return tx.transaction.(sqlTx).native.(*rmq.Tx) }

type sqlTransactor struct {
	helper interface {
		Transact(context.Context, func(*rmq.Tx) error) error
		TransactWith(context.Context, *sql.TxOptions, func(*rmq.Tx) error) error
		Add(context.Context, rmq.Transaction, rmq.Message) (string, error)
		CallOff(context.Context, rmq.Transaction, rmq.Message) error
	}
}

func sqlBody(body func(*sendingTx) error) func(*rmq.Tx) error {
	return func(tx *rmq.Tx) error { return body(&sendingTx{sqlTx{tx}, tx.Sender}) }
}

func (s sqlTransactor) Transact(ctx context.Context, body func(*sendingTx) error) error {
	return s.helper.Transact(ctx, sqlBody(body))
}

func (s sqlTransactor) TransactSerializably(ctx context.Context, body func(*sendingTx) error) error {
	return s.helper.TransactWith(ctx, serializable, sqlBody(body))
}

func (s sqlTransactor) Add(ctx context.Context, tx transaction, m rmq.Message) (string, error) {
	return s.helper.Add(ctx, tx.(sqlTx).native, m)
}

func (s sqlTransactor) CallOff(ctx context.Context, tx transaction, m rmq.Message) error {
	return s.helper.CallOff(ctx, tx.(sqlTx).native, m)
}

type sqlReceiver struct{ inbox *rmq.Inbox }

func (r sqlReceiver) Handler(handle txHandler) rmq.Handler {
	return r.inbox.Handler(func(ctx context.Context, tx *sql.Tx, d *rmq.Delivery) error { return handle(ctx, sqlTx{tx}, d) })
}

func (r sqlReceiver) BatchHandler(handle txBatchHandler) rmq.BatchHandler {
	return r.inbox.BatchHandler(func(ctx context.Context, tx *sql.Tx, batch []*rmq.Delivery) error {
		return handle(ctx, sqlTx{tx}, batch)
	})
}

func (r sqlReceiver) Claim(ctx context.Context, tx transaction, d *rmq.Delivery) (bool, error) {
	return r.inbox.Claim(ctx, tx.(sqlTx).native, d)
}
