package delivery_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
)

func TestAWebhooksTimeoutEndsItsRequest(t *testing.T) {
	r := startReplica(t, daltest.URL(t, daltest.SQLite))
	hook, _ := gatedWebhook(t)
	hook.Timeout = spec.Duration(20 * time.Millisecond)
	ids := r.send(1, spec.Message{Queue: r.declare(spec.Queue{Name: "q", Target: hook}).Name})
	r.await(ids, 1, func(m *dal.Message) bool { return m.Reason == "webhook: no reply within 20ms" })
}

func TestASlowWebhookKeepsItsLeaseUntilAShutdownHandsItBack(t *testing.T) {
	url := daltest.URL(t, daltest.SQLite)
	first := startReplica(t, url)
	hook, open := gatedWebhook(t)
	hook.Timeout = spec.Duration(spec.MaxWebhookTimeout)
	ids := first.send(1, spec.Message{Queue: first.declare(spec.Queue{Name: "q", Target: hook, Resend: []spec.Duration{}}).Name})
	row := func() *dal.Message {
		rows, err := first.Store.Messages(t.Context(), ids)
		require.NoError(t, err)
		return rows[0]
	}
	leased := row()
	require.True(t, leased.Is(dal.Leased))
	require.Greater(t, spec.Millis(leased.DueAt-leased.LeasedAt), spec.MaxWebhookTimeout)

	first.StopGrace = time.Millisecond
	first.stop()
	require.Equal(t, "webhook: the service shut down before the reply", row().Reason)
	require.Zero(t, row().Attempts)

	open()
	startReplica(t, url).await(ids, 1, done)
}
