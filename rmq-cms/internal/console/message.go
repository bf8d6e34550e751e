package console

import (
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// messageArea shows one message, and acts on it.
// The id travels in the query: browsers rewrite a path segment such as "..", however it is escaped.
type messageArea struct{ service *backend.Client }

func (a messageArea) mount(c *console) {
	c.private("GET /message", a.show)
	c.private("POST /message", a.act)
	c.private("GET /message/body", a.downloadBody)
}

func (a messageArea) get(r *request) (*adminpb.MessageDetail, error) {
	return a.service.Admin.GetMessage(r.ctx(), &rmqpb.MessageRequest{Token: r.token, MessageId: r.form.Get("id")})
}

func (a messageArea) show(r *request) error {
	detail, err := a.get(r)
	if err != nil {
		return err
	}
	content := detail.Content
	detail.Content = nil // The page shows the bytes, and needs no JSON form of them.
	return r.render(messagePage(r, admin.DecodeMessage(detail), content))
}

// downloadBody never uses the message's own content type, under which a browser might run it.
func (a messageArea) downloadBody(r *request) error {
	detail, err := a.get(r)
	if err != nil {
		return err
	}
	if detail.Content == nil {
		return r.lacks(spec.ReadBodies)
	}
	r.w.Header().Set("Content-Type", "application/octet-stream")
	r.w.Header().Set("Content-Disposition", `attachment; filename="body.bin"`)
	_, _ = r.w.Write(detail.Content.Body) // The viewer has left.
	return nil
}

func (a messageArea) act(r *request) error {
	id, action := r.form.Get("id"), r.form.Get("action")
	receipt, err := a.service.Admin.ActOnMessage(r.ctx(), &adminpb.ActionRequest{
		Token: r.token, MessageId: id, Action: action, Reason: r.form.text("reason"), Inbox: r.form.Get("inbox"),
	})
	if err == nil && receipt.State == string(spec.Dead) { // as a topic's message that no binding matches
		return r.declined(r.T("flash.dead_again"))
	}
	return r.acted(err, messageLink(id), r.T("action."+action+".done"))
}

// eventText returns the title and the detail of an entry of the timeline.
func eventText(r *request, e admin.Event) (title, detail string) {
	if e.Kind == admin.EventFinished {
		return r.stateName(spec.State(e.Detail)), ""
	}
	return r.word("event.", e.Kind), e.Detail
}

func eventTone(e admin.Event) string {
	switch e.Kind {
	case admin.EventFinished:
		return stateTone(spec.State(e.Detail))
	case "dead":
		return red
	case "failed", "refused", "silence", "lease_expired", "in_doubt", "check_unknown", "late_confirm", "late_call_off":
		return amber
	case admin.EventConfirmed, "check_yes", "replayed", "resent", "restored", "redelivered", "run_again", "backfilled":
		return blue
	case admin.EventSent:
		return violet
	}
	return grey
}
