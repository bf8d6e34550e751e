// Package checkback claims due check-backs, asks the producers, and reports their answers.
package checkback

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/trace"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
	"github.com/reliable-message/rmq/rmq-runtime/outbound"
	"github.com/reliable-message/rmq/rmq-runtime/tracing"
	"github.com/reliable-message/rmq/rmq-schedule/internal/job"
)

const (
	// fullPause is how long to wait for a slot before looking again, as another partition may have become due.
	fullPause = 200 * time.Millisecond
	// gatherPause lets quick checks end together, so that the next claim is not a transaction for just one.
	gatherPause = 5 * time.Millisecond
	// hangsAfter is how long a check must take, and then bring no answer, for its URL to count as hanging.
	hangsAfter = time.Second
)

// Service is rmq-service, as far as check-backs need it.
type Service interface {
	Claim(context.Context, *schedulepb.ClaimChecksRequest) (*schedulepb.ClaimChecksReply, error)
	Report(context.Context, []*schedulepb.CheckAnswer) error
}

// Config holds what a Checker works with.
type Config struct {
	Service    Service
	Jobs       *job.Set
	Registerer prometheus.Registerer
	Outbound   outbound.Config
	// MaxChecks bounds the checks that run at once, and MaxPartitionChecks those for one queue, topic or producer.
	// Each of these may have one check beyond MaxChecks.
	MaxChecks, MaxPartitionChecks int
}

// Checker makes check-backs.
type Checker struct {
	service  Service
	jobs     *job.Set
	http     *outbound.Client
	slots    *slots
	reporter *reporter
	checks   sync.WaitGroup
	seconds  *prometheus.HistogramVec
}

// New returns a Checker, which must be started.
func New(config Config) *Checker {
	c := &Checker{
		service: config.Service, jobs: config.Jobs, http: outbound.New(config.Outbound),
		slots: newSlots(config.MaxChecks, config.MaxPartitionChecks), reporter: newReporter(config),
	}
	factory := promauto.With(config.Registerer)
	c.seconds = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "rmq_schedule_check_seconds", Help: "How long check-backs took, by their answer.",
	}, []string{"answer"})
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "rmq_schedule_checks_running", Help: "Check-backs in progress.",
	}, func() float64 { return float64(c.slots.running()) })
	return c
}

// Start begins to report answers, and gives up on them once ctx ends. Call stop after the last
// Claim has returned: it waits for the running checks and for their answers to be reported.
func (c *Checker) Start(ctx context.Context) (stop func()) {
	var reporting sync.WaitGroup
	reporting.Go(func() { c.reporter.run(ctx) })
	return func() {
		c.checks.Wait()
		c.http.Close()
		close(c.reporter.answers)
		reporting.Wait()
	}
}

// Claim starts as many due checks as there is room for. They run until they end or ctx does.
// If due checks had to be left, it returns once there may be room for them.
func (c *Checker) Claim(ctx context.Context) (job.Progress, error) {
	progress := job.Progress{More: true}
	if request := c.slots.request(); request != nil {
		reply, err := c.service.Claim(ctx, request)
		if err != nil {
			return job.Progress{}, err
		}
		for _, call := range reply.Checks {
			free := c.slots.take(call)
			c.checks.Go(func() {
				began := time.Now()
				answer := c.ask(ctx, call)
				hung := answer.Answer == string(spec.Unknown) && time.Since(began) >= min(hangsAfter, spec.Millis(call.Timeout))
				c.reporter.answers <- answer
				free(hung) // only once the answer is queued, so that answers cannot pile up
			})
		}
		progress = job.Progress{Count: len(reply.Checks), More: reply.More}
	}
	if progress.More && progress.Count == 0 {
		c.slots.await(c.slots.running()-1, fullPause)
	}
	if progress.More {
		c.slots.await(0, gatherPause)
	}
	return progress, nil
}

func (c *Checker) ask(ctx context.Context, call *schedulepb.CheckCall) *schedulepb.CheckAnswer {
	began := time.Now()
	answer, detail := spec.Unknown, ""
	span := tracing.Start(call.Headers, tracing.Step{
		Operation: "check", Destination: call.Partition, Kind: trace.SpanKindClient, MessageID: call.MessageId, Attempt: call.Number,
	})
	err := c.jobs.Contain(func() error {
		reply, err := c.http.Post(ctx, outbound.Request{URL: call.Url, Header: call.Headers, Body: call.Body, Timeout: spec.Millis(call.Timeout)})
		if err == nil {
			answer, detail = readAnswer(reply)
		}
		return err
	})
	if err != nil {
		detail = spec.CleanReason(err.Error())
		if ctx.Err() != nil {
			detail = "the scheduler shut down before the reply"
		}
	}
	span.Event("check_" + string(answer))
	if answer == spec.Unknown {
		span.End(detail)
	} else {
		span.End("")
	}
	c.seconds.WithLabelValues(string(answer)).Observe(time.Since(began).Seconds())
	c.jobs.Log().DebugContext(ctx, "checked", "message_id", call.MessageId, "partition", call.Partition, "answer", answer, "detail", detail)
	return &schedulepb.CheckAnswer{MessageId: call.MessageId, Number: call.Number, Answer: string(answer), Detail: detail}
}
