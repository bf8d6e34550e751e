package rmq

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// A row that is parked, or waits behind a parked one, is set aside: it gets a seq far below zero, in the order in which
// that happens. The primary key then keeps it out of every turn, and the table needs no further index or column.
// The working relay knows the keys that have such rows, and a sweep over them finds out which can go.
//
// No seq is used twice, since a frozen relay may yet delete by one. Row 3 of the lease's table counts those that are taken.

const (
	firstAside = -1 << 62
	asideLimit = -1 << 61
	// seqReserve is how many further seqs a relay takes at a time.
	seqReserve = 1 << 20
	headsPage  = 2000
	// Sweeps that find nothing to forward take up about a twentieth of the time, within these pauses.
	sweepShare                   = 20
	minSweepPause, maxSweepPause = time.Second, 20 * time.Second
)

var notAside = where(fmt.Sprint("seq > ", int64(asideLimit)))

func asideAfter(seq int64) condition {
	return where(fmt.Sprint("seq > ? AND seq <= ", int64(asideLimit)), seq)
}

// asideRows is what a relay knows of the rows that are set aside. It holds for one term of the lease,
// because only the lease's holder sets rows aside.
type asideRows struct {
	term            string
	loaded, hasRows bool
	keys            keySet
	// delayed spares most call-offs a search of these rows.
	delayed idSet
	// last is the highest seq that may have been used, and reserved the highest that this term may use.
	last, reserved int64
	// sweep is nil until sweepAt.
	sweep   *sweep
	sweepAt time.Time
}

func newAsideRows(term string) *asideRows {
	return &asideRows{term: term, keys: keySet{}, delayed: idSet{}, last: math.MinInt64}
}

func (r *relay) readAside(ctx context.Context, after int64) ([]*outboxRow, error) {
	rows, err := r.readHeads(ctx, asideAfter(after), headsPage)
	return rows, readError(cmp.Or(err, r.db.hashKeys(ctx, rows)))
}

// loadAside reads the next page of keys at the start of a term, and reports whether it has them all.
func (r *relay) loadAside(ctx context.Context) (bool, error) {
	a := r.aside
	if a.loaded {
		return true, nil
	}
	rows, err := r.readAside(ctx, a.last)
	if err != nil {
		return false, err
	}
	for _, row := range rows {
		a.keys.add(row)
		a.delayed.addIfDelayed(row)
		a.hasRows, a.last = true, row.seq
	}
	if len(rows) == headsPage {
		r.unfinished = true
		return false, nil
	}
	var taken int64
	if err = queryRow(ctx, r.db, "SELECT beat FROM rmq_outbox_lease WHERE id = 3").Scan(&taken); errors.Is(err, sql.ErrNoRows) {
		_, err = r.db.Exec(ctx, r.db.insertIfNew("rmq_outbox_lease (id, holder, beat) VALUES (3, 'aside', 0)"))
	}
	if err != nil {
		return false, readError(err)
	}
	a.last = max(a.last, firstAside+taken)
	a.reserved, a.loaded = a.last, true
	return true, nil
}

// reserve sees to it that no later term uses a seq up to this one.
func (r *relay) reserve(ctx context.Context, seq int64) error {
	if seq <= r.aside.reserved {
		return nil
	}
	taken := seq + seqReserve - firstAside
	_, err := r.db.Exec(ctx, r.db.bind("UPDATE rmq_outbox_lease SET beat = ? WHERE id = 3 AND beat < ?"), taken, taken)
	if err == nil {
		r.aside.reserved = seq + seqReserve
	}
	return err
}

// setAside moves those of the rows that are not aside yet, all or none. It locks the lease meanwhile,
// so a relay that takes over finds either these rows aside or this statement without effect.
func (r *relay) setAside(ctx context.Context, rows []*outboxRow) error {
	if rows = slices.DeleteFunc(rows, func(row *outboxRow) bool { return row.seq <= asideLimit }); len(rows) == 0 {
		return nil
	}
	a, first, last := r.aside, rows[0].seq, rows[len(rows)-1].seq
	if !a.hasRows {
		a.sweepAt = time.Now().Add(minSweepPause)
	}
	next, end := a.last+1, a.last+1+last-first
	err := r.reserve(ctx, end)
	if err == nil {
		_, err = r.db.Exec(ctx, r.db.moveInTerm(a.term, fmt.Sprintf("seq = seq - (%d) + (%d)", first, next), "seq IN ("+seqList(rows)+")"))
	}
	if err != nil {
		r.lease.release(ctx) // it may yet take effect
		return err
	}
	for _, row := range rows {
		a.delayed.addIfDelayed(row)
	}
	a.hasRows, a.last, r.moved = true, end, r.moved+len(rows)
	return nil
}

// moveInTerm returns an update of the outbox that holds the lease's row. On MySQL it writes that row, because
// the other nodes of a Galera cluster would not see a mere lock.
func (d Dialect) moveInTerm(term, change, where string) string {
	inTerm := "l.id = 1 AND l.holder = '" + term + "'"
	if d == MySQL {
		return "UPDATE rmq_outbox_lease l STRAIGHT_JOIN rmq_outbox" + d.byKey() + " SET l.beat = l.beat + 1, " + change + " WHERE " + where + " AND " + inTerm
	}
	return "UPDATE rmq_outbox SET " + change + " WHERE " + where + " AND EXISTS (SELECT 1 FROM rmq_outbox_lease l WHERE " + inTerm + d.choose(" FOR SHARE)", "", ")")
}

// sweep is one walk over the rows that are set aside, a step in each turn.
type sweep struct {
	// after is the last seq that it has read. heads are read and not judged, and picked are to be forwarded.
	after         int64
	heads, picked []*outboxRow
	// blocked has the keys with a row that stays, and failed those of them whose row was picked.
	blocked, failed keySet
	// delayed has the delayed rows that stay.
	delayed idSet
	// passed says of each cause that has been tried whether it has passed.
	passed map[cause]bool
	// kept counts the rows that stay, and idle is the time of the steps that moved none.
	kept int
	idle time.Duration
}

// cause is what the rows of one destination were parked for. One of them is tried for all.
type cause struct{ destination, reason string }

// cause returns false for a row that must be tried itself: a fault of the service may be about that row alone.
func (row *outboxRow) cause() (cause, bool) {
	return cause{cmp.Or(row.key.queue, row.key.topic), row.reason}, row.parkedAt.Valid && !row.wasParkedFor(spec.Internal)
}

// sweepAside takes a step, if a sweep is under way or due.
func (r *relay) sweepAside(ctx context.Context) error {
	a := r.aside
	if a.sweep == nil {
		select {
		case <-r.mended:
			a.sweepAt = time.Time{}
		default:
		}
		if !a.hasRows || time.Now().Before(a.sweepAt) {
			return nil
		}
		a.sweep = &sweep{after: math.MinInt64, blocked: keySet{}, failed: keySet{}, delayed: idSet{}, passed: map[cause]bool{}}
	}
	s, began, moved := a.sweep, time.Now(), r.moved
	ended, err := r.sweepStep(ctx, s)
	if r.moved == moved {
		s.idle += time.Since(began)
	}
	switch {
	case err != nil:
	case !ended:
		r.unfinished = true
		return nil
	default:
		a.hasRows, a.keys, a.delayed = s.kept > 0, s.blocked, s.delayed
	}
	a.sweep, a.sweepAt = nil, time.Now().Add(min(max(sweepShare*s.idle, minSweepPause), maxSweepPause))
	return err
}

// sweepStep reports whether it has dealt with the last row. Only a step that has just read that can know,
// since each turn may set more rows aside.
func (r *relay) sweepStep(ctx context.Context, s *sweep) (ended bool, err error) {
	if len(s.heads)+len(s.picked) == 0 {
		if s.heads, err = r.readAside(ctx, s.after); err != nil || len(s.heads) == 0 {
			return true, err
		}
		s.after, ended = s.heads[len(s.heads)-1].seq, len(s.heads) < headsPage
	}
	if len(s.picked) == 0 {
		s.pick()
	}
	if len(s.picked) > 0 {
		err = r.forwardPicked(ctx, s)
	}
	return ended && len(s.heads)+len(s.picked) == 0, err
}

// pick takes the rows that can go or are worth a try. It stops at one that depends on how such a try ends.
func (s *sweep) pick() {
	triedKeys, triedCauses := keySet{}, map[cause]bool{}
	for ; len(s.heads) > 0 && len(s.picked) < pageRows; s.heads = s.heads[1:] {
		row := s.heads[0]
		cause, shared := row.cause()
		passed, known := s.passed[cause]
		switch {
		case s.blocked.blocks(row), row.parkedAt.Valid && (!row.isRetried() || known && !passed):
			s.keep(row)
			continue
		case triedKeys.has(row), shared && triedCauses[cause]:
			return
		case row.parkedAt.Valid && !known:
			triedKeys.add(row)
			triedCauses[cause] = true
		}
		s.picked = append(s.picked, row)
	}
}

func (s *sweep) keep(row *outboxRow) {
	s.blocked.add(row)
	s.delayed.addIfDelayed(row)
	s.kept++
}

func (r *relay) forwardPicked(ctx context.Context, s *sweep) error {
	p, err := r.read(ctx, r.db.these(s.picked))
	if err != nil {
		return err
	}
	s.picked = slices.DeleteFunc(s.picked, func(row *outboxRow) bool { return !p.full || row.seq <= p.rows[len(p.rows)-1].seq })
	if err := r.forward(ctx, p.rows, s.failed); err != nil {
		return err
	}
	for _, row := range p.rows {
		if cause, shared := row.cause(); shared && !s.passed[cause] {
			s.passed[cause] = row.state != "" || row.refusal != nil && r.reasonOf(row) != row.reason
		}
		if row.state == "" {
			s.keep(row)
			s.failed.add(row)
		}
	}
	if failure := firstFailure(p.rows); refusesToken(failure) {
		return failure
	}
	return nil
}
