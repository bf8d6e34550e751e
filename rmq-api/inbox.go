package rmq

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	defaultInboxAge        = 7 * 24 * time.Hour
	defaultInboxPurgeEvery = 10 * time.Minute
)

// InboxConfig describes a consumer and its database.
type InboxConfig struct {
	// DB and Dialect stay empty for package rmqpgx, which takes its pool as an argument.
	DB      *sql.DB
	Dialect Dialect
	// Consumer names whose effect happens once. Replicas of one program share the name, and it must never change.
	Consumer string
	// TxOptions apply to the handler's transactions.
	TxOptions *sql.TxOptions
	// MinAge is the least time that a row is kept after the last copy of its message. It must exceed the
	// time that a copy can wait in RabbitMQ. The default is 7 days.
	MinAge time.Duration
	// PurgeEvery is the interval of the background purge. The default is 10 minutes; a negative value turns it off.
	PurgeEvery time.Duration
	// AllowUnflushedCommits accepts a database that no session can make wait for the disk, such as one in a test.
	// Its crash can then undo the effect of a message that is acknowledged.
	AllowUnflushedCommits bool
}

// TxHandler applies a message's effect in tx. It neither commits nor rolls back.
type TxHandler func(ctx context.Context, tx *sql.Tx, d *Delivery) error

// TxBatchHandler applies the effects of several messages in tx. It neither commits nor rolls back.
type TxBatchHandler func(ctx context.Context, tx *sql.Tx, batch []*Delivery) error

// Inbox makes a message's effect on a database happen once, however many copies arrive:
// the effect and the message's id commit together.
type Inbox struct{ *InboxCore }

// NewInbox creates the table rmq_inbox if it is missing. Rows are purged in the background until the client is closed.
func NewInbox(ctx context.Context, client *Client, cfg InboxConfig) (*Inbox, error) {
	core, err := NewInboxCore(ctx, client, newSQLPool(cfg.DB, cfg.Dialect), cfg)
	if err != nil {
		return nil, err
	}
	return &Inbox{core}, nil
}

// Handler returns a [Handler] that runs handle in a transaction, unless the message has had its effect.
// A copy that arrives while another is being handled waits for that one's outcome.
// A direct message has no id to remember, so each copy of it is handled.
func (in *Inbox) Handler(handle TxHandler) Handler {
	return in.InboxCore.Handler(func(ctx context.Context, tx sqldriver.Tx, d *Delivery) error { return handle(ctx, watchedTx(tx).Tx, d) })
}

// BatchHandler is [Inbox.Handler] for [Client.ConsumeBatches]: several messages share one transaction.
//
// The batch holds only messages that have not had their effect. It is sorted by key, so that two transactions lock
// the keys' rows in the same order. If handle fails, the transaction rolls back and each half of the batch is
// tried again, until the message at fault fails alone. So handle must not change the deliveries.
func (in *Inbox) BatchHandler(handle TxBatchHandler) BatchHandler {
	return in.InboxCore.BatchHandler(func(ctx context.Context, tx sqldriver.Tx, batch []*Delivery) error {
		return handle(ctx, watchedTx(tx).Tx, batch)
	})
}

// Claim records d in a transaction that the caller began and will end, and reports whether to apply its effect there.
// False means that it has had its effect. Commit in both cases, and acknowledge the message only after that.
func (in *Inbox) Claim(ctx context.Context, tx Transaction, d *Delivery) (first bool, err error) {
	return in.InboxCore.Claim(ctx, sqlExecer{tx, in.rows.db.Dialect}, d)
}

// InboxCore is the part of an inbox that is the same with every driver. Programs use it through [Inbox] or package rmqpgx.
type InboxCore struct {
	rows      dedupTable
	txOptions *sql.TxOptions
	// insertOne is the statement for one id.
	insertOne string
}

// NewInboxCore is [NewInbox] for a driver's package.
func NewInboxCore(ctx context.Context, client *Client, pool sqldriver.Pool, cfg InboxConfig) (*InboxCore, error) {
	if err := spec.ValidateName("consumer", cfg.Consumer); err != nil {
		return nil, err
	}
	switch {
	case client == nil:
		return nil, spec.Invalid.Fieldf("client", "is required")
	case cfg.MinAge < 0:
		return nil, spec.Invalid.Fieldf("min_age", "must not be negative")
	}
	table := cfg.Dialect.inboxTable()
	db, err := openDatabase(ctx, pool, cfg.Dialect, cfg.AllowUnflushedCommits, table)
	if err != nil {
		return nil, err
	}
	in := &InboxCore{
		rows: dedupTable{
			client: client, db: db, table: table.name, owner: cfg.Consumer, minAge: cmp.Or(cfg.MinAge, defaultInboxAge),
			needed: func(State) bool { return true }, // an operator can replay or redeliver any message that is still stored
		},
		txOptions: cfg.TxOptions,
		insertOne: db.flushing(db.insertIfNew(intoInbox + "VALUES (?, ?, ?)")),
	}
	if err := in.rows.open(ctx); err != nil {
		return nil, err
	}
	in.rows.purgeEvery(cmp.Or(cfg.PurgeEvery, defaultInboxPurgeEvery), in.Purge)
	return in, nil
}

// Purge deletes the rows older than MinAge whose messages the service has purged, and returns how many.
func (in *InboxCore) Purge(ctx context.Context) (int, error) { return in.rows.purgeRuns(ctx) }
