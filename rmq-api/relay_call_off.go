package rmq

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/internal/ascii"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// A call-off must reach RMQ before its message goes out, wherever in the outbox the two are.

const (
	// dueSoon is the time within which a message could go out before the next item of its request is stored.
	dueSoon = time.Minute
	// openSeqs is how many of the latest seqs are read again, because their transactions may have been open.
	openSeqs = 1000
)

// messageName is what a call-off has in common with its message.
type messageName struct{ id, queue, topic string }

func (row *outboxRow) name() messageName {
	return messageName{row.message.ID, row.message.Queue, row.message.Topic}
}

// withCallOffs orders a request. A call-off follows its message, so that RMQ keeps that one's content and can judge
// the call-off. But it goes first if the message is about to be due.
func withCallOffs(messages, callOffs []sentRow) []sentRow {
	if len(callOffs) == 0 {
		return messages
	}
	urgent := map[messageName]bool{}
	for _, sent := range messages {
		if m := &sent.row.message; m.Delayed() && m.Delay < dueSoon && time.Until(m.DeliverAt) < dueSoon {
			urgent[sent.row.name()] = true
		}
	}
	var first, last []sentRow
	for _, sent := range callOffs {
		if urgent[sent.row.name()] {
			first = append(first, sent)
		} else {
			last = append(last, sent)
		}
	}
	return slices.Concat(first, messages, last)
}

// callOffSearch is how far the search for call-offs in a backlog has come. They need no order, so it keeps a position.
// It starts over now and then, for those that committed behind that.
type callOffSearch struct {
	to int64
	// began is when it last started over, and spent how long it then took to reach the end.
	began time.Time
	spent time.Duration
	ended bool
}

// mustStartOver also makes sure that a message whose time has come is sent after every call-off that committed before it.
func (s *callOffSearch) mustStartOver(oldest page) bool {
	return s.began.IsZero() || s.ended && (time.Since(s.began) > searchShare*s.spent || slices.ContainsFunc(oldest.rows, func(row *outboxRow) bool {
		millis, _ := parseMillis("deliver_at", row.deliverAt)
		at := wire.DecodeTime(millis)
		return at.After(s.began) && at.Before(time.Now())
	}))
}

// forwardCallOffs sends a page of the call-offs beyond the oldest rows, and reports whether those rows must wait for another turn.
func (r *relay) forwardCallOffs(ctx context.Context, oldest page) (more bool, err error) {
	s, began := &r.callOffs, time.Now()
	if s.mustStartOver(oldest) {
		*s = callOffSearch{began: began}
	}
	to, err := r.lastSeq(ctx)
	if err != nil {
		return false, readError(err)
	}
	from := max(s.to, oldest.rows[len(oldest.rows)-1].seq)
	p, err := r.read(ctx, where("seq > ? AND seq <= ? AND content_type = '"+spec.CallOffType+"' AND LENGTH(body) = 0", from, to))
	if err != nil {
		return false, err
	}
	if !s.ended {
		s.spent, s.ended = s.spent+time.Since(began), !p.full
	}
	if s.to = max(s.to, to-openSeqs); p.full {
		s.to = p.rows[len(p.rows)-1].seq
	}
	err = r.forward(ctx, p.rows, r.aside.keys)
	if err = cmp.Or(err, firstFailure(p.rows)); err != nil {
		*s = callOffSearch{}
	}
	// A refused one may have had its message deleted from among them.
	return p.full || slices.ContainsFunc(p.rows, (*outboxRow).isNewlyRefused), err
}

// deleteCalledOff deletes the messages that call-offs among these rows were meant for and that the service has not seen,
// and returns the other rows. A parked one could stay for longer than the service remembers its call-off, and one in the
// backlog could overtake a call-off that is parked.
func (r *relay) deleteCalledOff(ctx context.Context, rows []*outboxRow) ([]*outboxRow, error) {
	unseen := map[messageName]bool{}
	var sought []string
	for _, row := range rows {
		if !row.isCallOff() || row.state != Cancelled && !row.isNewlyRefused() {
			continue
		}
		if unseen[row.name()] = true; row.refusal != nil || r.aside.delayed.mayHave(row.message.ID) {
			sought = append(sought, row.message.ID)
		}
	}
	if len(unseen) == 0 {
		return rows, nil
	}
	calledOff, err := r.findDelayed(ctx, sought)
	if err != nil {
		return nil, err
	}
	isSpared := func(row *outboxRow) bool { return !unseen[row.name()] }
	if calledOff = slices.DeleteFunc(calledOff, isSpared); len(calledOff) > 0 {
		signal(r.mended)
	}
	var others []*outboxRow
	for _, row := range rows {
		if row.isCallOff() || !row.isDelayed() || isSpared(row) {
			others = append(others, row)
		} else {
			calledOff = append(calledOff, row)
		}
	}
	return others, r.delete(ctx, calledOff)
}

// findDelayed reads the whole table for the delayed messages with these ids. It may return others too.
func (r *relay) findDelayed(ctx context.Context, ids []string) ([]*outboxRow, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	delayed := where("seq IS NOT NULL AND (delay_ms > 0 OR deliver_at > 0) AND LENGTH(body) > 0")
	if r.db.server == "" || !slices.ContainsFunc(ids, func(id string) bool { return !ascii.Is(id) }) { // else their bytes depend on who wrote the rows
		delayed = delayed.and(r.db.among("id", ids))
	}
	return r.readDecodedHeads(ctx, delayed, math.MaxInt32)
}
