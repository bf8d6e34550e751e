package console

import (
	"cmp"
	"time"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// readFilter reads the parameters that the lists, the export and bulk work share. An id or a key may end in a space.
func (v *visit) readFilter() admin.Filter {
	return admin.Filter{
		ID: v.form.Get("id"), Key: v.form.Get("key"), Queue: v.form.text("queue"), Topic: v.form.text("topic"),
		State: spec.State(v.form.Get("state")), From: v.readTime("from"), To: v.readTime("to"), ReasonGroup: v.form.Get("reason_group"),
	}
}

// filterLink is the inverse of readFilter. Its times are absolute, so a colleague in another zone sees the same messages.
func filterLink(path string, f admin.Filter, pairs ...string) string {
	return link(path, append([]string{
		"id", f.ID, "key", f.Key, "queue", f.Queue, "topic", f.Topic, "state", string(f.State),
		"from", instant(f.From), "to", instant(f.To), "reason_group", f.ReasonGroup,
	}, pairs...)...)
}

// tidyAddress sends a filter form on to the short address of its filter, and reports whether it did.
func (v *visit) tidyAddress(f admin.Filter) bool {
	if !v.form.Has("typed") || v.form.unreadable != nil {
		return false
	}
	return v.redirect(filterLink(v.r.URL.Path, f)) == nil
}

// filtered runs a list's call. A filter that is refused is shown with its error, above an empty list.
func (v *visit) filtered(list func() error) error {
	err := v.form.unreadable
	if err == nil {
		err = list()
	}
	if err == nil {
		return nil
	}
	e := v.service.Explain(v.ctx(), err)
	if e.Code == spec.Invalid || e.Code == spec.TooLarge || (e.Code == spec.NotFound && v.me.Has(spec.Read)) {
		v.form.fault = e
		return nil
	}
	return e
}

func (v *visit) listMessages() error {
	filter := v.readFilter()
	if v.tidyAddress(filter) {
		return nil
	}
	var found admin.Page[admin.Summary]
	err := v.filtered(func() error {
		reply, err := v.service.Admin.SearchMessages(v.ctx(), &adminpb.SearchRequest{Token: v.token, Filter: filter.Encode(), Cursor: v.form.Get("cursor")})
		if err == nil {
			found = admin.DecodePage(reply, admin.DecodeSummary)
		}
		return err
	})
	if err != nil {
		return err
	}
	return v.render(v.messagesPage(filter, found))
}

func (v *visit) listDeadGroups() error {
	filter := v.readFilter()
	if v.tidyAddress(filter) {
		return nil
	}
	filter.State = spec.Dead
	var groups admin.DeadGroups
	err := v.filtered(func() error {
		reply, err := v.service.Admin.GroupDeadMessages(v.ctx(), &adminpb.FilterRequest{Token: v.token, Filter: filter.Encode()})
		if err == nil {
			groups = admin.DecodeDeadGroups(reply)
		}
		return err
	})
	if err != nil {
		return err
	}
	return v.render(v.deadPage(filter, groups))
}

// groupFilter narrows the page's filter to one group.
func groupFilter(f admin.Filter, g admin.DeadGroup) admin.Filter {
	f.Queue, f.Topic, f.ReasonGroup = g.Queue, when(g.Queue == "", g.Topic), g.Reason
	return f
}

func (v *visit) exportMessages() error {
	filter := v.readFilter()
	if v.form.unreadable != nil {
		return v.form.unreadable
	}
	return v.service.Export(v.ctx(), v.w, v.token, filter)
}

func (v *visit) getMessage() (*adminpb.MessageDetail, error) {
	return v.service.Admin.GetMessage(v.ctx(), &rmqpb.MessageRequest{Token: v.token, MessageId: v.form.Get("id")})
}

func (v *visit) showMessage() error {
	detail, err := v.getMessage()
	if err != nil {
		return err
	}
	content := detail.Content
	detail.Content = nil // The page shows the bytes, and needs no JSON form of them.
	return v.render(v.messagePage(admin.DecodeMessage(detail), content))
}

// downloadBody never uses the message's own content type, under which a browser might run it.
func (v *visit) downloadBody() error {
	detail, err := v.getMessage()
	if err != nil {
		return err
	}
	if detail.Content == nil {
		return spec.Forbidden.Errorf("%s", v.T("error.needs", "Permission", string(spec.ReadBodies)))
	}
	v.w.Header().Set("Content-Type", "application/octet-stream")
	v.w.Header().Set("Content-Disposition", `attachment; filename="body.bin"`)
	_, _ = v.w.Write(detail.Content.Body) // The viewer has left.
	return nil
}

func (v *visit) actOnMessage() error {
	id, action := v.form.Get("id"), v.form.Get("action")
	_, err := v.service.Admin.ActOnMessage(v.ctx(), &adminpb.ActionRequest{Token: v.token, MessageId: id, Action: action, Reason: v.form.text("reason")})
	return v.acted(err, messageLink(id), v.T("action."+action+".done"))
}

// nextText is the sentence on what happens to a message next.
func (v *visit) nextText(next admin.NextStep) string {
	at := v.T("time.soon")
	if next.At.After(v.now.Add(time.Second)) {
		at = v.T("time.due", "Relative", v.Relative(next.At, v.now), "Time", v.clock(next.At))
	}
	return v.Or("next."+next.Code, next.Text, "When", at, "Since", v.clock(next.At), "Consumer", next.Consumer)
}

// eventText returns the title and the detail of an entry of the timeline.
func (v *visit) eventText(e admin.Event) (title, detail string) {
	if e.Kind == admin.EventFinished {
		return v.stateName(spec.State(e.Detail)), ""
	}
	return v.word("event.", e.Kind), e.Detail
}

func eventTone(e admin.Event) string {
	switch e.Kind {
	case admin.EventFinished:
		return stateTone(spec.State(e.Detail))
	case "dead":
		return red
	case "failed", "refused", "silence", "lease_expired", "in_doubt", "check_unknown", "late_confirm":
		return amber
	case admin.EventConfirmed, "check_yes", "replayed", "resent":
		return blue
	case admin.EventSent:
		return violet
	}
	return grey
}

// mayOperate reports whether the viewer may act on some of a filter's messages.
func (v *visit) mayOperate(f admin.Filter) bool {
	if name := cmp.Or(f.Queue, f.Topic); name != "" && name != admin.EveryTopic {
		return v.me.Can(spec.Operate, name)
	}
	return v.me.Has(spec.Operate)
}
