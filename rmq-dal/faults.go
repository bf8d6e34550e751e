package dal

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// FaultKind says what is wrong with a queue at its target. The text is stored, and operators see it as a warning's code and a metric's label.
type FaultKind string

// The kinds of fault.
const (
	// FaultDepth is a depth that cannot be read, so that unanswered messages are held.
	FaultDepth FaultKind = "depth_unreadable"
	// FaultMismatch is a RabbitMQ queue that differs from its settings.
	FaultMismatch FaultKind = "queue_mismatch"
)

const (
	// askAgain is how soon a broker is asked again for a depth that it did not give.
	askAgain = 10 * time.Second
	// depthGrace lets a failure pass unreported if the next look succeeds, as after the election of a queue's leader.
	depthGrace = askAgain + 5*time.Second
)

// Fault is a lasting trouble of one queue.
type Fault struct {
	bun.BaseModel `bun:"table:rmq_queue_faults,alias:rmq_queue_faults"`

	Queue string
	Kind  FaultKind
	Cause string
	Since int64
}

// NoteFault begins a fault, or gives it another cause. An empty cause ends it.
func (s *Store) NoteFault(ctx context.Context, queue string, kind FaultKind, cause string) error {
	if cause == "" {
		_, err := s.db.Exec(ctx, "DELETE FROM rmq_queue_faults WHERE queue = ? AND kind = ?", queue, kind)
		return err
	}
	insert := s.db.Writes.NewInsert().Model(&Fault{Queue: queue, Kind: kind, Cause: spec.CleanReason(cause), Since: s.Now()})
	_, err := s.db.UpdateOnConflict(insert, "queue, kind").Set("cause = " + s.db.Incoming("cause")).Exec(ctx)
	return s.db.Safe(err)
}

// noteDepthFault is NoteFault for a sweep. An earlier fault has ended with the last message that it held.
func (s *Store) noteDepthFault(ctx context.Context, queue, cause string) error {
	if cause != "" {
		held, err := s.Partitions(ctx, StepHeld)
		if err == nil && !hasPartition(held, queue) {
			err = s.NoteFault(ctx, queue, FaultDepth, "")
		}
		if err != nil {
			return err
		}
	} else if !s.Catalog().queue(queue).Target.Kind.UsesBroker() {
		return nil
	}
	return s.NoteFault(ctx, queue, FaultDepth, cause)
}

func hasPartition(partitions []Partition, name string) bool {
	return slices.ContainsFunc(partitions, func(p Partition) bool { return p.Name == name })
}

// Faults lists those of the queues that exist, by queue. The broker is asked for a depth only while messages are held, so that fault ends with the last of them.
func (s *Store) Faults(ctx context.Context) (faults []Fault, err error) {
	if err := s.db.Reads.NewSelect().Model(&faults).Order("queue", "kind").Scan(ctx); err != nil || len(faults) == 0 {
		return nil, s.db.Safe(err)
	}
	held, err := s.Partitions(ctx, StepHeld)
	queues, now := s.Catalog().Queues, s.Now()
	return slices.DeleteFunc(faults, func(f Fault) bool {
		return queues[f.Queue] == nil || f.Kind == FaultDepth && (!hasPartition(held, f.Queue) || now-f.Since < depthGrace.Milliseconds())
	}), err
}
