package access

import (
	"cmp"
	"context"
	"errors"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

// CompareToken tells a caller who may change a token whether this is its secret, or one that is retired.
func (a *Authenticator) CompareToken(ctx context.Context, caller *Principal, name, secret string) (spec.SecretMatch, error) {
	d, err := a.read(ctx, caller)
	if err = cmp.Or(err, spec.ValidateName("name", name)); err != nil {
		return "", err
	}
	account, err := d.accountToEdit(caller, Edit{Kind: admin.KindToken, Name: name})
	if err != nil && !errors.Is(err, spec.NotFound) {
		return "", err
	}
	switch retired, err := d.IsRetired(hashOf(secret)); {
	case err != nil:
		return "", err
	case account.SecretHash == hashOf(secret):
		return spec.SecretSame, nil
	case retired:
		return spec.SecretRetired, nil
	case account.ID == "":
		return spec.SecretNone, nil
	}
	return spec.SecretDifferent, nil
}

// refuseRetired keeps a token's old secret from working again under any name, unless the edit names a version.
func (d directory) refuseRetired(edit Edit, old, account accounts.Account) error {
	if edit.Kind != admin.KindToken || edit.IfVersion != nil || account.SecretHash == old.SecretHash {
		return nil
	}
	if retired, err := d.IsRetired(account.SecretHash); err != nil || !retired {
		return err
	}
	return spec.Conflict.Fieldf("secret", "belonged to a token that was rotated or deleted, perhaps after a leak; choose a new one. "+
		"If the old one is safe, restore it with rmq apply --set-secret token/%s, or with an edit that names the token's version", edit.Name)
}

// retire remembers the secret that a token is losing. A password's hash is salted, so it would not be known again.
func (d directory) retire(account accounts.Account) {
	if account.Kind() == admin.KindToken && account.SecretHash != "" {
		d.Retire(account.SecretHash)
	}
}
