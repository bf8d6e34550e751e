package access

import (
	"context"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
)

const auditTimeout = 5 * time.Second

// Audit records something that the caller has done, such as "queue.declare". The detail must hold no secret.
// The deed stands even if the database refuses the entry, which then goes to the log.
func (a *Authenticator) Audit(ctx context.Context, caller *Principal, action, target, detail string) {
	a.record(ctx, a.entry(caller.Name, action, target, detail))
}

// Entry returns what Audit would store, for a caller that stores it in the deed's own transaction.
func (a *Authenticator) Entry(caller *Principal, action, target, detail string) audit.Entry {
	return a.entry(caller.Name, action, target, detail)
}

// AuditLog returns entries, newest first. They name every queue, so a name pattern rules the caller out.
func (a *Authenticator) AuditLog(ctx context.Context, caller *Principal, query audit.Query) ([]audit.Entry, error) {
	if err := caller.Can(spec.Administer, "*"); err != nil {
		return nil, err
	}
	return a.audit.List(ctx, query)
}

func (a *Authenticator) entry(actor, action, target, detail string) audit.Entry {
	return audit.NewEntry(a.now().UnixMilli(), actor, action, target, detail)
}

func (a *Authenticator) record(ctx context.Context, entry audit.Entry) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), auditTimeout)
	defer cancel()
	if err := a.audit.Add(ctx, entry); err != nil {
		a.logger.ErrorContext(ctx, "cannot store an audit entry",
			"actor", entry.Actor, "action", entry.Action, "target", entry.Target, "detail", entry.Detail, "error", err)
	}
}
