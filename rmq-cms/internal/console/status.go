package console

import (
	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-cms/internal/locale"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// readStatus returns the counts and alerts that the overview and a queue's page show.
func readStatus(r *request, service *backend.Client, scope *adminpb.OverviewRequest) (admin.Overview, error) {
	scope.Token = r.token
	reply, err := service.Admin.GetOverview(r.ctx(), scope)
	if err != nil {
		return admin.Overview{}, err
	}
	o := admin.DecodeOverview(reply)
	r.now = o.Now // Ages are by the clock that wrote the times.
	return o, nil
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

func throughput(r *request, activity []admin.Activity) [2]series {
	return [2]series{
		{r.T("chart.confirmed"), accent, slice.Map(activity, func(a admin.Activity) int64 { return a.Confirmed })},
		{r.T("state.done"), green, slice.Map(activity, func(a admin.Activity) int64 { return a.Done })},
	}
}

func failures(r *request, activity []admin.Activity) [2]series {
	return [2]series{
		{r.T("chart.failed"), amber, slice.Map(activity, func(a admin.Activity) int64 { return a.Failed })},
		{r.T("state.dead"), red, slice.Map(activity, func(a admin.Activity) int64 { return a.Dead })},
	}
}

// alarmTone colours only the counts that call for a person.
func alarmTone(state spec.State, c admin.Count) string {
	return when(c.Value > 0 && (state == spec.Dead || state == spec.InDoubt), stateTone(state)+" toned")
}
