package rmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/pause"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	// targetCheckEvery is how soon a consumer on RabbitMQ notices that its queue has another target.
	targetCheckEvery = 15 * time.Second
	// resizeGap is the least time between two changes of the prefetch.
	resizeGap = 20 * time.Millisecond
	// A copy that has come back this often is kept whatever its size, because RabbitMQ 4 may drop it at 20.
	maxReturns = 10
	// rejectPause spaces the attempts at a message that only RabbitMQ can retry.
	rejectPause = 5 * time.Second
)

// subscription is a consumer's stay on one connection to the broker.
type subscription struct {
	*consumer
	queue   string
	channel *amqp.Channel
	acks    *acker
	// copies counts those from this connection that are not settled.
	copies sync.WaitGroup
	// cancelled is signalled when the broker ends a window.
	cancelled chan struct{}

	// mu also keeps calls on the channel apart, because the library matches replies by type only.
	mu     sync.Mutex
	window *window
}

// subscribe consumes from RabbitMQ until the intake ends, the target changes or the connection breaks.
func (co *consumer) subscribe(target spec.Target) error {
	conn, err := co.client.dialBroker(co.intake)
	if err != nil {
		return err
	}
	defer conn.close()
	defer context.AfterFunc(co.calls, conn.Cut)()
	sub := &subscription{consumer: co, queue: cmp.Or(co.cfg.BrokerQueue, target.Queue, co.cfg.Queue), cancelled: make(chan struct{}, 1)}
	stayConnected := context.AfterFunc(co.intake, conn.Cut)
	channel, backlog, err := conn.open(sub.queue, target)
	stayConnected()
	if err != nil {
		return err
	}
	if !backlog {
		co.started()
	}
	sub.channel, sub.acks = channel, newAcker(channel, co.cfg.Concurrency)
	defer sub.acks.stop()

	open, end := context.WithCancel(co.intake)
	var background sync.WaitGroup
	background.Go(func() { co.pullHandedOver(open, sub.queue) })
	background.Go(func() {
		sub.awaitOtherTarget(open, target)
		end()
	})
	if err = sub.keepSupplied(open); err != nil {
		conn.close()
	}
	end()
	background.Wait()
	sub.finish(err == nil)
	return err
}

// awaitOtherTarget returns when ctx ends, or the queue's messages no longer go to target.
func (sub *subscription) awaitOtherTarget(ctx context.Context, target spec.Target) {
	for pause.For(ctx, targetCheckEvery) {
		latest, err := sub.target(ctx)
		if err == nil && (latest.Kind != target.Kind || latest.Exchange != target.Exchange || latest.Queue != target.Queue) {
			return
		}
	}
}

// keepSupplied fits the prefetch to what the buffer wants, until ctx ends or the broker is lost.
func (sub *subscription) keepSupplied(ctx context.Context) error {
	closed := sub.channel.NotifyClose(make(chan *amqp.Error, 1))
	for {
		if err := sub.resize(); err != nil {
			return fmt.Errorf("cannot consume RabbitMQ queue %q: %w", sub.queue, err)
		}
		resizedAt := time.Now()
		select {
		case <-ctx.Done():
			return nil
		case <-sub.buffer.changed:
			if wait := resizeGap - time.Since(resizedAt); wait > 0 && !pause.For(ctx, wait) {
				return nil
			}
		case reason := <-closed:
			return fmt.Errorf("lost the broker: %w", cmp.Or(reason, amqp.ErrClosed))
		case <-sub.cancelled:
			if sub.channel.IsClosed() {
				return fmt.Errorf("lost the broker: %w", cmp.Or(<-closed, amqp.ErrClosed))
			}
			return errors.New("the broker cancelled the subscription, as it does when the queue is deleted")
		}
	}
}

// resize opens a new window if the consumer could come to hold far more jobs than it should, or too few.
func (sub *subscription) resize() error {
	sub.mu.Lock()
	defer sub.mu.Unlock()
	if limit, held := sub.buffer.demand(); sub.window.suits(limit, held, sub.cfg.Concurrency) {
		return nil
	}
	sub.closeWindow()
	limit, held := sub.buffer.demand()
	if held >= limit {
		return nil
	}
	w := &window{tag: "rmq-" + NewID(), size: limit - held, drained: make(chan struct{})}
	if err := sub.channel.Qos(w.size, 0, false); err != nil {
		return err
	}
	copies, err := sub.channel.Consume(sub.queue, w.tag, false, false, false, false, nil)
	if err == nil {
		sub.window = w
		go sub.receive(w, copies)
	}
	return err
}

// closeWindow returns once no more copies come. The caller holds mu.
func (sub *subscription) closeWindow() {
	if w := sub.window; w != nil {
		w.closing.Store(true)
		if sub.channel.Cancel(w.tag, false) != nil {
			_ = sub.channel.Close() // which ends the window too
		}
		<-w.drained
		sub.window = nil
	}
}

// receive never blocks, because the library would pile copies up without a limit.
func (sub *subscription) receive(w *window, copies <-chan amqp.Delivery) {
	defer close(w.drained)
	for m := range copies {
		sub.acks.expect(m.DeliveryTag)
		sub.copies.Add(1)
		if w.count(time.Now()) {
			signal(sub.buffer.changed)
		}
		sub.accept(sub.newJob(w, &m))
		sub.started()
	}
	if !w.closing.Load() {
		signal(sub.cancelled)
	}
}

func (sub *subscription) newJob(w *window, m *amqp.Delivery) *job {
	d, tracked := brokerDelivery(sub.cfg.Queue, m)
	returns, _ := m.Headers["x-delivery-count"].(int64)
	j := &job{delivery: d, broker: &brokerCopy{subscription: sub, from: w, tag: m.DeliveryTag}, mayRefuse: returns < maxReturns}
	j.lease = jobLease{discardCount: unknownCount, announce: m.Redelivered || (tracked && d.Number > 1)}
	if count, ok := m.Headers[spec.HeaderDiscardCount].(int64); ok {
		j.lease.discardCount = count
	}
	if tracked {
		j.lease.id, j.lease.number = d.ID, d.Number
		return j
	}
	// Another publisher's ids need not be unique, so its copies get fresh ones.
	if j.broker.id, _ = m.Headers[spec.HeaderDirectID].(string); d.Number > 0 {
		j.broker.id = d.ID
	}
	j.broker.seal, _ = m.Headers[spec.HeaderSeal].(string)
	if m.Redelivered {
		j.rescued = beginRescue()
	}
	return j
}

// finish gives back the copies that have not started. On a healthy connection it then waits for the others.
func (sub *subscription) finish(healthy bool) {
	sub.mu.Lock()
	sub.closeWindow()
	sub.mu.Unlock()
	for _, j := range sub.buffer.take(func(j *job) bool { return j.broker != nil && j.broker.subscription == sub }) {
		go j.giveBack("the consumer left the RabbitMQ queue before it got to this message")
	}
	if healthy {
		sub.copies.Wait()
		sub.sync()
	}
}

// sync returns once the broker has the acknowledgement of every copy that is settled.
func (sub *subscription) sync() {
	sub.acks.flush()
	sub.mu.Lock()
	defer sub.mu.Unlock()
	// A channel's methods are handled in order, so the answer to this one proves it. It affects only the next window.
	_ = sub.channel.Qos(1, 0, false)
}

// brokerCopy is a job's copy in RabbitMQ. The first verdict on it counts. A nil one, which a pulled job has, does nothing.
type brokerCopy struct {
	*subscription
	// id is the same in each delivery of the copy. It is empty if RMQ did not publish it.
	id      string
	seal    string
	from    *window
	tag     uint64
	settled atomic.Bool
}

func (c *brokerCopy) ack() { c.settle(verdictAck) }

// letGo acknowledges or requeues a copy, without making room for another: the buffer does not want one yet.
func (c *brokerCopy) letGo(requeue bool) {
	if c == nil || c.settled.Load() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.from == c.window {
		c.closeWindow()
	}
	if requeue {
		c.settle(verdictRequeue)
	} else {
		c.settle(verdictAck)
	}
	signal(c.buffer.changed)
}

// reject leaves a failed message to RabbitMQ, which dead-letters a permanent failure as its queue says.
func (c *brokerCopy) reject(ctx context.Context, permanent bool) {
	if permanent {
		c.settle(verdictReject)
		return
	}
	pause.For(ctx, rejectPause)
	c.settle(verdictRequeue)
}

func (c *brokerCopy) settle(v verdict) {
	if c != nil && !c.settled.Swap(true) {
		c.from.unacked.Add(-1)
		c.acks.settle(c.tag, v)
		c.copies.Done()
	}
}
