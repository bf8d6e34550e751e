package access

import (
	"cmp"
	"context"
	"errors"

	"github.com/reliable-message/rmq/rmq-api/admin"
	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// CompareToken tells a caller who may change a token whether this is its secret. The audit log tells of a deleted one.
func (a *Authenticator) CompareToken(ctx context.Context, caller *Principal, name, secret string) (spec.SecretMatch, error) {
	d, err := a.read(ctx, caller)
	if err = cmp.Or(err, spec.ValidateName("name", name)); err != nil {
		return "", err
	}
	switch account, err := d.accountToEdit(caller, Edit{Kind: admin.KindToken, Name: name}); {
	case errors.Is(err, spec.NotFound):
	case err != nil:
		return "", err
	case account.SecretHash == hashOf(secret):
		return spec.SecretSame, nil
	default:
		return spec.SecretDifferent, nil
	}
	deletions, err := a.store.AuditLog(ctx, dal.AuditQuery{Action: admin.KindToken + ".delete", Target: name, Limit: 1})
	if len(deletions) > 0 {
		return spec.SecretRevoked, err
	}
	return spec.SecretNone, err
}
