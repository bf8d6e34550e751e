package relays

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/outboxes"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const now = int64(100_000_000)

func ago(d time.Duration) int64 { return now - d.Milliseconds() }

func relay(status spec.RelayStatus, heard time.Duration) outboxes.Relay {
	return outboxes.Relay{Status: status, HeardAt: ago(heard)}
}

func readerOf(patterns ...string) Reader {
	grant := admin.Grant{Patterns: patterns}
	return Reader{Reads: grant.Covers, Operates: grant.Covers}
}

func TestAnOutboxIsJudgedByAllItsRelays(t *testing.T) {
	t.Parallel()
	const working, standingBy, failing, stopped = spec.RelayWorking, spec.RelayStandingBy, spec.RelayFailing, spec.RelayStopped
	const recent, late = reportTimeout - time.Millisecond, reportTimeout
	type relays = []outboxes.Relay
	for name, c := range map[string]struct {
		relays         relays
		justStarted    bool
		state          string
		alert, retired bool
	}{
		"a report in time":                {relays: relays{relay(working, recent)}, state: "working"},
		"no report in time":               {relays: relays{relay(working, late)}, state: "silent", alert: true, retired: true},
		"the service has just started":    {relays: relays{relay(working, time.Hour)}, justStarted: true, state: "unknown", retired: true},
		"a dead relay beside a live one":  {relays: relays{relay(working, 0), relay(failing, late)}, state: "working"},
		"a stopped one beside a live one": {relays: relays{relay(stopped, 0), relay(standingBy, time.Second)}, state: "working"},
		"in the middle of a deploy":       {relays: relays{relay(stopped, recent)}, state: "unknown", retired: true},
		"none has followed":               {relays: relays{relay(stopped, late), relay(working, time.Minute)}, state: "stopped", alert: true, retired: true},
		"the one that followed has died":  {relays: relays{relay(working, late), relay(stopped, time.Minute)}, state: "silent", alert: true, retired: true},
		"one fails, and another works":    {relays: relays{relay(failing, 0), relay(working, recent)}, state: "working"},
		"one fails, and none works":       {relays: relays{relay(standingBy, 0), relay(failing, 0), relay(working, late)}, state: "failing", alert: true},
		"a start hides no failure":        {relays: relays{relay(failing, 0)}, justStarted: true, state: "failing", alert: true},
	} {
		at := moment{now: now, started: ago(late)}
		if c.justStarted {
			at.started = ago(recent)
		}
		v := readerOf().view(outboxes.Outbox{Relays: c.relays}, at)
		assert.Equal(t, c.state, v.State, name)
		assert.Equal(t, c.alert, slices.Equal(v.Troubles, []string{c.state}), name)
		assert.Equal(t, c.alert, v.Text != "", name)
		assert.Equal(t, c.retired, v.MayForget, name)
	}
}

func TestARelayThatHasGoneIsListedForAFewMinutes(t *testing.T) {
	t.Parallel()
	v := readerOf().view(outboxes.Outbox{Relays: []outboxes.Relay{
		relay(spec.RelayWorking, 0), relay(spec.RelayWorking, time.Minute), relay(spec.RelayStopped, 2*time.Minute), relay(spec.RelayWorking, time.Hour),
	}}, moment{now: now})
	assert.Equal(t, []string{"working", "silent", "stopped"}, slice.Map(v.Relays, (*adminpb.Relay).GetStatus))
}

func TestARowIsOverdueAfterFiveMinutes(t *testing.T) {
	t.Parallel()
	for waited, want := range map[time.Duration][]string{5 * time.Minute: nil, 5*time.Minute + time.Millisecond: {"overdue"}} {
		o := outboxes.Outbox{Relays: []outboxes.Relay{relay(spec.RelayWorking, 0)}}
		o.Backlog = &outboxes.Backlog{Waiting: 1, Oldest: &outboxes.Row{Since: ago(waited)}}
		assert.Equal(t, want, readerOf().view(o, moment{now: now}).Troubles)
	}
}

func TestALimitedReaderLearnsNothingOfForeignRows(t *testing.T) {
	t.Parallel()
	foreign := outboxes.Row{MessageID: "foreign-1", Destination: "foreign.q", Since: ago(time.Hour)}
	o := outboxes.Outbox{
		Summary: outboxes.Summary{Name: "shop", Destinations: []string{"foreign.q", "mine.q", "quiet.q"}, Backlog: &outboxes.Backlog{
			Waiting: 9, Parked: 12, Oldest: &foreign, Groups: []outboxes.Group{
				{First: foreign, Count: 7, Reason: "foreign.q is unknown"}, {First: outboxes.Row{Destination: "mine.q"}, Count: 2, Reason: "too large"},
			},
		}},
		Relays: []outboxes.Relay{{Status: spec.RelayFailing, Failure: "stuck at foreign.q", HeardAt: now}},
	}
	at := moment{now: now}
	whole := readerOf("*.q").view(o, at)
	assert.Equal(t, readerOf().view(o, at), whole)
	assert.Equal(t, `Outbox "shop" needs attention: its relay cannot forward (stuck at foreign.q); `+
		`12 rows are parked (foreign.q is unknown); its oldest row has waited 1h.`, whole.Text)

	mine := readerOf("mine.*").view(o, at)
	text, err := json.Marshal([]any{mine, Warning(mine)})
	require.NoError(t, err)
	assert.NotContains(t, string(text), "foreign")
	assert.Equal(t, []string{"failing", "parked"}, mine.Troubles)
	assert.EqualValues(t, 2, mine.Parked)
	assert.Nil(t, mine.Waiting)
	assert.Equal(t, []string{"failing"}, readerOf("quiet.*").view(o, at).Troubles)
	assert.False(t, readerOf("other.*").Reads.some(o))

	o.Destinations = nil
	assert.False(t, readerOf("mine.*").Reads.some(o), "it is not known whom it concerns")
	assert.True(t, readerOf().Reads.some(o))
	o.Destinations, o.Incomplete = []string{"mine.q"}, true
	assert.True(t, readerOf("mine.*").view(o, at).Partial, "a full list may have left a name out")
}
