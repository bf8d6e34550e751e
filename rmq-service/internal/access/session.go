package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

const (
	sessionLife = 12 * time.Hour
	// maxSessions is per account. A further login ends the oldest.
	maxSessions = 50
)

// Login starts a session for a user. Its token works wherever an API token does.
func (a *Authenticator) Login(ctx context.Context, name, password, address string) (*adminpb.Session, error) {
	wrong := spec.Unauthenticated.Errorf("the name or the password is wrong")
	if spec.ValidateName("name", name) != nil || tooLong(password) {
		return nil, wrong
	}
	try := newAttempt(name, address)
	hash, err := a.verifyPassword(ctx, try, password)
	if err != nil || hash == "" {
		return nil, cmp.Or(err, wrong)
	}
	return a.startSession(ctx, accounts.ID(admin.KindUser, name), hash, try, wrong)
}

// LoginWithToken starts a session that has an API token's rights and ends with it.
// A session's own token is refused, or it could be renewed for ever.
func (a *Authenticator) LoginWithToken(ctx context.Context, token, address string) (*adminpb.Session, error) {
	caller, err := a.Authenticate(ctx, token)
	if err != nil {
		return nil, err
	}
	// That refuses a token's previous secret too, whose session would outlast it.
	return a.startSession(ctx, caller.Name, hashOf(token), newAttempt("", address), errUnknownToken())
}

// startSession fails with refusal if the account's secret is no longer the one that was checked.
func (a *Authenticator) startSession(ctx context.Context, id, checkedHash string, try attempt, refusal error) (*adminpb.Session, error) {
	now := a.now()
	session := &adminpb.Session{Token: "rmqs_" + rand.Text()}
	err := a.change(ctx, func(d directory) error {
		account := d.Accounts[id]
		if account.SecretHash != checkedHash || account.Disabled {
			return refusal
		}
		account.LastUsedAt = now.UnixMilli()
		d.Accounts[id] = account
		d.limitSessions(id)
		session.Identity = d.principal(account).Identity()
		session.ExpiresAt = earliest(now.Add(sessionLife).UnixMilli(), account.ExpiresAt)
		hash := hashOf(session.Token)
		d.Sessions[hash] = accounts.Session{Hash: hash, AccountID: id, ExpiresAt: session.ExpiresAt}
		d.Record(a.entry(id, account.Kind()+".login", account.Name(), "from "+try.network))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return session, nil
}

// limitSessions ends an account's oldest session if it may have no further one.
func (d directory) limitSessions(id string) {
	own := slices.DeleteFunc(slices.Collect(maps.Values(d.Sessions)), func(s accounts.Session) bool { return s.AccountID != id })
	if len(own) >= maxSessions {
		oldest := slices.MinFunc(own, func(a, b accounts.Session) int { return cmp.Compare(a.ExpiresAt, b.ExpiresAt) })
		delete(d.Sessions, oldest.Hash)
	}
}

// Logout ends the session whose token is given. An API token stays as it is.
func (a *Authenticator) Logout(ctx context.Context, token string) error {
	return a.change(ctx, func(d directory) error {
		delete(d.Sessions, hashOf(token))
		return nil
	})
}

// ChangePassword sets the caller's own password, and ends every session but the one whose token is given.
func (a *Authenticator) ChangePassword(ctx context.Context, caller *Principal, token, current, password string) error {
	identity := caller.Identity()
	if identity.Kind != admin.KindUser {
		return spec.Forbidden.Errorf("%s has no password; log in as a user", caller.Name)
	}
	if err := validatePassword("password", password); err != nil {
		return err
	}
	wrong := spec.Invalid.Fieldf("current_password", "is wrong")
	if tooLong(current) {
		return wrong
	}
	checkedHash, err := a.verifyPassword(ctx, attempt{identity.Name, "a session"}, current)
	if err != nil || checkedHash == "" {
		return cmp.Or(err, wrong)
	}
	hash, err := a.hashPassword(ctx, password)
	if err != nil {
		return err
	}
	return a.change(ctx, func(d directory) error {
		account := d.Accounts[caller.Name]
		if account.SecretHash != checkedHash {
			return wrong
		}
		account.SecretHash = hash
		d.revise(account)
		d.endSessions(account.ID, hashOf(token))
		d.Record(a.entry(caller.Name, "user.change_password", identity.Name, ""))
		return nil
	})
}
