// Package activity counts what commits do, for the metrics, the console's charts and the decision to resend.
// It counts in memory and stores once a second, so the hot commit holds no counter.
package activity

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
)

// Recorder is safe for concurrent use.
type Recorder struct {
	store  *dal.Store
	logger *slog.Logger
	faults *fault.Log

	messages, events *prometheus.CounterVec

	mu     sync.Mutex
	counts map[string]*dal.Activity
	// answered is, by queue, when the latest answered copy went out.
	answered map[string]int64
}

// New returns a Recorder. Give its Observe to the store, and call Run.
func New(store *dal.Store, logger *slog.Logger, faults *fault.Log, registerer prometheus.Registerer) *Recorder {
	metrics := promauto.With(registerer)
	return &Recorder{
		store: store, logger: logger, faults: faults, counts: map[string]*dal.Activity{}, answered: map[string]int64{},
		messages: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "rmq_messages_total", Help: "Messages that were confirmed, delivered, done, failed or dead.",
		}, []string{"queue", "outcome"}),
		events: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "rmq_events_total", Help: "Timeline events, such as check_unknown, late_confirm and recovered.",
		}, []string{"kind"}),
	}
}

// Observe counts a commit's changes.
func (r *Recorder) Observe(changes []dal.Change) {
	r.mu.Lock()
	for i := range changes {
		c := &changes[i]
		queue := c.After.Queue
		count := r.counts[queue]
		if count == nil {
			count = &dal.Activity{Queue: queue}
			r.counts[queue] = count
		}
		add(&count.Confirmed, c.Confirmed())
		add(&count.Delivered, c.NewCopy())
		add(&count.Done, c.Entered(spec.Done))
		for _, kind := range c.Events {
			add(&count.Dead, kind == dal.EventDead)
			add(&count.Failed, kind == dal.EventFailed || kind == dal.EventRefused || kind == dal.EventSilence)
		}
		if c.AnsweredLease > r.answered[queue] {
			r.answered[queue] = c.AnsweredLease
		}
	}
	r.mu.Unlock()

	for i := range changes {
		for _, kind := range changes[i].Events {
			r.events.WithLabelValues(string(kind)).Inc()
			r.log(changes[i].After, kind)
		}
	}
}

// log leaves the reason out, because a consumer's error may quote the body.
func (r *Recorder) log(m *dal.Message, kind dal.EventKind) {
	level := slog.LevelDebug
	if kind == dal.EventDead || kind == dal.EventInDoubt || kind == dal.EventLateConfirm {
		level = slog.LevelWarn
	}
	r.logger.LogAttrs(context.Background(), level, "message event",
		slog.String("event", string(kind)), slog.String("message_id", m.ID), slog.String("destination", m.Destination()))
}

func add(count *int64, happened bool) {
	if happened {
		*count++
	}
}

// Run stores the counts until ctx ends, and once more then.
func (r *Recorder) Run(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
		r.faults.Note("store the activity counts", r.flush(context.WithoutCancel(ctx)))
	}
}

// flush drops what it cannot store: a gap in a chart, or a resend that is held a little longer, harms nobody.
func (r *Recorder) flush(ctx context.Context) error {
	r.mu.Lock()
	counts, answered := slices.Collect(maps.Values(r.counts)), maps.Clone(r.answered)
	clear(r.counts)
	clear(r.answered)
	r.mu.Unlock()

	now := r.store.Now()
	for _, c := range counts {
		c.Minute = now - now%time.Minute.Milliseconds()
		for outcome, n := range map[string]int64{"confirmed": c.Confirmed, "delivered": c.Delivered, "done": c.Done, "failed": c.Failed, "dead": c.Dead} {
			r.messages.WithLabelValues(c.Queue, outcome).Add(float64(n))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, commit.CallTimeout)
	defer cancel()
	return errors.Join(r.store.NoteAnswered(ctx, answered), r.store.AddActivity(ctx, counts))
}
