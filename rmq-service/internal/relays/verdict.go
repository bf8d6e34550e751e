package relays

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/outboxes"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const (
	// reportTimeout is how long a relay counts as running after a report, and how long an outbox may be without one.
	reportTimeout = 30 * time.Second
	// overdueAfter is how long a row may wait.
	overdueAfter = 5 * time.Minute
)

// moment is the time of a verdict, and the time at which a replica of the service last started.
type moment struct{ now, started int64 }

func isRunning(r outboxes.Relay, now int64) bool {
	return r.Status != spec.RelayStopped && now-r.HeardAt < reportTimeout.Milliseconds()
}

func running(o outboxes.Outbox, now int64) []outboxes.Relay {
	return slices.DeleteFunc(slices.Clone(o.Relays), func(r outboxes.Relay) bool { return !isRunning(r, now) })
}

// stateOf judges the outbox and not its relays, which come and go with every deploy.
func stateOf(o outboxes.Outbox, at moment) (state, failure string) {
	live, last := running(o, at.now), o.Relays[0]
	first := func(status spec.RelayStatus) int {
		return slices.IndexFunc(live, func(r outboxes.Relay) bool { return r.Status == status })
	}
	switch failing := first(spec.RelayFailing); {
	case failing >= 0 && first(spec.RelayWorking) < 0:
		return admin.OutboxFailing, live[failing].Failure
	case len(live) > 0:
		return admin.OutboxWorking, ""
	case at.now-max(last.HeardAt, at.started) < reportTimeout.Milliseconds():
		return admin.OutboxUnknown, ""
	case last.Status == spec.RelayStopped:
		return admin.OutboxStopped, ""
	}
	return admin.OutboxSilent, ""
}

// judge adds the troubles, and their text. It sees only what the reader may, so neither can tell of a foreign row.
func judge(o *adminpb.Outbox, now int64) {
	var clauses []string
	add := func(trouble, clause string) {
		o.Troubles, clauses = append(o.Troubles, trouble), append(clauses, clause)
	}
	since := func(then int64) string {
		return spec.Duration((time.Duration(now-then) * time.Millisecond).Round(time.Second)).String()
	}
	switch o.State {
	case admin.OutboxFailing:
		add(o.State, "its relay cannot forward"+aside(o.Error))
	case admin.OutboxSilent:
		add(o.State, "its relay has been silent for "+since(o.HeardAt))
	case admin.OutboxStopped:
		add(o.State, "its last relay stopped "+since(o.HeardAt)+" ago")
	}
	if o.Parked == 1 {
		add(admin.TroubleParked, "1 row is parked"+aside(mainReason(o)))
	} else if o.Parked > 1 {
		add(admin.TroubleParked, fmt.Sprintf("%d rows are parked%s", o.Parked, aside(mainReason(o))))
	}
	if o.Oldest != nil && now-o.Oldest.Since > overdueAfter.Milliseconds() {
		add(admin.TroubleOverdue, "its oldest row has waited "+since(o.Oldest.Since))
	}
	if len(clauses) > 0 {
		o.Text = fmt.Sprintf("Outbox %q needs attention: %s.", o.Name, strings.Join(clauses, "; "))
	}
}

// Warning returns what the overview says of an outbox that has troubles.
func Warning(o *adminpb.Outbox) *adminpb.Warning {
	w := &adminpb.Warning{Code: admin.OutboxWarning(o.Troubles[0]), Text: o.Text, Outbox: o.Id, OutboxName: o.Name, Reason: o.Error}
	if o.Troubles[0] == admin.TroubleParked {
		w.Reason = mainReason(o)
	}
	return w
}

// mainReason is that of the largest group of parked rows.
func mainReason(o *adminpb.Outbox) string {
	if len(o.Groups) == 0 {
		return ""
	}
	return o.Groups[0].Reason
}

func aside(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
