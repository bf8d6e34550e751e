package console

import (
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// bulkActions lists what can be done to a filter's messages, the gentlest first.
func bulkActions(f admin.Filter) []string {
	all := []string{admin.BulkReplay, admin.BulkRetry, admin.BulkRecheck, admin.BulkDiscard}
	return slices.DeleteFunc(all, func(action string) bool {
		return f.State != "" && !slices.Contains(admin.BulkStates(action), f.State)
	})
}

// planJob counts what an action would change, and offers to start it.
func (v *visit) planJob() error {
	filter := v.readFilter()
	actions := bulkActions(filter)
	if len(actions) == 0 {
		return spec.Invalid.Errorf("%s", v.T("job.no_action"))
	}
	if v.form.unreadable != nil && v.form.fault == nil {
		return v.form.unreadable
	}
	if v.form.Get("action") == "" {
		v.form.Set("action", actions[0])
	}
	action := v.form.Get("action")
	reply, err := v.service.Admin.CountJob(v.ctx(), &adminpb.BulkRequest{Token: v.token, Action: action, Filter: filter.Encode()})
	if err != nil {
		return err
	}
	count := admin.DecodeBulkCount(reply)
	v.form.Set("as_of", count.AsOf.Format(time.RFC3339Nano))
	return v.render(v.planPage(action, filter, count.Count))
}

func (v *visit) startJob() error {
	request := &adminpb.BulkRequest{
		Token: v.token, Action: v.form.Get("action"), Filter: v.readFilter().Encode(),
		Limit: v.readCount("limit"), Rate: v.readFloat("rate"), Reason: v.form.text("reason"), AsOf: wire.EncodeTime(v.readTime("as_of")),
	}
	if v.form.unreadable != nil {
		return v.refuse(v.form.unreadable, v.planJob)
	}
	job, err := v.service.Admin.StartJob(v.ctx(), request)
	if err != nil {
		return v.refuse(err, v.planJob)
	}
	return v.done(pathTo("/jobs", job.Id), v.T("flash.job_started"))
}

func (v *visit) listJobs() error {
	reply, err := v.service.Admin.ListJobs(v.ctx(), v.paging())
	if err != nil {
		return err
	}
	return v.render(v.jobsPage(admin.DecodePage(reply, admin.DecodeJob)))
}

func (v *visit) job() *adminpb.JobRequest {
	return &adminpb.JobRequest{Token: v.token, JobId: v.r.PathValue("id")}
}

func (v *visit) showJob() error {
	job, err := v.service.Admin.GetJob(v.ctx(), v.job())
	if err != nil {
		return err
	}
	return v.render(v.jobPage(admin.DecodeJob(job)))
}

func (v *visit) stopJob() error {
	_, err := v.service.Admin.StopJob(v.ctx(), v.job())
	return v.acted(err, pathTo("/jobs", v.r.PathValue("id")), v.T("flash.job_stopped"))
}

func jobTone(state string) string {
	switch state {
	case spec.JobRunning:
		return blue
	case spec.JobDone:
		return green
	case spec.JobFailed:
		return red
	}
	return grey
}

// jobPercent is short of 100 until the job is done, since its total may be a lower bound.
func jobPercent(j admin.Job) int64 {
	if j.State == spec.JobDone {
		return 100
	}
	return min(100*(j.Changed+j.Skipped)/max(j.Total.Value, 1), 99)
}

// filterTags words each condition of a filter.
func (v *visit) filterTags(f admin.Filter) []string {
	var list []string
	for _, pair := range [][2]string{
		{v.T("column.id"), f.ID}, {v.T("column.key"), f.Key}, {v.T("column.queue"), f.Queue}, {v.T("column.topic"), f.Topic},
		{v.T("column.state"), when(f.State != "", v.stateName(f.State))}, {v.T("column.reason"), f.ReasonGroup},
		{v.T("filter.from"), when(!f.From.IsZero(), v.clock(f.From))}, {v.T("filter.to"), when(!f.To.IsZero(), v.clock(f.To))},
	} {
		if pair[1] != "" {
			list = append(list, v.T("filter.tag", "Name", pair[0], "Value", pair[1]))
		}
	}
	if len(list) == 0 {
		return []string{v.T("filter.everything")}
	}
	return list
}
