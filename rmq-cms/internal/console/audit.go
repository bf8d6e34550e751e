package console

import (
	"errors"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// auditArea shows the audit log.
type auditArea struct{ service *backend.Client }

func (a auditArea) mount(c *console) {
	c.private("GET /audit", a.list)
	c.private("GET /audit/export", a.export)
}

func auditFilter(r *request) (admin.AuditFilter, error) {
	filter := admin.AuditFilter{
		Actor: r.form.pasted("actor"), Action: r.form.text("action"), Target: r.form.searched("target"), Queue: r.form.pasted("queue"),
		From: r.form.readTime("from"), To: r.form.readTime("to"),
	}
	return filter, r.form.unreadable
}

func (a auditArea) list(r *request) error {
	filter, err := auditFilter(r)
	r.form.Set("target", filter.Target)
	var reply *adminpb.AuditPage
	if err == nil {
		reply, err = a.service.Admin.ListAudit(r.ctx(), filter.Request(r.token, r.form.Get("cursor"), 0))
	}
	if errors.Is(err, spec.Invalid) {
		return r.refuse(err, func(r *request) error { return r.render(auditPage(r, filter, admin.Page[admin.AuditEntry]{})) })
	}
	if err != nil {
		return err
	}
	return r.render(auditPage(r, filter, admin.DecodePage(reply, admin.DecodeAuditEntry)))
}

func (a auditArea) export(r *request) error {
	filter, err := auditFilter(r)
	if err != nil {
		return err
	}
	return a.service.ExportAudit(r.ctx(), r.w, r.token, filter)
}

func actionOptions(r *request) []option {
	return append([]option{{Label: r.T("messages.all")}}, slice.Map(admin.AuditActions(), func(action string) option { return option{Value: action, Label: action} })...)
}
