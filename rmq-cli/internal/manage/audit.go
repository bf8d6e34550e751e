package manage

import (
	"context"

	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

type auditCommand struct {
	Remote `embed:""`
	Actor  string    `help:"Only this actor, such as user:admin or token:deploy."`
	Action string    `help:"Only this action, such as queue.pause."`
	Target string    `help:"Only actions on this name or id."`
	Page   pageFlags `embed:""`
}

func (c *auditCommand) Run(ctx context.Context, s *session) error {
	entries, next, err := collect(c.Page.Cursor, int(c.Page.Limit), admin.DecodeAuditEntry, func(cursor string, size int32) (*adminpb.AuditPage, error) {
		return s.admin.ListAudit(ctx, &adminpb.AuditRequest{
			Token: s.token, Cursor: cursor, Limit: size, Actor: c.Actor, Action: c.Action, Target: c.Target,
		})
	})
	if err != nil {
		return err
	}
	return showList(s.output, entries, next, "TIME ACTOR ACTION TARGET DETAIL", func(e admin.AuditEntry) []string {
		return []string{when(e.At), e.Actor, e.Action, e.Target, brief(e.Detail)}
	})
}
