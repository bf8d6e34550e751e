package admin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// AuditActions lists what the audit log records.
func AuditActions() []string {
	return strings.Fields(`audit.export job.start job.stop
		message.cancel message.confirm message.discard message.export message.import message.recheck message.reconcile
		message.redeliver message.resend
		outbox.forget producer.declare producer.delete queue.declare queue.delete queue.pause queue.resume role.declare role.delete
		token.create token.delete token.login token.update topic.bind topic.declare topic.delete topic.unbind
		user.change_password user.create user.delete user.login user.login_failed user.update`)
}

// AuditEntry records one operator action.
type AuditEntry struct {
	At     time.Time `json:"at"`
	Actor  string    `json:"actor"`
	Action string    `json:"action"`
	Target string    `json:"target"`
	Queue  string    `json:"queue,omitempty" doc:"The queue or topic that it is about."`
	Detail string    `json:"detail,omitempty" doc:"What changed, or the operator's reason."`
}

// DecodeAuditEntry converts a reply.
func DecodeAuditEntry(e *adminpb.AuditEntry) AuditEntry {
	return AuditEntry{At: wire.DecodeTime(e.At), Actor: e.Actor, Action: e.Action, Target: e.Target, Queue: e.Queue, Detail: e.Detail}
}

// AuditFilter selects the entries that match every field that is set.
type AuditFilter struct {
	Actor  string    `json:"actor,omitempty" query:"actor" example:"user:admin"`
	Action string    `json:"action,omitempty" query:"action" example:"queue.pause" doc:"One of GET /audit/actions."`
	Target string    `json:"target,omitempty" query:"target" doc:"A name or a message's id. It also finds a discard by a job."`
	Queue  string    `json:"queue,omitempty" query:"queue" doc:"A queue or topic. It also finds jobs' discards."`
	From   time.Time `json:"from,omitzero" query:"from" doc:"At or after."`
	To     time.Time `json:"to,omitzero" query:"to" doc:"Before."`
}

// Validate refuses a mistyped action too, which would look like one that never happened.
func (f AuditFilter) Validate() error {
	if f.Action != "" && !slices.Contains(AuditActions(), f.Action) {
		return spec.Invalid.Fieldf("action", "must be one of %s", strings.Join(AuditActions(), ", "))
	}
	return cmp.Or(spec.ValidateLine("actor", f.Actor, spec.MaxShortText), spec.ValidateLine("target", f.Target, spec.MaxShortText),
		spec.ValidateLine("queue", f.Queue, spec.MaxShortText), ValidatePeriod("", f.From, f.To))
}

// Request returns the request for a page.
func (f AuditFilter) Request(token, cursor string, limit int32) *adminpb.AuditRequest {
	return &adminpb.AuditRequest{
		Token: token, Cursor: cursor, Limit: limit, Actor: f.Actor, Action: f.Action, Target: f.Target, Queue: f.Queue,
		AtFrom: wire.EncodeTime(f.From), AtTo: wire.EncodeTime(f.To),
	}
}

// DecodeAuditFilter is the inverse of Request.
func DecodeAuditFilter(r *adminpb.AuditRequest) AuditFilter {
	return AuditFilter{Actor: r.Actor, Action: r.Action, Target: r.Target, Queue: r.Queue, From: wire.DecodeTime(r.AtFrom), To: wire.DecodeTime(r.AtTo)}
}
