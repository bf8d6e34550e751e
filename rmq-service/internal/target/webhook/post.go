package webhook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/signing"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/outbound"
	"github.com/reliable-message/rmq/rmq-service/internal/target"
)

// MaxRetryAfter caps the wait that a receiver can ask for.
const MaxRetryAfter = 24 * time.Hour

// Request is one attempt to deliver a message.
type Request struct {
	URL           string
	Secrets       []string
	SecretHeaders spec.SecretHeaders
	MessageID     string
	ContentType   string
	// Headers are sent as they are, so they must not be a producer's own.
	Headers map[string]string
	// ProducerHeaders never replace those or the secret ones, or change the meaning of the request.
	ProducerHeaders map[string]string
	Body            []byte
	Timeout         time.Duration
}

// Post makes the request. The reason of a failure holds its status or its cause, and nothing else that the receiver sent.
// The end of ctx is no fault of the receiver's, so it costs no attempt.
func Post(ctx context.Context, client *outbound.Client, request Request) target.Outcome {
	headers, err := signing.WebhookHeaders(request.Secrets, request.MessageID, time.Now(), request.Body)
	if err != nil {
		return target.Outcome{Kind: target.Refused, Reason: "webhook: cannot sign with target.secret"}
	}
	maps.Copy(headers, request.Headers)
	maps.Copy(headers, request.SecretHeaders)
	addProducerHeaders(headers, request.ProducerHeaders, request.SecretHeaders)
	if request.ContentType != "" {
		headers["Content-Type"] = request.ContentType
	}

	reply, err := client.Post(ctx, outbound.Request{URL: request.URL, Header: headers, Body: request.Body, Timeout: request.Timeout})
	switch {
	case err != nil && ctx.Err() != nil:
		return target.Outcome{Kind: target.Unreachable, Reason: "webhook: the service shut down before the reply"}
	case err != nil:
		return target.Outcome{Kind: target.Refused, Reason: "webhook: " + err.Error()}
	case reply.OK():
		return target.Outcome{Kind: target.Acknowledged}
	}
	return target.Outcome{
		Kind:       target.Refused,
		Reason:     strings.TrimSpace(fmt.Sprintf("webhook: HTTP %d %s", reply.Status, http.StatusText(reply.Status))),
		RetryAfter: retryAfter(reply.Header, time.Now()),
	}
}

// retryAfter reads seconds or a date. A date counts from the reply's own Date, so clocks need not agree.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, MaxRetryAfter)
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return min(max(at.Sub(now), 0), MaxRetryAfter)
}
