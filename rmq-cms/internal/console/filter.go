package console

import (
	"cmp"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// filterFields are the parameters that the lists, the export and bulk work share.
var filterFields = []string{
	"id", "key", "queue", "topic", "without_deliveries", "state", "from", "to", "reason_group", "exact_reason", "reason_text", "job", "changed_from", "changed_to",
}

func readFilter(r *request) admin.Filter {
	f := r.form
	return admin.Filter{
		ID: f.searched("id"), Key: f.searched("key"), Queue: f.pasted("queue"), Topic: f.pasted("topic"),
		WithoutDeliveries: f.ticked("without_deliveries") && f.pasted("topic") != "" && f.pasted("queue") == "",
		State:             spec.State(f.Get("state")), From: f.readTime("from"), To: f.readTime("to"),
		ReasonGroup: f.Get("reason_group"), ExactReason: f.Get("exact_reason"), ReasonText: f.pasted("reason_text"),
		Job: f.pasted("job"), ChangedFrom: f.readTime("changed_from"), ChangedTo: f.readTime("changed_to"),
	}
}

// filterLink is the inverse of readFilter. Its times are absolute, so a colleague in another zone sees the same messages.
func filterLink(path string, f admin.Filter, pairs ...string) string {
	return link(path, append([]string{
		"id", f.ID, "key", f.Key, "queue", f.Queue, "topic", f.Topic, "state", string(f.State),
		"from", instant(f.From), "to", instant(f.To), "reason_group", f.ReasonGroup,
		"exact_reason", f.ExactReason, "reason_text", f.ReasonText, "without_deliveries", tick(f.WithoutDeliveries),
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
	if e.Code == spec.Invalid || e.Code == spec.TooLarge || (e.Code == spec.NotFound && r.me.Grants.Has(spec.Read)) {
		r.form.fault = e
		return nil
	}
	return err
}

// mayOperate reports whether the viewer may act on some of a filter's messages.
func mayOperate(r *request, f admin.Filter) bool { return mayFilter(r, spec.Operate, f) }

func mayFilter(r *request, p spec.Permission, f admin.Filter) bool {
	if name := cmp.Or(f.Queue, f.Topic); name != "" && name != admin.EveryTopic {
		return r.me.Grants.Can(p, name)
	}
	return r.me.Grants.Has(p)
}

// filterTags words each condition of a filter.
func filterTags(r *request, f admin.Filter) []string {
	var list []string
	for _, pair := range [][2]string{
		{r.T("column.id"), f.ID}, {r.T("column.key"), f.Key}, {r.T("column.queue"), f.Queue},
		{r.T("column.topic"), f.Topic + when(f.WithoutDeliveries, " "+r.T("filter.own.tag"))},
		{r.T("column.state"), when(f.State != "", r.stateName(f.State))}, {r.T("column.reason"), cmp.Or(f.ExactReason, f.ReasonGroup)},
		{r.T("filter.reason_text"), f.ReasonText},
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
