// Package activity counts what commits do, for the metrics, the console's charts, balances and the decision to resend.
// It also logs and traces what happens to single messages.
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
	"github.com/reliable-message/rmq/rmq-dal/stats"
	"github.com/reliable-message/rmq/rmq-service/internal/commit"
	"github.com/reliable-message/rmq/rmq-service/internal/fault"
)

// Recorder is safe for concurrent use.
type Recorder struct {
	store   *dal.Store
	journal *journal
	faults  *fault.Log

	messages, events *prometheus.CounterVec
	doneSeconds      prometheus.Histogram
	// labelled holds the queues that have series. Only flush uses it.
	labelled map[string]bool

	mu     sync.Mutex
	counts map[string]*stats.Activity
	// answered is, by watermark, when the latest answered copy went out.
	answered map[string]int64
	accepted map[dal.PlaceMinute]int64
}

// New returns a Recorder. Give its Observe to the store, and call Run.
func New(store *dal.Store, logger *slog.Logger, faults *fault.Log, registerer prometheus.Registerer) *Recorder {
	metrics := promauto.With(registerer)
	return &Recorder{
		store: store, journal: newJournal(logger), faults: faults,
		labelled: map[string]bool{}, counts: map[string]*stats.Activity{}, answered: map[string]int64{},
		accepted: map[dal.PlaceMinute]int64{},
		messages: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "rmq_messages_total", Help: "Messages that were confirmed, delivered, done, failed or dead.",
		}, []string{"queue", "outcome"}),
		events: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "rmq_events_total", Help: "Timeline events, such as check_unknown, late_confirm and recovered.",
		}, []string{"kind"}),
		doneSeconds: metrics.NewHistogram(prometheus.HistogramOpts{
			Name: "rmq_done_seconds", Help: "Time from a message's confirm, or the end of its delay, until it was done.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, 1, 5, 30, 120, 600, 3600},
		}),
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
			count = &stats.Activity{Queue: queue}
			r.counts[queue] = count
		}
		if c.Before == nil {
			r.accepted[c.After.PlaceMinute()]++
		}
		add(&count.Confirmed, c.Confirmed())
		add(&count.Delivered, c.NewCopy())
		add(&count.Done, c.Entered(spec.Done))
		for _, kind := range c.Events {
			add(&count.Dead, kind == dal.EventDead)
			add(&count.Failed, failed(kind))
		}
		if c.AnsweredLease != 0 {
			mark := c.After.Watermark()
			r.answered[mark] = max(r.answered[mark], c.AnsweredLease)
		}
	}
	r.mu.Unlock()

	for i := range changes {
		c := &changes[i]
		for _, kind := range c.Events {
			r.events.WithLabelValues(string(kind)).Inc()
		}
		if m := c.After; c.Entered(spec.Done) {
			r.doneSeconds.Observe(float64(max(0, m.ChangedAt-max(m.ConfirmedAt, m.NotBefore()))) / 1000)
		}
		r.journal.note(c)
	}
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
	counts, answered, accepted := slices.Collect(maps.Values(r.counts)), maps.Clone(r.answered), maps.Clone(r.accepted)
	clear(r.accepted)
	clear(r.counts)
	clear(r.answered)
	r.mu.Unlock()

	r.journal.flush()
	r.dropDeletedQueues()
	now := r.store.Now()
	for _, c := range counts {
		r.labelled[c.Queue] = true
		c.Minute = now - now%time.Minute.Milliseconds()
		for outcome, n := range map[string]int64{"confirmed": c.Confirmed, "delivered": c.Delivered, "done": c.Done, "failed": c.Failed, "dead": c.Dead} {
			r.messages.WithLabelValues(c.Queue, outcome).Add(float64(n))
		}
	}
	ctx, cancel := context.WithTimeout(ctx, commit.CallTimeout)
	defer cancel()
	return errors.Join(r.store.NoteAnswered(ctx, answered), stats.New(r.store.DB()).AddActivity(ctx, counts), r.store.AddAccepted(ctx, accepted))
}

// dropDeletedQueues keeps the series bounded by the queues that exist.
func (r *Recorder) dropDeletedQueues() {
	queues := r.store.Catalog().Queues
	for name := range r.labelled {
		if name != "" && queues[name] == nil {
			r.messages.DeletePartialMatch(prometheus.Labels{"queue": name})
			delete(r.labelled, name)
		}
	}
}
