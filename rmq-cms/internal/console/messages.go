package console

import (
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// searchArea lists and exports the messages that match a filter.
type searchArea struct{ service *backend.Client }

func (a searchArea) mount(c *console) {
	c.private("GET /messages", a.list)
	c.private("GET /messages/export", a.export)
}

func (a searchArea) list(r *request) error {
	filter := readFilter(r)
	if tidyAddress(r, filter) {
		return nil
	}
	var found admin.Page[admin.Summary]
	err := filtered(r, func() error {
		reply, err := a.service.Admin.SearchMessages(r.ctx(), &adminpb.SearchRequest{Token: r.token, Filter: filter.Encode(), Cursor: r.form.Get("cursor")})
		if err == nil {
			found = admin.DecodePage(reply, admin.DecodeSummary)
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.render(messagesPage(r, filter, found))
}

func (a searchArea) export(r *request) error {
	filter := readFilter(r)
	if r.form.unreadable != nil {
		return r.form.unreadable
	}
	return a.service.Export(r.ctx(), r.w, r.token, filter)
}
