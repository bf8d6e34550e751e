package spec

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
)

// Headers that RMQ adds to a copy, over AMQP and over HTTP. Callers may not use their prefix.
const (
	HeaderPrefix     = "x-rmq-"
	HeaderAttempt    = "x-rmq-attempt"
	HeaderDelivery   = "x-rmq-delivery"
	HeaderKey        = "x-rmq-key"
	HeaderQueue      = "x-rmq-queue"
	HeaderTopic      = "x-rmq-topic"
	HeaderRoutingKey = "x-rmq-routing-key"
	HeaderProducer   = "x-rmq-producer"
	// HeaderOriginID is the producer's id, on the copies of a message that came through a topic.
	HeaderOriginID = "x-rmq-origin-id"
	// HeaderRun counts the redeliveries that are to have the message's effect again. Copies before the first lack it.
	HeaderRun = "x-rmq-run"
	// HeaderDiscardCount lets a consumer tell, without asking about the message, that a copy has not been discarded.
	HeaderDiscardCount = "x-rmq-discard-count"
	// HeaderDirectID tells a direct message's redeliveries from other direct messages.
	HeaderDirectID = "x-rmq-direct-id"
	// HeaderSeal proves, when a consumer hands a copy over, that RMQ published it.
	HeaderSeal = "x-rmq-seal"
	// HeaderOthers holds, in the form of a URL's query, those of the producer's headers that a webhook cannot get as they are.
	HeaderOthers = "x-rmq-headers"
	// HeaderDoneOn is "broker" on a copy that RMQ will never resend. Other copies lack it.
	HeaderDoneOn = "x-rmq-done-on"
)

// Message is what a producer sends.
type Message struct {
	// ID is global and never reused. One is generated when it is empty.
	ID string
	// Queue or Topic is the destination. Set one of them.
	Queue string
	Topic string
	// RoutingKey is read by topics and by queues whose target is an exchange.
	RoutingKey string
	Body       []byte
	// ContentType defaults to application/json if the body is JSON.
	ContentType string
	// Key is a business key to search and order by.
	Key string
	// Producer names the declared producer that answers this pre-message's check-backs.
	Producer string
	Headers  map[string]string
	Properties
	// Delay holds the message back, counted from its confirm. DeliverAt is the absolute form.
	Delay     time.Duration
	DeliverAt time.Time
}

// NewID returns a UUIDv7 as 32 hex digits.
func NewID() string {
	id := uuid.Must(uuid.NewV7()) // crypto/rand does not fail
	return hex.EncodeToString(id[:])
}

// Validate checks m against the limits. An empty ID passes.
func (m *Message) Validate(now time.Time) error {
	return cmp.Or(
		m.validateDestination(),
		validateBody(m.Body),
		ValidateLine("id", m.ID, MaxID),
		ValidateLine("key", m.Key, MaxKey),
		ValidateLine("routing_key", m.RoutingKey, MaxShortText),
		ValidateLine("content_type", m.ContentType, MaxShortText),
		m.validateProducer(),
		validateHeaders("headers", m.Headers),
		m.validateProperties(),
		m.validateDelay(now),
	)
}

// ValidateCopy checks a message that a consumer has taken from RabbitMQ. It may name both its queue and its topic,
// and have twice the headers, since RMQ and RabbitMQ add to the producer's.
func (m *Message) ValidateCopy() error {
	if len(m.Headers) > 2*MaxHeaders || headerBytes(m.Headers) > 2*MaxHeaderBytes {
		return TooLarge.Fieldf("headers", "are more than %d, or more than %d bytes together", 2*MaxHeaders, 2*MaxHeaderBytes)
	}
	bare := *m
	bare.Topic, bare.Headers = "", nil
	return cmp.Or(ValidateID(m.ID), ValidateLine("topic", m.Topic, MaxName), bare.Validate(time.Now()), validateEachHeader("headers", m.Headers))
}

// Delayed reports whether m asks to be held back.
func (m *Message) Delayed() bool { return m.Delay > 0 || !m.DeliverAt.IsZero() }

// Size is what m counts against MaxRequestBytes: its body and all its text.
func (m *Message) Size() int {
	return len(m.ID) + len(m.Queue) + len(m.Topic) + len(m.RoutingKey) + len(m.Body) +
		len(m.ContentType) + len(m.Key) + len(m.Producer) + headerBytes(m.Headers) + m.TextSize()
}

// ContentTypeOf returns the content type with which a body goes out. That of an encoded body is not guessed.
func ContentTypeOf(declared string, p Properties, body []byte) string {
	switch {
	case declared != "":
		return declared
	case !p.IsEncoded() && json.Valid(body):
		return "application/json"
	}
	return "application/octet-stream"
}

// IsTraceHeader reports whether a header is W3C trace context, which may differ when a call is repeated.
func IsTraceHeader(name string) bool {
	return name == "traceparent" || name == "tracestate" || name == "baggage"
}

func (m *Message) validateDestination() error {
	switch {
	case m.Topic == "":
		return ValidateName("queue", m.Queue)
	case m.Queue != "":
		return Invalid.Fieldf("topic", "cannot be set together with queue")
	}
	return ValidateName("topic", m.Topic)
}

func (m *Message) validateProducer() error {
	if m.Producer == "" {
		return nil
	}
	return ValidateName("producer", m.Producer)
}

func (m *Message) validateDelay(now time.Time) error {
	switch {
	case m.DeliverAt.IsZero():
		return between("delay", m.Delay, 0, MaxDelay)
	case m.Delay != 0:
		return Invalid.Fieldf("deliver_at", "cannot be set together with delay")
	case m.DeliverAt.After(now.Add(MaxDelay)):
		return Invalid.Fieldf("deliver_at", "must be at most one year (%s) ahead", Duration(MaxDelay))
	}
	return nil
}

func validateBody(body []byte) error {
	switch {
	case len(body) == 0:
		return Invalid.Fieldf("body", "is empty; it must be 1 to %d bytes", MaxBody)
	case len(body) > MaxBody:
		return TooLarge.Fieldf("body", "is %d bytes; the limit is %d (4 MiB)", len(body), MaxBody)
	}
	return nil
}

func validateHeaders(field string, headers map[string]string) error {
	if len(headers) > MaxHeaders {
		return TooLarge.Fieldf(field, "has %d entries; the limit is %d", len(headers), MaxHeaders)
	}
	if size := headerBytes(headers); size > MaxHeaderBytes {
		return TooLarge.Fieldf(field, "are %d bytes together; the limit is %d (32 KiB)", size, MaxHeaderBytes)
	}
	return validateEachHeader(field, headers)
}

func validateEachHeader(field string, headers map[string]string) error {
	for name, value := range headers {
		switch {
		case name == "" || ValidateLine(field, name, MaxShortText) != nil:
			return Invalid.Fieldf(field, "need names of 1 to %d bytes of UTF-8, with no control characters", MaxShortText)
		case reservedHeader(name):
			return Invalid.Fieldf(field, "may not use the name %q, which RMQ or RabbitMQ reserves", name)
		case !utf8.ValidString(value):
			return Invalid.Fieldf(field, "need values in valid UTF-8; that of %q is not", name)
		}
	}
	return nil
}

// reservedHeader reports whether RMQ or the broker gives a header a meaning. CC and BCC would add routing keys.
func reservedHeader(name string) bool {
	switch name {
	case "CC", "BCC", "x-death", "x-delivery-count":
		return true
	}
	return strings.HasPrefix(strings.ToLower(name), HeaderPrefix)
}

func headerBytes(headers map[string]string) int {
	size := 0
	for name, value := range headers {
		size += len(name) + len(value)
	}
	return size
}
