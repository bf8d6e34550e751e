package console

import (
	"cmp"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// alert is one thing that is stuck, why, and where to resolve it.
type alert struct {
	Tone, Title, Text string
	Link, LinkText    string
}

// wordAlerts words the service's warnings, and then what is stuck.
func wordAlerts(d *display, warnings []admin.Warning, found []admin.Alert) []alert {
	return append(
		slice.Map(warnings, func(w admin.Warning) alert { return wordWarning(d, w) }),
		slice.Map(found, func(a admin.Alert) alert { return wordAlert(d, a) })...)
}

func wordWarning(d *display, w admin.Warning) alert {
	if w.Outbox != "" {
		return wordOutboxWarning(d, w)
	}
	a := alert{Tone: red, Title: d.Or("warning."+w.Code, w.Text, "Queue", w.Queue, "Shard", w.Shard), Text: d.Or("warning."+w.Code+".hint", w.Text)}
	if w.Queue != "" {
		a.Tone, a.Link, a.LinkText = amber, pathTo("/queues", w.Queue), d.T("alert.open_queue")
	}
	if w.Reason != "" {
		a.Text += " " + d.T("message.reason", "Reason", w.Reason)
	}
	return a
}

func wordOutboxWarning(d *display, w admin.Warning) alert {
	return alert{
		Tone: red, Title: d.Or("warning."+w.Code, w.Text, "Outbox", w.OutboxName),
		Text: cmp.Or(when(w.Reason != "", d.T("message.reason", "Reason", w.Reason)), d.Or("warning."+w.Code+".hint", "")),
		Link: pathTo("/outboxes", w.Outbox), LinkText: d.T("alert.open_outbox"),
	}
}

func wordAlert(d *display, found admin.Alert) alert {
	q := found.Queue
	a := alert{Tone: amber, Link: pathTo("/queues", q.Name), LinkText: d.T("alert.open_queue")}
	switch found.Kind {
	case admin.AlertNeedsPerson:
		return waitsForPerson(d, found)
	case admin.AlertPaused:
		a.Title, a.Text = d.T("alert.paused", "Queue", q.Name), d.counted("alert.paused.waiting", q.Counts[spec.Ready])
	case admin.AlertUnattended:
		a.Title, a.Text = d.T("alert.unattended", "Queue", q.Name), d.N("alert.unattended.waiting", q.Broker.Depth)
	case admin.AlertStalled:
		a.Link, a.LinkText = messageLink(q.OldestWaitingID), d.T("alert.open_oldest")
		a.Title = d.T("alert.stalled", "Queue", q.Name, "Span", d.Span(d.now.Sub(q.OldestWaitingAt)))
		a.Text = cmp.Or(when(found.Reason != "", d.T("message.reason", "Reason", found.Reason)), d.nextText(found.Next))
	}
	return a
}

func waitsForPerson(d *display, found admin.Alert) alert {
	q, state, filter := found.Queue, found.State, found.Filter()
	a := alert{Tone: stateTone(state), Link: filterLink("/messages", filter), LinkText: d.T("alert.review")}
	if state == spec.Dead {
		filter.State = ""
		a.Link = filterLink("/dead", filter)
	}
	a.Title = d.counted("alert."+string(state)+when(q.Name == "", ".topics"), q.Counts[state], "Queue", q.Name)
	a.Text = when(found.Reason != "", d.T("alert.reason", "Reason", found.Reason))
	return a
}
