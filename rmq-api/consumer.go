package rmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Defaults of [ConsumerConfig].
const (
	DefaultConcurrency    = 16
	DefaultHandlerTimeout = 10 * time.Minute
	DefaultDrainTimeout   = 20 * time.Second
	// DefaultBatchConcurrency and DefaultBatchSize are those of [Client.ConsumeBatches].
	DefaultBatchConcurrency = 4
	DefaultBatchSize        = 64
)

const (
	prefetchPerHandler = 128
	batchesPerHandler  = 8
	maxPrefetch        = 65535 // AMQP's limit
	maxConsumerName    = 200
	maxReconnectWait   = 3 * time.Second
	// returnGrace is how long a handler has to return once its context has ended.
	returnGrace = time.Second
	// lastReports is how long a consumer that has cancelled its handlers still tries to tell the service.
	lastReports = returnGrace + time.Second
)

var (
	// ErrDrainTimeout means that a consumer stopped with work unfinished. Those messages are delivered again.
	ErrDrainTimeout = errors.New("rmq: the consumer did not finish its messages within the drain timeout")
	// ErrHandlerTimeout is the cause with which a handler's context ends at [ConsumerConfig.HandlerTimeout].
	ErrHandlerTimeout = errors.New("rmq: the handler timed out")
)

// ConsumerConfig says what to consume. Only Queue is required.
type ConsumerConfig struct {
	Queue string
	// Concurrency is how many handlers run at once. The default is 16, and 4 for [Client.ConsumeBatches].
	Concurrency int
	// BatchSize is the most messages that [Client.ConsumeBatches] gives a handler at once. The default is 64.
	BatchSize int
	// HandlerTimeout ends a handler's context, and fails the attempt. A handler that still does not return is left
	// behind, and its place goes to the next message. The default is 10 minutes; a negative value means no limit.
	HandlerTimeout time.Duration
	// Prefetch is the most messages that the consumer holds: waiting, running or being reported. The default is 128 times
	// Concurrency, or 8 batches for each handler if that is more. It holds fewer when that is more than its handlers can start
	// in a second, or when the bodies are large.
	Prefetch int
	// DrainTimeout is how long running handlers have at shutdown, before their context ends. The default is 20 seconds.
	DrainTimeout time.Duration
	// BrokerQueue is the RabbitMQ queue to read when Queue's target is an exchange. You create and bind it.
	// The default is the target's Queue.
	BrokerQueue string
	// Name tells operators where a message is running. The default is the host's name and the process id.
	Name string
}

func (cfg ConsumerConfig) resolve() (ConsumerConfig, error) {
	cfg.Concurrency = cmp.Or(cfg.Concurrency, DefaultConcurrency)
	cfg.BatchSize = cmp.Or(cfg.BatchSize, 1)
	cfg.HandlerTimeout = cmp.Or(cfg.HandlerTimeout, DefaultHandlerTimeout)
	cfg.Prefetch = cmp.Or(cfg.Prefetch, min(cfg.Concurrency*max(prefetchPerHandler, batchesPerHandler*cfg.BatchSize), maxPrefetch))
	cfg.DrainTimeout = cmp.Or(cfg.DrainTimeout, DefaultDrainTimeout)
	cfg.Name = cmp.Or(cfg.Name, processName())
	switch {
	case cfg.Concurrency < 1 || cfg.Concurrency > maxPrefetch:
		return cfg, spec.Invalid.Fieldf("concurrency", "must be between 1 and %d", maxPrefetch)
	case cfg.BatchSize < 1 || cfg.BatchSize > spec.MaxItems:
		return cfg, spec.Invalid.Fieldf("batch_size", "must be between 1 and %d", spec.MaxItems)
	case cfg.Prefetch < 1 || cfg.Prefetch > maxPrefetch:
		return cfg, spec.Invalid.Fieldf("prefetch", "must be between 1 and %d", maxPrefetch)
	case cfg.DrainTimeout < 0:
		return cfg, spec.Invalid.Fieldf("drain_timeout", "must not be negative")
	}
	return cfg, cmp.Or(spec.ValidateName("queue", cfg.Queue), spec.ValidateLine("broker_queue", cfg.BrokerQueue, spec.MaxShortText),
		spec.ValidateLine("name", cfg.Name, maxConsumerName))
}

// processName tells operators where something runs.
func processName() string {
	host, _ := os.Hostname() // the process id alone will do
	return fmt.Sprintf("%.64s:%d", host, os.Getpid())
}

// Consume runs handler on the messages of a queue, from RabbitMQ or by pulling as the queue's target
// says, and reports each outcome to the service. It waits for a service, broker or queue that is not
// there yet, and reconnects for as long as it takes.
//
// When ctx ends it hands back the messages that have not started, finishes the others and returns nil. It
// returns an error only for what waiting cannot cure, such as a refused token, or [ErrDrainTimeout].
//
// A message that the consumer holds is not resent, however long it takes. One that has been running in three
// crashes runs alone in its process. So a message that causes them ends dead, and no other spends an attempt.
func (c *Client) Consume(ctx context.Context, cfg ConsumerConfig, handler Handler) error {
	switch {
	case handler == nil:
		return spec.Invalid.Fieldf("handler", "is required")
	case cfg.BatchSize > 1:
		return spec.Invalid.Fieldf("batch_size", "needs ConsumeBatches: Consume gives its handler one message at a time")
	}
	return c.consume(ctx, cfg, func(ctx context.Context, batch []*Delivery) []error {
		if err := handler(ctx, batch[0]); err != nil {
			return []error{err}
		}
		return nil
	})
}

// ConsumeBatches is [Client.Consume] for a handler that takes several messages at once, such as that of [Inbox.BatchHandler].
//
// A batch is whatever waits when a handler becomes free, so no message waits for company. A message that has been out
// before runs alone. If a batch panics or times out, its messages therefore come again at no cost of an attempt.
func (c *Client) ConsumeBatches(ctx context.Context, cfg ConsumerConfig, handler BatchHandler) error {
	if handler == nil {
		return spec.Invalid.Fieldf("handler", "is required")
	}
	cfg.Concurrency, cfg.BatchSize = cmp.Or(cfg.Concurrency, DefaultBatchConcurrency), cmp.Or(cfg.BatchSize, DefaultBatchSize)
	return c.consume(ctx, cfg, handler)
}

func (c *Client) consume(ctx context.Context, cfg ConsumerConfig, handler BatchHandler) error {
	cfg, err := cfg.resolve()
	if err != nil {
		return err
	}
	co := &consumer{client: c, cfg: cfg, log: c.log.With("queue", cfg.Queue), buffer: newBuffer(cfg), started: beginRescue()}
	co.handler = c.traced(co.guarded(handler))
	calls, endCalls := c.untilClosed(context.WithoutCancel(ctx))
	work, abort := context.WithCancelCause(calls)
	intake, stopIntake := context.WithCancel(work)
	co.intake, co.work, co.calls, co.abort = intake, work, calls, abort

	var background sync.WaitGroup
	background.Go(co.shedLoop)
	background.Go(func() {
		select {
		case <-ctx.Done():
		case <-work.Done():
		}
		stopIntake()
		pause.For(work, cfg.DrainTimeout)
		abort(ErrDrainTimeout)
		pause.For(calls, lastReports)
		endCalls(nil)
	})
	co.run()
	co.jobs.Wait()
	err = context.Cause(work)
	endCalls(nil)
	background.Wait()
	return err
}

// consumer is one call of Consume. A source, which is RabbitMQ or a pull, puts each copy into the buffer
// as a job. The buffer starts jobs as handlers become free, and tells the source how many more to fetch.
type consumer struct {
	client  *Client
	cfg     ConsumerConfig
	log     *slog.Logger
	handler BatchHandler

	// These end in turn: fetching and starting messages, running handlers, and talking to the service.
	intake, work, calls context.Context
	abort               context.CancelCauseFunc

	buffer *buffer
	jobs   sync.WaitGroup
	// started ends the rescue with which a consumer begins. It is called once that has seen what waits for it.
	started func()
	// ackTimeout and ordered are the queue's, as last read.
	ackTimeout atomic.Int64
	ordered    atomic.Bool
	// awaitingShard counts the jobs whose report waits for a shard of the database.
	awaitingShard atomic.Int32
}

// run consumes from wherever the queue's messages go, and starts over after any error.
func (co *consumer) run() {
	waits := newBackOff(maxReconnectWait)
	var target spec.Target
	var lastError string
	for co.intake.Err() == nil {
		began := time.Now()
		latest, err := co.target(co.intake)
		if latest.Kind != "" {
			target = latest
		}
		// The broker may hold messages for us while the service is away.
		if err == nil || target.Kind.UsesBroker() && errors.Is(err, ErrUnavailable) {
			err = co.session(target)
		}
		co.started()
		if time.Since(began) > maxReconnectWait {
			waits.Reset()
			lastError = ""
		}
		switch {
		case co.intake.Err() != nil:
			return
		case errors.Is(err, ErrUnauthenticated), errors.Is(err, ErrForbidden), errors.Is(err, ErrClosed):
			co.abort(err)
		case err != nil && err.Error() != lastError:
			lastError = err.Error()
			co.log.Warn("rmq: the consumer is waiting, and will keep trying", "error", err)
		}
		pause.For(co.intake, waits.NextBackOff())
	}
}

func (co *consumer) target(ctx context.Context) (spec.Target, error) {
	reply, err := co.client.getQueue(ctx, co.cfg.Queue)
	queue := wire.DecodeQueue(reply)
	if err == nil {
		co.ackTimeout.Store(int64(queue.AckTimeout))
		co.ordered.Store(queue.Ordered)
	}
	return queue.Target, co.client.callError(ctx, err)
}

// session consumes until the intake ends or something breaks.
func (co *consumer) session(target spec.Target) error {
	var err error
	switch kind := target.Kind; {
	case kind.Pulled():
		co.started()
		return co.pull()
	case !kind.UsesBroker():
		err = spec.Invalid.Fieldf("queue", "%q has the target %s, which takes no consumer", co.cfg.Queue, kind)
	case len(co.client.brokerNodes) == 0:
		err = spec.Invalid.Fieldf("amqp", "is required in Config: queue %q delivers through RabbitMQ", co.cfg.Queue)
	case kind.OwnsQueue() && co.cfg.BrokerQueue != "":
		err = spec.Invalid.Fieldf("broker_queue", "can be set only when the queue's target is an exchange")
	case !kind.OwnsQueue() && co.cfg.BrokerQueue == "" && target.Queue == "":
		err = spec.Invalid.Fieldf("broker_queue", "is required: queue %q has an exchange as its target, and no target.queue", co.cfg.Queue)
	default:
		return co.subscribe(target)
	}
	co.abort(err)
	return err
}

// shedLoop hands back the jobs that no handler will be free for soon, and at shutdown all that have not started.
func (co *consumer) shedLoop() {
	for co.buffer.awaitBusy(co.intake) && pause.For(co.intake, shedEvery) {
		for _, j := range co.buffer.shed() {
			go j.giveBack("the consumer's handlers were all busy")
		}
	}
	for _, j := range co.buffer.close() {
		go j.giveBack(reasonShutdown)
	}
}

// attempt makes one call, together with whatever else the client is sending.
func (co *consumer) attempt(it item) outcome {
	out := co.client.stored.do(co.calls, it)
	if errors.Is(out.err, ErrUnauthenticated) {
		co.abort(out.err)
	}
	return out
}

// insist repeats step while the service is unavailable, until ctx ends. The pauses stay short, because
// after an outage the service waits only a few seconds for word from a consumer.
func insist(ctx context.Context, step func() error) error {
	for {
		if err := step(); !errors.Is(err, ErrUnavailable) || !pause.For(ctx, callRetry) {
			return err
		}
	}
}
