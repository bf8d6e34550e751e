// Package sweep serves ScheduleService: the bounded pieces of work that rmq-schedule asks for.
package sweep

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/stats"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-service/internal/access"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

const (
	// sweepRows bounds one transaction, and sweepPartitions the partitions that one call visits.
	sweepRows       = 1000
	sweepPartitions = 64
	// reviewEvery spaces the comparisons of a queue that differs from its settings. Each leaves an error in the broker's log.
	reviewEvery = 20 * time.Second
)

// Config holds what a Handler works with.
type Config struct {
	Access    *access.Authenticator
	Store     *dal.Store
	Committer *commit.Committer
	Targets   target.Set
	Faults    *fault.Log
}

// Handler implements schedulepb.ScheduleService.
type Handler struct {
	Config
	heartbeat, housekeeping, review *rate.Limiter
	resends                         dal.Turns
}

var _ schedulepb.ScheduleService = (*Handler)(nil)

// New returns a Handler.
func New(config Config) *Handler {
	return &Handler{
		Config:    config,
		heartbeat: rate.NewLimiter(rate.Every(5*time.Second), 1), housekeeping: rate.NewLimiter(rate.Every(time.Minute), 1),
		review: rate.NewLimiter(rate.Every(reviewEvery), 1),
	}
}

// Purge deletes finished messages that are past their retention.
func (h *Handler) Purge(ctx context.Context, r *schedulepb.SweepRequest) (*schedulepb.SweepReply, error) {
	return serve(ctx, h, r.Token, func(ctx context.Context) (*schedulepb.SweepReply, error) {
		if h.housekeeping.Allow() {
			h.Faults.Note("purge old activity counts", stats.New(h.Store.DB()).PurgeActivity(ctx, h.Store.Now()))
		}
		if h.review.Allow() {
			h.Faults.Note("compare queues with their settings", h.Targets.ReviewMismatches(ctx, h.Store))
		}
		deleted, more, err := h.Store.Purge(ctx, 10*sweepRows)
		return &schedulepb.SweepReply{Count: wire.Int32(deleted), More: more}, err
	})
}

// serve runs a call for a scheduler.
func serve[Reply any](ctx context.Context, h *Handler, token string, call func(context.Context) (*Reply, error)) (*Reply, error) {
	return fault.Serve(ctx, h.Faults, h.Access, token, func(ctx context.Context, caller *access.Principal) (*Reply, error) {
		// Sweeps span all queues, so the permission must too. No name is "*", so only an unlimited grant matches it.
		if err := caller.Can(spec.Schedule, "*"); err != nil {
			return nil, err
		}
		if h.heartbeat.Allow() {
			h.Faults.Note("record the scheduler's call", stats.New(h.Store.DB()).NoteScheduler(ctx, h.Store.Now()))
		}
		return call(ctx)
	})
}

// duePartitions returns the partitions that have due work for a step, the most overdue first.
func (h *Handler) duePartitions(ctx context.Context, step dal.Step) ([]dal.Partition, error) {
	partitions, err := h.Store.Partitions(ctx, step)
	now := h.Store.Now()
	partitions = slices.DeleteFunc(partitions, func(p dal.Partition) bool { return p.DueAt > now })
	slices.SortFunc(partitions, func(a, b dal.Partition) int { return cmp.Compare(a.DueAt, b.DueAt) })
	if len(partitions) > 0 {
		_, err = h.Store.Reload(ctx) // another replica may have declared one of them only just now
	}
	return partitions, err
}
