package console

import (
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// deadArea groups dead messages by reason.
type deadArea struct{ service *backend.Client }

func (a deadArea) mount(c *console) {
	c.private("GET /dead", a.list)
}

func (a deadArea) list(r *request) error {
	filter := readFilter(r)
	if tidyAddress(r, filter) {
		return nil
	}
	filter.State = spec.Dead
	var groups admin.DeadGroups
	err := filtered(r, func() error {
		reply, err := a.service.Admin.GroupDeadMessages(r.ctx(), &adminpb.FilterRequest{Token: r.token, Filter: filter.Encode()})
		if err == nil {
			groups = admin.DecodeDeadGroups(reply)
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.render(deadPage(r, filter, groups))
}

// groupFilter narrows the page's filter to one group.
func groupFilter(f admin.Filter, g admin.DeadGroup) admin.Filter {
	f.Queue, f.Topic, f.ReasonGroup = g.Queue, when(g.Queue == "", g.Topic), g.Reason
	return f
}
