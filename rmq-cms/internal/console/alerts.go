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

// wordAlerts words the service's warnings, then what is stuck, and then what the overview cannot show.
func wordAlerts(d *display, o admin.Overview) []alert {
	alerts := append(
		slice.Map(o.Warnings, func(w admin.Warning) alert { return wordWarning(d, w) }),
		slice.Map(o.Alerts, func(a admin.Alert) alert { return wordAlert(d, a) })...)
	if o.Omitted > 0 {
		alerts = append(alerts, alert{Tone: amber, Title: d.N("alert.omitted", int64(o.Omitted)), Text: d.T("alert.omitted.hint")})
	}
	if o.Unchecked > 0 {
		alerts = append(alerts, alert{Tone: grey, Title: d.N("alert.unchecked", int64(o.Unchecked))})
	}
	return alerts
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
	a := alert{Tone: amber, Title: found.Text, Link: pathTo("/queues", found.Queue), LinkText: d.T("alert.open_queue")}
	switch found.Kind {
	case admin.AlertDead, admin.AlertInDoubt:
		return waitsForPerson(d, found)
	case admin.AlertPaused:
		a.Title, a.Text = d.T("alert.paused", "Queue", found.Queue), d.counted("alert.paused.waiting", found.Count)
	case admin.AlertUnattended:
		a.Title, a.Text = d.T("alert.unattended", "Queue", found.Queue), d.counted("alert.unattended.waiting", found.Count)
	case admin.AlertStalled:
		a.Link, a.LinkText = messageLink(found.MessageID), d.T("alert.open_oldest")
		a.Title = d.T("alert.stalled", "Queue", found.Queue, "Span", d.Span(d.now.Sub(found.Since)))
		a.Text = cmp.Or(when(found.Reason != "", d.T("message.reason", "Reason", found.Reason)), d.nextText(found.Next))
	}
	return a
}

func waitsForPerson(d *display, found admin.Alert) alert {
	filter := admin.Filter{Queue: found.Queue, State: spec.State(found.Kind)}
	if found.Queue == "" {
		filter.Topic, filter.WithoutDeliveries = admin.EveryTopic, true
	}
	a := alert{Tone: stateTone(filter.State), Link: filterLink("/messages", filter), LinkText: d.T("alert.review")}
	if filter.State == spec.Dead {
		filter.State = ""
		a.Link = filterLink("/dead", filter)
	}
	a.Title = d.counted("alert."+found.Kind+when(found.Queue == "", ".topics"), found.Count, "Queue", found.Queue)
	a.Text = when(found.Reason != "", d.T("alert.reason", "Reason", found.Reason))
	return a
}
