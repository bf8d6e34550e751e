package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// jobArea starts, follows and stops bulk jobs.
type jobArea struct{ service *backend.Client }

func (a jobArea) mount(c *console) {
	c.private("GET /jobs", a.list)
	c.private("GET /new/job", a.plan)
	c.private("POST /new/job", a.start)
	c.private("GET /topics/{name}/backfill", a.chooseBackfill)
	c.private("GET /jobs/{id}", a.show)
	c.private("POST /jobs/{id}/stop", a.stop)
}

// bulkActions lists what can be done to a filter's messages, the gentlest first.
func bulkActions(f admin.Filter) []string {
	all := []string{admin.BulkReplay, admin.BulkRetry, admin.BulkRecheck, admin.BulkRedeliver, admin.BulkDiscard}
	state := cmp.Or(f.State, spec.State(when(opened(f), string(spec.Dead))))
	return slices.DeleteFunc(all, func(action string) bool {
		return state != "" && !slices.Contains(admin.BulkStates(action), state)
	})
}

// plan counts what an action would change, and offers to start it.
func (a jobArea) plan(r *request) error {
	filter := readFilter(r)
	actions := bulkActions(filter)
	if action := r.form.Get("action"); action == admin.BulkUndo || action == admin.BulkBackfill { // these start from a job or a topic
		actions = []string{action}
	}
	if len(actions) == 0 {
		return spec.Invalid.Errorf("%s", r.T("job.no_action"))
	}
	if r.form.unreadable != nil && r.form.fault == nil {
		return r.form.unreadable
	}
	if r.form.Get("action") == "" {
		r.form.Set("action", actions[0])
	}
	action := r.form.Get("action")
	filter.WithoutDeliveries = filter.WithoutDeliveries || action == admin.BulkBackfill
	reply, err := a.service.Admin.CountJob(r.ctx(), &adminpb.BulkRequest{Token: r.token, Action: action, Filter: filter.Encode(), ToQueue: r.form.Get("to_queue")})
	if err != nil {
		return err
	}
	count := admin.DecodeBulkCount(reply)
	r.form.unshown = filterFields
	r.form.fill("as_of", count.AsOf.Format(time.RFC3339Nano), "counted", when(count.Value > 0, strconv.FormatInt(count.Value, 10)))
	return r.render(planPage(r, actions, filter, count))
}

// chooseBackfill asks for the queue and the period, and goes on to the plan.
func (a jobArea) chooseBackfill(r *request) error {
	topic, err := a.service.Admin.GetTopic(r.ctx(), r.named())
	if err != nil {
		return err
	}
	var queues []option
	for _, b := range topic.Bindings {
		if o := (option{Value: b.Queue, Label: b.Queue}); r.me.Grants.Can(spec.Operate, b.Queue) && !slices.Contains(queues, o) {
			queues = append(queues, o)
		}
	}
	return r.render(backfillPage(r, queues))
}

func mayBackfill(r *request) bool {
	return r.name != "" && r.me.Grants.Has(spec.Operate) && (r.me.Grants.Can(spec.Operate, r.name) || r.me.Grants.Can(spec.Subscribe, r.name))
}

func inboxOptions(r *request) []option {
	return []option{
		{Value: admin.InboxSkip, Label: r.T("inbox.skip"), Hint: r.T("inbox.skip.hint")},
		{Value: admin.InboxRun, Label: r.T("inbox.run"), Hint: r.T("inbox.run.hint")},
	}
}

func (a jobArea) start(r *request) error {
	bulk := &adminpb.BulkRequest{
		Token: r.token, Action: r.form.Get("action"), Filter: readFilter(r).Encode(),
		Limit: r.form.readCount("limit"), Rate: r.form.readFloat("rate"), Reason: r.form.text("reason"), AsOf: wire.EncodeTime(r.form.readTime("as_of")),
		Inbox: r.form.Get("inbox"), ToQueue: r.form.Get("to_queue"), Counted: r.form.readCount("counted"),
	}
	if r.form.unreadable != nil {
		return r.refuse(r.form.unreadable, a.plan)
	}
	job, err := a.service.Admin.StartJob(r.ctx(), bulk)
	if err != nil {
		return r.refuse(err, a.plan)
	}
	return r.done(pathTo("/jobs", job.Id), r.T("flash.job_started"))
}

func (a jobArea) list(r *request) error {
	reply, err := a.service.Admin.ListJobs(r.ctx(), r.paging())
	if err != nil {
		return err
	}
	return r.render(jobsPage(r, admin.DecodePage(reply, admin.DecodeJob)))
}

func jobRequest(r *request) *adminpb.JobRequest {
	return &adminpb.JobRequest{Token: r.token, JobId: r.http.PathValue("id")}
}

func (a jobArea) show(r *request) error {
	job, err := a.service.Admin.GetJob(r.ctx(), jobRequest(r))
	if err != nil {
		return err
	}
	return r.render(jobPage(r, admin.DecodeJob(job)))
}

func (a jobArea) stop(r *request) error {
	job, err := a.service.Admin.StopJob(r.ctx(), jobRequest(r))
	if err == nil && job.State != spec.JobStopped {
		return r.declined(r.T("flash.job_had_ended"))
	}
	return r.acted(err, pathTo("/jobs", r.http.PathValue("id")), r.T("flash.job_stopped"))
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

// jobTags says what a job's scope really was: its filter, and its creator's patterns unless that names one queue or topic.
func jobTags(r *request, j admin.Job) []string {
	if j.ToQueue != "" {
		return append(filterTags(r, j.Filter), r.T("job.to_queue", "Queue", j.ToQueue))
	}
	if len(j.Patterns) == 0 || j.Filter.Queue != "" || j.Filter.WithoutDeliveries && j.Filter.Topic != admin.EveryTopic {
		return filterTags(r, j.Filter)
	}
	return append(filterTags(r, j.Filter), r.T("job.within", "Patterns", strings.Join(j.Patterns, ", ")))
}
