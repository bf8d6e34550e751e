package console

import (
	"github.com/reliable-message/rmq/rmq-api/admin"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/locale"
)

// maxTroubles bounds the notices about single queues. The table shows the rest.
const maxTroubles = 5

// trouble is one thing that is stuck, why, and where to mend it.
type trouble struct {
	Tone, Title, Text string
	Link, LinkText    string
}

func (v *visit) showOverview() error {
	if !v.me.Has(spec.Read) {
		return v.redirect("/account")
	}
	o, troubles, err := v.overview(&adminpb.OverviewRequest{Search: v.form.text("search"), Cursor: v.form.Get("cursor")})
	if err != nil {
		return err
	}
	return v.render(v.overviewPage(o, troubles))
}

func (v *visit) overview(request *adminpb.OverviewRequest) (admin.Overview, []trouble, error) {
	request.Token = v.token
	reply, err := v.service.Admin.GetOverview(v.ctx(), request)
	if err != nil {
		return admin.Overview{}, nil, err
	}
	o := admin.DecodeOverview(reply)
	v.now = o.Now // Ages are by the clock that wrote the times.
	stuck, err := v.stuck(o)
	return o, append(v.warnings(o), stuck...), err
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
	for _, q := range o.Queues {
		t := trouble{Tone: amber, Link: pathTo("/queues", q.Name), LinkText: v.T("trouble.open_queue")}
		switch {
		case len(troubles) == maxTroubles:
			return troubles, nil
		case q.Paused && q.Counts[spec.Ready].Value > 0:
			t.Title, t.Text = v.T("trouble.paused", "Queue", q.Name), v.counted("trouble.paused.waiting", q.Counts[spec.Ready])
		case q.Broker != nil && q.Broker.Depth > 0 && q.Broker.Consumers == 0:
			t.Title, t.Text = v.T("trouble.unattended", "Queue", q.Name), v.N("trouble.unattended.waiting", q.Broker.Depth)
		default:
			continue
		}
		troubles = append(troubles, t)
	}
	return troubles, nil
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

// series is one line of a chart.
type series struct {
	Label, Tone string
	Values      []int64
}

func (s series) total() string {
	var sum int64
	for _, value := range s.Values {
		sum += value
	}
	return locale.Number(sum)
}

func (v *visit) throughput(activity []admin.Activity) [2]series {
	return [2]series{
		{v.T("chart.accepted"), accent, admin.DecodeList(activity, func(a admin.Activity) int64 { return a.Accepted })},
		{v.T("state.done"), green, admin.DecodeList(activity, func(a admin.Activity) int64 { return a.Done })},
	}
}

func (v *visit) failures(activity []admin.Activity) [2]series {
	return [2]series{
		{v.T("chart.failed"), amber, admin.DecodeList(activity, func(a admin.Activity) int64 { return a.Failed })},
		{v.T("state.dead"), red, admin.DecodeList(activity, func(a admin.Activity) int64 { return a.Dead })},
	}
}

func unfinishedStates() []spec.State {
	return []spec.State{spec.Prepared, spec.Ready, spec.Sent, spec.InDoubt, spec.Dead}
}

// alarmTone colours only the counts that call for a person.
func alarmTone(state spec.State, c admin.Count) string {
	return when(c.Value > 0 && (state == spec.Dead || state == spec.InDoubt), stateTone(state)+" toned")
}
