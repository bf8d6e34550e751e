package dal

import (
	"context"
	"maps"
	"slices"

	"github.com/uptrace/bun"
)

// transaction is one try at a commit, with the rows that it has locked. It begins in the database only when it must.
type transaction struct {
	store *Store
	// careful forbids guesses about rows.
	careful bool
	tx      *bun.Tx

	// rows and lines hold what was read. A nil message, or an empty last id, means that there is no such row.
	rows  map[string]*Message
	lines map[string]string
	// busy and busyLines hold what another transaction has locked.
	busy, busyLines map[string]bool
}

func newTransaction(s *Store, careful bool) *transaction {
	return &transaction{
		store: s, careful: careful,
		rows: map[string]*Message{}, lines: map[string]string{}, busy: map[string]bool{}, busyLines: map[string]bool{},
	}
}

func (t *transaction) run(ctx context.Context, makePlan func(*transaction) (*plan, error)) ([]Change, error) {
	defer func() {
		if t.tx != nil {
			_ = t.tx.Rollback() // does nothing after a commit
		}
	}()
	p, err := makePlan(t)
	if err != nil || p == nil {
		return nil, err
	}
	changes, err := t.write(ctx, p)
	if err == nil && t.tx != nil {
		err = t.tx.Commit()
	}
	return changes, err
}

func (t *transaction) begin(ctx context.Context) (bun.Tx, error) {
	if t.tx == nil {
		tx, err := t.store.db.Writes.BeginTx(ctx, nil)
		if err != nil {
			return tx, err
		}
		t.tx = &tx
	}
	return *t.tx, nil
}

// driver runs statements without bun's formatting, in the transaction if one has begun.
func (t *transaction) driver() bun.IConn {
	if t.tx != nil {
		return t.tx.Tx
	}
	return t.store.db.Writes.DB
}

// read locks rows. It never waits for one, so transactions cannot deadlock here and a locked row delays only its own ops.
func (t *transaction) read(ctx context.Context, ids, lineIDs []string) error {
	if len(ids) > 0 {
		if _, err := t.lockMessages(ctx, "PRIMARY", "id IN (?)", bun.List(ids)); err != nil {
			return err
		}
		if err := sortOut(ctx, t, "rmq_messages", ids, t.rows, t.busy); err != nil {
			return err
		}
	}
	if len(lineIDs) == 0 {
		return nil
	}
	tx, err := t.begin(ctx)
	if err != nil {
		return err
	}
	var lines []line
	err = tx.NewRaw("SELECT id, last_id FROM rmq_lines"+t.store.db.UseIndex("PRIMARY")+" WHERE id IN (?)"+t.store.db.SkipLocked(),
		bun.List(lineIDs)).Scan(ctx, &lines)
	if err != nil {
		return err
	}
	for _, l := range lines {
		t.lines[l.ID] = l.LastID
	}
	return sortOut(ctx, t, "rmq_lines", lineIDs, t.lines, t.busyLines)
}

// lockMessages locks and returns the messages that match and that no other transaction holds.
func (t *transaction) lockMessages(ctx context.Context, index, where string, args ...any) ([]*Message, error) {
	tx, err := t.begin(ctx)
	if err != nil {
		return nil, err
	}
	var messages []*Message
	query := selectMessages() + t.store.db.UseIndex(index) + " WHERE " + where + t.store.db.SkipLocked()
	if err := tx.NewRaw(query, args...).Scan(ctx, &messages); err != nil {
		return nil, err
	}
	for _, m := range messages {
		t.rows[m.ID] = m
	}
	return messages, nil
}

// sortOut tells which of the ids that a locking read passed over are locked, and which do not exist.
func sortOut[Row any](ctx context.Context, t *transaction, table string, ids []string, read map[string]Row, busy map[string]bool) error {
	passed := map[string]Row{}
	for _, id := range ids {
		if _, ok := read[id]; !ok {
			var absent Row
			passed[id] = absent
		}
	}
	if len(passed) == 0 {
		return nil
	}
	var locked []string
	err := t.tx.NewRaw("SELECT id FROM "+table+" WHERE id IN (?)", bun.List(slices.Collect(maps.Keys(passed)))).Scan(ctx, &locked)
	for _, id := range locked {
		busy[id] = true
		delete(passed, id)
	}
	maps.Copy(read, passed)
	return err
}
