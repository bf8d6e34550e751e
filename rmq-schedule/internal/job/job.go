// Package job runs the scheduler's pieces of work. It contains their panics, counts them, and logs
// a lasting failure once a minute.
package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	logEvery = time.Minute
	// idlePause follows a pass that left work but did none, as when another scheduler holds the rows.
	idlePause = 10 * time.Millisecond
)

// ErrPanic is the error of work that panicked.
var ErrPanic = errors.New("the scheduler panicked; its log has the cause")

// Pass does one bounded piece of work.
type Pass func(context.Context) (Progress, error)

// Progress is what a pass did.
type Progress struct {
	// Count is the number of messages that it handled.
	Count int
	// More says that work is left.
	More bool
}

// Set holds what the jobs of one scheduler share.
type Set struct {
	log                *slog.Logger
	messages, failures *prometheus.CounterVec
	succeeded          *prometheus.GaugeVec
}

// NewSet registers the jobs' metrics. Their label is "task", because Prometheus sets "job" itself.
func NewSet(log *slog.Logger, registerer prometheus.Registerer) *Set {
	factory, labels := promauto.With(registerer), []string{"task"}
	return &Set{
		log: log,
		messages: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "rmq_schedule_messages_total", Help: "Messages that the scheduler's jobs handled.",
		}, labels),
		failures: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "rmq_schedule_failures_total", Help: "Passes of the scheduler's jobs that failed.",
		}, labels),
		succeeded: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "rmq_schedule_last_success_timestamp_seconds", Help: "When a pass of the job last succeeded.",
		}, labels),
	}
}

// Log returns the scheduler's logger.
func (s *Set) Log() *slog.Logger { return s.log }

// Contain runs work, and turns a panic into ErrPanic.
func (s *Set) Contain(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.log.Error("the scheduler panicked", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = ErrPanic
		}
	}()
	return work()
}

// Job is one kind of work.
type Job struct {
	Name string

	set                *Set
	messages, failures prometheus.Counter
	succeeded          prometheus.Gauge

	mu       sync.Mutex
	err      error
	loggedAt time.Time // zero unless the job is failing
}

// New adds a job.
func (s *Set) New(name string) *Job {
	return &Job{
		Name: name, set: s, err: errors.New("it has not run yet"),
		messages: s.messages.WithLabelValues(name), failures: s.failures.WithLabelValues(name), succeeded: s.succeeded.WithLabelValues(name),
	}
}

// Drain repeats pass until no work is left, it fails, or stop is closed.
func (j *Job) Drain(ctx context.Context, stop <-chan struct{}, pass Pass) {
	for {
		select {
		case <-stop:
			return
		default:
		}
		progress, err := j.Once(ctx, pass)
		if err != nil || !progress.More {
			return
		}
		if progress.Count == 0 {
			time.Sleep(idlePause)
		}
	}
}

// Once runs one pass, and records how it went.
func (j *Job) Once(ctx context.Context, pass Pass) (progress Progress, err error) {
	err = j.set.Contain(func() error {
		progress, err = pass(ctx)
		return err
	})
	j.messages.Add(float64(max(progress.Count, 0)))
	j.record(err)
	return progress, err
}

// Err says why the latest pass failed.
func (j *Job) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil {
		return fmt.Errorf("the %s job: %w", j.Name, j.err)
	}
	return nil
}

func (j *Job) record(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.err = err
	if err == nil {
		j.succeeded.SetToCurrentTime()
		if !j.loggedAt.IsZero() {
			j.loggedAt = time.Time{}
			j.set.log.Info("the job works again", "job", j.Name)
		}
		return
	}
	j.failures.Inc()
	if time.Since(j.loggedAt) >= logEvery {
		j.loggedAt = time.Now()
		j.set.log.Warn("the job fails; still trying", "job", j.Name, "error", err)
	}
}
