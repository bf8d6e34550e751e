package dal

import (
	"context"
	"errors"
	"slices"
)

// Call is a list of ops that must apply in order, and the place for their results.
type Call struct {
	Ops     []Op
	Results []Result
}

// Apply runs the ops of many calls in one commit, and fills in their results. If it returns an error,
// the results mean nothing, and only ErrUnreachable leaves it open whether the commit happened.
func (s *Store) Apply(ctx context.Context, calls []*Call) error {
	_, err := s.commit(ctx, func(tx *transaction) (*plan, error) { return tx.planCalls(ctx, calls) })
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
	p.putOff = nil
	for i := range call.Ops {
		op, result := &call.Ops[i], &call.Results[i]
		switch {
		case slices.Contains(p.putOff, op.ID):
			result.Err = errBusy
		case errors.Is(result.Err, errBusy):
			p.putOff = append(p.putOff, op.ID)
		default:
			if *result = p.apply(op); errors.Is(result.Err, errBusy) {
				p.putOff, p.spoiled = append(p.putOff, op.ID), true
			}
		}
	}
}

// distrustUnwritten asks for the rows that the plan guessed at and will not write, since no guard would check them.
func (p *plan) distrustUnwritten() {
	for _, r := range p.order {
		if r.assumed && !r.changed() {
			p.unreadRows = append(p.unreadRows, r.id)
		}
	}
}
