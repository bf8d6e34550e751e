// Package webhook is the target that delivers a message as a signed HTTP POST.
package webhook

import (
	"cmp"
	"context"
	"net/url"
	"strconv"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-runtime/outbound"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// Target posts to each queue's target.url.
type Target struct {
	client *outbound.Client
	limits target.Limits
	// requests is the context of them all.
	requests  context.Context
	interrupt context.CancelFunc
}

var (
	_ target.Sender      = (*Target)(nil)
	_ target.Interrupter = (*Target)(nil)
)

// New returns a Target.
func New(config outbound.Config) *Target {
	requests, interrupt := context.WithCancel(context.Background())
	return &Target{client: outbound.New(config), requests: requests, interrupt: interrupt, limits: target.Limits{
		Total:    dal.Capacity{Count: 2048, Bytes: 64 << 20},
		PerQueue: dal.Capacity{Count: 32, Bytes: 8 << 20},
		Reserved: dal.Capacity{Count: 8, Bytes: 1 << 20},
		Strict:   true,
	}}
}

// Traits implements target.Target.
func (*Target) Traits(q *spec.Queue) target.Traits {
	return target.Traits{Target: dal.Target{Timeout: q.Target.Timeout.Std()}, Acknowledges: true}
}

// Status is always nil. A receiver that is down costs its own messages an attempt.
func (*Target) Status() error { return nil }

// Close implements target.Target.
func (t *Target) Close() { t.client.Close() }

// Interrupt implements target.Interrupter.
func (t *Target) Interrupt() { t.interrupt() }

// Limits implements target.Sender.
func (t *Target) Limits() *target.Limits { return &t.limits }

// Send implements target.Sender.
func (t *Target) Send(c *target.Copy) {
	go func() { c.Done(Post(t.requests, t.client, requestFor(c))) }()
}

func requestFor(c *target.Copy) Request {
	m, endpoint := &c.Message, c.Queue.Target.Endpoint
	headers := target.HTTPHeaders(m)
	headers[spec.HeaderAttempt], headers[spec.HeaderDelivery] = strconv.FormatInt(c.Attempt, 10), strconv.FormatInt(c.Delivery, 10)
	if c.OriginID != "" {
		headers[spec.HeaderOriginID] = url.PathEscape(c.OriginID)
	}
	if c.Run > 0 {
		headers[spec.HeaderRun] = strconv.FormatInt(c.Run, 10)
	}
	return Request{
		URL: endpoint.URL, Secrets: endpoint.SigningSecrets(), SecretHeaders: endpoint.SecretHeaders,
		MessageID: m.ID, Timeout: cmp.Or(c.Timeout, c.Queue.Target.Timeout.Std()),
		ContentType: spec.ContentTypeOf(m.ContentType, m.Properties, m.Body), Headers: headers, ProducerHeaders: m.Headers, Body: m.Body,
	}
}
