package amqpbroker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/reliable-message/rmq/rmq-api/shared/amqpdial"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

const (
	watchEvery = 250 * time.Millisecond
	probeEvery = 2 * time.Second
	// idleLimit ends a channel that has had no message.
	idleLimit = time.Minute
)

// destination is a queue or an exchange.
type destination struct{ queue, exchange string }

// session is the life of one publishing connection.
type session struct {
	conn   *amqpdial.Conn
	socket *socket
	queues *declarer
	// settledAt is when the cluster should be over the loss of the previous session's node. Until
	// then a nack is taken for part of that outage, and costs no attempt.
	settledAt time.Time

	// ctx ends with the session.
	ctx    context.Context
	cancel context.CancelFunc
	// progress is set by whatever shows that the broker reads our writes.
	progress atomic.Bool
	// tokens holds one for each AMQP channel that is open. When it is full, a channel asks through
	// evict for the token of an idle one, and waits for what it sent to be closed.
	tokens chan struct{}
	evict  chan chan struct{}

	workers     sync.WaitGroup
	outstanding sync.WaitGroup

	// mu also guards each channel's backlog. Done is never called under it.
	mu       sync.Mutex
	channels map[destination]*channel
	blocked  bool
	// ending is why no more messages are taken.
	ending error
}

func newSession(conn *amqpdial.Conn, queues *declarer) *session {
	ctx, cancel := context.WithCancel(context.Background())
	return &session{
		conn:     conn,
		socket:   conn.Socket.(*socket),
		queues:   queues,
		ctx:      ctx,
		cancel:   cancel,
		tokens:   make(chan struct{}, max(1, int(conn.Config.ChannelMax)-1)), // the probe has one too
		evict:    make(chan chan struct{}),
		channels: map[destination]*channel{},
	}
}

func (s *session) publish(message *Publishing) {
	if err := message.validate(s.conn.Config.FrameSize); err != nil {
		message.Done(target.Outcome{Kind: target.Refused, Reason: err.Error()})
		return
	}
	e := &entry{Publishing: *message, outstanding: &s.outstanding, accepted: time.Now()}
	if e.Queue != "" {
		e.RoutingKey = e.Queue
	}
	to := destination{e.Queue, e.Exchange}

	s.mu.Lock()
	if err := s.ending; err != nil {
		s.mu.Unlock()
		message.Done(unreachable(err))
		return
	}
	c := s.channels[to]
	if c == nil {
		c = newChannel(s, to)
		s.channels[to] = c
		s.workers.Go(c.run)
	}
	s.outstanding.Add(1)
	c.backlog.add(e)
	s.mu.Unlock()
	c.nudge()
}

// run reports each change of readiness, and returns why the session ended. By then every message
// has its outcome.
func (s *session) run(ctx context.Context, report func(notReady error)) error {
	s.workers.Go(s.probeLoop)
	err := s.watch(ctx, report)
	if ctx.Err() != nil {
		s.conn.HangUp(hangUpTimeout)
	} else {
		err = fmt.Errorf("lost the broker at %s: %s", s.conn.Address, amqpdial.Describe(err))
		report(err)
	}
	s.conn.Cut()
	s.cancel()

	s.mu.Lock()
	s.ending = err
	s.mu.Unlock()
	s.workers.Wait()
	for _, c := range s.channels {
		finishAll(c.backlog.waiting, unreachable(err))
		finishAll(c.backlog.flight, unreachable(err))
	}
	return err
}

// watch is the watchdog. A missing confirm alone never ends the connection: it may be one queue's
// fault. A broker that reads nothing does, unless it has said why.
func (s *session) watch(ctx context.Context, report func(notReady error)) error {
	closed := s.conn.NotifyClose(make(chan *amqp.Error, 1))
	blocks := s.conn.NotifyBlocked(make(chan amqp.Blocking, 16))
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	report(nil)

	blocked, lastProgress := false, time.Now()
	for {
		select {
		case <-ctx.Done():
			return errClosed
		case err := <-closed:
			if err == nil {
				return amqp.ErrClosed
			}
			return err
		case block, open := <-blocks:
			if !open {
				blocks = nil
				continue
			}
			blocked = block.Active
			s.setBlocked(blocked)
			if blocked {
				report(fmt.Errorf("the broker at %s blocks publishers: %s", s.conn.Address, block.Reason))
			} else {
				report(nil)
			}
		case <-ticker.C:
			now := time.Now()
			if s.progress.Swap(false) || blocked {
				lastProgress = now
			}
			if now.Sub(lastProgress) > readTimeout {
				return fmt.Errorf("no answer for %s", readTimeout)
			}
			s.sweep(now)
		}
	}
}

// probeLoop makes a call that involves no queue. Heartbeats prove less: they go on arriving from
// a broker that has stopped reading.
func (s *session) probeLoop() {
	probe, err := s.conn.Channel()
	for err == nil {
		s.progress.Store(true)
		select {
		case <-time.After(probeEvery):
			err = probe.Qos(0, 0, false)
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *session) isSettling(now time.Time) bool { return now.Before(s.settledAt) }

func (s *session) setBlocked(blocked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blocked = blocked
}

// sweep times messages out on behalf of their channels, which may be stuck in a write, and ends idle channels.
func (s *session) sweep(now time.Time) {
	var unwritten, unconfirmed []*entry
	s.mu.Lock()
	for to, c := range s.channels {
		switch {
		case !c.backlog.empty():
			unwritten = append(unwritten, c.backlog.expireWaiting(now)...)
			unconfirmed = append(unconfirmed, c.backlog.expireFlight(now)...)
			c.nudge()
		case now.Sub(c.backlog.lastAdded) > idleLimit:
			delete(s.channels, to)
			close(c.retired)
		}
	}
	s.mu.Unlock()
	finishAll(unwritten, unreachable(errNotWritten))
	finishAll(unconfirmed, unreachable(errNotConfirmed))
}

// drain takes no more messages and waits for the outcome of those it has.
func (s *session) drain(ctx context.Context) error {
	s.mu.Lock()
	s.ending = errClosed
	s.mu.Unlock()

	drained := make(chan struct{})
	go func() {
		s.outstanding.Wait()
		close(drained)
	}()
	select {
	case <-drained:
		return nil
	case <-ctx.Done():
		return errors.Join(errNotConfirmed, ctx.Err())
	}
}

// reserveToken waits until the connection has room for one more AMQP channel.
func (s *session) reserveToken() error {
	select {
	case s.tokens <- struct{}{}:
		return nil
	default:
	}
	vacated := make(chan struct{})
	select {
	case s.tokens <- struct{}{}:
	case s.evict <- vacated:
		<-vacated
	case <-s.ctx.Done():
		return amqp.ErrClosed
	}
	return nil
}

func (s *session) releaseToken() { <-s.tokens }
