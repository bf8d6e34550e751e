package delivery

import (
	"context"
	"strconv"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-service/internal/webhook"
)

// HTTPHeaders returns what a check-back or a webhook request says about a message, with its trace context.
func HTTPHeaders(m *dal.Message) map[string]string {
	headers := map[string]string{}
	for name, value := range m.HeaderMap() {
		if spec.IsTraceHeader(name) && spec.ValidateLine(name, value, spec.MaxReason) == nil {
			headers[name] = value
		}
	}
	describe(m.Key, m.Topic, m.RoutingKey, func(name, value string) { headers[name] = value })
	if m.Queue != "" {
		headers[spec.HeaderQueue] = m.Queue
	}
	if m.Producer != "" {
		headers[spec.HeaderProducer] = m.Producer
	}
	return headers
}

func (d *Deliverer) post(out *outgoing) {
	m, target := out.message, out.queue.Target
	headers := HTTPHeaders(m)
	headers[spec.HeaderAttempt], headers[spec.HeaderDelivery] = strconv.Itoa(int(m.Attempts)), strconv.FormatInt(m.Delivery, 10)

	span := traceCopy(m, headers)
	result := webhook.Post(context.Background(), d.http, webhook.Request{
		URL: target.URL, Secret: target.Secret, MessageID: m.ID, Timeout: webhookTimeout,
		ContentType: spec.ContentTypeOf(m.ContentType, m.Body), Headers: headers, ProducerHeaders: m.HeaderMap(), Body: m.Body,
	})
	span.End(result.Reason)
	if result.OK {
		d.conclude(out, dal.Op{Verb: dal.Ack})
	} else {
		d.conclude(out, dal.Op{Verb: dal.Refused, Reason: result.Reason, RetryAfter: result.RetryAfter})
	}
}
