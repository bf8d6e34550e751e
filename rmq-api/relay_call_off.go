package rmq

import (
	"context"
	"math"
	"slices"
	"time"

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

// forwardCallOffs sends a page of the call-offs beyond the oldest rows, and reports whether more are left.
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
	return p.full, r.forward(ctx, p.rows, r.aside.keys)
}

// deleteCalledOff deletes the refused messages that call-offs among these rows were meant for, and returns the other rows.
// The service has not seen those messages, and they could stay for longer than it remembers a call-off.
func (r *relay) deleteCalledOff(ctx context.Context, rows []*outboxRow) ([]*outboxRow, error) {
	unseen := map[messageName]bool{}
	for _, row := range rows {
		if row.isCallOff() && (row.state == Cancelled || row.refusal != nil && !row.parkedAt.Valid) {
			unseen[row.name()] = true
		}
	}
	if len(unseen) == 0 {
		return rows, nil
	}
	var calledOff, others []*outboxRow
	for _, row := range rows {
		if row.isCallOff() || !row.isDelayed() || !unseen[row.name()] {
			others = append(others, row)
			continue
		}
		delete(unseen, row.name())
		calledOff = append(calledOff, row)
	}
	aside, err := r.findAside(ctx, unseen)
	if err != nil {
		return nil, err
	}
	if len(aside) > 0 {
		signal(r.mended)
	}
	return others, r.delete(ctx, append(calledOff, aside...))
}

// findAside returns the delayed messages with these names among the rows that are set aside.
func (r *relay) findAside(ctx context.Context, names map[messageName]bool) ([]*outboxRow, error) {
	if !r.aside.hasRows || len(names) == 0 {
		return nil, nil
	}
	delayed := asideAfter(math.MinInt64).and(where("(delay_ms > 0 OR deliver_at > 0) AND LENGTH(body) > 0"))
	var ids []string
	for name := range names {
		ids = append(ids, name.id)
	}
	if r.db.server == "" || !slices.ContainsFunc(ids, func(id string) bool { return !isASCII(id) }) { // else their bytes depend on who wrote the rows
		delayed = delayed.and(r.db.among("id", ids))
	}
	found, err := r.readDecodedHeads(ctx, delayed, math.MaxInt32)
	return slices.DeleteFunc(found, func(row *outboxRow) bool { return !names[row.name()] }), err
}
