package relays

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/outboxes"
)

func validReport() *rmqpb.RelayReport {
	return &rmqpb.RelayReport{OutboxId: "the-secret", OutboxName: "shop", Relay: "host#1#random", Status: "working", Backlog: &rmqpb.OutboxBacklog{
		Parked: 1, Oldest: &rmqpb.OutboxRow{MessageId: "m", Destination: "q", Age: 500}, Groups: []*rmqpb.ParkedRows{{First: &rmqpb.OutboxRow{}, Count: 1}},
	}}
}

func TestABadReportIsRefusedWithItsField(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", spec.MaxShortText+1)
	for want, spoil := range map[string]func(*rmqpb.RelayReport){
		"INVALID outbox_id":                   func(r *rmqpb.RelayReport) { r.OutboxId = "" },
		"TOO_LARGE outbox_id":                 func(r *rmqpb.RelayReport) { r.OutboxId = long },
		"INVALID outbox_name":                 func(r *rmqpb.RelayReport) { r.OutboxName = "\xff" },
		"TOO_LARGE outbox_name":               func(r *rmqpb.RelayReport) { r.OutboxName = long },
		"INVALID relay":                       func(r *rmqpb.RelayReport) { r.Relay = "" },
		"TOO_LARGE relay":                     func(r *rmqpb.RelayReport) { r.Relay = long },
		"INVALID status":                      func(r *rmqpb.RelayReport) { r.Status = "silent" },
		"TOO_LARGE destinations":              func(r *rmqpb.RelayReport) { r.Destinations = make([]string, spec.MaxRelayDestinations+1) },
		"INVALID backlog.waiting":             func(r *rmqpb.RelayReport) { r.Backlog.Waiting = -1 },
		"INVALID backlog.parked":              func(r *rmqpb.RelayReport) { r.Backlog.Parked = -1 },
		"INVALID backlog.oldest.age":          func(r *rmqpb.RelayReport) { r.Backlog.Oldest.Age = -1 },
		"TOO_LARGE backlog.groups":            func(r *rmqpb.RelayReport) { r.Backlog.Groups = slices.Repeat(r.Backlog.Groups, spec.MaxParkedGroups+1) },
		"INVALID backlog.groups[0].first":     func(r *rmqpb.RelayReport) { r.Backlog.Groups[0].First = nil },
		"INVALID backlog.groups[0].first.age": func(r *rmqpb.RelayReport) { r.Backlog.Groups[0].First.Age = -1 },
		"INVALID backlog.groups[0].count":     func(r *rmqpb.RelayReport) { r.Backlog.Groups[0].Count = math.MaxInt64 },
	} {
		r := validReport()
		spoil(r)
		_, err := readReport(r, "token:shop", now)
		var refusal *spec.Error
		require.ErrorAs(t, err, &refusal, want)
		assert.Equal(t, want, string(refusal.Code)+" "+refusal.Field)
	}
}

func TestAReportLosesItsSecretAndIsNeverRefusedForARowsText(t *testing.T) {
	t.Parallel()
	r, bad := validReport(), "\x00\xff"+strings.Repeat("停", 1000)
	r.Error, r.Destinations = bad, []string{bad}
	r.Backlog.Groups[0] = &rmqpb.ParkedRows{First: &rmqpb.OutboxRow{MessageId: bad, Destination: bad}, Count: 1, Reason: bad}
	report, err := readReport(r, "token:shop", now)
	require.NoError(t, err)
	group := report.Backlog.Groups[0]
	for _, text := range []string{report.Relay.Failure, report.Destinations[len(report.Destinations)-1], group.Reason, group.First.MessageID, group.First.Destination} {
		require.NoError(t, spec.ValidateLine("text", text, spec.MaxReason))
		assert.Contains(t, text, "停")
	}
	assert.Equal(t, &outboxes.Row{MessageID: "m", Destination: "q", Since: now - 500}, report.Backlog.Oldest)
	assert.Equal(t, "host#1", report.Relay.Name)
	assert.NotRegexp(t, "the-secret|random", fmt.Sprint(report))
}
