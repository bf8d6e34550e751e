package webhook

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// addProducerHeaders adds each header under its own name if it would arrive unchanged, mean nothing to HTTP,
// and not be taken for a secret header. The others share one header, so that none is lost.
func addProducerHeaders(to, headers map[string]string, secret spec.SecretHeaders) {
	spellings := make(map[string]int, len(headers))
	for name := range headers {
		spellings[spec.FoldHeader(name)]++
	}
	for name := range secret {
		spellings[spec.FoldHeader(name)]++
	}
	others := url.Values{}
	for name, value := range to {
		if strings.HasPrefix(name, spec.HeaderPrefix) && !survives(name, value) { // a key or a property with outer spaces
			others.Set(name, value)
		}
	}
	for name, value := range headers {
		switch _, set := to[name]; {
		case set && spec.IsTraceHeader(name): // it names this copy's span by now
		case spellings[spec.FoldHeader(name)] == 1 && !reserved(spec.FoldHeader(name)) && survives(name, value):
			to[name] = value
		default:
			others.Set(name, value)
		}
	}
	if len(others) > 0 {
		to[spec.HeaderOthers] = others.Encode()
	}
}

func survives(name, value string) bool {
	return httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) && strings.Trim(value, " \t") == value
}

// reserved reports whether a header speaks for the sender, or steers a server or a proxy.
func reserved(name string) bool {
	switch name {
	case "accept", "authorization", "cache-control", "connection", "cookie", "date", "expect", "forwarded", "host", "http2-settings",
		"keep-alive", "max-forwards", "origin", "proxy", "range", "referer", "te", "trailer", "transfer-encoding", "upgrade", "user-agent",
		"via", "x-method-override", "x-real-ip", "x-rewrite-url", "traceparent", "tracestate", "baggage":
		return true
	}
	return slices.ContainsFunc([]string{
		"accept-", "content-", "if-", "proxy-", "sec-", "webhook-", "x-forwarded-", "x-http-method", "x-original-", spec.HeaderPrefix,
	}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
