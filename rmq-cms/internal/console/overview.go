package console

import (
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// overviewArea is the first page: what is stuck, and the counts of all queues.
type overviewArea struct{ service *backend.Client }

func (a overviewArea) mount(c *console) {
	c.private("GET /{$}", a.show)
}

func (a overviewArea) show(r *request) error {
	if !r.me.Grants.Has(spec.Read) {
		return r.redirect("/account")
	}
	o, err := readStatus(r, a.service, &adminpb.OverviewRequest{Search: r.form.pasted("search"), Cursor: r.form.Get("cursor")})
	if err != nil {
		return err
	}
	return r.render(overviewPage(r, o))
}
