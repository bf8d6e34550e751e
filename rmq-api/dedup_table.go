package rmq

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const purgePage = 500

// ledger is one owner's message ids in a table: a barrier's markers or an inbox's rows.
type ledger struct {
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

type ledgerRow struct {
	id        string
	writtenAt int64
}

// open finds the owner's rows.
func (l *ledger) open(ctx context.Context) (err error) {
	if l.db.server == "UTF8" { // its connections are not, so its rows would differ from other replicas'
		return spec.Invalid.Fieldf("db", "has connections that convert all text to another encoding: connect with client_encoding=UTF8")
	}
	if l.storedOwner, err = l.db.ledgerText(ctx, l.owner, "SELECT COUNT(*) FROM "+l.table+" WHERE owner = ?"); err != nil {
		return fmt.Errorf("rmq: read %s: %w", l.table, err)
	}
	return nil
}

// storedID returns an id as the table holds it.
func (l *ledger) storedID(ctx context.Context, id string) (string, error) {
	return l.db.ledgerText(ctx, id, "SELECT COUNT(*) FROM "+l.table+" WHERE owner = ? AND id = ?", l.storedOwner)
}

// renew starts a row's age again, and returns once the commit that made the row is on disk.
func (l *ledger) renew(ctx context.Context, storedID string) error {
	now := time.Now().UnixMilli()
	return l.db.flush(ctx, "UPDATE "+l.table+" SET written_at = CASE WHEN written_at < ? THEN ? ELSE written_at + 1 END WHERE owner = ? AND id = ?",
		now, now, l.storedOwner, storedID)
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
			ORDER BY written_at, id LIMIT %d`, l.db.byAge(l.table), purgePage), l.storedOwner, cutoff, last.writtenAt, last.writtenAt, last.id)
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
		ids[i] = fromLedger(row.id)
	}
	states, err := l.client.States(ctx, ids...)
	if err != nil {
		return 0, err
	}
	args := []any{l.storedOwner, cutoff}
	for i, id := range ids {
		if state, held := states[id]; !held || !l.needed(state) {
			args = append(args, page[i].id)
		}
	}
	if len(args) == 2 {
		return 0, nil
	}
	// The age is checked again, because another copy may have renewed a row since it was read.
	query := l.db.deleteByKey(l.table) + " WHERE owner = ? AND written_at < ? AND id IN " + placeholders(len(args)-2)
	return changed(ctx, l.db, l.db.bind(query), args...)
}
