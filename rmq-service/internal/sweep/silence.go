package sweep

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-api/wire"
	dal "github.com/reliable-message/rmq/rmq-dal"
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

// ResendSilent gives unanswered messages their next attempt.
func (h *Handler) ResendSilent(ctx context.Context, r *schedulepb.SweepRequest) (*schedulepb.SweepReply, error) {
	return h.sweepSilence(ctx, r.Token, dal.StepResend)
}

// MarkDead gives up on messages whose last attempt went unanswered.
func (h *Handler) MarkDead(ctx context.Context, r *schedulepb.SweepRequest) (*schedulepb.SweepReply, error) {
	return h.sweepSilence(ctx, r.Token, dal.StepGiveUp)
}

func (h *Handler) sweepSilence(ctx context.Context, token string, step dal.Step) (*schedulepb.SweepReply, error) {
	return serve(ctx, h, token, func(ctx context.Context) (*schedulepb.SweepReply, error) {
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
				backlog, err := h.backlog(ctx, lane.Name)
				for until, full := time.Now().Add(laneTime), true; err == nil && full; {
					var count int
					oneAtATime.Lock()
					if time.Now().Before(until) {
						count, err = h.Store.SweepSilence(ctx, step, lane.Name, backlog, sweepRows)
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
	})
}

// backlog says whether a queue's unanswered messages may still be in the broker. A resend on a timer
// alone would multiply a backlog, and in the end kill messages that were only waiting their turn.
func (h *Handler) backlog(ctx context.Context, queue string) (dal.Backlog, error) {
	q := h.Store.Catalog().Queues[queue]
	if q == nil || q.Target.Kind != spec.RabbitMQ || h.Broker == nil {
		return dal.Backlog{}, nil
	}
	asked := h.Store.Now()
	empty, err := h.isEmpty(ctx, queue)
	if err != nil {
		return dal.Backlog{Reason: "the broker cannot say whether it is still in the queue: " + err.Error()}, nil
	}
	if empty {
		// Whatever went out before now is not in the queue. That must stay known once the first resends refill it.
		return dal.Backlog{}, h.Store.NoteAnswered(ctx, map[string]int64{queue: asked})
	}
	answered, err := h.Store.AnsweredLease(ctx, queue)
	return dal.Backlog{Reason: "it is probably still waiting in the broker, whose queue has a backlog", AnsweredLease: answered}, err
}

func (h *Handler) isEmpty(ctx context.Context, queue string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	for reading := 1; ; reading++ {
		depth, err := h.Broker.Inspect(ctx, queue)
		if err != nil || depth.Ready > 0 {
			return false, err
		}
		if depth.Missing || reading == zeroReadings {
			return true, nil
		}
		time.Sleep(zeroGap)
	}
}
