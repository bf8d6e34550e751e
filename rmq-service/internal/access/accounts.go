package access

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

const maxRolesEach = 32

// Edit creates or changes an account. A nil field stays as it is.
type Edit struct {
	// Kind is admin.KindUser or admin.KindToken.
	Kind, Name string
	// Create says that the account must not exist yet. Otherwise it must.
	Create bool
	// Secret is a user's password or a token's secret.
	Secret    *string
	Roles     []string
	Disabled  *bool
	ExpiresAt *int64
	// Overlap is for how long from now a token's previous secret works. With a new secret, nil is the same as 0.
	Overlap *time.Duration
	// IfVersion refuses the edit unless it is the stored version.
	IfVersion *string
}

// Accounts returns the users or the tokens, by name.
func (a *Authenticator) Accounts(ctx context.Context, caller *Principal, kind string) (map[string]accounts.Account, error) {
	d, err := a.read(ctx, caller)
	if err != nil {
		return nil, err
	}
	return d.accounts(kind), nil
}

// Account returns one user or token.
func (a *Authenticator) Account(ctx context.Context, caller *Principal, kind, name string) (accounts.Account, error) {
	d, err := a.read(ctx, caller)
	if err != nil {
		return accounts.Account{}, err
	}
	return d.account(kind, name)
}

// EditAccount applies an edit and returns the account as stored.
func (a *Authenticator) EditAccount(ctx context.Context, caller *Principal, edit Edit) (accounts.Account, error) {
	if err := cmp.Or(caller.Has(spec.Administer), edit.validate(), validateOverlap(edit)); err != nil {
		return accounts.Account{}, err
	}
	hash, err := a.hashSecret(ctx, edit)
	if err != nil {
		return accounts.Account{}, err
	}
	var account accounts.Account
	err = a.administer(ctx, caller, func(d directory, caller *Principal) error {
		old, err := d.accountToEdit(caller, edit)
		if err != nil {
			return err
		}
		if account, err = edit.overlap(old, edit.applyTo(old, hash), a.now().UnixMilli()); err != nil {
			return err
		}
		verb := ".update"
		if edit.Create {
			verb, account.CreatedBy, account.CreatedAt = ".create", caller.Name, a.now().UnixMilli()
		}
		if account.ExpiresAt != old.ExpiresAt && account.ExpiresAt != 0 && account.ExpiresAt <= a.now().UnixMilli() {
			return spec.Invalid.Fieldf("expires_at", "must be in the future")
		}
		if err := cmp.Or(d.mayStore(caller, account), d.mayOutlast(caller, old, account)); err != nil || account == old {
			return err
		}
		if err := d.refuseRetired(edit, old, account); err != nil {
			return err
		}
		if account.SecretHash != old.SecretHash {
			d.retire(old)
		}
		account = d.revise(account)
		if account.Disabled || account.SecretHash != old.SecretHash {
			d.endSessions(account.ID, "")
		}
		d.Record(a.entry(caller.Name, edit.Kind+verb, edit.Name, accountChanges(old, account)))
		return nil
	})
	return account, err
}

// DeleteAccount deletes a user or a token, and ends its sessions.
func (a *Authenticator) DeleteAccount(ctx context.Context, caller *Principal, kind, name string) error {
	if err := caller.Has(spec.Administer); err != nil {
		return err
	}
	return a.administer(ctx, caller, func(d directory, caller *Principal) error {
		account, err := d.accountToEdit(caller, Edit{Kind: kind, Name: name})
		if err != nil {
			return err
		}
		delete(d.Accounts, account.ID)
		d.retire(account)
		d.endSessions(account.ID, "")
		d.Record(a.entry(caller.Name, kind+".delete", name, ""))
		return nil
	})
}

func (d directory) account(kind, name string) (accounts.Account, error) {
	account, exists := d.Accounts[accounts.ID(kind, name)]
	if !exists {
		return account, spec.NotFound.Errorf("%s %.120q does not exist", kind, name)
	}
	return account, nil
}

func (d directory) accountToEdit(caller *Principal, edit Edit) (accounts.Account, error) {
	account, err := d.account(edit.Kind, edit.Name)
	switch {
	case edit.Create && err == nil:
		return account, spec.Conflict.Fieldf("name", "is taken: %s %q exists", edit.Kind, edit.Name)
	case edit.IfVersion != nil && *edit.IfVersion != account.Version():
		return account, errStale(edit.Kind, edit.Name, err == nil)
	case edit.Create:
		return accounts.Account{ID: accounts.ID(edit.Kind, edit.Name)}, nil
	case err != nil:
		return account, err
	}
	return account, caller.holdsAll(d.principal(account).grants, account.ID)
}

func (d directory) mayStore(caller *Principal, account accounts.Account) error {
	for _, name := range account.Roles.Items() {
		role, exists := d.role(name)
		if !exists {
			return spec.Invalid.Fieldf("roles", "holds %q, which is not a role", name)
		}
		if err := caller.holdsAll(grantsOf(role), fmt.Sprintf("role %q", name)); err != nil {
			return err
		}
	}
	_, taken := d.Sessions[account.SecretHash]
	if holder := d.holderOf(account.SecretHash); taken || (holder != "" && holder != account.ID) {
		return spec.Conflict.Fieldf("secret", "is in use; give each token its own")
	}
	return nil
}

// mayOutlast is the rule that a caller who expires gets no credential that works for longer.
func (d directory) mayOutlast(caller *Principal, old, account accounts.Account) error {
	own := cmp.Or(caller.until, d.Accounts[caller.Name].ExpiresAt)
	if outlasts(account.ExpiresAt, own) && (account.SecretHash != old.SecretHash || outlasts(account.ExpiresAt, old.ExpiresAt) ||
		account.PreviousUntil > max(own, old.PreviousUntil)) {
		return spec.Forbidden.Errorf("%s expires at %s, so it cannot create, prolong or set the secret of a user or token that lasts longer",
			caller.Name, expiryText(own))
	}
	return nil
}

// outlasts compares two expiries, in which 0 is never.
func outlasts(expiresAt, other int64) bool {
	return other != 0 && (expiresAt == 0 || expiresAt > other)
}

func expiryText(expiresAt int64) string {
	if expiresAt == 0 {
		return "never"
	}
	return time.UnixMilli(expiresAt).UTC().Format(time.RFC3339)
}

// holderOf returns the id of the account with this hash, if any.
func (d directory) holderOf(hash string) string {
	for id, account := range d.Accounts {
		if account.SecretHash == hash || account.PreviousHash == hash {
			return id
		}
	}
	return ""
}

func (a *Authenticator) hashSecret(ctx context.Context, edit Edit) (string, error) {
	switch {
	case edit.Secret == nil:
		return "", nil
	case edit.Kind == admin.KindToken:
		return hashOf(*edit.Secret), nil
	}
	return a.hashPassword(ctx, *edit.Secret)
}

func (e Edit) validate() error {
	if err := spec.ValidateName("name", e.Name); err != nil {
		return err
	}
	if (e.Create || e.Roles != nil) && (len(e.Roles) == 0 || len(e.Roles) > maxRolesEach) {
		return spec.Invalid.Fieldf("roles", "must name 1 to %d roles", maxRolesEach)
	}
	for _, role := range e.Roles {
		if err := spec.ValidateName("roles", role); err != nil {
			return err
		}
	}
	switch {
	case e.Secret == nil && e.Create:
		return spec.Invalid.Fieldf("password", "is required")
	case e.Secret == nil:
		return nil
	case e.Kind == admin.KindToken:
		return admin.ValidateSecret("secret", *e.Secret, admin.MinSecret)
	}
	return validatePassword("password", *e.Secret)
}

func (e Edit) applyTo(account accounts.Account, hash string) accounts.Account {
	account.SecretHash = cmp.Or(hash, account.SecretHash)
	account.Disabled = *cmp.Or(e.Disabled, &account.Disabled)
	account.ExpiresAt = *cmp.Or(e.ExpiresAt, &account.ExpiresAt)
	if e.Roles != nil {
		account.Roles = accounts.ListOf(slices.Compact(slices.Sorted(slices.Values(e.Roles)))...)
	}
	return account
}

// accountChanges words an edit for the audit log.
func accountChanges(old, account accounts.Account) string {
	var parts []string
	note := func(changed bool, text string) {
		if changed {
			parts = append(parts, text)
		}
	}
	change := func(setting, from, to string) {
		note(from != to && old.SecretHash == "", setting+": "+to)
		note(from != to && old.SecretHash != "", setting+": "+from+" → "+to)
	}
	change("roles", string(old.Roles), string(account.Roles))
	note(account.Disabled && !old.Disabled, "disabled")
	note(!account.Disabled && old.Disabled, "enabled")
	note(account.SecretHash != old.SecretHash && old.SecretHash != "", "new secret")
	change("expires_at", expiryText(old.ExpiresAt), expiryText(account.ExpiresAt))
	note(account.PreviousUntil != old.PreviousUntil && account.PreviousUntil == 0, "the previous secret no longer works")
	note(account.PreviousUntil != old.PreviousUntil && account.PreviousUntil != 0, "the previous secret works until "+expiryText(account.PreviousUntil))
	return strings.Join(parts, "; ")
}
