package access

import (
	"context"
	"maps"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

const (
	maxAccounts = 10_000 // users and tokens together
	maxRoles    = 1000
)

// directory adds the rules to the stored users, tokens, roles and sessions.
type directory struct{ *accounts.Directory }

func (d directory) principal(account accounts.Account) *Principal {
	names := account.Roles.Items()
	roles := make([]accounts.Role, len(names))
	for i, name := range names {
		roles[i], _ = d.role(name)
	}
	return &Principal{Name: account.ID, roles: names, grants: grantsOf(roles...)}
}

// admins reports whether a user, and whether any account, holds every permission for every name for good.
func (d directory) admins() (user, account bool) {
	everything := grantsOf(accounts.Role{Permissions: accounts.ListOf(spec.Permissions()...)})
	for _, a := range d.Accounts {
		if a.Disabled || a.ExpiresAt != 0 {
			continue
		}
		if missing, _ := d.principal(a).grants.Lacks(everything); missing == "" {
			user, account = user || a.Kind() == admin.KindUser, true
		}
	}
	return user, account
}

// endSessions ends an account's sessions, but for the one whose hash is keep.
func (d directory) endSessions(id, keep string) {
	maps.DeleteFunc(d.Sessions, func(hash string, s accounts.Session) bool { return s.AccountID == id && hash != keep })
}

// change edits the directory under the lock that all replicas share, and stores the edit with its audit entries.
func (a *Authenticator) change(ctx context.Context, edit func(directory) error) error {
	err := a.store.ChangeDirectory(ctx, func(stored *accounts.Directory) error {
		d := directory{stored}
		hadUser, hadAccount := d.admins()
		if err := edit(d); err != nil {
			return err
		}
		switch hasUser, hasAccount := d.admins(); {
		case (hadUser && !hasUser) || (hadAccount && !hasAccount):
			return spec.Conflict.Errorf("this would remove the last admin; give the admin role to another user first")
		case len(d.Accounts) > maxAccounts || len(d.Roles) > maxRoles:
			return spec.TooLarge.Errorf("the limit is %d users and tokens together, and %d roles", maxAccounts, maxRoles)
		}
		return nil
	})
	if err == nil {
		_ = a.checkSince(ctx, time.Now()) // it only hastens, on this replica, what holds soon anyway
	}
	return err
}

// administer is change on behalf of a caller. The caller's rights are read again under the
// lock, so that two admins cannot take each other's away at the same moment.
func (a *Authenticator) administer(ctx context.Context, caller *Principal, edit func(directory, *Principal) error) error {
	return a.change(ctx, func(d directory) error {
		account, exists := d.Accounts[caller.Name]
		if !exists || account.Disabled {
			return errUnknownToken()
		}
		current := d.principal(account)
		current.until = caller.until
		if err := current.Has(spec.Administer); err != nil {
			return err
		}
		return edit(d, current)
	})
}

// read returns the directory to a caller who may administer.
func (a *Authenticator) read(ctx context.Context, caller *Principal) (directory, error) {
	if err := caller.Has(spec.Administer); err != nil {
		return directory{}, err
	}
	stored, err := a.store.ReadDirectory(ctx)
	return directory{stored}, err
}

func (d directory) accounts(kind string) map[string]accounts.Account {
	byName := map[string]accounts.Account{}
	for _, account := range d.Accounts {
		if account.Kind() == kind {
			byName[account.Name()] = account
		}
	}
	return byName
}
