package spec

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
)

// The headers that stand for a message's properties where those have no place of their own: in an outbox's row,
// in the store and at a webhook. Over AMQP they are real properties.
const (
	HeaderPriority        = "x-rmq-priority"
	HeaderCorrelationID   = "x-rmq-correlation-id"
	HeaderReplyTo         = "x-rmq-reply-to"
	HeaderType            = "x-rmq-type"
	HeaderContentEncoding = "x-rmq-content-encoding"
)

// MaxPriority is AMQP's highest priority.
const MaxPriority = 255

// directReplyTo stands for the publisher's own channel. RabbitMQ closes a channel that names it and does not consume from it.
const directReplyTo = "amq.rabbitmq.reply-to"

// Properties are the AMQP properties that a producer may set. Each text has up to 255 bytes.
type Properties struct {
	// Priority is 1 to 255, or 0 for none. It orders messages only inside a RabbitMQ queue that has priorities.
	Priority      int    `json:"priority,omitempty" minimum:"0" maximum:"255" doc:"Orders messages inside a RabbitMQ queue that has priorities."`
	CorrelationID string `json:"correlation_id,omitempty"`
	ReplyTo       string `json:"reply_to,omitempty" doc:"Where the consumer should send its reply."`
	Type          string `json:"type,omitempty" doc:"What kind of message it is, such as order.paid."`
	// ContentEncoding says how the producer has encoded the body, such as gzip. RMQ delivers the body as it is.
	ContentEncoding string `json:"content_encoding,omitempty" doc:"How the producer has encoded the body, such as gzip. It is delivered as it is."`
}

// textProperty is one of the properties that AMQP carries as a short string.
type textProperty struct {
	field, header string
	value         *string
}

func (p *Properties) texts() [4]textProperty {
	return [...]textProperty{
		{"correlation_id", HeaderCorrelationID, &p.CorrelationID},
		{"reply_to", HeaderReplyTo, &p.ReplyTo},
		{"type", HeaderType, &p.Type},
		{"content_encoding", HeaderContentEncoding, &p.ContentEncoding},
	}
}

// PropertyHeaders lists the headers that stand for properties.
func PropertyHeaders() []string {
	names := []string{HeaderPriority}
	for _, text := range new(Properties).texts() {
		names = append(names, text.header)
	}
	return names
}

// JoinProperties returns headers together with those that stand for p. It does not change headers.
func JoinProperties(headers map[string]string, p Properties) map[string]string {
	if p == (Properties{}) {
		return headers
	}
	joined := make(map[string]string, len(headers)+1)
	maps.Copy(joined, headers)
	if p.Priority != 0 {
		joined[HeaderPriority] = strconv.Itoa(p.Priority)
	}
	for _, text := range p.texts() {
		if *text.value != "" {
			joined[text.header] = *text.value
		}
	}
	return joined
}

// CutProperties is the inverse of JoinProperties. It takes the properties out of joined, and returns what is left of that.
func CutProperties(joined map[string]string) (headers map[string]string, p Properties, err error) {
	if len(joined) == 0 {
		return nil, p, nil
	}
	if priority := joined[HeaderPriority]; priority != "" {
		if p.Priority, err = strconv.Atoi(priority); err != nil {
			err = errPriority()
		}
	}
	delete(joined, HeaderPriority)
	for _, text := range p.texts() {
		*text.value = joined[text.header]
		delete(joined, text.header)
	}
	if len(joined) == 0 {
		return nil, p, err
	}
	return joined, p, err
}

// Compression returns the content encoding in lower case if it is one of HTTP's compressions, and else "".
// Many AMQP clients use the property for something else, such as a character set.
func (p Properties) Compression() string {
	switch coding := strings.ToLower(p.ContentEncoding); coding {
	case "gzip", "deflate", "br", "zstd":
		return coding
	}
	return ""
}

// IsEncoded reports whether the body has to be decoded before it can be read as UTF-8.
func (p Properties) IsEncoded() bool {
	switch strings.ToLower(p.ContentEncoding) {
	case "", "identity", "utf-8", "utf8", "ascii", "us-ascii":
		return false
	}
	return true
}

// TextSize is the length of the properties that are text.
func (p Properties) TextSize() int {
	return len(p.CorrelationID) + len(p.ReplyTo) + len(p.Type) + len(p.ContentEncoding)
}

// Storable returns p without the texts that RMQ refuses. AMQP lets another publisher put any bytes there.
func (p Properties) Storable() Properties {
	for _, text := range p.texts() {
		if ValidateLine(text.field, *text.value, MaxShortText) != nil {
			*text.value = ""
		}
	}
	return p
}

func (p Properties) validateProperties() (err error) {
	switch {
	case p == Properties{}:
		return nil
	case p.Priority < 0 || p.Priority > MaxPriority:
		return errPriority()
	case p.ReplyTo == directReplyTo:
		return Invalid.Fieldf("reply_to", "cannot be %s, which works only on the channel that waits for the reply; name a queue", directReplyTo)
	}
	for _, text := range p.texts() {
		err = cmp.Or(err, ValidateLine(text.field, *text.value, MaxShortText))
	}
	return err
}

func errPriority() error {
	return Invalid.Fieldf("priority", "must be a whole number from 0 to %d", MaxPriority)
}
