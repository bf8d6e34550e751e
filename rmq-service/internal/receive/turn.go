package receive

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// replyCapacity bounds all that one call gets.
var replyCapacity = dal.Capacity{Count: spec.MaxItems, Bytes: 4 << 20}

// lockTimeout is how long a listed message whose row is locked may keep the others waiting.
const lockTimeout = 50 * time.Millisecond

// turn is one transaction of a call. It either queries the table for one want, or takes listed messages for any number.
type turn struct {
	query *want
	takes []take
}

type take struct {
	want     *want
	messages []listedMessage
}

// nextTurn returns what a call should do now, or nil if it should wait. The source that has gone longest
// without a turn decides, so that a busy queue cannot starve another in the same call.
func (r *Receiver) nextTurn(c *call) *turn {
	r.mu.Lock()
	defer r.mu.Unlock()
	var due []*want
	for i := range c.wants {
		if w := &c.wants[i]; w.needsQuery() || w.source.offersIDs() {
			due = append(due, w)
		}
	}
	if c.busy = len(due) > 0; !c.busy {
		return nil
	}
	slices.SortStableFunc(due, func(a, b *want) int { return cmp.Compare(a.source.lastTurn, b.source.lastTurn) })
	r.turns++
	var t *turn
	if due[0].needsQuery() {
		t = r.queryTurn(due[0])
	} else {
		t = r.takeTurn(due)
	}
	for _, w := range due {
		w.source.wakeNext()
	}
	return t
}

func (w *want) needsQuery() bool { return w.mustQuery || w.source.queries > 0 }

func (r *Receiver) queryTurn(w *want) *turn {
	s := w.source
	w.mustQuery, s.queries, s.lastTurn = false, max(0, s.queries-1), r.turns
	s.querying++
	return &turn{query: w}
}

func (r *Receiver) takeTurn(due []*want) *turn {
	t, left := &turn{}, replyCapacity
	for _, w := range due {
		if w.needsQuery() {
			continue
		}
		if messages := w.source.unlist(w.Capacity.Count, &left); len(messages) > 0 {
			t.takes, w.source.lastTurn = append(t.takes, take{w, messages}), r.turns
		}
	}
	return t
}

// run commits a turn, and fills in the results of its wants.
func (r *Receiver) run(ctx context.Context, t *turn) {
	if t.query != nil {
		r.query(ctx, t.query)
	} else {
		r.takeByID(ctx, t.takes)
	}
}

func (r *Receiver) query(ctx context.Context, w *want) {
	pull := w.Pull
	pull.Capacity.Bytes = replyCapacity.Bytes
	changes, err := r.store.Pull(ctx, pull)
	messages := make([]*dal.Message, len(changes))
	for i, c := range changes {
		messages[i] = c.After
		w.result.Copies = append(w.result.Copies, Copy{Message: c.After, Redelivered: c.Before.Is(dal.Unanswered), DiscardCount: c.DiscardCount})
	}
	w.result.Err = err
	q := r.store.Catalog().Queues[w.Queue]

	r.mu.Lock()
	s := w.source
	s.querying--
	switch {
	case err != nil:
		s.suspectMore()
	case len(messages) == 0:
		s.queryFoundNothing(q != nil && q.Rate > 0)
	default:
		s.queryFound(messages, len(messages) == pull.Capacity.Count)
		s.handedOut(messages)
	}
	s.wakeNext()
	r.mu.Unlock()

	r.addContent(ctx, w.result)
}

// takeByID reports no error. Whatever it fails to take is left to a query, which meets any lasting fault itself.
func (r *Receiver) takeByID(ctx context.Context, takes []take) {
	var ops []dal.Op
	for _, t := range takes {
		for _, m := range t.messages {
			ops = append(ops, dal.TakeOp(m.id, t.want.Queue, t.want.Lease))
		}
	}
	discardCount := r.store.KnownDiscardCount()
	results := r.committer.DoWithLockTimeout(ctx, lockTimeout, ops...)

	filled := make([]*Result, len(takes))
	r.mu.Lock()
	for i, t := range takes {
		var messages []*dal.Message
		for _, result := range results[:len(t.messages)] {
			if result.Err == nil {
				messages = append(messages, result.Held)
				t.want.result.Copies = append(t.want.result.Copies, Copy{Message: result.Held, DiscardCount: discardCount})
			}
		}
		if t.want.source.handedOut(messages); len(messages) < len(t.messages) {
			t.want.source.dropList()
		}
		filled[i], results = t.want.result, results[len(t.messages):]
	}
	r.mu.Unlock()

	r.addContent(ctx, filled...)
}

// addContent gives the copies their bodies and headers, with one read at most. It drops those that were purged meanwhile.
func (r *Receiver) addContent(ctx context.Context, results ...*Result) {
	var messages []*dal.Message
	for _, result := range results {
		for _, c := range result.Copies {
			messages = append(messages, c.Message)
		}
	}
	messages, err := r.store.WithContent(ctx, messages)
	var unread []dal.Op
	for _, result := range results {
		whole := result.Copies[:0]
		for _, c := range result.Copies {
			if len(messages) > 0 && messages[0].ID == c.ID {
				c.Message, messages = messages[0], messages[1:]
				c.CopyHeaders, c.Properties = c.HeadersAndProperties()
				target.Trace(c.Message, c.CopyHeaders).End("")
				whole = append(whole, c)
			} else if err != nil {
				unread = append(unread, dal.Op{Verb: dal.Fail, ID: c.ID, Number: c.Delivery, Release: true, RetryAfter: time.Second, Reason: "its body could not be read"})
			}
		}
		if len(whole) == 0 && len(result.Copies) > 0 { // an error would hide the copies that are whole
			result.Err = cmp.Or(result.Err, err)
		}
		result.Copies = whole
	}
	if len(unread) > 0 { // nobody has had them, so they must cost no attempt
		r.committer.DoWithLockTimeout(context.WithoutCancel(ctx), lockTimeout, unread...) // the read may have used up the call's time
	}
}
