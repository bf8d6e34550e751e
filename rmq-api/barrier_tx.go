package rmq

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	// tellTimeout bounds the confirm or cancel after a transaction. The check-back makes up for one that is missed.
	tellTimeout = 2 * time.Second
	// askTimeout bounds the search for the outcome of a COMMIT that failed.
	askTimeout = 10 * time.Second
	// markersPerQuery stays under every driver's limit on parameters, and within SQLite's on the parts of a UNION.
	markersPerQuery = 500
	// tallyMarker adds a character to a setting of a PostgreSQL transaction. Going back to a savepoint takes it away again.
	tallyMarker = "set_config('rmq.markers', concat(current_setting('rmq.markers', true), '.'), true)"
)

// Transact is [Barrier.Transact] for a driver's package, which has just begun tx.
func (b *BarrierCore) Transact(ctx context.Context, tx sqldriver.Tx, body func(*Sender) error) error {
	return b.markers.db.leaveStandby(ctx, b.transact(ctx, tx, body))
}

func (b *BarrierCore) transact(ctx context.Context, tx sqldriver.Tx, body func(*Sender) error) error {
	defer rollBack(tx) // after a panic, the check-back cancels the messages
	var ids, watched []string
	var kept int
	err := b.sender(tx, func(id, key string) {
		if ids = append(ids, id); b.watch.holds(key) { // its confirm must not overtake that of an Add
			b.watchFor(id, key)
			watched = append(watched, id)
		}
	}).run(ctx, body)
	if err == nil && len(ids) > 0 {
		kept, err = b.keptMarkers(ctx, tx, ids)
	}
	ctx = context.WithoutCancel(ctx)
	tell := func(committed func(id string) bool) {
		b.tell(ctx, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(watched, id) && committed(id) }), committed)
	}
	if err != nil {
		if tx.Rollback() == nil {
			tell(func(string) bool { return false })
		} else if committed, askErr := b.ask(ctx, tellTimeout, ids); askErr == nil { // body may have committed it
			tell(committed)
		}
		return err
	}
	commitErr := tx.Commit()
	if len(ids) == 0 { // there is no marker to ask
		return unknownCommit(commitErr)
	}
	if commitErr == nil && kept == len(ids) {
		tell(func(string) bool { return true })
		return nil
	}
	committed, askErr := b.ask(ctx, askTimeout, ids)
	if askErr != nil {
		return unknownCommit(commitErr)
	}
	tell(committed)
	if slices.ContainsFunc(ids, committed) {
		return nil
	}
	if kept == 0 { // a commit would have left no marker either
		return unknownCommit(commitErr)
	}
	return commitErr
}

// sender returns a Sender that stores pre-messages, and calls marked for each one whose marker it has put into tx.
func (b *BarrierCore) sender(tx sqldriver.Execer, marked func(id, key string)) *Sender {
	// The marker comes first. A check-back that came before it would find nothing to wait for.
	prepare := func(ctx context.Context, id string, op Op) error {
		if op.message.Producer != "" && op.message.Producer != b.markers.owner {
			return spec.Invalid.Fieldf("producer", "must be empty or the barrier's own")
		}
		op.message.Producer = b.markers.owner
		if _, err := tx.Exec(ctx, b.insertYes, b.markers.storedOwner, id, time.Now().UnixMilli()); err != nil {
			return fmt.Errorf("rmq: insert the marker: %w", err)
		}
		marked(id, op.message.Key)
		_, err := b.markers.client.do(ctx, op)
		return err
	}
	return &Sender{
		send: func(ctx context.Context, m Message) (string, error) {
			if m.ID != "" {
				return "", spec.Invalid.Fieldf("id", "must be empty: a barrier makes a fresh one for each transaction; use key for your own")
			}
			m.ID = b.tags.newID()
			return m.ID, prepare(ctx, m.ID, PrepareOp(m))
		},
		callOff: func(ctx context.Context, m Message) error {
			id := b.tags.newID()
			return prepare(ctx, id, Op{kind: opCallOff, message: Message{ID: m.ID, Queue: m.Queue, Topic: m.Topic}, preMessageID: id})
		},
	}
}

// keptMarkers counts the markers that a COMMIT would now store. Going back to a savepoint has undone the others.
func (b *BarrierCore) keptMarkers(ctx context.Context, tx sqldriver.Tx, ids []string) (kept int, err error) {
	kept, err = b.countMarkers(ctx, tx, ids)
	switch {
	case errors.Is(err, sql.ErrTxDone): // body has ended it, and the stored markers say how
		return 0, nil
	case err != nil:
		return 0, fmt.Errorf("rmq: count the transaction's markers: %w", err)
	case kept < len(ids) && b.markers.db.hasEnded(ctx, tx):
		return 0, unknownCommit(errEndedEarly)
	}
	return kept, nil
}

// countMarkers must not conflict with other transactions under SERIALIZABLE. So on PostgreSQL it reads no table,
// and on MySQL it looks up each key by itself: for a list, MySQL may scan and lock other transactions' markers.
func (b *BarrierCore) countMarkers(ctx context.Context, tx sqldriver.Tx, ids []string) (total int, err error) {
	if b.markers.db.Dialect == Postgres {
		err = queryRow(ctx, tx, "SELECT length(concat(current_setting('rmq.markers', true)))").Scan(&total)
		return total, err
	}
	const one = "SELECT 1 FROM rmq_barrier WHERE owner = ? AND id = ? AND committed = 1"
	for chunk := range slices.Chunk(ids, markersPerQuery) {
		var args []any
		for _, id := range chunk {
			args = append(args, b.markers.storedOwner, id)
		}
		var found int
		query := "SELECT COUNT(*) FROM (" + one + strings.Repeat(" UNION ALL "+one, len(chunk)-1) + ") kept"
		if err := queryRow(ctx, tx, query, args...).Scan(&found); err != nil {
			return 0, err
		}
		total += found
	}
	return total, nil
}

// ask learns from the markers which of these messages committed.
func (b *BarrierCore) ask(ctx context.Context, timeout time.Duration, ids []string) (committed func(id string) bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	yes := make(map[string]bool, len(ids))
	for _, id := range ids {
		if yes[id], err = b.decide(ctx, id); err != nil {
			return nil, err
		}
	}
	return func(id string) bool { return yes[id] }, nil
}

// decide reports whether the transaction that sent id committed, and waits if it is still open.
// It always writes before it reads: a bare read could see an uncommitted marker, or a lagging replica.
func (b *BarrierCore) decide(ctx context.Context, id string) (bool, error) {
	db, producer := b.markers.db, b.markers.storedOwner
	var committed int
	var server int64
	err := persist(ctx, 0, func() error {
		id, err := b.markers.storedID(ctx, id)
		if err != nil {
			return err
		}
		err = db.inTx(ctx, func(tx sqldriver.Tx) error {
			if db.Dialect == MySQL { // which may let this account write to a replica
				if err := db.requirePrimary(ctx, tx); err != nil {
					return err
				}
			}
			if _, err := tx.Exec(ctx, b.insertIfNot, producer, id, time.Now().UnixMilli()); err != nil {
				return err
			}
			return queryRow(ctx, tx, db.bind("SELECT committed, "+db.serverID()+" FROM rmq_barrier WHERE owner = ? AND id = ?"), producer, id).Scan(&committed, &server)
		})
		if err != nil {
			return db.leaveStandby(ctx, err)
		}
		return b.markers.renewOn(ctx, server, id) // either marker must outlast a crash before anyone hears of it
	})
	return committed == 1, err
}

// tell confirms the messages that committed and cancels the rest. It reports whether the service answered about each.
func (b *BarrierCore) tell(ctx context.Context, ids []string, committed func(id string) bool) (answered bool) {
	if len(ids) == 0 {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, tellTimeout)
	defer cancel()
	ops := make([]Op, len(ids))
	for i, id := range ids {
		if ops[i] = CancelOp(id); committed(id) {
			ops[i] = ConfirmOp(id)
		}
	}
	client := b.markers.client
	results := make([]Result, 1)
	if len(ops) == 1 { // it can share a request with other transactions'
		results[0].Receipt, results[0].Err = client.do(ctx, ops[0])
	} else {
		results, _ = client.Batch(ctx, ops...)
	}
	for i, result := range results {
		// There is nothing to cancel when the pre-send was refused.
		if result.Err != nil && (ops[i].kind == opConfirm || !errors.Is(result.Err, ErrNotFound)) {
			client.log.Warn("rmq: the service did not take a transaction's outcome; a check-back decides the message unless it is decided",
				"id", result.ID, "committed", ops[i].kind == opConfirm, "error", result.Err)
		}
	}
	return !slices.ContainsFunc(results, func(r Result) bool { return errors.Is(r.Err, ErrUnavailable) || r.Err != nil && ctx.Err() != nil })
}
