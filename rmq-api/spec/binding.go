package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Match says how many of a binding's headers a message needs.
type Match string

// The values of Match.
const (
	MatchAll Match = "all"
	MatchAny Match = "any"
)

// Binding subscribes a queue to a topic. Its queue, key and headers tell it from the topic's other bindings.
type Binding struct {
	Queue   string            `json:"queue" yaml:"queue"`
	Key     string            `json:"key,omitempty" yaml:"key,omitempty"`
	Headers map[string]string `json:"headers,omitempty" yaml:"headers,omitempty"`
	Match   Match             `json:"match,omitempty" yaml:"match,omitempty"`
}

// TopicBinding is a binding outside its topic's settings.
type TopicBinding struct {
	Topic   string `json:"topic" yaml:"topic"`
	Binding `yaml:",inline"`
}

// BindingFilter selects a queue's bindings. A nil field selects any.
type BindingFilter struct {
	Queue   string            `json:"queue"`
	Key     *string           `json:"key,omitempty"`
	Headers map[string]string `json:"headers,omitzero"`
}

// Selects reports whether b is one of the bindings that f stands for.
func (f BindingFilter) Selects(b Binding) bool {
	return b.Queue == f.Queue && b.Key == or(f.Key, b.Key) && (f.Headers == nil || maps.Equal(b.Headers, f.Headers))
}

// Filter selects b alone.
func (b Binding) Filter() BindingFilter {
	if b.Headers == nil {
		b.Headers = map[string]string{}
	}
	return BindingFilter{Queue: b.Queue, Key: &b.Key, Headers: b.Headers}
}

// In reports whether adding b to these bindings would change nothing.
func (b Binding) In(bindings []Binding) bool {
	same := b.Filter()
	return slices.ContainsFunc(bindings, func(other Binding) bool {
		return same.Selects(other) && (b.Match == "" || b.Match == other.Match)
	})
}

// Validate checks b for a topic of the given type.
func (b Binding) Validate(topicType TopicType) error { return b.validate("", topicType) }

// Without returns t without the bindings that f selects.
func (t Topic) Without(f BindingFilter) Topic {
	kept := slices.DeleteFunc(slices.Clone(t.Bindings), f.Selects)
	t.Bindings, t.Version = kept, nextVersion(t.Version, len(kept) != len(t.Bindings))
	return t
}

// bind adds valid bindings to those that t has, which may be from a time when it had another type.
func (t *Topic) bind(bindings []Binding) error {
	stored := len(t.Bindings)
	for _, b := range t.Bindings {
		if b.Validate(t.Type) != nil {
			return Conflict.Fieldf("type", "cannot be %s while queue %q has a binding that does not fit it; unbind that first", t.Type, b.Queue)
		}
	}
	for _, b := range bindings {
		switch i := slices.IndexFunc(t.Bindings[:stored], b.Filter().Selects); {
		case b.In(t.Bindings):
		case i >= 0:
			t.Bindings[i].Match = b.Match
		default:
			t.Bindings = append(t.Bindings, b)
		}
	}
	return t.resolveBindings()
}

func (b Binding) validate(prefix string, topicType TopicType) error {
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
