package wire_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

func TestQueueSurvivesThriftWithUnsetApartFromEmpty(t *testing.T) {
	const second = spec.Duration(time.Second)
	endpoint := spec.Endpoint{
		URL: "u", Secret: "s", GenerateSecret: true, RemoveSecret: true, HasSecret: true, StandardSecret: "w", RemovePreviousSecret: true, HasPreviousSecret: true,
		SecretHeaders: spec.SecretHeaders{"a": "b"}, RemoveSecretHeaders: []string{"c"}, SecretHeaderNames: []string{"d"},
	}
	for _, q := range []spec.Queue{{}, {Resend: []spec.Duration{}, Paused: new(false)}, {
		Name: "q", Description: "d", Check: spec.Check{Endpoint: endpoint, After: second, Timeout: 2 * second, MaxAttempts: 3},
		Resend: []spec.Duration{0, second}, AckTimeout: 4 * second, Target: spec.Target{Kind: spec.Webhook, Exchange: "e", Queue: "b", Endpoint: endpoint, Timeout: 6 * second},
		DoneOn: spec.DoneOnBroker, Ordered: true, Paused: new(true), Rate: 0.5, Retention: 5 * second,
	}} {
		sent, received := wire.EncodeQueue(q), rmqpb.NewQueue()
		bytes := make([]byte, sent.BLength())
		sent.FastWrite(bytes)
		_, err := received.FastRead(bytes)
		require.NoError(t, err)
		require.Equal(t, q, wire.DecodeQueue(received))
	}
}

func TestTimesRoundSoThatNothingIsEarly(t *testing.T) {
	at := time.UnixMilli(5000)
	m := wire.DecodeMessage(wire.EncodeMessage(&spec.Message{Delay: time.Microsecond, DeliverAt: at.Add(time.Microsecond)}))
	require.Equal(t, time.Millisecond, m.Delay)
	require.Equal(t, time.Millisecond, m.DeliverAt.Sub(at))
}

func TestOnlyASpecErrorKeepsItsText(t *testing.T) {
	refusal := spec.TooLarge.Fieldf("body", "is large")
	require.Equal(t, refusal, wire.DecodeError(wire.EncodeError(fmt.Errorf("SELECT secret: %w", refusal))))

	hidden := wire.DecodeError(wire.EncodeError(errors.New("SELECT secret")))
	require.ErrorIs(t, hidden, spec.Internal)
	require.NotContains(t, hidden.Error(), "SELECT")
}
