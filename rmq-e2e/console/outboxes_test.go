package console

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestAnOutboxInTroubleIsFollowedFromTheOverviewAndForgotten(t *testing.T) {
	t.Parallel()
	s := start(t, harness.Config{})
	s.Declare(rmq.Queue{Name: "credits", Target: harness.PullTarget})
	b := signedInBrowser(s)
	b.open("/")
	b.await("#status", "Nothing is stuck.")

	const name, reason = "<b>shop</b>", `<img src="x"> {{.Outbox}}`
	report := harness.RelayReport(name, spec.RelayWorking, "credits")
	report.Backlog.Groups[0].Reason = reason
	id, tables := s.Report(report), s.Tables(t)
	tables.AgeReports(-time.Hour) // The relay stays running, however slow the test is.
	b.await("#status", "Outbox "+name+" has parked rows")
	assert.Contains(t, b.text("#status"), reason)
	assert.NotContains(t, b.text("#status"), "Nothing is stuck.")

	b.follow("Open the outbox")
	for _, text := range []string{"Relay running", "row-of-credits", reason, "Needs a person", "Unpark", "host-1"} {
		assert.Contains(t, b.text("#outbox"), text)
	}
	assert.NotContains(t, b.text("#outbox"), "Forget")

	tables.AgeReports(2 * time.Hour)
	b.await("#outbox", "has gone silent")
	o := decode[admin.Outbox](s.must("GET /outboxes/"+id, nil))
	assert.Equal(t, []string{"silent", "parked"}, o.Troubles)
	assert.Contains(t, s.must("GET /overview", nil).body, `"code":"outbox_silent"`)
	viewer := s.signInWith(s.newToken("viewer", "viewer"))
	assert.NotContains(t, s.get(viewer, "/outboxes").is(http.StatusOK).body, "/forget")

	b.do(press("Forget"))
	b.follow("Forget")
	require.Equal(t, "/outboxes", b.path())
	assert.Contains(t, b.text("#outboxes"), "No relay has reported yet")
	b.open("/")
	b.await("#status", "Nothing is stuck.")
}
