package console

import (
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/backend"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// unparkSQL is the manual's statement that tries parked rows again.
const unparkSQL = "UPDATE rmq_outbox SET parked_at = NULL WHERE parked_at IS NOT NULL;"

// outboxArea shows what the relays of outboxes report.
type outboxArea struct{ service *backend.Client }

func (a outboxArea) mount(c *console) {
	c.private("GET /outboxes", a.list)
	c.private("GET /outboxes/{id}", a.show)
	c.private("POST /outboxes/{id}/forget", a.forget)
}

func (a outboxArea) list(r *request) error {
	reply, err := a.service.Admin.ListOutboxes(r.ctx(), r.paging())
	if err != nil {
		return err
	}
	return r.render(outboxesPage(r, admin.DecodePage(reply, admin.DecodeOutbox)))
}

func outboxRequest(r *request) *adminpb.OutboxRequest {
	return &adminpb.OutboxRequest{Token: r.token, Id: r.http.PathValue("id")}
}

func (a outboxArea) show(r *request) error {
	reply, err := a.service.Admin.GetOutbox(r.ctx(), outboxRequest(r))
	if err != nil {
		return err
	}
	return r.render(outboxPage(r, admin.DecodeOutbox(reply)))
}

func (a outboxArea) forget(r *request) error {
	_, err := a.service.Admin.ForgetOutbox(r.ctx(), outboxRequest(r))
	return r.acted(err, "/outboxes", r.T("flash.outbox_forgotten"))
}

func outboxTone(state string) string {
	switch state {
	case admin.OutboxWorking:
		return green
	case admin.OutboxUnknown:
		return grey
	}
	return red
}

// relayTone is grey for a relay that has gone, which is no trouble while another runs.
func relayTone(status spec.RelayStatus) string {
	switch status {
	case spec.RelayWorking:
		return green
	case spec.RelayStandingBy:
		return blue
	case spec.RelayFailing:
		return red
	default:
		return grey
	}
}

func waitsForUnpark(o admin.Outbox) bool {
	return slices.ContainsFunc(o.Groups, func(g admin.ParkedGroup) bool { return !g.Retried })
}

// ungrouped counts the parked rows that are in none of the reported groups.
func ungrouped(o admin.Outbox) int64 {
	rest := o.Parked
	for _, g := range o.Groups {
		rest -= g.Count
	}
	return rest
}
