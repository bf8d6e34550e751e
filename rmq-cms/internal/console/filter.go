package console

import (
	"cmp"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// readFilter reads the parameters that the lists, the export and bulk work share. An id or a key may end in a space.
func readFilter(r *request) admin.Filter {
	return admin.Filter{
		ID: r.form.Get("id"), Key: r.form.Get("key"), Queue: r.form.text("queue"), Topic: r.form.text("topic"),
		State: spec.State(r.form.Get("state")), From: r.form.readTime("from"), To: r.form.readTime("to"), ReasonGroup: r.form.Get("reason_group"),
		Job: r.form.text("job"), ChangedFrom: r.form.readTime("changed_from"), ChangedTo: r.form.readTime("changed_to"),
	}
}

// filterLink is the inverse of readFilter. Its times are absolute, so a colleague in another zone sees the same messages.
func filterLink(path string, f admin.Filter, pairs ...string) string {
	return link(path, append([]string{
		"id", f.ID, "key", f.Key, "queue", f.Queue, "topic", f.Topic, "state", string(f.State),
		"from", instant(f.From), "to", instant(f.To), "reason_group", f.ReasonGroup,
		"job", f.Job, "changed_from", instant(f.ChangedFrom), "changed_to", instant(f.ChangedTo),
	}, pairs...)...)
}

// tidyAddress sends a filter form on to the short address of its filter, and reports whether it did.
func tidyAddress(r *request, f admin.Filter) bool {
	if !r.form.Has("typed") || r.form.unreadable != nil {
		return false
	}
	return r.redirect(filterLink(r.http.URL.Path, f)) == nil
}

// filtered runs a list's call. A filter that is refused is shown with its error, above an empty list.
func filtered(r *request, list func() error) error {
	err := r.form.unreadable
	if err == nil {
		err = list()
	}
	if err == nil {
		return nil
	}
	e := r.explain(err)
	if e.Code == spec.Invalid || e.Code == spec.TooLarge || (e.Code == spec.NotFound && r.me.Has(spec.Read)) {
		r.form.fault = e
		return nil
	}
	return e
}

// mayOperate reports whether the viewer may act on some of a filter's messages.
func mayOperate(r *request, f admin.Filter) bool {
	if name := cmp.Or(f.Queue, f.Topic); name != "" && name != admin.EveryTopic {
		return r.me.Can(spec.Operate, name)
	}
	return r.me.Has(spec.Operate)
}

// filterTags words each condition of a filter.
func filterTags(r *request, f admin.Filter) []string {
	var list []string
	for _, pair := range [][2]string{
		{r.T("column.id"), f.ID}, {r.T("column.key"), f.Key}, {r.T("column.queue"), f.Queue}, {r.T("column.topic"), f.Topic},
		{r.T("column.state"), when(f.State != "", r.stateName(f.State))}, {r.T("column.reason"), f.ReasonGroup},
		{r.T("filter.from"), when(!f.From.IsZero(), r.clock(f.From))}, {r.T("filter.to"), when(!f.To.IsZero(), r.clock(f.To))},
		{r.T("filter.changed_from"), when(!f.ChangedFrom.IsZero(), r.clock(f.ChangedFrom))},
		{r.T("filter.changed_to"), when(!f.ChangedTo.IsZero(), r.clock(f.ChangedTo))}, {r.T("column.job"), f.Job},
	} {
		if pair[1] != "" {
			list = append(list, r.T("filter.tag", "Name", pair[0], "Value", pair[1]))
		}
	}
	if len(list) == 0 {
		return []string{r.T("filter.everything")}
	}
	return list
}
