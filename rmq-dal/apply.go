package dal

import (
	"context"
	"errors"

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
	size := 0
	for _, call := range calls {
		size += len(call.Ops)
	}
	_, err := s.commit(ctx, func(tx *transaction) (*plan, error) {
		for _, call := range calls {
			clear(call.Results)
		}
		for {
			p := newPlan(tx, size)
			settled := true
			for _, call := range calls {
				settled = p.applyCall(call) && settled
			}
			if settled {
				p.distrustUnwritten()
			}
			if settled && len(p.unreadRows)+len(p.unreadLines) == 0 {
				return p, nil
			}
			if err := tx.read(ctx, p.unreadRows, p.unreadLines); err != nil {
				return nil, err
			}
		}
	})
	return err
}

// Writers returns how many commits can run at once.
func (s *Store) Writers() int { return s.db.Writes.Stats().MaxOpenConnections }

// applyCall reports whether the plan still stands: an op that met a locked row may have left half of its changes.
func (p *plan) applyCall(call *Call) (settled bool) {
	settled = true
	p.halted = false
	var putOff map[string]bool
	for i := range call.Ops {
		op, result := &call.Ops[i], &call.Results[i]
		if putOff[op.ID] {
			result.Err = errBusy
		} else if !errors.Is(result.Err, errBusy) {
			*result = p.apply(op)
			settled = settled && !errors.Is(result.Err, errBusy)
		}
		if errors.Is(result.Err, errBusy) {
			if putOff == nil {
				putOff = map[string]bool{}
			}
			putOff[op.ID], p.halted = true, true
		}
	}
	return settled
}

// distrustUnwritten asks for the rows that the plan guessed at and will not write, since no guard would check them.
func (p *plan) distrustUnwritten() {
	for _, r := range p.order {
		if r.assumed && !r.changed() {
			p.unreadRows = append(p.unreadRows, r.id)
		}
	}
}

// commit makes a plan and writes it. The first try may guess at rows; later ones lock all that they use.
func (s *Store) commit(ctx context.Context, makePlan func(*transaction) (*plan, error)) ([]Change, error) {
	const tries = 4
	for try := 1; ; try++ {
		tx := newTransaction(s, try > 1)
		changes, err := tx.run(ctx, makePlan)
		if err == nil {
			s.recent.remember(changes)
			if s.config.Observe != nil && len(changes) > 0 {
				s.config.Observe(changes)
			}
			return changes, nil
		}
		err = s.db.Safe(err)
		if !errors.Is(err, database.ErrContended) || try == tries || (tx.careful && database.TimedOut(err)) {
			return nil, err
		}
		if _, err := s.Reload(ctx); err != nil {
			return nil, err
		}
	}
}
