package console

import (
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// auditArea shows the audit log.
type auditArea struct{ service *backend.Client }

func (a auditArea) mount(c *console) {
	c.private("GET /audit", a.list)
}

func (a auditArea) list(r *request) error {
	reply, err := a.service.Admin.ListAudit(r.ctx(), &adminpb.AuditRequest{
		Token: r.token, Cursor: r.form.Get("cursor"), Actor: r.form.text("actor"), Action: r.form.text("action"), Target: r.form.Get("target"),
	})
	if err != nil {
		return err
	}
	return r.render(auditPage(r, admin.DecodePage(reply, admin.DecodeAuditEntry)))
}
