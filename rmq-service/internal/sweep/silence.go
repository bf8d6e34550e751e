package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-service/internal/rabbit"
)

const (
	// A slow quorum queue reports a depth of zero, so zero is believed only after this many readings, this far apart.
	zeroReadings = 3
	zeroGap      = 300 * time.Millisecond
	// inspectTimeout bounds all the readings of one queue.
	inspectTimeout = 4 * time.Second
	// laneTime is how long one call goes on sweeping a lane on the strength of its readings.
	laneTime = time.Second
)

// ResendSilent gives unanswered messages their next attempt, and ends the leases of consumers that are gone.
func (h *Handler) ResendSilent(ctx context.Context, r *schedulepb.SweepRequest) (*schedulepb.SweepReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context) (*schedulepb.SweepReply, error) {
		leases, err := h.sweepSilence(ctx, dal.StepLease)
		if err != nil {
			return nil, err
		}
		silent, err := h.sweepSilence(ctx, dal.StepResend)
		if err != nil {
			return nil, err
		}
		return &schedulepb.SweepReply{Count: leases.Count + silent.Count, More: leases.More || silent.More}, nil
	})
}

// MarkDead gives up on messages whose last attempt went unanswered.
func (h *Handler) MarkDead(ctx context.Context, r *schedulepb.SweepRequest) (*schedulepb.SweepReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context) (*schedulepb.SweepReply, error) {
		return h.sweepSilence(ctx, dal.StepGiveUp)
	})
}

func (h *Handler) sweepSilence(ctx context.Context, step dal.Step) (*schedulepb.SweepReply, error) {
	lanes, err := h.dueLanes(ctx, step)
	if err != nil {
		return nil, err
	}
	reply := &schedulepb.SweepReply{More: len(lanes) > sweepLanes}
	// The broker is asked about all queues at once, and one transaction runs at a time.
	var group errgroup.Group
	var oneAtATime sync.Mutex
	for _, lane := range lanes[:min(len(lanes), sweepLanes)] {
		group.Go(func() error {
			backlog, err := h.backlog(ctx, step, lane.Name)
			for until, full := time.Now().Add(laneTime), true; err == nil && full; {
				var count int
				oneAtATime.Lock()
				if time.Now().Before(until) {
					count, err = h.Store.SweepUnanswered(ctx, step, lane.Name, backlog, sweepRows)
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

// backlog says whether a queue's unanswered messages may still be in the broker. A resend on a timer
// alone would multiply a backlog, and in the end kill messages that were only waiting their turn.
func (h *Handler) backlog(ctx context.Context, step dal.Step, queue string) (dal.Backlog, error) {
	q := h.Store.Catalog().Queues[queue]
	if step == dal.StepLease || q == nil || (q.Target.Kind != spec.RabbitMQ && q.Target.Queue == "") {
		return dal.Backlog{}, nil
	}
	const unknown = "the broker cannot say whether it is still in the queue: "
	if h.Broker == nil {
		return dal.Backlog{Reason: unknown + "the service was started without --amqp"}, nil
	}
	asked := h.Store.Now()
	depth, err := readyCount(ctx, h.Broker, q)
	if err != nil {
		return dal.Backlog{Reason: unknown + err.Error()}, nil
	}
	if depth == 0 {
		// Whatever went out before now is not in the queue. That must stay known once the first resends refill it.
		return dal.Backlog{AsOf: asked}, h.Store.NoteAnswered(ctx, map[string]int64{queue: asked})
	}
	from, err := h.Store.WaitingFrom(ctx, queue, depth)
	return dal.Backlog{Reason: "it is probably still waiting in the broker, whose queue has a backlog", WaitingFrom: from}, err
}

// inspector is the part of rabbit.Publisher that knows about queues.
type inspector interface {
	Inspect(ctx context.Context, queue string) (rabbit.Depth, error)
	Ensure(ctx context.Context, queue string) error
}

// readyCount returns the depth of the RabbitMQ queue that q's consumers read. Zero takes several readings in a row.
func readyCount(ctx context.Context, broker inspector, q *spec.Queue) (int, error) {
	queue := cmp.Or(q.Target.Queue, q.Name)
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	for zeros := 1; ; zeros++ {
		depth, err := broker.Inspect(ctx, queue)
		switch {
		case err != nil || depth.Ready > 0:
			return depth.Ready, err
		case depth.Missing && q.Target.Queue != "":
			// It is not RMQ's to create, and with a mistyped name the copies are piling up in another queue.
			return 0, fmt.Errorf("target.queue %q does not exist", queue)
		case depth.Doubtful:
			zeros = 0
		case zeros == zeroReadings:
			return 0, nil
		case depth.Missing:
			// Resends may be waiting for the queue to be created, and must get the time to show up in it.
			// If it cannot be created, they are refused with the broker's reason.
			_ = broker.Ensure(ctx, queue)
		}
		select {
		case <-ctx.Done():
			return 0, errors.New("the queue is too slow to give its depth")
		case <-time.After(zeroGap):
		}
	}
}
