package amqpbroker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/singleflight"

	"github.com/reliable-message/rmq/rmq-api/shared/amqpdial"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	// askLimit is the longest that a caller waits. The call itself goes on, for the next caller's sake.
	askLimit = 5 * time.Second
	// callLimit ends the connection under a call that hangs.
	callLimit = 30 * time.Second
	// Creating a queue is slow, so it has its own bound and never keeps a look-up waiting.
	maxLookups   = 16
	maxCreations = 8
	// statLimit is a little less than the 250 ms for which the broker waits for a quorum queue's counts.
	statLimit = 200 * time.Millisecond
)

// Depth is what the broker says about a queue. A quorum queue that is slow to answer reports zeros.
type Depth struct {
	// Ready counts messages that no consumer holds.
	Ready     int
	Consumers int
	Missing   bool
	// Doubtful marks zeros that took so long that the broker may have given up on the queue.
	Doubtful bool
}

// declarer looks up and creates queues. It connects on demand, and never publishes.
type declarer struct {
	ctx    context.Context
	dialer *amqpdial.Dialer

	// Callers share calls, so a queue that hangs takes one slot however often it is asked about.
	dials, lookups, creations, comparisons singleflight.Group
	lookupSlots, creationSlots             chan struct{}

	mu   sync.Mutex
	conn *amqpdial.Conn
}

func newDeclarer(ctx context.Context, dialer *amqpdial.Dialer) *declarer {
	return &declarer{
		ctx:           ctx,
		dialer:        dialer,
		lookupSlots:   make(chan struct{}, maxLookups),
		creationSlots: make(chan struct{}, maxCreations),
	}
}

func (d *declarer) inspect(ctx context.Context, queue string) (Depth, error) {
	if queue == "" || len(queue) > spec.MaxShortText {
		return Depth{}, fmt.Errorf("a queue's name must be 1 to %d bytes", spec.MaxShortText)
	}
	depth, err := share(ctx, &d.lookups, queue, func() (Depth, error) {
		return d.call(d.lookupSlots, func(channel *amqp.Channel) (Depth, error) { return readDepth(channel, queue) })
	})
	if failure := failureWith(err, amqp.NotFound); failure != nil {
		if strings.Contains(failure.Reason, "no queue '") {
			return Depth{Missing: true}, nil
		}
		// The code is the same for a queue whose node is down, and that is no refusal.
		return Depth{}, errors.New(failure.Reason)
	}
	return depth, err
}

func readDepth(channel *amqp.Channel, queue string) (Depth, error) {
	began := time.Now()
	found, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	depth, took := Depth{Ready: found.Messages, Consumers: found.Consumers}, time.Since(began)
	if err == nil && depth == (Depth{}) && took > statLimit {
		// A call that involves no queue tells how much of that time was the network's.
		began = time.Now()
		err = channel.Qos(0, 0, false)
		depth.Doubtful = took-time.Since(began) > statLimit
	}
	return depth, err
}

func (d *declarer) ensure(ctx context.Context, queue string, settings *spec.Target) error {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	if depth, err := d.inspect(ctx, queue); err != nil || !depth.Missing {
		return err
	}
	_, err := share(ctx, &d.creations, queue, func() (Depth, error) {
		return Depth{}, d.declare(queue, cmp.Or(settings, &spec.Target{}).QueueArguments())
	})
	if failure := failureWith(err, amqp.NotFound); failure != nil {
		return errors.New(failure.Reason)
	}
	if failureWith(err, amqp.PreconditionFailed) != nil {
		// Somebody may just have created it with other arguments.
		if depth, lookupErr := d.inspect(ctx, queue); lookupErr != nil || !depth.Missing {
			return lookupErr
		}
	}
	return err
}

// declare creates a queue, or fails unless it exists with these arguments.
func (d *declarer) declare(queue string, arguments amqp.Table) error {
	_, err := d.call(d.creationSlots, func(channel *amqp.Channel) (Depth, error) {
		_, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
		return Depth{}, err
	})
	return err
}

// call runs one method on a channel of its own, because a refusal closes the channel.
func (d *declarer) call(slots chan struct{}, method func(*amqp.Channel) (Depth, error)) (Depth, error) {
	slots <- struct{}{}
	defer func() { <-slots }()
	conn, err := d.connect()
	if err != nil {
		return Depth{}, err
	}
	watchdog := time.AfterFunc(callLimit, conn.Cut)
	defer watchdog.Stop()
	channel, err := conn.Channel()
	if err != nil {
		return Depth{}, fmt.Errorf("cannot open a channel: %s", amqpdial.Describe(err))
	}
	defer func() { _ = channel.Close() }()
	return method(channel)
}

func (d *declarer) connect() (*amqpdial.Conn, error) {
	return share(context.Background(), &d.dials, "", func() (*amqpdial.Conn, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.ctx.Err() != nil {
			return nil, errClosed
		}
		if d.conn != nil && !d.conn.IsClosed() {
			return d.conn, nil
		}
		var err error
		d.conn, err = d.dialer.Dial(d.ctx, "rmq queues")
		return d.conn, err
	})
}

// close follows the end of the declarer's context, and fails the calls that are under way.
func (d *declarer) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.conn != nil {
		d.conn.HangUp(hangUpTimeout)
		d.conn = nil
	}
}

// share runs call once for all who ask with the same key, and stops waiting after askLimit.
func share[T any](ctx context.Context, group *singleflight.Group, key string, call func() (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	var value T
	select {
	case result := <-group.DoChan(key, func() (any, error) { return call() }):
		value, _ = result.Val.(T)
		return value, result.Err
	case <-ctx.Done():
		return value, fmt.Errorf("the broker did not answer: %w", ctx.Err())
	}
}

func failureWith(err error, code int) *amqp.Error {
	if failure, ok := errors.AsType[*amqp.Error](err); ok && failure.Code == code {
		return failure
	}
	return nil
}
