package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestStatusNamesAnOutboxInTroubleUntilItIsForgotten(t *testing.T) {
	s := newShell(t)
	report := harness.RelayReport("shop", spec.RelayWorking, "credits")
	report.Backlog.Waiting, report.Backlog.Groups[0].Reason = 41, "refused\x1b[2J"
	id, tables := s.f.Report(report), s.f.Tables(t)
	tables.AgeReports(-time.Hour) // The relay stays running, however slow the test is.

	assert.Contains(t, s.run("status"), `STUCK: Outbox "shop" needs attention: 1 row is parked (refused\x1b[2J). See: rmq outbox get `+id)
	assert.Contains(t, decode[admin.Overview](s, "status").Warnings, admin.Warning{
		Code: "outbox_parked", Outbox: id, OutboxName: "shop", Reason: "refused\x1b[2J", Text: decode[admin.Outbox](s, "outbox get", id).Text,
	})
	assert.Regexp(t, id+` +shop +working +41 +1 .* parked\n`, s.run("outbox list"))
	shown := s.run("outbox get", id)
	assert.Regexp(t, `(?s)credits +1 +row-of-credits +- +refused\\x1b.*Unpark.*host-1 +working`, shown)
	assert.NotContains(t, shown, "\x1b")
	s.fails(4, "stop it first", "outbox forget", id)

	tables.AgeReports(2 * time.Hour)
	assert.Contains(t, s.run("status"), "its relay has been silent for 1h")
	s.run("outbox forget", id)
	assert.NotContains(t, s.run("status"), "shop")
	require.Empty(t, decode[admin.Page[admin.Outbox]](s, "outbox list").Items)
	s.fails(3, "has been forgotten", "outbox get", id)
}
