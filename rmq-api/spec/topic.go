package spec

import (
	"cmp"
	"fmt"
	"slices"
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

// Topic turns a message into one delivery per matching queue.
type Topic struct {
	Name     string    `json:"name,omitempty" yaml:"name"`
	Type     TopicType `json:"type" yaml:"type"`
	Bindings []Binding `json:"bindings,omitempty" yaml:"bindings,omitempty"`
	// HiddenBindings counts those of queues that the caller may not see. They are not in Bindings, and no declaration removes them.
	HiddenBindings int `json:"hidden_bindings,omitempty" yaml:"-" readOnly:"true"`
	// Check serves pre-messages that name no producer.
	Check Check `json:"check,omitzero" yaml:"check,omitempty"`
	// Version changes with the settings and secrets. A declaration that gives it replaces the settings whole.
	Version string `json:"version,omitempty" yaml:"-"`
}

// Resolve returns the settings to store: validated, with defaults, and with what carries over
// from the stored topic, which may be nil.
func (t Topic) Resolve(stored *Topic) (Topic, error) {
	if err := cmp.Or(ValidateName("name", t.Name), t.Check.resolve(cmp.Or(stored, &Topic{}).Check)); err != nil {
		return t, err
	}
	if !slices.Contains([]TopicType{TypeDirect, TypeFanout, TypeTopic, TypeHeaders}, t.Type) {
		return t, Invalid.Fieldf("type", "must be direct, fanout, topic or headers")
	}
	err := t.resolveBindings()
	return t, err
}

func (t *Topic) resolveBindings() error {
	if len(t.Bindings) > MaxBindings {
		return TooLarge.Fieldf("bindings", "has %d entries; the limit is %d", len(t.Bindings), MaxBindings)
	}
	t.Bindings = slices.Clone(t.Bindings)
	for i := range t.Bindings {
		b := &t.Bindings[i]
		if t.Type == TypeHeaders {
			b.Match = cmp.Or(b.Match, MatchAll)
		}
		if err := b.validate(fmt.Sprintf("bindings[%d].", i), t.Type); err != nil {
			return err
		}
	}
	return nil
}

// CheckRetype refuses another type while t has hidden bindings, since that would change what they match.
func (t Topic) CheckRetype(to TopicType) error {
	if t.HiddenBindings > 0 && to != "" && to != t.Type {
		return Conflict.Fieldf("type", "cannot change while the topic feeds queues that you may not see")
	}
	return nil
}

// Redacted returns t without its secrets.
func (t Topic) Redacted() Topic {
	t.Check.Endpoint = t.Check.redacted()
	return t
}
