package console

import (
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/locale"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func (v *visit) showOverview() error {
	if !v.me.Has(spec.Read) {
		return v.redirect("/account")
	}
	o, alerts, err := v.overview(&adminpb.OverviewRequest{Search: v.form.text("search"), Cursor: v.form.Get("cursor")})
	if err != nil {
		return err
	}
	return v.render(v.overviewPage(o, alerts))
}

func (v *visit) overview(request *adminpb.OverviewRequest) (admin.Overview, []alert, error) {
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
		{v.T("chart.confirmed"), accent, slice.Map(activity, func(a admin.Activity) int64 { return a.Confirmed })},
		{v.T("state.done"), green, slice.Map(activity, func(a admin.Activity) int64 { return a.Done })},
	}
}

func (v *visit) failures(activity []admin.Activity) [2]series {
	return [2]series{
		{v.T("chart.failed"), amber, slice.Map(activity, func(a admin.Activity) int64 { return a.Failed })},
		{v.T("state.dead"), red, slice.Map(activity, func(a admin.Activity) int64 { return a.Dead })},
	}
}

// alarmTone colours only the counts that call for a person.
func alarmTone(state spec.State, c admin.Count) string {
	return when(c.Value > 0 && (state == spec.Dead || state == spec.InDoubt), stateTone(state)+" toned")
}
