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
		reply, err := a.service.Admin.GroupDeadMessages(r.ctx(), &adminpb.FilterRequest{Token: r.token, Filter: filter.Encode(), Exact: opened(filter)})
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

// opened reports whether the page is that of one group, and so lists its exact reasons.
func opened(f admin.Filter) bool { return f.ReasonGroup != "" || f.ExactReason != "" }

// groupFilter narrows the page's filter to one group.
func groupFilter(f admin.Filter, g admin.DeadGroup) admin.Filter {
	if f.Queue = g.Queue; g.Queue == "" {
		f.Topic, f.WithoutDeliveries = g.Topic, true
	}
	if opened(f) {
		f.ExactReason = g.Reason
	} else {
		f.ReasonGroup = g.Reason
	}
	return f
}
