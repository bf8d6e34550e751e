package rmq

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// While the outbox has a backlog, two kinds of row do not wait for their turn: call-offs, and the rows of other keys
// than the few that fill a page. Both are found by reading past the backlog, since the table has no index for them.

const (
	// A key is busy if it has this share of a page.
	busyShare = 8
	// Searches for other keys that find none take up about a fiftieth of the time.
	searchShare = 50
)

// lookAhead is how far the searches have come.
type lookAhead struct {
	// callOffsTo and othersTo are the seqs up to which they have read.
	callOffsTo, othersTo int64
	// The next search for other keys comes between these times: at the first, if a new row asks for it.
	searchFrom, searchBy time.Time
}

// forwardCallOffs sends the call-offs beyond a page, and reports whether more are left. They need no order, so it
// keeps a position. One that commits behind that, or fails, waits for its turn.
func (r *relay) forwardCallOffs(ctx context.Context, oldest page) (more bool, err error) {
	from := max(r.ahead.callOffsTo, oldest.rows[len(oldest.rows)-1].seq)
	to, err := r.lastSeq(ctx)
	if err != nil || to <= from {
		return false, readError(err)
	}
	p, err := r.read(ctx, where("seq > ? AND seq <= ? AND content_type = '"+spec.CallOffType+"' AND LENGTH(body) = 0", from, to))
	if err != nil {
		return false, err
	}
	if p.full {
		to = p.rows[len(p.rows)-1].seq
	}
	if err := r.forward(ctx, p.rows, r.aside.keys); err != nil {
		return false, err
	}
	r.ahead.callOffsTo = to
	return p.full, nil
}

// deleteCalledOff deletes the rows aside that call-offs among these rows were meant for. The service has not seen
// those, and they could wait for longer than it remembers a call-off.
func (r *relay) deleteCalledOff(ctx context.Context, rows []*outboxRow) error {
	if r.aside.isEmpty() {
		return nil
	}
	type name struct{ id, queue, topic string }
	unseen := map[name]bool{}
	for _, row := range rows {
		if m := &row.message; row.isCallOff() && (row.state == Cancelled || row.refusal != nil && !row.parkedAt.Valid) {
			unseen[name{m.ID, m.Queue, m.Topic}] = true
		}
	}
	for _, row := range rows {
		if m := &row.message; len(unseen) > 0 && !row.isCallOff() && row.state != "" {
			delete(unseen, name{m.ID, m.Queue, m.Topic})
		}
	}
	if len(unseen) == 0 {
		return nil
	}
	delayed := asideAfter(math.MinInt64).and(where("(delay_ms > 0 OR deliver_at > 0) AND LENGTH(body) > 0"))
	var ids []string
	for name := range unseen {
		ids = append(ids, name.id)
	}
	if r.db.server == "" || !slices.ContainsFunc(ids, func(id string) bool { return !isASCII(id) }) { // else their bytes depend on who wrote the rows
		delayed = delayed.and(r.db.among("id", ids))
	}
	found, err := r.readDecodedHeads(ctx, delayed, math.MaxInt32)
	found = slices.DeleteFunc(found, func(row *outboxRow) bool { return !unseen[name{row.message.ID, row.message.Queue, row.message.Topic}] })
	if err != nil || len(found) == 0 {
		return err
	}
	signal(r.mended)
	return r.delete(ctx, found)
}

// forwardOtherKeys sends a page of the rows whose keys are not busy in the oldest page. To keep each key's order, its
// search starts at the oldest row. That takes long in a large backlog, so it first looks among the new rows for a reason.
func (r *relay) forwardOtherKeys(ctx context.Context, oldest []*outboxRow) error {
	busy, others := r.busyKeys(oldest)
	if others.sql == "" || time.Now().Before(r.ahead.searchFrom) {
		return nil
	}
	if time.Now().Before(r.ahead.searchBy) {
		if found, err := r.readHeads(ctx, where("seq > ?", r.ahead.othersTo).and(others), 1); len(found) == 0 {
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
	r.ahead.othersTo, r.ahead.searchFrom, r.ahead.searchBy = to, time.Now().Add(took), time.Now().Add(searchShare*took)
	if p.full {
		r.ahead.searchBy = time.Time{}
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
