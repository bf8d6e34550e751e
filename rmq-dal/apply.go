package dal

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/reliable-message/rmq/rmq-dal/database"
)

// Call is a list of ops that must apply in order, and the place for their results.
type Call struct {
	Ops     []Op
	Results []Result
}

// Apply runs the ops of many calls in one commit, and fills in their results. If it returns an error,
// the results mean nothing, and only ErrUnreachable leaves it open whether the commit happened.
func (s *Store) Apply(ctx context.Context, calls []*Call) error {
	return Part{Store: s}.Apply(ctx, calls)
}

// Part is a store whose commits stay on one shard, which makes them cheap and independent of the other shards.
type Part struct {
	*Store
	shard *database.Shard
}

// PartOf returns the part that has a message. It is for a database that is sharded.
func (s *Store) PartOf(id string) Part { return Part{s, s.db.ShardOf(id)} }

// InOrder returns ops whose confirms count in this order, although parts of the store commit them side by side.
func (s *Store) InOrder(ops []Op) []Op {
	ops, now := slices.Clone(ops), s.Now()
	for i := range ops {
		ops[i].stamp = s.raiseSeq(now * 1000)
	}
	return ops
}

// Sharded reports whether the store has parts.
func (s *Store) Sharded() bool { return s.db.Sharded() }

// Apply is Store.Apply. It puts off an op that needs a key chain or a row on another shard, as it does one whose row is locked.
func (p Part) Apply(ctx context.Context, calls []*Call) error {
	_, err := p.commit(ctx, p.shard, func(tx *transaction) (*plan, error) { return tx.planCalls(ctx, calls) })
	return err
}

// planCalls drafts a plan, reads the rows that the draft lacked, and drafts again until one stands.
func (t *transaction) planCalls(ctx context.Context, calls []*Call) (*plan, error) {
	size := 0
	for _, call := range calls {
		size += len(call.Ops)
		clear(call.Results)
	}
	for {
		p := newPlan(t, size)
		if p.applyCalls(calls) {
			return p, nil
		}
		if err := t.readMessages(ctx, p.unreadRows); err != nil {
			return nil, err
		}
		if err := t.readChains(ctx, p.unreadChains); err != nil {
			return nil, err
		}
	}
}

// Writers returns how many commits can run at once.
func (s *Store) Writers() int { return s.db.Writes.Stats().MaxOpenConnections }

// applyCalls reports whether the plan stands. It does not if it lacks a row, or if it has just found an op that must wait.
func (p *plan) applyCalls(calls []*Call) bool {
	for _, call := range calls {
		p.applyCall(call)
	}
	if p.spoiled {
		return false
	}
	p.distrustUnwritten()
	return len(p.unreadRows)+len(p.unreadChains) == 0
}

// applyCall leaves out the ops that an earlier draft put off, and the later ones about the same messages.
func (p *plan) applyCall(call *Call) {
	p.putOff, p.barred = nil, nil
	for i := range call.Ops {
		op, result := &call.Ops[i], &call.Results[i]
		switch {
		case p.putOff[op.ID] != nil:
			result.Err = p.putOff[op.ID]
		case mustWait(result.Err):
			p.putOffOp(op, result.Err)
		default:
			if *result = p.apply(op); mustWait(result.Err) {
				p.putOffOp(op, result.Err)
				p.spoiled = true
			}
		}
	}
}

// putOffOp has the ops that must not pass one share its error. A shard can be down for long, so it bars no more keys than it must.
func (p *plan) putOffOp(op *Op, cause error) {
	if p.putOff == nil {
		p.putOff, p.barred = map[string]error{}, map[string]error{}
	}
	p.putOff[op.ID] = cause
	if !database.ShardIsDown(cause) {
		p.barred[anyKey] = cmp.Or(p.barred[anyKey], cause)
		return
	}
	switch m := cmp.Or(op.message, p.tx.rows[op.ID], p.tx.store.recent.get(op.ID)); {
	case !slices.Contains([]Verb{Send, Confirm, Checked, DecideYes, Resend, Restore, Redeliver, Backfill}, op.Verb): // it joins no chain
	case m == nil:
		p.barred[anyKey] = cause
	case m.Key != "":
		p.barred[m.Key] = cause
	}
}

// anyKey is the entry of plan.barred that holds for all keys.
const anyKey = ""

// mustWait reports whether an error has stopped a transition for want of a row, and maybe half-way.
func mustWait(err error) bool {
	return err != nil && (errors.Is(err, errBusy) || database.ShardIsDown(err))
}

// distrustUnwritten asks for the rows that the plan guessed at and will not write, since no guard would check them.
func (p *plan) distrustUnwritten() {
	for _, r := range p.order {
		if r.assumed && !r.changed() {
			p.unreadRows = append(p.unreadRows, r.id)
		}
	}
}
