package rmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-api/wire"
)

// Defaults of [ConsumerConfig].
const (
	DefaultConcurrency  = 16
	DefaultDrainTimeout = 20 * time.Second
)

const (
	prefetchPerHandler = 16
	maxPrefetch        = 65535 // AMQP's limit
	maxReconnectWait   = 3 * time.Second
)

// ErrDrainTimeout means that a consumer stopped with work unfinished. Those messages are delivered again.
var ErrDrainTimeout = errors.New("rmq: the consumer did not finish its messages within the drain timeout")

// ConsumerConfig says what to consume. Only Queue is required.
type ConsumerConfig struct {
	Queue string
	// Concurrency is how many handlers run at once. The default is 16.
	Concurrency int
	// Prefetch is how many messages the consumer holds: waiting, running or being reported. The default
	// is 16 times Concurrency. Lower it for slow handlers, so that no message waits out its queue's ack_timeout.
	Prefetch int
	// DrainTimeout bounds the shutdown. The default is 20 seconds. Messages already received are still
	// started during its first half; at its end the handlers' context is cancelled.
	DrainTimeout time.Duration
	// BrokerQueue is the RabbitMQ queue to read when Queue's target is an exchange. You create and bind it.
	// The default is the target's Queue.
	BrokerQueue string
}

func (cfg ConsumerConfig) resolve() (ConsumerConfig, error) {
	cfg.Concurrency = cmp.Or(cfg.Concurrency, DefaultConcurrency)
	cfg.Prefetch = cmp.Or(cfg.Prefetch, min(cfg.Concurrency*prefetchPerHandler, maxPrefetch))
	cfg.DrainTimeout = cmp.Or(cfg.DrainTimeout, DefaultDrainTimeout)
	switch {
	case cfg.Concurrency < 1 || cfg.Concurrency > maxPrefetch:
		return cfg, spec.Invalid.Fieldf("concurrency", "must be between 1 and %d", maxPrefetch)
	case cfg.Prefetch < 1 || cfg.Prefetch > maxPrefetch:
		return cfg, spec.Invalid.Fieldf("prefetch", "must be between 1 and %d", maxPrefetch)
	case cfg.DrainTimeout < 0:
		return cfg, spec.Invalid.Fieldf("drain_timeout", "must not be negative")
	}
	return cfg, cmp.Or(spec.ValidateName("queue", cfg.Queue), spec.ValidateLine("broker_queue", cfg.BrokerQueue, spec.MaxShortText))
}

// Consume runs handler on the messages of a queue, from RabbitMQ or by pulling as the queue's target
// says, and reports each outcome to the service. It waits for a service, broker or queue that is not
// there yet, and reconnects for as long as it takes.
//
// When ctx ends it finishes the messages that it holds and returns nil. It returns an error only for
// what waiting cannot cure, such as a refused token, or [ErrDrainTimeout].
//
// A redelivered message runs with no other handler of this consumer beside it. So a message that
// crashes the process uses up its own attempts and ends dead, and its neighbours do not.
func (c *Client) Consume(ctx context.Context, cfg ConsumerConfig, handler Handler) error {
	cfg, err := cfg.resolve()
	if err != nil {
		return err
	}
	if handler == nil {
		return spec.Invalid.Fieldf("handler", "is required")
	}
	co := &consumer{
		client: c, cfg: cfg, log: c.log.With("queue", cfg.Queue),
		held: semaphore.NewWeighted(int64(cfg.Prefetch)), slots: semaphore.NewWeighted(int64(cfg.Concurrency)),
	}
	co.handler = c.traced(co.recovered(handler))
	work, abort := c.untilClosed(context.WithoutCancel(ctx))
	starting, stopStarting := context.WithCancel(work)
	intake, stopIntake := context.WithCancel(starting)
	co.work, co.starting, co.intake, co.abort = work, starting, intake, abort

	var shutdown sync.WaitGroup
	shutdown.Go(func() {
		select {
		case <-ctx.Done():
		case <-work.Done():
		}
		stopIntake()
		sleep(work, cfg.DrainTimeout/2)
		stopStarting()
		sleep(work, cfg.DrainTimeout/2)
		abort(ErrDrainTimeout)
	})
	co.run()
	co.jobs.Wait()
	err = context.Cause(work)
	abort(nil)
	shutdown.Wait()
	return err
}

// consumer is one call of Consume. One goroutine receives and dispatches; each message then has its own.
type consumer struct {
	client  *Client
	cfg     ConsumerConfig
	log     *slog.Logger
	handler Handler

	// These end in turn: asking for messages, starting those received, and running and reporting them.
	intake, starting, work context.Context
	abort                  context.CancelCauseFunc

	held  *semaphore.Weighted // a unit per message, from its dispatch until it is reported
	slots *semaphore.Weighted // a unit per running handler
	jobs  sync.WaitGroup
}

// run consumes from wherever the queue's messages go, and starts over after any trouble.
func (co *consumer) run() {
	waits := newBackOff(maxReconnectWait)
	var target spec.Target
	var lastTrouble string
	for co.intake.Err() == nil {
		began := time.Now()
		latest, err := co.target(co.intake)
		// The broker may hold messages for us while the service is away.
		if target = cmp.Or(latest, target); err == nil || target.Kind.UsesBroker() && errors.Is(err, ErrUnavailable) {
			err = co.session(target)
		}
		if time.Since(began) > maxReconnectWait {
			waits.Reset()
			lastTrouble = ""
		}
		switch {
		case co.intake.Err() != nil:
			return
		case errors.Is(err, ErrUnauthenticated), errors.Is(err, ErrForbidden), errors.Is(err, ErrClosed):
			co.abort(err)
		case err != nil && err.Error() != lastTrouble:
			lastTrouble = err.Error()
			co.log.Warn("rmq: the consumer is waiting, and will keep trying", "error", err)
		}
		sleep(co.intake, waits.NextBackOff())
	}
}

func (co *consumer) target(ctx context.Context) (spec.Target, error) {
	queue, err := co.client.getQueue(ctx, co.cfg.Queue)
	return wire.DecodeQueue(queue).Target, co.client.callError(ctx, err)
}

// session consumes until the intake ends or something breaks.
func (co *consumer) session(target spec.Target) error {
	var err error
	switch kind := target.Kind; {
	case kind == spec.Pull:
		return co.pull()
	case !kind.UsesBroker():
		err = spec.Invalid.Fieldf("queue", "%q has the target %s, which takes no consumer", co.cfg.Queue, kind)
	case len(co.client.cfg.AMQP) == 0:
		err = spec.Invalid.Fieldf("amqp", "is required in Config: queue %q delivers through RabbitMQ", co.cfg.Queue)
	case kind != spec.Exchange && co.cfg.BrokerQueue != "":
		err = spec.Invalid.Fieldf("broker_queue", "can be set only when the queue's target is an exchange")
	case kind == spec.Exchange && co.cfg.BrokerQueue == "" && target.Queue == "":
		err = spec.Invalid.Fieldf("broker_queue", "is required: queue %q has an exchange as its target, and no target.queue", co.cfg.Queue)
	default:
		return co.subscribe(target)
	}
	co.abort(err)
	return err
}

// admit waits until a message may start, and returns what it then holds of co.held and co.slots.
// A message that must run alone takes all of both, so earlier ones have been handled and reported.
func (co *consumer) admit(alone bool) (share, bool) {
	s := share{co: co, held: 1, slots: 1}
	if alone {
		s.held, s.slots = int64(co.cfg.Prefetch), int64(co.cfg.Concurrency)
	}
	if co.held.Acquire(co.starting, s.held) != nil {
		return s, false
	}
	if co.slots.Acquire(co.starting, s.slots) != nil {
		s.release()
		return s, false
	}
	return s, true
}

// share is one message's part of the consumer's capacity.
type share struct {
	co          *consumer
	held, slots int64
}

func (s share) release()  { s.co.held.Release(s.held) }
func (s share) freeSlot() { s.co.slots.Release(s.slots) }

// handle runs the handler, and then frees its slot for the next message.
func (s share) handle(d *Delivery) error {
	defer s.freeSlot()
	return s.co.handler(s.co.work, d)
}

// recovered turns a handler's panic into its error.
func (co *consumer) recovered(handler Handler) Handler {
	return func(ctx context.Context, d *Delivery) (err error) {
		id, attempt := d.ID, d.Attempt
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
				co.log.Error("rmq: the handler panicked", "id", id, "attempt", attempt, "error", err, "stack", string(debug.Stack()))
			}
		}()
		if err = handler(ctx, d); err != nil {
			co.log.Warn("rmq: the handler failed", "id", id, "attempt", attempt, "error", err.Error())
		}
		return err
	}
}

// process handles a message that RMQ tracks, and reports the outcome. It returns false if the service has not heard.
func (co *consumer) process(s share, d *Delivery) bool {
	answered := Delivery{ID: d.ID, Number: d.Number} // the handler may change d
	if err := s.handle(d); err != nil {
		return co.report(FailOp(&answered, err))
	}
	return co.report(AckOp(answered.ID))
}

// report keeps trying through an outage. The message stays held meanwhile, which in time stops the intake.
func (co *consumer) report(op Op) bool {
	for {
		_, err := co.client.do(co.work, op)
		switch {
		case err == nil, errors.Is(err, ErrNotFound), errors.Is(err, ErrConflict): // a stale copy needs no answer
			return true
		case errors.Is(err, ErrUnauthenticated), errors.Is(err, ErrClosed):
			co.abort(err)
			return false
		case co.work.Err() != nil:
			return false
		case !errors.Is(err, ErrUnavailable):
			co.log.Error("rmq: the service refused a report, and will resend the message", "id", op.ID(), "error", err)
			return true
		}
		sleep(co.work, time.Second)
	}
}
