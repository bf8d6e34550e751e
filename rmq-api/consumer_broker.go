package rmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	consumerTag = "rmq"
	// targetCheckEvery is how soon a consumer on RabbitMQ notices that its queue has another target.
	targetCheckEvery = 15 * time.Second
	maxLocalRetry    = 30 * time.Second
)

// subscription is a consumer's stay on one connection to the broker.
type subscription struct {
	*consumer
	acks *acker
	// open ends when no more copies come from this connection.
	open context.Context
}

// subscribe consumes from RabbitMQ until the intake ends, the target changes or the connection breaks.
func (co *consumer) subscribe(target spec.Target) error {
	conn, err := dialBroker(co.intake, co.client.cfg.AMQP, co.client.cfg.AMQPTLS)
	if err != nil {
		return err
	}
	defer conn.close()
	defer context.AfterFunc(co.work, conn.cut)()

	stayConnected := context.AfterFunc(co.intake, conn.cut)
	channel, copies, err := conn.consume(cmp.Or(co.cfg.BrokerQueue, target.Queue, co.cfg.Queue), target.Kind == spec.RabbitMQ, co.cfg.Prefetch)
	stayConnected()
	if err != nil {
		return err
	}
	closed := channel.NotifyClose(make(chan *amqp.Error, 1))

	open, end := context.WithCancel(co.intake)
	defer end()
	sub := &subscription{consumer: co, acks: newAcker(channel), open: open}
	var watcher sync.WaitGroup
	watcher.Go(func() {
		sub.awaitOtherTarget(target)
		end()
		sub.acks.call(func() error { return channel.Cancel(consumerTag, false) })
	})
	defer watcher.Wait()
	defer sub.acks.stop()

	// After a cancel the copies already received still come, and they are handled: the broker would
	// mark them as redelivered, and the next consumer would have to run them one by one.
	for m := range copies {
		if !sub.dispatch(&m) {
			break
		}
	}
	if open.Err() != nil {
		if co.held.Acquire(co.work, int64(co.cfg.Prefetch)) == nil {
			co.held.Release(int64(co.cfg.Prefetch))
		}
		sub.sync()
		return nil
	}
	err = errors.New("the broker cancelled the subscription, as it does when the queue is deleted")
	select {
	case reason := <-closed:
		err = fmt.Errorf("lost the broker: %w", cmp.Or(reason, amqp.ErrClosed))
	default:
	}
	conn.close()
	end()
	return err
}

// awaitOtherTarget returns when the subscription ends, or the queue's messages no longer go to target.
func (sub *subscription) awaitOtherTarget(target spec.Target) {
	for sleep(sub.open, targetCheckEvery) {
		if latest, err := sub.target(sub.open); err == nil && latest != target {
			return
		}
	}
}

// sync reports whether the broker has received the ack of every copy that is settled.
func (sub *subscription) sync() bool {
	sub.acks.flush()
	// A channel's methods are handled in order, so the answer to this harmless one proves it.
	return sub.acks.call(func() error { return sub.acks.channel.Qos(sub.cfg.Prefetch, 0, false) })
}

// dispatch starts one copy. It reports false if the consumer starts no more.
func (sub *subscription) dispatch(m *amqp.Delivery) bool {
	d, tracked := brokerDelivery(sub.cfg.Queue, m)
	tag, alone := m.DeliveryTag, m.Redelivered
	sub.acks.expect(tag)
	s, ok := sub.admit(alone)
	if !ok {
		return false
	}
	// If this copy crashes the process, the broker must not bring it back for ever. RMQ's resend
	// brings it back instead, and counts the attempts.
	if alone && tracked {
		sub.acks.settle(tag)
	}
	if alone && !sub.sync() {
		s.freeSlot()
		s.release()
		return true
	}
	sub.jobs.Go(func() {
		if !tracked {
			sub.processUntracked(s, d, tag)
			return
		}
		defer s.release()
		if sub.process(s, d) && !alone {
			sub.acks.settle(tag)
		}
	})
	return true
}

// processUntracked handles a copy that RMQ will never resend, so it stays unacknowledged until it
// succeeds. It is retried here, because a quorum queue drops a message that is requeued too often.
func (sub *subscription) processUntracked(s share, d *Delivery, tag uint64) {
	attempt := func(s share) error {
		defer s.release()
		fresh := *d
		err := s.handle(&fresh)
		if err == nil {
			sub.acks.settle(tag)
		}
		return err
	}
	waits := newBackOff(maxLocalRetry)
	for err := attempt(s); err != nil; err = attempt(s) {
		ok := sleep(sub.open, cmp.Or(wishOf(err).retryAfter, waits.NextBackOff()))
		if ok {
			s, ok = sub.admit(false)
		}
		if !ok {
			return
		}
		d.Attempt++
	}
}
