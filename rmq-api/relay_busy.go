package rmq

import (
	"context"
	"slices"
	"time"
)

// While the outbox has a backlog, the few keys that fill a page must not keep the others waiting. Their rows are
// found by reading past the backlog, since the table has no index on keys.

const (
	// A key is busy if it has this share of a page.
	busyShare = 8
	// Searches of the whole backlog that find nothing take up about a fiftieth of the time.
	searchShare = 50
)

// keySearch is how far the search for other keys has come.
type keySearch struct {
	// to is the seq up to which it has read.
	to int64
	// The next search comes between these times: at the first, if a new row asks for it.
	from, by time.Time
}

// forwardOtherKeys sends a page of the rows whose keys are not busy in the oldest page. To keep each key's order, its
// search starts at the oldest row. That takes long in a large backlog, so it first looks among the new rows for a reason.
func (r *relay) forwardOtherKeys(ctx context.Context, oldest []*outboxRow) error {
	busy, others := r.busyKeys(oldest)
	if others.sql == "" || time.Now().Before(r.otherKeys.from) {
		return nil
	}
	if time.Now().Before(r.otherKeys.by) {
		if found, err := r.readHeads(ctx, where("seq > ?", r.otherKeys.to).and(others), 1); len(found) == 0 {
			return readError(err)
		}
	}
	to, err := r.lastSeq(ctx)
	if err != nil {
		return readError(err)
	}
	began := time.Now()
	p, err := r.read(ctx, notAside.and(others))
	if err != nil {
		return err
	}
	took := time.Since(began)
	r.otherKeys.to, r.otherKeys.from, r.otherKeys.by = to, time.Now().Add(took), time.Now().Add(searchShare*took)
	if p.full {
		r.otherKeys.by = time.Time{}
	}
	return r.forward(ctx, slices.DeleteFunc(p.rows, busy.has), r.aside.keys) // a busy key may also be stored in another form
}

// busyKeys returns the busy keys of a page, and the condition for all others. That is empty if none is busy.
func (r *relay) busyKeys(rows []*outboxRow) (busy keySet, others condition) {
	counts, busy, db := make(map[rowKey]int, len(rows)), keySet{}, r.db
	for _, row := range rows {
		k := row.key
		if counts[k]++; counts[k] != len(rows)/busyShare+1 {
			continue
		}
		not := where("NOT ("+db.textColumns("msg_key")+" = ? AND "+db.textColumns("queue")+" = ? AND "+db.textColumns("topic")+" = ?)",
			db.textArgument(k.key), db.textArgument(k.queue), db.textArgument(k.topic))
		if busy.add(row); others.sql != "" {
			not = others.and(not)
		}
		others = not
	}
	return busy, others
}
