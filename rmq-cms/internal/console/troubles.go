package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/admin"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// stallTime is how long a queue with waiting messages may finish none before the overview says so.
const stallTime = 5 * time.Minute

// maxTroubles bounds the notices about single queues. The table shows the rest.
const maxTroubles = 5

// trouble is one thing that is stuck, why, and where to mend it.
type trouble struct {
	Tone, Title, Text string
	Link, LinkText    string
}

func (v *visit) warnings(o admin.Overview) []trouble {
	return admin.DecodeList(o.Warnings, func(w admin.Warning) trouble {
		t := trouble{Tone: red, Title: v.Or("warning."+w.Code, w.Text, "Queue", w.Queue), Text: v.Or("warning."+w.Code+".hint", w.Text)}
		if w.Queue != "" {
			t.Tone, t.Link, t.LinkText = amber, pathTo("/queues", w.Queue), v.T("trouble.open_queue")
		}
		return t
	})
}

// stuck finds the messages that wait for a person, and the queues from which nothing can leave.
func (v *visit) stuck(o admin.Overview) ([]trouble, error) {
	var troubles []trouble
	topics := admin.QueueStatus{Counts: o.TopicCounts}
	for _, state := range []spec.State{spec.Dead, spec.InDoubt} {
		for _, q := range append([]admin.QueueStatus{topics}, o.Queues...) {
			if q.Counts[state].Value == 0 || len(troubles) == maxTroubles {
				continue
			}
			t, err := v.waitsForPerson(q, state)
			if err != nil {
				return nil, err
			}
			troubles = append(troubles, t)
		}
	}
	asked := 0
	for _, q := range o.Queues {
		t := trouble{Tone: amber, Link: pathTo("/queues", q.Name), LinkText: v.T("trouble.open_queue")}
		switch {
		case len(troubles) == maxTroubles:
			return troubles, nil
		case q.Paused && q.Counts[spec.Ready].Value > 0:
			t.Title, t.Text = v.T("trouble.paused", "Queue", q.Name), v.counted("trouble.paused.waiting", q.Counts[spec.Ready])
		case q.Broker != nil && q.Broker.Depth > 0 && q.Broker.Consumers == 0:
			t.Title, t.Text = v.T("trouble.unattended", "Queue", q.Name), v.N("trouble.unattended.waiting", q.Broker.Depth)
		case stalled(q, v.now) && asked < maxTroubles && !slices.ContainsFunc(o.Warnings, func(w admin.Warning) bool { return w.Queue == q.Name }):
			asked++
			var err error
			if t, err = v.whyStalled(q); err != nil {
				return nil, err
			}
		}
		if t.Title != "" {
			troubles = append(troubles, t)
		}
	}
	return troubles, nil
}

// stalled reports whether a queue has finished nothing lately, though a message has waited that long or attempts have failed.
func stalled(q admin.QueueStatus, now time.Time) bool {
	var done, failed int64
	for _, minute := range q.Activity {
		if now.Sub(minute.At) < stallTime+time.Minute {
			done, failed = done+minute.Done, failed+minute.Failed
		}
	}
	return q.OldestWaitingID != "" && done == 0 && (failed > 0 || now.Sub(q.OldestWaitingAt) >= stallTime)
}

// whyStalled asks the oldest waiting message. There is no trouble if it is meant to wait, or has moved on.
func (v *visit) whyStalled(q admin.QueueStatus) (trouble, error) {
	detail, err := v.service.Admin.GetMessage(v.ctx(), &rmqpb.MessageRequest{Token: v.token, MessageId: q.OldestWaitingID})
	if err != nil {
		if v.service.Explain(v.ctx(), err).Code == spec.NotFound {
			err = nil
		}
		return trouble{}, err
	}
	detail.Content = nil
	m := admin.DecodeMessage(detail)
	if m.Next.Code == admin.NextDelayed || m.State.Finished() {
		return trouble{}, nil
	}
	return trouble{
		Tone: amber, Link: messageLink(m.ID), LinkText: v.T("trouble.open_oldest"),
		Title: v.T("trouble.stalled", "Queue", q.Name, "Span", v.Span(v.now.Sub(q.OldestWaitingAt))),
		Text:  cmp.Or(when(m.Reason != "", v.T("message.reason", "Reason", m.Reason)), v.nextText(m.Next)),
	}, nil
}

// waitsForPerson tells of the dead or in-doubt messages of a queue, or of the topics, with the newest one's reason.
func (v *visit) waitsForPerson(q admin.QueueStatus, state spec.State) (trouble, error) {
	filter := admin.Filter{Queue: q.Name, Topic: when(q.Name == "", admin.EveryTopic), State: state}
	newest, err := v.service.Admin.SearchMessages(v.ctx(), &adminpb.SearchRequest{Token: v.token, Filter: filter.Encode(), Limit: 1})
	if err != nil {
		return trouble{}, err
	}
	t := trouble{Tone: stateTone(state), Link: filterLink("/messages", filter), LinkText: v.T("trouble.review")}
	if state == spec.Dead {
		filter.State = ""
		t.Link = filterLink("/dead", filter)
	}
	t.Title = v.counted("trouble."+string(state)+when(q.Name == "", ".topics"), q.Counts[state], "Queue", q.Name)
	if len(newest.Items) > 0 && newest.Items[0].Reason != "" {
		t.Text = v.T("trouble.reason", "Reason", newest.Items[0].Reason)
	}
	return t, nil
}
