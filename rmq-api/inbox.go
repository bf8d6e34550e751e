package rmq

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	defaultInboxAge        = 7 * 24 * time.Hour
	defaultInboxPurgeEvery = 10 * time.Minute
	claimTries             = 12
)

// InboxConfig describes a consumer and its database.
type InboxConfig struct {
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

// Inbox makes a message's effect on a database happen once, however many copies arrive:
// the effect and the message's id commit together.
type Inbox struct {
	rows      dedupTable
	txOptions *sql.TxOptions
	insert    string
}

// NewInbox creates the table rmq_inbox if it is missing. Rows are purged in the background until the client is closed.
func NewInbox(ctx context.Context, client *Client, cfg InboxConfig) (*Inbox, error) {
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
	db, err := openDatabase(ctx, cfg.DB, cfg.Dialect, cfg.AllowUnflushedCommits, table)
	if err != nil {
		return nil, err
	}
	in := &Inbox{
		rows: dedupTable{
			client: client, db: db, table: table.name, owner: cfg.Consumer, minAge: cmp.Or(cfg.MinAge, defaultInboxAge),
			needed: func(s State) bool { return s != Done }, // a dead or discarded message can be replayed
		},
		txOptions: cfg.TxOptions,
		insert:    db.flushing(db.insertIfNew("rmq_inbox (written_at, owner, id) VALUES (?, ?, ?)")),
	}
	if err := in.rows.open(ctx); err != nil {
		return nil, err
	}
	in.rows.purgeEvery(cmp.Or(cfg.PurgeEvery, defaultInboxPurgeEvery))
	return in, nil
}

// Handler returns a [Handler] that runs handle in a transaction, unless the message has had its effect.
// A copy that arrives while another is being handled waits for that one's outcome.
// A direct message has no id to remember, so each copy of it is handled.
func (in *Inbox) Handler(handle TxHandler) Handler {
	return func(ctx context.Context, d *Delivery) error {
		if err := spec.ValidateLine("id", d.ID, spec.MaxID); err != nil {
			return Permanent(err)
		}
		var tx *transaction
		err := persist(ctx, claimTries, func() (err error) {
			tx, err = in.claim(ctx, d.ID)
			return err
		})
		if err != nil {
			return fmt.Errorf("rmq: record the message in the inbox: %w", err)
		}
		if tx == nil {
			return nil
		}
		defer rollBack(tx)
		if err := handle(ctx, tx.Tx, d); err != nil {
			return err
		}
		return tx.Commit() // if its outcome is unknown, the next copy finds out
	}
}

// Purge deletes the rows older than MinAge whose messages the service reports done or gone, and returns how many.
func (in *Inbox) Purge(ctx context.Context) (int, error) { return in.rows.purge(ctx) }

// claim returns a transaction that holds the row of id, or nil if an earlier one has committed it.
func (in *Inbox) claim(ctx context.Context, id string) (*transaction, error) {
	id, err := in.rows.storedID(ctx, id)
	if err != nil {
		return nil, err
	}
	tx, err := in.rows.db.begin(ctx, in.txOptions)
	if err != nil {
		return nil, err
	}
	inserted := 1
	if id == "" {
		err = in.rows.db.flushCommit(ctx, tx.Tx)
	} else {
		inserted, err = changed(ctx, tx, in.insert, time.Now().UnixMilli(), in.rows.storedOwner, id)
	}
	if err == nil && inserted == 1 {
		return &tx, nil
	}
	rollBack(tx)
	if err != nil {
		return nil, err
	}
	// This copy may be a replay after months, and is about to make the message done. The row must
	// outlast the copies that are behind it.
	return nil, in.rows.renew(ctx, id)
}
