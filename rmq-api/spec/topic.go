package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// TopicType says how a topic picks the queues for a message. The rules are RabbitMQ's.
type TopicType string

// The types of topic.
const (
	TypeDirect  TopicType = "direct"  // the binding's key equals the routing key
	TypeFanout  TopicType = "fanout"  // every binding
	TypeTopic   TopicType = "topic"   // the binding's key is a pattern: * is one word, # any number
	TypeHeaders TopicType = "headers" // the binding's headers are among the message's
)

// Match says how many of a binding's headers a message needs.
type Match string

// The values of Match.
const (
	MatchAll Match = "all"
	MatchAny Match = "any"
)

// Binding subscribes a queue to a topic.
type Binding struct {
	Queue   string            `json:"queue" yaml:"queue"`
	Key     string            `json:"key,omitempty" yaml:"key,omitempty"`
	Headers map[string]string `json:"headers,omitempty" yaml:"headers,omitempty"`
	Match   Match             `json:"match,omitempty" yaml:"match,omitempty"`
}

// Topic turns a message into one delivery per matching queue.
type Topic struct {
	Name     string    `json:"name,omitempty" yaml:"name"`
	Type     TopicType `json:"type" yaml:"type"`
	Bindings []Binding `json:"bindings,omitempty" yaml:"bindings,omitempty"`
	// Check serves pre-messages that name no producer.
	Check Check `json:"check,omitzero" yaml:"check,omitempty"`
}

// Resolve returns the settings to store: validated, with defaults, and with what carries over
// from the stored topic, which may be nil.
func (t Topic) Resolve(stored *Topic) (Topic, error) {
	t.Check = t.Check.resolve(cmp.Or(stored, &Topic{}).Check)
	if err := cmp.Or(ValidateName("name", t.Name), t.Check.validate()); err != nil {
		return t, err
	}
	if !slices.Contains([]TopicType{TypeDirect, TypeFanout, TypeTopic, TypeHeaders}, t.Type) {
		return t, Invalid.Fieldf("type", "must be direct, fanout, topic or headers")
	}
	if len(t.Bindings) > MaxBindings {
		return t, TooLarge.Fieldf("bindings", "has %d entries; the limit is %d", len(t.Bindings), MaxBindings)
	}
	t.Bindings = slices.Clone(t.Bindings)
	for i := range t.Bindings {
		b := &t.Bindings[i]
		if t.Type == TypeHeaders {
			b.Match = cmp.Or(b.Match, MatchAll)
		}
		if err := b.validate(fmt.Sprintf("bindings[%d].", i), t.Type); err != nil {
			return t, err
		}
	}
	return t, nil
}

// Redacted returns t without its secret.
func (t Topic) Redacted() Topic {
	t.Check.Secret = ""
	return t
}

func (b *Binding) validate(prefix string, topicType TopicType) error {
	switch {
	case topicType != TypeHeaders && len(b.Headers) > 0:
		return Invalid.Fieldf(prefix+"headers", "are read only by a topic of type headers")
	case topicType == TypeHeaders && b.Key != "":
		return Invalid.Fieldf(prefix+"key", "is not read by a topic of type headers; match on headers instead")
	case b.Match != "" && b.Match != MatchAll && b.Match != MatchAny:
		return Invalid.Fieldf(prefix+"match", "must be all or any")
	}
	for name := range b.Headers {
		if strings.HasPrefix(name, "x-") {
			return Invalid.Fieldf(prefix+"headers", `cannot match %.40q: RabbitMQ's rules skip names that start with "x-"`, name)
		}
	}
	return cmp.Or(
		ValidateName(prefix+"queue", b.Queue),
		ValidateLine(prefix+"key", b.Key, MaxShortText),
		validateHeaders(prefix+"headers", b.Headers),
	)
}
