// Package schedule is rmq-schedule: the jobs that make check-backs, resend, mark messages dead and purge.
// It keeps no state. The service hands out each piece of work once, so any number of schedulers may run.
package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/cloudwego/kitex/client"
	"github.com/go-co-op/gocron/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb/scheduleservice"
	"github.com/reliable-message/rmq/rmq-schedule/internal/checkback"
	"github.com/reliable-message/rmq/rmq-schedule/internal/job"
)

const (
	callTimeout = 15 * time.Second
	// stopGrace is how long a shutdown waits for running check-backs, and then again for their answers to be stored.
	stopGrace = 5 * time.Second
)

// Scheduler runs the jobs against rmq-service.
type Scheduler struct {
	service     service
	connections io.Closer
	checker     *checkback.Checker
	jobs        []periodic
	grace       time.Duration
}

type periodic struct {
	job   *job.Job
	every time.Duration
	pass  job.Pass
}

// New checks the settings. It makes no call, so the service may start later. The options go to Kitex.
func New(settings Settings, log *slog.Logger, registerer prometheus.Registerer, options ...client.Option) (*Scheduler, error) {
	settings.Tuning = settings.Tuning.withDefaults()
	if err := settings.validate(); err != nil {
		return nil, err
	}
	checks, err := settings.Checks.Config("check-")
	if err != nil {
		return nil, err
	}
	dialing, connections, err := settings.Service.Dial(callTimeout, log)
	if err != nil {
		return nil, err
	}
	stub, err := scheduleservice.NewClient(spec.ServiceName, append(dialing, options...)...)
	if err != nil {
		return nil, errors.Join(err, connections.Close())
	}

	tuning := settings.Tuning
	jobs := job.NewSet(cmp.Or(log, slog.Default()), registerer)
	s := &Scheduler{service: service{stub: stub, token: settings.token}, connections: connections, grace: stopGrace}
	s.checker = checkback.New(checkback.Config{
		Service: s.service, Jobs: jobs, Registerer: registerer, Outbound: checks,
		MaxChecks: tuning.MaxChecks, MaxPartitionChecks: tuning.MaxLaneChecks,
	})
	s.jobs = []periodic{
		{jobs.New("check"), tuning.Tick, s.checker.Claim},
		{jobs.New("resend"), tuning.Tick, s.service.sweep(stub.ResendUnanswered)},
		{jobs.New("dead"), tuning.Tick, s.service.sweep(stub.MarkDead)},
		{jobs.New("purge"), tuning.PurgeEvery, s.service.sweep(stub.Purge)},
	}
	return s, nil
}

// Ready returns nil if the latest pass of every job succeeded.
func (s *Scheduler) Ready(context.Context) error {
	for _, periodic := range s.jobs {
		if err := periodic.job.Err(); err != nil {
			return err
		}
	}
	return nil
}

// Run runs the jobs until ctx ends, whether or not the service can be reached. It then claims nothing
// more, lets the running check-backs finish, and reports their answers. Call it once.
func (s *Scheduler) Run(ctx context.Context) error {
	defer s.connections.Close()
	// Calls outlive ctx: a claim that is cut off would cost its messages a check each.
	calls, cancel := outlive(ctx, s.grace)
	defer cancel()
	reports, cancel := outlive(calls, s.grace)
	defer cancel()
	defer s.checker.Start(reports)()

	// The jobs end when calls does. gocron must not give up on them first.
	cron, err := gocron.NewScheduler(gocron.WithStopTimeout(time.Hour))
	if err != nil {
		return err
	}
	for _, periodic := range s.jobs {
		_, err := cron.NewJob(
			gocron.DurationJob(periodic.every),
			gocron.NewTask(func() { periodic.job.Drain(calls, ctx.Done(), periodic.pass) }),
			gocron.WithName(periodic.job.Name),
			gocron.WithSingletonMode(gocron.LimitModeReschedule),
			gocron.WithStartAt(gocron.WithStartImmediately()),
		)
		if err != nil {
			return errors.Join(fmt.Errorf("schedule the %s job: %w", periodic.job.Name, err), cron.Shutdown())
		}
	}
	cron.Start()
	<-ctx.Done()
	return cron.Shutdown()
}

// outlive returns a context that ends some time after parent does.
func outlive(parent context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	context.AfterFunc(parent, func() { time.AfterFunc(grace, cancel) })
	return ctx, cancel
}
