package manage

import (
	"context"

	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

type auditCommand struct {
	Remote  `embed:""`
	Actor   string    `help:"Only this actor, such as user:admin or token:deploy."`
	Action  string    `help:"Only this action, such as queue.pause."`
	Target  string    `help:"Only actions on this name or id."`
	Queue   string    `help:"Only actions on this queue or topic, or on its messages."`
	From    moment    `placeholder:"TIME" help:"At or after: a time in RFC 3339, or an age such as 2h."`
	To      moment    `placeholder:"TIME" help:"Before."`
	Actions bool      `xor:"output" help:"List the actions that are recorded."`
	Export  bool      `xor:"output" help:"Write every entry that matches as JSON Lines, with each discard of a job."`
	Page    pageFlags `embed:""`
}

func (c *auditCommand) Run(ctx context.Context, s *session) error {
	filter := admin.AuditFilter{Actor: c.Actor, Action: c.Action, Target: c.Target, Queue: c.Queue, From: c.From.at(-1), To: c.To.at(-1)}
	switch {
	case c.Actions:
		return showList(s.output, admin.AuditActions(), "", "ACTION", func(action string) []string { return []string{action} })
	case c.Export:
		return s.export(ctx, admin.ExportAudit(s.admin, s.token, filter))
	}
	entries, next, err := collect(c.Page.Cursor, int(c.Page.Limit), admin.DecodeAuditEntry, func(cursor string, size int32) (*adminpb.AuditPage, error) {
		return s.admin.ListAudit(ctx, filter.Request(s.token, cursor, size))
	})
	if err != nil {
		return err
	}
	return showList(s.output, entries, next, "TIME ACTOR ACTION TARGET QUEUE DETAIL", func(e admin.AuditEntry) []string {
		return []string{when(e.At), e.Actor, e.Action, e.Target, e.Queue, e.Detail}
	})
}
