package rmq

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/sqldriver"
	"github.com/reliable-message/rmq/rmq-api/shared/pause"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const purgePage = 500

// dedupTable is one owner's message ids in a deduplication table: a barrier's markers or an inbox's rows.
type dedupTable struct {
	client *Client
	db     database
	table  string
	owner  string
	// storedOwner is the owner as the table holds it.
	storedOwner string
	minAge      time.Duration
	// needed says whether a message that the service still holds in this state needs its row.
	needed func(State) bool
}

type dedupRow struct {
	id        string
	writtenAt int64
}

// open finds the owner's rows.
func (t *dedupTable) open(ctx context.Context) (err error) {
	if t.db.server == "UTF8" { // its connections are not, so its rows would differ from other replicas'
		return spec.Invalid.Fieldf("db", "has connections that convert all text to another encoding: connect with client_encoding=UTF8")
	}
	if t.storedOwner, err = t.db.dedupText(ctx, t.owner, "SELECT COUNT(*) FROM "+t.table+" WHERE owner = ?"); err != nil {
		return fmt.Errorf("rmq: read %s: %w", t.table, err)
	}
	return nil
}

// storedID returns an id as the table holds it.
func (t *dedupTable) storedID(ctx context.Context, id string) (string, error) {
	return t.db.dedupText(ctx, id, "SELECT COUNT(*) FROM "+t.table+" WHERE owner = ? AND id = ?", t.storedOwner)
}

// ofRun returns the table of the copies with a [Delivery.Run]. Later runs have owners of their own: no name holds a slash,
// and an id can fill its column.
func (t *dedupTable) ofRun(run int) *dedupTable {
	if run == 0 {
		return t
	}
	return t.ofOwner(t.storedOwner + "/" + strconv.Itoa(run))
}

func (t *dedupTable) ofOwner(stored string) *dedupTable {
	other := *t
	other.storedOwner = stored
	return &other
}

// renew starts a row's age again, and returns once the commit that made the row is on disk.
func (t *dedupTable) renew(ctx context.Context, storedID string) error {
	query, args := t.renewal(storedID)
	return t.db.flush(ctx, query, args...)
}

// renewOn is renew for a row that was read on a server, and returns sql.ErrNoRows on any other.
func (t *dedupTable) renewOn(ctx context.Context, server int64, storedID string) error {
	query, args := t.renewal(storedID)
	same := t.db.onServer(server)
	return t.db.flush(ctx, query+" AND "+same.sql, append(args, same.args...)...)
}

// renewal is the statement of renew. It always changes the row.
func (t *dedupTable) renewal(storedID string) (query string, args []any) {
	now := time.Now().UnixMilli()
	return "UPDATE " + t.table + " SET written_at = CASE WHEN written_at < ? THEN ? ELSE written_at + 1 END WHERE owner = ? AND id = ?",
		[]any{now, now, t.storedOwner, storedID}
}

// purgeEvery purges in the background until the client is closed. A negative interval turns that off.
func (t *dedupTable) purgeEvery(interval time.Duration, purge func(context.Context) (int, error)) {
	if interval < 0 {
		return
	}
	ctx := t.client.life
	t.client.start(func() {
		for pause.For(ctx, interval/2+rand.N(interval)) { //nolint:gosec // no secret
			if _, err := purge(ctx); err != nil && ctx.Err() == nil {
				t.client.log.Warn("rmq: purging failed, and will be tried again", "owner", t.owner, "error", err)
			}
		}
	})
}

// purgeRuns is purge for the rows of every run.
func (t *dedupTable) purgeRuns(ctx context.Context) (int, error) {
	total, query := 0, t.db.bind("SELECT owner FROM "+t.table+" WHERE owner > ? AND owner < ? ORDER BY owner LIMIT 1")
	for owner, after := t.storedOwner, t.storedOwner+"/"; ; after = owner {
		deleted, err := t.ofOwner(owner).purge(ctx)
		if total += deleted; err != nil {
			return total, err
		}
		next, err := collect(ctx, t.db, scanOne[string], query, after, t.storedOwner+"0") // the byte after the slash
		if err != nil {
			return total, fmt.Errorf("rmq: purge %s: %w", t.table, err)
		}
		if len(next) == 0 {
			return total, nil
		}
		owner = next[0]
	}
}

// purge deletes the rows that are old enough and that the service says are no longer needed.
// It reads no younger row.
func (t *dedupTable) purge(ctx context.Context) (int, error) {
	cutoff := time.Now().Add(-t.minAge).UnixMilli()
	scan := func(row sqldriver.Row, r *dedupRow) error { return row.Scan(&r.id, &r.writtenAt) }
	total := 0
	for last := (dedupRow{}); ; {
		page, err := collect(ctx, t.db, scan, t.db.bind(fmt.Sprintf(`SELECT id, written_at FROM %s
			WHERE owner = ? AND written_at < ? AND written_at >= ? AND (written_at > ? OR id > ?)
			ORDER BY written_at, id LIMIT %d`, t.db.byAge(t.table), purgePage)), t.storedOwner, cutoff, last.writtenAt, last.writtenAt, last.id)
		if err == nil && len(page) > 0 {
			var deleted int
			deleted, err = t.deleteUnneeded(ctx, page, cutoff)
			total += deleted
		}
		if err != nil {
			return total, fmt.Errorf("rmq: purge %s: %w", t.table, err)
		}
		if len(page) < purgePage {
			return total, nil
		}
		last = page[len(page)-1]
	}
}

func (t *dedupTable) deleteUnneeded(ctx context.Context, page []dedupRow, cutoff int64) (int, error) {
	ids := make([]string, len(page))
	for i, row := range page {
		ids[i] = fromDedupText(row.id)
	}
	states, err := t.client.States(ctx, ids...)
	if err != nil {
		return 0, err
	}
	var unneeded, retained []any
	for i, id := range ids {
		switch state, held := states[id]; {
		case !held || !t.needed(state):
			unneeded = append(unneeded, page[i].id)
		case state == Done:
			retained = append(retained, page[i].id)
		}
	}
	// The age is checked again, because another copy may have renewed a row since it was read.
	change := func(statement string, ids []any, args ...any) (int, error) {
		if len(ids) == 0 {
			return 0, nil
		}
		query := statement + " WHERE owner = ? AND written_at < ? AND id IN " + placeholders(len(ids))
		return t.db.Exec(ctx, t.db.bind(query), slices.Concat(args, []any{t.storedOwner, cutoff}, ids)...)
	}
	// A queue with a long retention has many of these. Renewed, they are not asked about at each purge.
	if _, err := change("UPDATE "+t.table+" SET written_at = ?", retained, time.Now().UnixMilli()); err != nil {
		return 0, err
	}
	return change(t.db.deleteByKey(t.table), unneeded)
}
