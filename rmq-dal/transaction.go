package dal

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-dal/database"
	"github.com/reliable-message/rmq/rmq-dal/internal/tables"
)

// transaction is one try at a commit, with the rows that it has locked.
type transaction struct {
	*database.Tx
	store *Store
	// shard, if set, is the only one whose messages it may change.
	shard *database.Shard
	// earlier is what its sweep has changed on other shards.
	earlier []Change
	// careful forbids guesses about rows.
	careful bool

	// rows and chains hold what was read. A nil message, or an empty last id, means that there is no such row.
	rows   map[string]*Message
	chains map[string]string
	// busy and busyChains hold what another transaction has locked.
	busy, busyChains map[string]bool
}

// planner makes a transaction's plan. It returns nil if there is nothing to commit.
type planner func(*transaction) (*plan, error)

// commit makes a plan and writes it. The first try may guess at rows; later ones lock all that they use.
func (s *Store) commit(ctx context.Context, shard *database.Shard, makePlan planner) ([]Change, error) {
	const tries = 4
	for try := 1; ; try++ {
		careful := try > 1
		if careful || s.Catalog().generation != s.db.Generation() {
			if _, err := s.Reload(ctx); err != nil {
				return nil, err
			}
		}
		changes, err := s.tryCommit(ctx, shard, makePlan, careful)
		if err == nil {
			s.recent.remember(changes)
			if s.config.Observe != nil && len(changes) > 0 {
				s.config.Observe(changes)
			}
			return changes, nil
		}
		if !errors.Is(err, database.ErrContended) || try == tries || (careful && database.TimedOut(err)) {
			return nil, err
		}
	}
}

func (s *Store) tryCommit(ctx context.Context, shard *database.Shard, makePlan planner, careful bool) ([]Change, error) {
	t := &transaction{
		Tx: s.db.NewTx(), store: s, shard: shard, careful: careful,
		rows: map[string]*Message{}, chains: map[string]string{}, busy: map[string]bool{}, busyChains: map[string]bool{},
	}
	defer t.Close(ctx)
	p, err := makePlan(t)
	if err != nil || p == nil {
		return nil, s.db.Safe(err)
	}
	changes, err := t.write(ctx, p)
	if err == nil && p.discardsACopy {
		t.Close(ctx)
		s.db.Announce(ctx, database.MetaDiscards)
	}
	return changes, s.db.Safe(err)
}

// reach returns why the transaction cannot use a shard, if it cannot.
func (t *transaction) reach(shard *database.Shard) error {
	if t.shard != nil && shard != t.shard {
		return errBusy
	}
	return shard.Err()
}

// scan runs a query by ids inside the transaction.
func (t *transaction) scan(ctx context.Context, query tables.Fragment, into any) error {
	return t.scanAsAimed(database.Routed(ctx), query, into)
}

func (t *transaction) scanAsAimed(ctx context.Context, query tables.Fragment, into any) error {
	conn, err := t.Begin(ctx)
	if err != nil {
		return err
	}
	return conn.NewRaw("?", query).Scan(ctx, into)
}

// exec runs a statement inside the transaction.
func (t *transaction) exec(ctx context.Context, statement string, args ...any) error {
	ctx = database.Routed(ctx)
	conn, err := t.Begin(ctx)
	if err == nil {
		_, err = conn.ExecContext(ctx, statement, args...)
	}
	return err
}

// readMessages locks rows. It never waits for one, so a locked row delays only its own ops.
func (t *transaction) readMessages(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	db, ctx := t.store.db, database.Routed(ctx)
	together := len(tables.All)
	if db.Sharded() { // vtgate drops the locks from the parts of a UNION
		together = 1
	}
	for in := range slices.Chunk(tables.All, together) {
		if unread := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return t.rows[id] != nil }); len(unread) > 0 {
			if _, err := t.remember(ctx, tables.SelectByIDIn(in, db, messageColumns, tables.JoinRecord(db), unread, db.SkipLocked())); err != nil {
				return err
			}
		}
	}
	return sortOut(ctx, t, tables.Records, ids, t.rows, t.busy)
}

// readChains is readMessages for the rows of keys.
func (t *transaction) readChains(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	var chains []chain
	db := t.store.db
	if err := t.scan(ctx, tables.SQL("SELECT id, last_id FROM rmq_key_chains s"+db.UseIndex("PRIMARY")+" WHERE id IN (?)"+db.SkipLocked(), bun.List(ids)), &chains); err != nil {
		return err
	}
	for _, c := range chains {
		t.chains[c.ID] = c.LastID
	}
	return sortOut(ctx, t, "rmq_key_chains", ids, t.chains, t.busyChains)
}

// lock locks and returns the messages of one table on its shard that match and that no other transaction holds.
func (t *transaction) lock(ctx context.Context, in tables.Table, by tables.Index, where tables.Fragment) ([]*Message, error) {
	s := t.store
	return t.remember(t.shard.Only(ctx), tables.SQL("SELECT "+messageColumns+in.From(s.db, by)+tables.JoinRecord(s.db)+" WHERE ?"+s.db.SkipLocked(), where))
}

func (t *transaction) remember(ctx context.Context, query tables.Fragment) (messages []*Message, err error) {
	err = t.scanAsAimed(ctx, query, &messages)
	for _, m := range messages {
		t.rows[m.ID] = m
	}
	return messages, err
}

// sortOut tells which of the ids that a locking read passed over are locked or on their way to another table, and which do not exist.
func sortOut[Row any](ctx context.Context, t *transaction, from string, ids []string, read map[string]Row, busy map[string]bool) error {
	passed := map[string]Row{}
	for _, id := range ids {
		if _, ok := read[id]; !ok {
			var absent Row
			passed[id] = absent
		}
	}
	// The second look waits, and so is only for the rows that the first did not find.
	for _, look := range slices.Compact([]string{"", t.store.db.AwaitsCommits()}) {
		if len(passed) == 0 {
			break
		}
		var locked []string
		if err := t.scan(ctx, tables.SQL("SELECT id FROM "+from+" WHERE id IN (?)"+look, bun.List(slices.Collect(maps.Keys(passed)))), &locked); err != nil {
			return err
		}
		for _, id := range locked {
			busy[id] = true
			delete(passed, id)
		}
	}
	maps.Copy(read, passed)
	return nil
}
