package admin_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/daltest"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func outboxOf(f *harness.Fixture, token, id string) *adminpb.Outbox {
	f.Helper()
	return harness.Must(f, f.Admin.GetOutbox, &adminpb.OutboxRequest{Token: token, Id: id})
}

// outboxWarnings returns the code and the name in each warning about an outbox.
func outboxWarnings(f *harness.Fixture, request *adminpb.OverviewRequest) (found []string) {
	f.Helper()
	for _, w := range harness.Must(f, f.Admin.GetOverview, request).Warnings {
		if w.Outbox != "" {
			found = append(found, w.Code+" "+w.OutboxName)
		}
	}
	return found
}

func TestAnOutboxOutlastsItsRelayAndTheServiceOnEveryReplica(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, kind daltest.Kind) {
		f := start(t, harness.Config{Database: kind})
		other, tables := start(t, harness.Config{DB: f.DB}), f.Tables(t)
		id := f.Report(harness.RelayReport("shop", spec.RelayWorking, "credits"))
		tables.AgeReports(time.Minute)
		silent := outboxOf(other, root, id)
		require.Equal(t, []string{"silent", "parked"}, silent.Troubles)
		require.Equal(t, []string{"outbox_silent shop"}, outboxWarnings(other, &adminpb.OverviewRequest{Token: root}))

		restarted := time.Now()
		f.Services[0].Crash()
		for _, replica := range []*harness.Fixture{f, other} {
			o := outboxOf(replica, root, id)
			assert.Equal(t, silent.Groups, o.Groups)
			assert.True(t, o.State == "unknown" || time.Since(restarted) >= 30*time.Second, "it is %s right after a start", o.State)
		}
		tables.AgeReports(30 * time.Second)
		require.Equal(t, "silent", outboxOf(f, root, id).State)

		next := harness.RelayReport("shop", spec.RelayWorking)
		next.Relay = "host-2#start-2"
		require.Equal(t, id, other.Report(next))
		tables.AgeReports(-30 * time.Second) // Only the new relay is running, and the test has a minute to see it.
		o := outboxOf(f, root, id)
		assert.Empty(t, o.Troubles)
		assert.Equal(t, []string{"host-2 working", "host-1 silent"}, slice.Map(o.Relays, func(r *adminpb.Relay) string { return r.Name + " " + r.Status }))
		forget := &adminpb.OutboxRequest{Token: root, Id: id}
		harness.Refused(t, spec.Conflict, f.Admin.ForgetOutbox, forget)

		next.Status = string(spec.RelayStopped)
		f.Report(next)
		tables.AgeReports(time.Hour)
		require.Equal(t, []string{"outbox_stopped shop"}, outboxWarnings(f, &adminpb.OverviewRequest{Token: root}))
		harness.Must(t, other.Admin.ForgetOutbox, forget)
		assert.Empty(t, outboxWarnings(f, &adminpb.OverviewRequest{Token: root}))
		harness.Refused(t, spec.NotFound, f.Admin.GetOutbox, forget)
	})
}

func TestTeamsSeeOnlyTheirOwnPartOfOutboxes(t *testing.T) {
	f := onSQLite(t)
	pay := f.NewToken("pay", f.NewRole([]string{"pay.*"}, spec.Produce, spec.Read, spec.Operate))
	mail := f.NewToken("mail", f.NewRole([]string{"mail.*"}, spec.Read, spec.Operate))
	own, shared := harness.RelayReport("ledger", spec.RelayFailing, "pay.in"), harness.RelayReport("shop", spec.RelayFailing, "pay.out", "mail.out")
	own.Token, own.Error, shared.Error = pay, "the disk is full", "stuck at pay.out"
	ownID, sharedID := f.Report(own), f.Report(shared)
	f.Report(harness.RelayReport("an empty one", spec.RelayWorking))
	f.Tables(t).AgeReports(-time.Hour) // The relays stay running, however slow the test is.

	var names []string
	for request := (&adminpb.PageRequest{Token: root, Limit: 1}); len(names) == 0 || request.Cursor != ""; {
		page := harness.Must(t, f.Admin.ListOutboxes, request)
		names, request.Cursor = append(names, page.Items[0].Name), page.NextCursor
	}
	assert.Equal(t, []string{"ledger", "shop", "an empty one"}, names)

	assert.Equal(t, "the disk is full", outboxOf(f, pay, ownID).Error)
	assert.ElementsMatch(t, []string{"outbox_failing ledger", "outbox_failing shop"}, outboxWarnings(f, &adminpb.OverviewRequest{Token: pay}))
	assert.Equal(t, []string{"outbox_failing shop"}, outboxWarnings(f, &adminpb.OverviewRequest{Token: mail}))
	assert.Equal(t, []string{"outbox_failing ledger"}, outboxWarnings(f, &adminpb.OverviewRequest{Token: root, Queue: f.Declare(rmq.Queue{Name: "pay.in"})}))
	heard, err := json.Marshal([]any{
		harness.Must(t, f.Admin.ListOutboxes, &adminpb.PageRequest{Token: mail}), harness.Must(t, f.Admin.GetOverview, &adminpb.OverviewRequest{Token: mail}),
	})
	require.NoError(t, err)
	assert.Contains(t, string(heard), "mail.out is not declared")
	assert.NotRegexp(t, `pay\.|ledger|secret-of|start-1`, string(heard))

	f.Tables(t).AgeReports(2 * time.Hour)
	assert.False(t, outboxOf(f, pay, sharedID).MayForget)
	harness.Refused(t, spec.Forbidden, f.Admin.ForgetOutbox, &adminpb.OutboxRequest{Token: pay, Id: sharedID})
	assert.True(t, outboxOf(f, pay, ownID).MayForget)
	harness.Must(t, f.Admin.ForgetOutbox, &adminpb.OutboxRequest{Token: pay, Id: ownID})

	// What the console shows is of no use for a report.
	assert.NotEqual(t, sharedID, f.Report(&rmqpb.RelayReport{OutboxId: sharedID, OutboxName: "forged", Relay: "r", Status: "working"}))
	assert.Equal(t, "silent", outboxOf(f, root, sharedID).State)
}

func TestARowForAForeignQueueConcernsOnlyTheTeamThatWroteIt(t *testing.T) {
	f := onSQLite(t)
	pay := f.NewToken("pay", f.NewRole([]string{"pay.*"}, spec.Produce, spec.Read))
	mail := f.NewToken("mail", f.NewRole([]string{"mail.*"}, spec.Read))
	report := harness.RelayReport("ledger", spec.RelayWorking, "pay.in", "mail.out", "pya.in")
	report.Token = pay
	o := outboxOf(f, pay, f.Report(report))
	assert.False(t, o.Partial)
	assert.Equal(t, []string{"pay.in"}, o.Destinations)
	assert.Len(t, o.Groups, 3)
	assert.Empty(t, outboxWarnings(f, &adminpb.OverviewRequest{Token: mail}))
}
