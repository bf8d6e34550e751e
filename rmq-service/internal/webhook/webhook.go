// Package webhook delivers a message as a signed HTTP POST.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/reliable-message/rmq/rmq-api/signing"
	"github.com/reliable-message/rmq/rmq-runtime/outbound"
)

const (
	// DefaultTimeout ends a request before its message's lease does.
	DefaultTimeout = 8 * time.Second
	// MaxRetryAfter caps the wait that a receiver can ask for.
	MaxRetryAfter = 24 * time.Hour
)

// Request is one attempt to deliver a message.
type Request struct {
	URL         string
	Secret      string
	MessageID   string
	ContentType string
	// Headers are sent as they are, except those that HTTP cannot carry or would act on.
	Headers map[string]string
	Body    []byte
	Timeout time.Duration
}

// Result is the receiver's answer.
type Result struct {
	// OK means a 2xx.
	OK bool
	// Reason holds the status or the cause of a failure, and nothing else that the receiver sent.
	Reason string
	// RetryAfter is the wait that a failure asked for, or 0.
	RetryAfter time.Duration
}

// Post makes the request.
func Post(ctx context.Context, client *outbound.Client, request Request) Result {
	headers, err := signing.Headers(request.Secret, request.MessageID, time.Now(), request.Body)
	if err != nil {
		return Result{Reason: "webhook: cannot sign with target.secret"}
	}
	passed := maps.Clone(request.Headers)
	maps.DeleteFunc(passed, withheld)
	maps.Copy(headers, passed)
	if request.ContentType != "" {
		headers["Content-Type"] = request.ContentType
	}

	reply, err := client.Post(ctx, outbound.Request{
		URL:     request.URL,
		Header:  headers,
		Body:    request.Body,
		Timeout: cmp.Or(request.Timeout, DefaultTimeout),
	})
	switch {
	case err != nil:
		return Result{Reason: "webhook: " + err.Error()}
	case reply.OK():
		return Result{OK: true}
	}
	return Result{
		Reason:     strings.TrimSpace(fmt.Sprintf("webhook: HTTP %d %s", reply.Status, http.StatusText(reply.Status))),
		RetryAfter: retryAfter(reply.Header, time.Now()),
	}
}

// withheld reports whether a message's header must stay out of the request. A producer may not
// spoil the request, steer a proxy, forge a signature or replace the credentials in the queue's URL.
func withheld(name, value string) bool {
	if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return true
	}
	name = strings.ToLower(name)
	switch name {
	case "host", "connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect",
		"content-length", "content-type", "authorization", "cookie", "forwarded", "x-real-ip", "x-http-method-override":
		return true
	}
	return strings.HasPrefix(name, "webhook-") || strings.HasPrefix(name, "proxy-") || strings.HasPrefix(name, "x-forwarded-")
}

// retryAfter reads seconds or a date. A date counts from the reply's own Date, so clocks need not agree.
func retryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, MaxRetryAfter) //nolint:gosec // 32 bits of seconds fit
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
