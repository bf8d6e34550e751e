package spec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

func requireRefusal(t *testing.T, err error, code spec.Code, field string) {
	t.Helper()
	refusal, ok := errors.AsType[*spec.Error](err)
	require.True(t, ok, "want a refusal of %s, got %v", field, err)
	require.ErrorIs(t, err, code)
	require.Equal(t, field, refusal.Field)
	require.NotContains(t, refusal.Message, "hunter2")
}

func TestMessageAtEveryLimitPassesAndOnePastItNamesTheField(t *testing.T) {
	now := time.Now()
	atTheLimits := func() *spec.Message {
		m := &spec.Message{
			ID: strings.Repeat("i", spec.MaxID), Queue: strings.Repeat("q", spec.MaxName), Key: strings.Repeat("k", spec.MaxKey),
			Body: make([]byte, spec.MaxBody), Delay: spec.MaxDelay, Headers: map[string]string{},
		}
		for i := range spec.MaxHeaders {
			m.Headers[fmt.Sprintf("%02d", i)] = strings.Repeat("v", spec.MaxHeaderBytes/spec.MaxHeaders-2)
		}
		return m
	}
	require.NoError(t, atTheLimits().Validate(now))
	for _, c := range []struct {
		code   spec.Code
		field  string
		change func(*spec.Message)
	}{
		{spec.TooLarge, "id", func(m *spec.Message) { m.ID += "x" }},
		{spec.Invalid, "id", func(m *spec.Message) { m.ID = "a\x00" }},
		{spec.Invalid, "id", func(m *spec.Message) { m.ID = "\xff" }},
		{spec.TooLarge, "key", func(m *spec.Message) { m.Key += "x" }},
		{spec.TooLarge, "queue", func(m *spec.Message) { m.Queue += "x" }},
		{spec.Invalid, "queue", func(m *spec.Message) { m.Queue = "" }},
		{spec.Invalid, "queue", func(m *spec.Message) { m.Queue = "a b" }},
		{spec.Invalid, "queue", func(m *spec.Message) { m.Queue = ".." }},
		{spec.Invalid, "topic", func(m *spec.Message) { m.Topic = "t" }},
		{spec.Invalid, "producer", func(m *spec.Message) { m.Producer = "a/b" }},
		{spec.TooLarge, "body", func(m *spec.Message) { m.Body = append(m.Body, 0) }},
		{spec.Invalid, "body", func(m *spec.Message) { m.Body = nil }},
		{spec.TooLarge, "routing_key", func(m *spec.Message) { m.RoutingKey = strings.Repeat("r", 256) }},
		{spec.Invalid, "content_type", func(m *spec.Message) { m.ContentType = "a\r\nb: c" }},
		{spec.TooLarge, "headers", func(m *spec.Message) { m.Headers["one more"] = "" }},
		{spec.TooLarge, "headers", func(m *spec.Message) { m.Headers["00"] += "v" }},
		{spec.Invalid, "headers", func(m *spec.Message) { m.Headers = map[string]string{"CC": "other"} }},
		{spec.Invalid, "headers", func(m *spec.Message) { m.Headers = map[string]string{"X-RMQ-Attempt": "9"} }},
		{spec.Invalid, "headers", func(m *spec.Message) { m.Headers = map[string]string{strings.Repeat("n", 256): ""} }},
		{spec.Invalid, "headers", func(m *spec.Message) { m.Headers = map[string]string{"n": "hunter2\xff"} }},
		{spec.Invalid, "delay", func(m *spec.Message) { m.Delay++ }},
		{spec.Invalid, "delay", func(m *spec.Message) { m.Delay = spec.Millis(math.MaxInt64) }},
		{spec.Invalid, "delay", func(m *spec.Message) { m.Delay = -1 }},
		{spec.Invalid, "deliver_at", func(m *spec.Message) { m.DeliverAt = now }},
		{spec.Invalid, "deliver_at", func(m *spec.Message) { m.Delay, m.DeliverAt = 0, now.Add(spec.MaxDelay+1) }},
	} {
		m := atTheLimits()
		c.change(m)
		requireRefusal(t, m.Validate(now), c.code, c.field)
	}
}

func TestQueueGetsTheDocumentedDefaults(t *testing.T) {
	q, err := spec.Queue{Name: "q"}.Resolve(nil, true)
	require.NoError(t, err)
	encoded, err := json.Marshal(q)
	require.NoError(t, err)
	require.JSONEq(t, `{
		"name": "q", "check": {"after": "10s", "timeout": "5s", "max_attempts": 15},
		"resend": ["10s", "1m", "4m", "10m", "30m", "1h", "2h", "6h", "15h"], "ack_timeout": "4m",
		"target": {"kind": "rabbitmq"}, "done_on": "consumer", "paused": false, "retention": "24h"
	}`, string(encoded))
	require.Equal(t, spec.MaxCheckGap, q.Check.Gap(1000))

	q, err = spec.Queue{Name: "q"}.Resolve(nil, false)
	require.NoError(t, err)
	require.Equal(t, spec.Pull, q.Target.Kind)
	q, err = spec.Queue{Name: "q", Target: spec.Target{Exchange: "e"}}.Resolve(nil, true)
	require.NoError(t, err)
	require.Equal(t, spec.DoneOnBroker, q.DoneOn)
}

func TestDeclaringAgainKeepsTheSecretAndThePause(t *testing.T) {
	check := func(e spec.Endpoint) spec.Queue { return spec.Queue{Name: "q", Check: spec.Check{Endpoint: e}} }
	stored := check(spec.Endpoint{URL: "http://a", Secret: "hunter2"})
	stored.Paused = new(true)

	kept, err := check(spec.Endpoint{URL: "http://b"}).Resolve(&stored, false)
	require.NoError(t, err)
	require.Equal(t, "hunter2", kept.Check.Secret)
	require.True(t, kept.IsPaused())
	require.Equal(t, spec.Endpoint{URL: "http://b", HasSecret: true}, kept.Redacted().Check.Endpoint)

	removed, err := check(spec.Endpoint{URL: "http://b", RemoveSecret: true}).Resolve(&stored, false)
	require.NoError(t, err)
	require.Equal(t, spec.Endpoint{URL: "http://b"}, removed.Check.Endpoint)
}

func TestBadSettingsNameTheirField(t *testing.T) {
	for field, q := range map[string]spec.Queue{
		"check.url":          {Check: spec.Check{Endpoint: spec.Endpoint{URL: "http://user:hunter2@host"}}},
		"check.secret":       {Check: spec.Check{Endpoint: spec.Endpoint{URL: "http://host", Secret: "whsec_hunter2!"}}},
		"check.after":        {Check: spec.Check{After: -1}},
		"check.max_attempts": {Check: spec.Check{MaxAttempts: -1}},
		"resend":             {Resend: []spec.Duration{-1}},
		"target.kind":        {Target: spec.Target{Kind: "kafka"}},
		"target.exchange":    {Target: spec.Target{Kind: spec.Exchange}},
		"target.queue":       {Target: spec.Target{Exchange: "e"}, DoneOn: spec.DoneOnConsumer},
		"target.url":         {Target: spec.Target{Endpoint: spec.Endpoint{URL: "ftp://host"}}},
		"done_on":            {Target: spec.Target{Kind: spec.Pull}, DoneOn: spec.DoneOnBroker},
		"ordered":            {Ordered: true, DoneOn: spec.DoneOnBroker},
		"rate":               {Rate: math.NaN()},
	} {
		q.Name = "q"
		_, err := q.Resolve(nil, true)
		requireRefusal(t, err, spec.Invalid, field)
	}
	_, err := spec.Topic{Name: "t", Type: "other"}.Resolve(nil)
	requireRefusal(t, err, spec.Invalid, "type")
	_, err = spec.Topic{Name: "t", Type: spec.TypeHeaders, Bindings: []spec.Binding{{Queue: "q", Match: "some"}}}.Resolve(nil)
	requireRefusal(t, err, spec.Invalid, "bindings[0].match")
	_, err = spec.Topic{Name: "t", Type: spec.TypeHeaders, Bindings: []spec.Binding{{Queue: "q", Key: "k"}}}.Resolve(nil)
	requireRefusal(t, err, spec.Invalid, "bindings[0].key")
	_, err = spec.Queue{Name: "q", Target: spec.Target{Queue: "behind"}}.Resolve(nil, true)
	requireRefusal(t, err, spec.Invalid, "target.queue")
	_, err = spec.Topic{Name: "t", Type: spec.TypeFanout, Bindings: make([]spec.Binding, spec.MaxBindings+1)}.Resolve(nil)
	requireRefusal(t, err, spec.TooLarge, "bindings")
}

func FuzzDurationTextRoundTrips(f *testing.F) {
	for _, d := range []time.Duration{0, 10 * time.Second, 10 * time.Minute, time.Hour, 70 * time.Minute, time.Hour + 10*time.Second, math.MinInt64} {
		f.Add(int64(d))
	}
	f.Fuzz(func(t *testing.T, n int64) {
		var parsed spec.Duration
		require.NoError(t, parsed.UnmarshalText([]byte(spec.Duration(n).String())))
		require.Equal(t, spec.Duration(n), parsed)
	})
}
