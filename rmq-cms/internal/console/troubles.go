package console

import (
	"cmp"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// trouble is one thing that is stuck, why, and where to mend it.
type trouble struct {
	Tone, Title, Text string
	Link, LinkText    string
}

func (v *visit) warnings(o admin.Overview) []trouble {
	return slice.Map(o.Warnings, func(w admin.Warning) trouble {
		t := trouble{Tone: red, Title: v.Or("warning."+w.Code, w.Text, "Queue", w.Queue), Text: v.Or("warning."+w.Code+".hint", w.Text)}
		if w.Queue != "" {
			t.Tone, t.Link, t.LinkText = amber, pathTo("/queues", w.Queue), v.T("trouble.open_queue")
		}
		return t
	})
}

// stuck words what is stuck, with a link to where it is mended.
func (v *visit) stuck(o admin.Overview) ([]trouble, error) {
	found, err := admin.FindTroubles(v.ctx(), v.service.Admin, v.token, o)
	return slice.Map(found, v.wordTrouble), err
}

func (v *visit) wordTrouble(found admin.Trouble) trouble {
	q := found.Queue
	t := trouble{Tone: amber, Link: pathTo("/queues", q.Name), LinkText: v.T("trouble.open_queue")}
	switch found.Kind {
	case admin.TroublePerson:
		return v.waitsForPerson(found)
	case admin.TroublePaused:
		t.Title, t.Text = v.T("trouble.paused", "Queue", q.Name), v.counted("trouble.paused.waiting", q.Counts[spec.Ready])
	case admin.TroubleUnattended:
		t.Title, t.Text = v.T("trouble.unattended", "Queue", q.Name), v.N("trouble.unattended.waiting", q.Broker.Depth)
	case admin.TroubleStalled:
		t.Link, t.LinkText = messageLink(q.OldestWaitingID), v.T("trouble.open_oldest")
		t.Title = v.T("trouble.stalled", "Queue", q.Name, "Span", v.Span(v.now.Sub(q.OldestWaitingAt)))
		t.Text = cmp.Or(when(found.Reason != "", v.T("message.reason", "Reason", found.Reason)), v.nextText(found.Next))
	}
	return t
}

func (v *visit) waitsForPerson(found admin.Trouble) trouble {
	q, state, filter := found.Queue, found.State, found.Filter()
	t := trouble{Tone: stateTone(state), Link: filterLink("/messages", filter), LinkText: v.T("trouble.review")}
	if state == spec.Dead {
		filter.State = ""
		t.Link = filterLink("/dead", filter)
	}
	t.Title = v.counted("trouble."+string(state)+when(q.Name == "", ".topics"), q.Counts[state], "Queue", q.Name)
	t.Text = when(found.Reason != "", v.T("trouble.reason", "Reason", found.Reason))
	return t
}
