// Package settingstest keeps a setting of a queue, topic or producer from going missing on its way to the service.
//
// Its own test fails until an example here gives the new setting a value. The tests of the wire, the HTTP API, the
// console's forms, the CLI's flags and the YAML file then fail until each of them carries that value.
package settingstest

import (
	"testing"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Example is one valid declaration.
type Example struct {
	// Kind is queue, topic or producer.
	Kind, Name string
	// Settings is a spec.Queue, a spec.Topic with one binding, or a spec.Producer.
	Settings any
}

// Subscriber is the queue that the topics bind.
const Subscriber = "subscriber"

func examples() []Example {
	const second = spec.Duration(time.Second)
	check := spec.Check{
		Endpoint: spec.Endpoint{
			URL: "https://orders.example.com/check", Secret: "signs-checks", SecretHeaders: spec.SecretHeaders{"Authorization": "Bearer opens-checks"},
		},
		After: 21 * second, Timeout: 22 * second, MaxAttempts: 23,
	}
	queue := func(q spec.Queue) Example { return Example{"queue", q.Name, q} }
	topic := func(t spec.Topic) Example { return Example{"topic", t.Name, t} }
	return []Example{
		queue(spec.Queue{
			Name: "tuned", Description: "Paid orders", Check: check, Resend: []spec.Duration{second, 2 * second}, AckTimeout: 3 * second,
			Target: spec.Target{Kind: spec.Pull}, Ordered: true, Paused: new(true), Rate: 4.5, Retention: 5 * second,
		}),
		queue(spec.Queue{Name: "in-broker", Target: spec.Target{Kind: spec.RabbitMQ, QueueType: spec.QueueClassic, MaxPriority: 6}, DoneOn: spec.DoneOnBroker}),
		queue(spec.Queue{Name: "in-exchange", Target: spec.Target{Kind: spec.Exchange, Exchange: "events", Queue: "billing"}, DoneOn: spec.DoneOnConsumer}),
		queue(spec.Queue{Name: "posted", Target: spec.Target{
			Kind: spec.Webhook, Timeout: 24 * second,
			Endpoint: spec.Endpoint{URL: "https://shop.example.com/hook", Secret: "signs-hooks", SecretHeaders: spec.SecretHeaders{"X-Api-Key": "opens-hooks"}},
		}}),
		topic(spec.Topic{Name: "by-key", Type: spec.TypeDirect, Check: check, Bindings: []spec.Binding{{Queue: Subscriber, Key: "paid"}}}),
		topic(spec.Topic{Name: "by-headers", Type: spec.TypeHeaders, Bindings: []spec.Binding{
			{Queue: Subscriber, Headers: map[string]string{"region": "eu"}, Match: spec.MatchAny},
		}}),
		{"producer", "orders", spec.Producer{Name: "orders", Check: check}},
	}
}

// Each runs test for each example, with a service that holds nothing.
func Each(t *testing.T, test func(t *testing.T, e Example, service *Service)) {
	t.Helper()
	for _, e := range examples() {
		t.Run(e.Kind+"/"+e.Name, func(t *testing.T) { test(t, e, &Service{}) })
	}
}

// TargetKinds returns the kinds of target as text.
func TargetKinds() []string {
	return slice.Map(spec.TargetKinds(), func(kind spec.TargetKind) string { return string(kind) })
}
