package target

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// Comparer is a target that may find something in place which differs from a queue's settings, and which it cannot change.
type Comparer interface {
	// Compare describes the difference for operators, or returns "". An error leaves the question open.
	Compare(ctx context.Context, q *spec.Queue) (string, error)
}

// NoteMismatch stores whether a queue's target differs from its settings. If the target gives no answer, the last one stands.
func (s Set) NoteMismatch(ctx context.Context, store *dal.Store, q *spec.Queue) error {
	var difference string
	var open error
	if comparer, ok := s.Of(q).(Comparer); ok {
		difference, open = comparer.Compare(ctx, q)
	}
	if open == nil {
		return store.NoteFault(ctx, q.Name, dal.FaultMismatch, difference)
	}
	return nil
}

// ReviewMismatches compares those queues again that differed, so that their faults end without a declaration.
func (s Set) ReviewMismatches(ctx context.Context, store *dal.Store) error {
	catalog, err := store.Reload(ctx)
	if err != nil {
		return err
	}
	faults, err := store.Faults(ctx)
	if err != nil {
		return err
	}
	var reviews errgroup.Group
	for _, f := range faults {
		if q := catalog.Queues[f.Queue]; q != nil && f.Kind == dal.FaultMismatch {
			reviews.Go(func() error { return s.NoteMismatch(ctx, store, q) })
		}
	}
	return reviews.Wait()
}
