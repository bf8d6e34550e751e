package access

import (
	"context"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/audit"
)

// Entry returns an entry about the caller, to be stored in the deed's own transaction. The detail must hold no secret.
func (a *Authenticator) Entry(caller *Principal, action, target, detail string) audit.Entry {
	return a.entry(caller.Name, action, target, detail)
}

// Audit stores the entry of a deed that changes nothing, such as an export. Call it first, and give up if it fails.
func (a *Authenticator) Audit(ctx context.Context, entry audit.Entry) error {
	return a.audit.Add(ctx, entry)
}

// AuditLog returns entries, newest first. They name every queue, so a name pattern rules the caller out.
func (a *Authenticator) AuditLog(ctx context.Context, caller *Principal, query audit.Query) ([]audit.Entry, error) {
	if err := caller.Can(spec.Audit, "*"); err != nil {
		return nil, err
	}
	return a.audit.List(ctx, query)
}

func (a *Authenticator) entry(actor, action, target, detail string) audit.Entry {
	return audit.NewEntry(a.now().UnixMilli(), actor, action, target, detail)
}

// record stores an entry even if its caller has hung up. One that the database refuses goes to the log.
func (a *Authenticator) record(ctx context.Context, entry audit.Entry) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	if err := a.audit.Add(ctx, entry); err != nil {
		a.logger.ErrorContext(ctx, "cannot store an audit entry",
			"actor", entry.Actor, "action", entry.Action, "target", entry.Target, "detail", entry.Detail, "error", err)
	}
}
