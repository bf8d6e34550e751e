package rmq

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"time"
)

const purgePage = 500

// ledger is one owner's message ids in a table: a barrier's markers or an inbox's rows.
type ledger struct {
	client *Client
	db     database
	table  string
	owner  string
	minAge time.Duration
	// needed says whether a message that the service still holds in this state needs its row.
	needed func(State) bool
}

type ledgerRow struct {
	id        string
	writtenAt int64
}

// purgeEvery purges in the background until the client is closed. A negative interval turns that off.
func (l *ledger) purgeEvery(interval time.Duration) {
	if interval < 0 {
		return
	}
	ctx := l.client.life
	l.client.start(func() {
		for sleep(ctx, interval/2+rand.N(interval)) { //nolint:gosec // no secret
			if _, err := l.purge(ctx); err != nil && ctx.Err() == nil {
				l.client.log.Warn("rmq: purging failed, and will be tried again", "owner", l.owner, "error", err)
			}
		}
	})
}

// purge deletes the rows that are old enough and that the service says are no longer needed.
// It reads no younger row.
func (l *ledger) purge(ctx context.Context) (int, error) {
	cutoff := time.Now().Add(-l.minAge).UnixMilli()
	scan := func(rows *sql.Rows, r *ledgerRow) error { return rows.Scan(&r.id, &r.writtenAt) }
	total := 0
	for last := (ledgerRow{}); ; {
		page, err := collect(ctx, l.db, scan, fmt.Sprintf(`SELECT id, written_at FROM %s
			WHERE owner = ? AND written_at < ? AND written_at >= ? AND (written_at > ? OR id > ?)
			ORDER BY written_at, id LIMIT %d`, l.db.byAge(l.table), purgePage), l.owner, cutoff, last.writtenAt, last.writtenAt, last.id)
		if err == nil && len(page) > 0 {
			var deleted int
			deleted, err = l.deleteUnneeded(ctx, page, cutoff)
			total += deleted
		}
		if err != nil {
			return total, fmt.Errorf("rmq: purge %s: %w", l.table, err)
		}
		if len(page) < purgePage {
			return total, nil
		}
		last = page[len(page)-1]
	}
}

func (l *ledger) deleteUnneeded(ctx context.Context, page []ledgerRow, cutoff int64) (int, error) {
	ids := make([]string, len(page))
	for i, row := range page {
		ids[i] = row.id
	}
	states, err := l.client.States(ctx, ids...)
	if err != nil {
		return 0, err
	}
	args := []any{l.owner, cutoff}
	for _, id := range ids {
		if state, held := states[id]; !held || !l.needed(state) {
			args = append(args, id)
		}
	}
	if len(args) == 2 {
		return 0, nil
	}
	// The age is checked again, because another copy may have renewed a row since it was read.
	query := l.db.deleteByKey(l.table) + " WHERE owner = ? AND written_at < ? AND id IN " + placeholders(len(args)-2)
	return changed(ctx, l.db, l.db.bind(query), args...)
}
