package checkback

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-schedule/internal/job"
)

// reportTimeout is how long a batch is retried. Giving up loses no message: the service has
// already set each one's next check.
const reportTimeout = time.Minute

// reporter sends answers to the service. A batch is whatever arrived during the previous call.
type reporter struct {
	service Service
	jobs    *job.Set
	job     *job.Job
	answers chan *schedulepb.CheckAnswer
	dropped prometheus.Counter
}

func newReporter(config Config) *reporter {
	return &reporter{
		service: config.Service, jobs: config.Jobs, job: config.Jobs.New("report"),
		answers: make(chan *schedulepb.CheckAnswer, spec.MaxItems),
		dropped: promauto.With(config.Registerer).NewCounter(prometheus.CounterOpts{
			Name: "rmq_schedule_answers_dropped_total", Help: "Check-back answers that the service did not take. It asks again.",
		}),
	}
}

// run reports until r.answers is closed.
func (r *reporter) run(ctx context.Context) {
	for first := range r.answers {
		batch := []*schedulepb.CheckAnswer{first}
		for len(batch) < spec.MaxItems && len(r.answers) > 0 {
			batch = append(batch, <-r.answers)
		}
		if err := r.report(ctx, batch); err != nil {
			r.dropped.Add(float64(len(batch)))
			r.jobs.Log().WarnContext(ctx, "check-back answers were not stored", "count", len(batch), "error", err)
		}
	}
}

func (r *reporter) report(ctx context.Context, batch []*schedulepb.CheckAnswer) error {
	send := func(ctx context.Context) (job.Progress, error) {
		if err := r.service.Report(ctx, batch); err != nil {
			return job.Progress{}, err
		}
		return job.Progress{Count: len(batch)}, nil
	}
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.MaxInterval = 50*time.Millisecond, time.Second
	_, err := backoff.Retry(ctx, func() (job.Progress, error) {
		progress, err := r.job.Once(ctx, send)
		// A token that is being replaced is refused for a moment. Other refusals would only repeat.
		if _, refused := errors.AsType[*spec.Error](err); refused && !errors.Is(err, spec.Unavailable) && !errors.Is(err, spec.Unauthenticated) {
			err = backoff.Permanent(err)
		}
		return progress, err
	}, backoff.WithBackOff(waits), backoff.WithMaxElapsedTime(reportTimeout))
	return err
}
