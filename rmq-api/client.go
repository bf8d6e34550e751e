package rmq

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/cloudwego/kitex/client"
	"github.com/cloudwego/kitex/pkg/discovery"
	"go.opentelemetry.io/otel/trace"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb/rmqservice"
	"github.com/reliable-message/rmq/rmq-api/shared/amqpdial"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Defaults of [Config].
const (
	DefaultAddr     = "127.0.0.1:20881"
	DefaultRetryFor = 30 * time.Second
)

// Config says how to reach the service. Only Token is required.
type Config struct {
	// Addrs lists the service's replicas as host:port. The client stays on one while it works.
	// A DNS name stands for all of its addresses. The default is DefaultAddr.
	Addrs []string
	Token string
	// TLS encrypts the calls to the service.
	TLS *tls.Config
	// Timeout bounds one attempt at a call. The default is 10 seconds.
	Timeout time.Duration
	// RetryFor is how long a call is tried again while the service is unavailable, unless its context
	// ends first. The default is 30 seconds; a negative value allows one attempt.
	RetryFor time.Duration

	// AMQP lists the amqp:// or amqps:// URLs of the broker's nodes. Only consumers of RabbitMQ queues need it.
	AMQP []string
	// AMQPTLS configures amqps:// connections. The default trusts the system's roots.
	AMQPTLS *tls.Config

	// Logger hears of errors that no call returns, such as a lost broker. The default is slog.Default().
	Logger *slog.Logger
	// TracerProvider makes the consumer's spans. The default is OpenTelemetry's global one.
	TracerProvider trace.TracerProvider
	// Resolver finds the replicas in a registry, in place of Addrs.
	Resolver discovery.Resolver
	// KitexOptions are applied after the SDK's own. Message calls reach a middleware as "batch", and a relay's as
	// "forwardMessages", without their callers' contexts.
	KitexOptions []client.Option
}

// Client talks to the service. It is safe for concurrent use.
type Client struct {
	cfg   Config
	log   *slog.Logger
	stub  rmqservice.Client
	conns io.Closer
	// brokerNodes are those of Config.AMQP.
	brokerNodes []amqpdial.Node
	// Direct sends wait for the broker, so they do not share a request with calls that wait for the database.
	stored, direct *merger
	pulls          *pullMerger
	discards       discardWatch

	life  context.Context
	stop  context.CancelFunc
	mu    sync.Mutex // orders the start of a task with Close
	tasks sync.WaitGroup
}

// New checks cfg and returns a client. It does not connect, so the service need not be up yet.
func New(cfg Config) (*Client, error) {
	if cfg.Token == "" {
		return nil, spec.Invalid.Fieldf("token", "is required")
	}
	brokerNodes := make([]amqpdial.Node, len(cfg.AMQP))
	for i, url := range cfg.AMQP {
		var err error
		if brokerNodes[i], err = amqpdial.ParseNode(url); err != nil {
			return nil, spec.Invalid.Fieldf("amqp", "must list amqp:// or amqps:// URLs, with reserved characters percent-encoded; entry %d is not one", i+1)
		}
	}
	if len(cfg.Addrs) == 0 && cfg.Resolver == nil {
		cfg.Addrs = []string{DefaultAddr}
	}
	cfg.Timeout = cmp.Or(cfg.Timeout, dial.DefaultTimeout)
	cfg.RetryFor = cmp.Or(cfg.RetryFor, DefaultRetryFor)
	opts, conns, err := dial.Options(dial.Config{Addrs: cfg.Addrs, Resolver: cfg.Resolver, TLS: cfg.TLS, Timeout: cfg.Timeout})
	if err != nil {
		return nil, err
	}
	stub, err := rmqservice.NewClient("rmq", append(opts, cfg.KitexOptions...)...)
	if err != nil {
		return nil, err
	}
	c := &Client{cfg: cfg, log: cmp.Or(cfg.Logger, slog.Default()), stub: stub, conns: conns, brokerNodes: brokerNodes}
	c.life, c.stop = context.WithCancel(context.Background())
	c.stored, c.direct, c.pulls = &merger{client: c}, &merger{client: c}, &pullMerger{client: c, timeout: pullLinger}
	return c, nil
}

// Close ends the calls in flight and the helpers' purging, and closes the connections. It also stops
// consumers and relays, at once: to drain them, end their contexts and let them return first.
func (c *Client) Close() error {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	err := c.conns.Close()
	c.tasks.Wait()
	return err
}

// start runs task in a goroutine that Close waits for. It reports false if the client is closed.
func (c *Client) start(task func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return false
	}
	c.tasks.Go(task)
	return true
}

// spawn runs task in the background. On a closed client every request fails at once, so it runs here.
func (c *Client) spawn(task func()) {
	if !c.start(task) {
		task()
	}
}

// untilClosed returns a context that also ends, with the cause ErrClosed, when the client is closed.
func (c *Client) untilClosed(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	forget := context.AfterFunc(c.life, func() { cancel(ErrClosed) })
	return ctx, func(cause error) {
		forget()
		cancel(cause)
	}
}
