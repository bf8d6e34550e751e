package rmq

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	claimTries = 12
	intoInbox  = "rmq_inbox (written_at, owner, id) "
)

// Handler is [Inbox.Handler] for a driver's package.
func (in *InboxCore) Handler(handle func(context.Context, sqldriver.Tx, *Delivery) error) Handler {
	return func(ctx context.Context, d *Delivery) error {
		if err := validateCopy(d); err != nil {
			return err
		}
		tx, err := in.begin(ctx, []*Delivery{d})
		if tx == nil {
			return err
		}
		return finishTx(tx, func() error { return handle(ctx, tx, d) })
	}
}

// Claim is [Inbox.Claim] for a driver's package.
func (in *InboxCore) Claim(ctx context.Context, tx sqldriver.Execer, d *Delivery) (first bool, err error) {
	if err := validateCopy(d); err != nil {
		return false, err
	}
	rows := in.rows.ofRun(d.Run)
	ids, err := rows.storedIDs(ctx, []*Delivery{d})
	if err == nil {
		first, err = in.insert(ctx, tx, rows.storedOwner, ids)
	}
	if err == nil && !first {
		query, args := rows.renewal(ids[0])
		_, err = tx.Exec(ctx, in.rows.db.flushing(in.rows.db.bind(query)), args...)
	}
	return first, claimError(err)
}

func validateCopy(d *Delivery) error { return Permanent(spec.ValidateLine("id", d.ID, spec.MaxID)) }

func claimError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("rmq: record the message in the inbox: %w", err)
}

// finishTx commits if body returns nil. If the outcome of that is unknown, the next copy finds out.
func finishTx(tx sqldriver.Tx, body func() error) error {
	defer rollBack(tx)
	if err := body(); err != nil {
		return err
	}
	return tx.Commit()
}

// begin returns a transaction that holds the rows of all the messages, or nil if one of them has had its effect.
// They must be of one run.
func (in *InboxCore) begin(ctx context.Context, batch []*Delivery) (claimed sqldriver.Tx, err error) {
	rows := in.rows.ofRun(batch[0].Run)
	err = persist(ctx, claimTries, func() error {
		ids, err := rows.storedIDs(ctx, batch)
		if err != nil {
			return err
		}
		tx, err := in.rows.db.Begin(ctx, in.txOptions)
		if err != nil {
			return err
		}
		allNew, err := in.insert(ctx, tx, rows.storedOwner, ids)
		if err == nil && allNew {
			claimed = tx
			return nil
		}
		if rollBack(tx); err != nil || len(batch) > 1 {
			return in.rows.db.leaveStandby(ctx, err)
		}
		// This copy may be a replay after months, and is about to make the message done. The row must
		// outlast the copies that are behind it.
		return rows.renew(ctx, ids[0])
	})
	return claimed, claimError(err)
}

// storedIDs leaves out direct messages. It sorts, so that two batches with copies of the same messages cannot deadlock.
func (t *dedupTable) storedIDs(ctx context.Context, batch []*Delivery) (ids []string, err error) {
	for _, d := range batch {
		if d.ID == "" {
			continue
		}
		id, err := t.storedID(ctx, d.ID)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return ids, nil
}

// insert adds the rows that are missing, and reports whether all were.
func (in *InboxCore) insert(ctx context.Context, tx sqldriver.Execer, owner string, ids []string) (allNew bool, err error) {
	db, now := in.rows.db, time.Now().UnixMilli()
	var inserted int
	switch {
	case len(ids) == 0:
		err = db.flushCommit(ctx, tx)
	case len(ids) == 1:
		inserted, err = tx.Exec(ctx, in.insertOne, now, owner, ids[0])
	case db.Dialect == Postgres:
		query := db.flushing(db.insertIfNew(intoInbox + "SELECT ?, ?, unnest(" + textLines + ")"))
		inserted, err = tx.Exec(ctx, query, now, owner, strings.Join(ids, "\n"))
	default:
		args := make([]any, 0, 3*len(ids))
		for _, id := range ids {
			args = append(args, now, owner, id)
		}
		inserted, err = tx.Exec(ctx, db.insertIfNew(intoInbox+"VALUES (?, ?, ?)"+strings.Repeat(", (?, ?, ?)", len(ids)-1)), args...)
	}
	return inserted == len(ids), err
}
