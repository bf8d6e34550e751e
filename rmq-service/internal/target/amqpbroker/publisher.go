// Package amqpbroker is what the targets on RabbitMQ share. It publishes, and tells for each message
// whether the broker took it, refused it or could not be reached.
//
// A Publisher keeps one session: a connection with a watchdog. In it, each queue or exchange has a
// channel of its own, so that an error or a stall stays where it began. Queues are declared
// and inspected over a second connection, which an alarm does not block.
package amqpbroker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/reliable-message/rmq/rmq-api/shared/amqpdial"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

const (
	firstRedial = 50 * time.Millisecond
	maxRedial   = time.Second
	// settleTime is how long a cluster gets to replace a lost node's queue leaders.
	settleTime = 30 * time.Second
)

var (
	errConnecting = errors.New("still connecting to the broker")
	errClosed     = errors.New("the publisher is closed")
)

// Config sets up a Publisher.
type Config struct {
	// URLs name nodes of one cluster. They are tried in turn.
	URLs []string
	// TLS replaces the default settings, and demands that every URL is amqps.
	TLS    *tls.Config
	Logger *slog.Logger
	// OnReady is called whenever the publisher becomes able to publish, possibly before New
	// returns. It must not block.
	OnReady func()
}

// Publisher is safe for concurrent use.
type Publisher struct {
	logger  *slog.Logger
	onReady func()
	dialer  *amqpdial.Dialer
	queues  *declarer

	state   atomic.Pointer[state]
	closed  atomic.Bool
	stop    context.CancelFunc
	stopped chan struct{}
	// lostAt is when the last session ended. It belongs to connectLoop.
	lostAt time.Time
}

// state is the session, if there is one, and the reason why nothing can be published, if there is one.
type state struct {
	session *session
	err     error
}

// New validates the URLs and connects in the background, for as long as it takes.
func New(config Config) (*Publisher, error) {
	dialer, err := newDialer(config.URLs, config.TLS)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &Publisher{
		logger:  cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		onReady: config.OnReady,
		dialer:  dialer,
		queues:  newDeclarer(ctx, dialer),
		stop:    stop,
		stopped: make(chan struct{}),
	}
	p.state.Store(&state{err: errConnecting})
	go p.connectLoop(ctx)
	return p, nil
}

// Publish hands over a message and never blocks. The caller bounds how many are outstanding.
// Messages for one destination are written in the order of the calls.
func (p *Publisher) Publish(message *Publishing) {
	now := p.state.Load()
	if now.err != nil {
		message.Done(unreachable(now.err))
		return
	}
	now.session.publish(message)
}

// Ready reports whether the publisher is connected and not blocked.
func (p *Publisher) Ready() bool { return p.Status() == nil }

// Status returns nil, or why the publisher is not ready. The text holds no password.
func (p *Publisher) Status() error {
	if p.closed.Load() {
		return errClosed
	}
	return p.state.Load().err
}

// Version returns that of the node to which it publishes, or "" if there is none.
func (p *Publisher) Version() (version string) {
	if session := p.state.Load().session; session != nil {
		version, _ = session.conn.Properties["version"].(string)
	}
	return version
}

// Ensure creates a missing queue: as the settings say, if there are any. An existing one is left as it is.
func (p *Publisher) Ensure(ctx context.Context, queue string, settings *spec.Target) error {
	return p.queues.ensure(ctx, queue, settings)
}

// Compare says how an existing queue differs from the settings, as far as the broker tells.
func (p *Publisher) Compare(ctx context.Context, queue string, settings *spec.Target) (string, error) {
	return p.queues.compare(ctx, queue, settings)
}

// Inspect asks the broker about a queue.
func (p *Publisher) Inspect(ctx context.Context, queue string) (Depth, error) {
	return p.queues.inspect(ctx, queue)
}

// Close waits for outstanding messages until ctx ends, and returns its error if that cut them off.
// Every Done has been called when it returns.
func (p *Publisher) Close(ctx context.Context) error {
	p.closed.Store(true)
	var err error
	if session := p.state.Load().session; session != nil {
		err = session.drain(ctx)
	}
	p.stop()
	<-p.stopped
	p.queues.close()
	return err
}

func (p *Publisher) connectLoop(ctx context.Context) {
	defer close(p.stopped)
	defer p.state.Store(&state{err: errClosed})
	redial := backoff.NewExponentialBackOff()
	redial.InitialInterval, redial.MaxInterval = firstRedial, maxRedial
	for {
		began := time.Now()
		err := p.connectOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		p.setState(nil, err)
		if time.Since(began) > maxRedial {
			redial.Reset()
		}
		select {
		case <-time.After(redial.NextBackOff()):
		case <-ctx.Done():
			return
		}
	}
}

// connectOnce runs one session, and returns why it could not start or why it ended.
func (p *Publisher) connectOnce(ctx context.Context) error {
	conn, err := p.dialer.Dial(ctx, "rmq publisher")
	if err != nil {
		return err
	}
	session := newSession(conn, p.queues)
	session.settledAt = p.lostAt.Add(settleTime)
	err = session.run(ctx, func(err error) { p.setState(session, err) })
	p.lostAt = time.Now()
	p.dialer.Avoid(conn)
	return err
}

// setState logs changes only, so that a long outage is one line.
func (p *Publisher) setState(session *session, err error) {
	before := p.state.Swap(&state{session, err})
	switch {
	case err == nil:
		p.logger.Info("broker is ready", "broker", session.conn.Address)
		if p.onReady != nil {
			p.onReady()
		}
	case fmt.Sprint(before.err) != err.Error():
		p.logger.Warn("broker is not ready", "error", err)
	}
}
