package sweep

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// partitionTime is how long one call goes on sweeping a partition on the strength of one count of its backlog.
const partitionTime = time.Second

// ResendUnanswered gives unanswered messages their next attempt, and ends the leases of consumers that are gone.
func (h *Handler) ResendUnanswered(ctx context.Context, r *schedulepb.SweepRequest) (*schedulepb.SweepReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context) (*schedulepb.SweepReply, error) {
		total, steps := &schedulepb.SweepReply{}, []dal.Step{dal.StepLease, dal.StepResend, dal.StepHeld}
		var failure error
		leftOut := h.resends.Take(len(steps), dal.Late(ctx), func(i int) {
			swept, err := h.sweepUnanswered(ctx, steps[i])
			if failure = cmp.Or(failure, err); err == nil {
				total.Count, total.More = total.Count+swept.Count, total.More || swept.More
			}
		})
		total.More = total.More || leftOut
		return total, failure
	})
}

// MarkDead gives up on messages whose last attempt went unanswered.
func (h *Handler) MarkDead(ctx context.Context, r *schedulepb.SweepRequest) (*schedulepb.SweepReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context) (*schedulepb.SweepReply, error) {
		return h.sweepUnanswered(ctx, dal.StepGiveUp)
	})
}

func (h *Handler) sweepUnanswered(ctx context.Context, step dal.Step) (*schedulepb.SweepReply, error) {
	partitions, err := h.duePartitions(ctx, step)
	if err != nil {
		return nil, err
	}
	return sweepEach(partitions,
		func(queue string) (dal.Backlog, error) { return h.backlog(ctx, step, queue) },
		func(queue string, backlog dal.Backlog) (int, error) {
			return h.Store.SweepUnanswered(ctx, step, queue, backlog, sweepRows)
		})
}

// sweepEach asks about all queues at once, and runs one transaction at a time. The first partition is the most overdue, and always
// gets a transaction. Otherwise a queue whose backlog takes longest to count would always find the time used up by the others.
func sweepEach(partitions []dal.Partition, ask func(string) (dal.Backlog, error), sweep func(string, dal.Backlog) (int, error)) (*schedulepb.SweepReply, error) {
	reply := &schedulepb.SweepReply{More: len(partitions) > sweepPartitions}
	var group errgroup.Group
	var oneAtATime sync.Mutex
	for i, partition := range partitions[:min(len(partitions), sweepPartitions)] {
		group.Go(func() error {
			backlog, err := ask(partition.Name)
			for until, owed, full := time.Now().Add(partitionTime), i == 0, true; err == nil && full; owed = false {
				var count int
				oneAtATime.Lock()
				if owed || time.Now().Before(until) {
					count, err = sweep(partition.Name, backlog)
				} else {
					reply.More = true
				}
				reply.Count += wire.Int32(count)
				oneAtATime.Unlock()
				full = count == sweepRows
			}
			return err
		})
	}
	return reply, group.Wait()
}

// backlog says whether a queue's unanswered messages may still wait at its target. A resend on a timer
// alone would multiply a backlog, and in the end kill messages that were only waiting their turn.
func (h *Handler) backlog(ctx context.Context, step dal.Step, queue string) (dal.Backlog, error) {
	q := h.Store.Catalog().Queues[queue]
	if step == dal.StepLease || q == nil {
		return dal.Backlog{}, nil
	}
	buffer, ok := h.Targets.Of(q).(target.Buffer)
	if !ok {
		return dal.Backlog{}, nil
	}
	asked := h.Store.Now()
	depth, err := buffer.Backlog(ctx, q)
	if errors.Is(err, errors.ErrUnsupported) {
		return dal.Backlog{}, nil
	}
	if err != nil {
		return dal.UnknownBacklog(err), nil
	}
	if depth == 0 {
		// Whatever went out before now is not in the queue. That must stay known once the first resends refill it.
		return dal.Backlog{AsOf: asked}, h.Store.NoteEmpty(ctx, queue, asked)
	}
	from, err := h.Store.WaitingFrom(ctx, step, queue, dal.BrokerQueue{Depth: depth, Priorities: buffer.Priorities(q)})
	return dal.Backlog{Reason: "it is probably still waiting in the broker, whose queue has a backlog", WaitingFrom: from}, err
}
