package routing_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/routing"
)

func patternMatches(pattern, key string) bool {
	topic := &spec.Topic{Type: spec.TypeTopic, Bindings: []spec.Binding{{Queue: "q", Key: pattern}}}
	return len(routing.Match(topic, key, nil)) == 1
}

func TestQueuesComeOnceEachInBindingOrder(t *testing.T) {
	topic := &spec.Topic{Type: spec.TypeTopic, Bindings: []spec.Binding{
		{Queue: "audit", Key: "refund.#"},
		{Queue: "mail", Key: "order.*"},
		{Queue: "audit", Key: "#"},
		{Queue: "mail", Key: "*.paid"},
	}}
	assert.Equal(t, []string{"mail", "audit"}, routing.Match(topic, "order.paid", nil))
}

// A matcher that tries every split would need more than 10^30 steps here, and never return.
func TestManyHashesStayCheap(t *testing.T) {
	pattern := strings.Repeat("#.a.", 60) + "b"
	key := strings.Repeat("a.", 127)
	assert.False(t, patternMatches(pattern, key+"c"))
	assert.True(t, patternMatches(pattern, key+"b"))
}

func TestNoMatchAllocatesNothing(t *testing.T) {
	topic := &spec.Topic{Type: spec.TypeTopic, Bindings: []spec.Binding{{Queue: "q", Key: "#.b.*"}}}
	assert.Zero(t, testing.AllocsPerRun(100, func() { routing.Match(topic, "a.b.c.d", nil) }))
}

func TestEveryTypeAgreesWithRabbitMQ(t *testing.T) {
	url := os.Getenv("RMQ_TEST_AMQP")
	require.NotEmpty(t, url, "RMQ_TEST_AMQP is not set; run make test")
	rounds := map[spec.TopicType]uint64{spec.TypeTopic: 5, spec.TypeHeaders: 2, spec.TypeDirect: 1, spec.TypeFanout: 1}
	for topicType, seeds := range rounds {
		for seed := range seeds {
			t.Run(fmt.Sprintf("%s/seed%d", topicType, seed), func(t *testing.T) {
				t.Parallel()
				compareWithBroker(t, url, topicType, rand.New(rand.NewPCG(seed, 1)))
			})
		}
	}
}

func compareWithBroker(t *testing.T, url string, topicType spec.TopicType, random *rand.Rand) {
	t.Helper()
	conn, err := amqp.Dial(url)
	require.NoError(t, err)
	defer conn.Close()
	channel, err := conn.Channel()
	require.NoError(t, err)
	require.NoError(t, channel.Confirm(false))
	topic := &spec.Topic{Name: "routing-" + spec.NewID(), Type: topicType}
	require.NoError(t, channel.ExchangeDeclare(topic.Name, string(topicType), false, true, false, false, nil))

	for range 30 {
		queue, err := channel.QueueDeclare("", false, false, true, false, nil)
		require.NoError(t, err)
		binding := spec.Binding{Queue: queue.Name, Key: randomKey(random, "a", "b", "", "*", "*", "#", "#", "a#")}
		arguments := amqp.Table{}
		if topicType == spec.TypeHeaders {
			binding.Headers, arguments = randomHeaders(random)
			binding.Match = []spec.Match{spec.MatchAll, spec.MatchAny}[random.IntN(2)]
			arguments["x-match"] = string(binding.Match)
		}
		require.NoError(t, channel.QueueBind(queue.Name, binding.Key, topic.Name, false, arguments))
		topic.Bindings = append(topic.Bindings, binding)
	}

	want := map[string][]string{}
	var confirms []*amqp.DeferredConfirmation
	for i := range 100 {
		key := randomKey(random, "a", "a", "b", "b", "", "", "A", "*", "#", "a#")
		headers, table := randomHeaders(random)
		label := strconv.Itoa(i) + " " + strconv.Quote(key) + " " + fmt.Sprint(headers)
		confirm, err := channel.PublishWithDeferredConfirm(topic.Name, key, false, false, amqp.Publishing{Headers: table, Body: []byte(label)})
		require.NoError(t, err)
		confirms = append(confirms, confirm)
		for _, queue := range routing.Match(topic, key, headers) {
			want[queue] = append(want[queue], label)
		}
	}
	for _, confirm := range confirms {
		require.True(t, confirm.Wait())
	}
	require.NotEmpty(t, want)

	for _, binding := range topic.Bindings {
		queue, err := channel.QueueDeclarePassive(binding.Queue, false, false, true, false, nil)
		require.NoError(t, err)
		deliveries, err := channel.Consume(binding.Queue, "", true, false, false, false, nil)
		require.NoError(t, err)
		var got []string
		for range queue.Messages {
			got = append(got, string((<-deliveries).Body))
		}
		assert.Equal(t, want[binding.Queue], got, "binding %+v", binding)
	}
}

func randomKey(random *rand.Rand, vocabulary ...string) string {
	words := make([]string, random.IntN(5))
	for i := range words {
		words[i] = vocabulary[random.IntN(len(vocabulary))]
	}
	return strings.Join(words, ".")
}

func randomHeaders(random *rand.Rand) (map[string]string, amqp.Table) {
	headers, table := map[string]string{}, amqp.Table{}
	for _, name := range []string{"a", "A", "b"} {
		if random.IntN(2) == 0 {
			headers[name] = []string{"", "1", "2"}[random.IntN(3)]
			table[name] = headers[name]
		}
	}
	return headers, table
}

func FuzzPatternsAgreeWithTheDefinition(f *testing.F) {
	for _, pattern := range []string{"", ".", "#", "*", "#.#", "a.#.b", "#.a.*.#.b", "*..#", "a#"} {
		for _, key := range []string{"", ".", "a", "a.b", "a..b", "a.a.c.b.b", "#"} {
			f.Add(pattern, key)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, key string) {
		require.Equal(t, byDefinition(pattern, key), patternMatches(pattern, key))
	})
}

// byDefinition tracks, word by word of the pattern, which prefixes of the key have been matched.
func byDefinition(pattern, key string) bool {
	split := func(text string) []string {
		if text == "" {
			return nil
		}
		return strings.Split(text, ".")
	}
	words := split(key)
	matched := make([]bool, len(words)+1)
	matched[0] = true
	for _, want := range split(pattern) {
		next := make([]bool, len(matched))
		for n := range next {
			if want == "#" {
				next[n] = matched[n] || (n > 0 && next[n-1])
			} else {
				next[n] = n > 0 && matched[n-1] && (want == "*" || want == words[n-1])
			}
		}
		matched = next
	}
	return matched[len(words)]
}
