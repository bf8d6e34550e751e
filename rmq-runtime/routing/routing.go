// Package routing picks the queues for a topic's message, by the rules of RabbitMQ's exchanges.
package routing

import (
	"slices"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Match returns the distinct queues whose bindings match, in binding order.
func Match(topic *spec.Topic, routingKey string, headers map[string]string) []string {
	var queues []string
	for i := range topic.Bindings {
		binding := &topic.Bindings[i]
		if matches(topic.Type, binding, routingKey, headers) && !slices.Contains(queues, binding.Queue) {
			queues = append(queues, binding.Queue)
		}
	}
	return queues
}

func matches(topicType spec.TopicType, binding *spec.Binding, routingKey string, headers map[string]string) bool {
	switch topicType {
	case spec.TypeFanout:
		return true
	case spec.TypeDirect:
		return binding.Key == routingKey
	case spec.TypeTopic:
		return matchPattern(wordsOf(binding.Key), wordsOf(routingKey))
	case spec.TypeHeaders:
		return matchHeaders(binding, headers)
	}
	return false
}

// matchHeaders follows RabbitMQ on a binding with no headers: all matches every message, any none.
func matchHeaders(binding *spec.Binding, headers map[string]string) bool {
	found := 0
	for name, want := range binding.Headers {
		if got, ok := headers[name]; ok && got == want {
			found++
		}
	}
	if binding.Match == spec.MatchAny {
		return found > 0
	}
	return found == len(binding.Headers)
}

// matchPattern takes at most (words of pattern) × (words of key) steps. After a mismatch only the
// latest # takes one more word: whatever an earlier # could take, the latest can take as well.
func matchPattern(pattern, key words) bool {
	var afterHash, resume words
	sawHash := false
	for key.more {
		want, patternRest := pattern.next()
		got, keyRest := key.next()
		switch {
		case pattern.more && want == "#":
			pattern, afterHash, resume, sawHash = patternRest, patternRest, key, true
		case pattern.more && (want == "*" || want == got):
			pattern, key = patternRest, keyRest
		case sawHash:
			_, resume = resume.next()
			pattern, key = afterHash, resume
		default:
			return false
		}
	}
	for pattern.more {
		var want string
		if want, pattern = pattern.next(); want != "#" {
			return false
		}
	}
	return true
}

// words is a position in dot-separated text. The empty text has no word, while "." has two empty ones.
type words struct {
	text string
	more bool
}

func wordsOf(text string) words { return words{text, text != ""} }

func (w words) next() (string, words) {
	word, rest, more := strings.Cut(w.text, ".")
	return word, words{rest, more}
}
