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

func (v *visit) warnings(o admin.Overview) []alert {
	return slice.Map(o.Warnings, func(w admin.Warning) alert {
		t := alert{Tone: red, Title: v.Or("warning."+w.Code, w.Text, "Queue", w.Queue), Text: v.Or("warning."+w.Code+".hint", w.Text)}
		if w.Queue != "" {
			t.Tone, t.Link, t.LinkText = amber, pathTo("/queues", w.Queue), v.T("alert.open_queue")
		}
		return t
	})
}

// stuck words what is stuck, with a link to where it is resolved.
func (v *visit) stuck(o admin.Overview) ([]alert, error) {
	found, err := admin.FindAlerts(v.ctx(), v.service.Admin, v.token, o)
	return slice.Map(found, v.wordAlert), err
}

func (v *visit) wordAlert(found admin.Alert) alert {
	q := found.Queue
	t := alert{Tone: amber, Link: pathTo("/queues", q.Name), LinkText: v.T("alert.open_queue")}
	switch found.Kind {
	case admin.AlertNeedsPerson:
		return v.waitsForPerson(found)
	case admin.AlertPaused:
		t.Title, t.Text = v.T("alert.paused", "Queue", q.Name), v.counted("alert.paused.waiting", q.Counts[spec.Ready])
	case admin.AlertUnattended:
		t.Title, t.Text = v.T("alert.unattended", "Queue", q.Name), v.N("alert.unattended.waiting", q.Broker.Depth)
	case admin.AlertStalled:
		t.Link, t.LinkText = messageLink(q.OldestWaitingID), v.T("alert.open_oldest")
		t.Title = v.T("alert.stalled", "Queue", q.Name, "Span", v.Span(v.now.Sub(q.OldestWaitingAt)))
		t.Text = cmp.Or(when(found.Reason != "", v.T("message.reason", "Reason", found.Reason)), v.nextText(found.Next))
	}
	return t
}

func (v *visit) waitsForPerson(found admin.Alert) alert {
	q, state, filter := found.Queue, found.State, found.Filter()
	t := alert{Tone: stateTone(state), Link: filterLink("/messages", filter), LinkText: v.T("alert.review")}
	if state == spec.Dead {
		filter.State = ""
		t.Link = filterLink("/dead", filter)
	}
	t.Title = v.counted("alert."+string(state)+when(q.Name == "", ".topics"), q.Counts[state], "Queue", q.Name)
	t.Text = when(found.Reason != "", v.T("alert.reason", "Reason", found.Reason))
	return t
}
