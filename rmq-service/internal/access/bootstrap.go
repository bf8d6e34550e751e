package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
	"github.com/reliable-message/rmq/rmq-dal/audit"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/credentials"
)

// The names of the first user and the first token.
const (
	firstUser  = "admin"
	firstToken = "bootstrap"
)

// Bootstrap says where the first admin's credentials come from.
type Bootstrap struct {
	// Token becomes the first admin token. It is ignored once there is an admin, so a revoked one stays revoked.
	Token string
	// Password becomes that of the user "admin", as long as there is no user.
	Password string
	// DataDir receives generated credentials when there is no Token.
	DataDir string
}

// Bootstrap makes sure that there is an admin. Any number of replicas may call it at once.
func (a *Authenticator) Bootstrap(ctx context.Context, b Bootstrap) error {
	if b.Password != "" {
		if err := validatePassword("bootstrap-password", b.Password); err != nil {
			return err
		}
	}
	return a.change(ctx, func(d directory) error {
		first := credentials.File{Token: b.Token, Password: b.Password}
		_, hasAdmin := d.admins()
		switch {
		case hasAdmin:
			a.explainIgnored(ctx, d, b.Token)
			first.Token = ""
		case b.Token == "" && b.DataDir != "":
			var err error
			if first, err = b.generate(); err != nil {
				return fmt.Errorf("store the first credentials: %w", err)
			}
			a.logger.InfoContext(ctx, "created the admin; the file has its credentials", "file", credentials.Path(b.DataDir))
		case b.Token == "" && b.Password == "":
			return errors.New("the database has no admin yet: set RMQ_BOOTSTRAP_TOKEN, or --data for generated credentials")
		}
		if first.Token != "" {
			if err := admin.ValidateSecret("bootstrap-token", first.Token, admin.MinSecret); err != nil {
				return err
			}
			a.addAdmin(d, admin.KindToken, firstToken, hashOf(first.Token))
		}
		if first.Password == "" || len(d.accounts(admin.KindUser)) > 0 {
			return nil
		}
		hash, err := a.hashPassword(ctx, first.Password)
		a.addAdmin(d, admin.KindUser, firstUser, hash)
		return err
	})
}

// explainIgnored tells what a bootstrap token means to a database that has an admin. A short one that
// is already stored does not stop the start, because only a running service can rotate it.
func (a *Authenticator) explainIgnored(ctx context.Context, d directory, token string) {
	switch holder := d.holderOf(hashOf(token)); {
	case token == "":
	case holder == "":
		a.logger.WarnContext(ctx, "the bootstrap token is ignored: this database already has an admin")
	case len(token) < admin.MinSecret:
		a.logger.WarnContext(ctx, "a stored token is short enough to guess; replace it with `rmq token rotate`", "account", holder)
	}
}

// generate writes the file before the database commits, so no crash leaves an admin whose
// secrets nobody knows. The next start finds the file and takes the same ones.
func (b Bootstrap) generate() (credentials.File, error) {
	file, err := credentials.Read(b.DataDir)
	if errors.Is(err, fs.ErrNotExist) {
		file = credentials.File{Token: admin.NewSecret()}
		if b.Password == "" {
			file.User, file.Password = firstUser, NewPassword()
		}
		err = credentials.Write(b.DataDir, file)
	}
	file.Password = cmp.Or(b.Password, file.Password)
	return file, err
}

func (a *Authenticator) addAdmin(d directory, kind, name, hash string) {
	id := accounts.ID(kind, name)
	d.revise(accounts.Account{ID: id, Roles: adminRole, SecretHash: hash, CreatedBy: audit.SystemActor, CreatedAt: a.now().UnixMilli()})
	d.Record(a.entry(audit.SystemActor, kind+".create", name, "roles: "+adminRole))
}

// ResetAdmin is the way back in for someone who holds the database. It leaves an enabled user
// with this name, this password, the admin role and no session.
func (a *Authenticator) ResetAdmin(ctx context.Context, name, password string) error {
	if err := cmp.Or(spec.ValidateName("name", name), validatePassword("password", password)); err != nil {
		return err
	}
	hash, err := a.hashPassword(ctx, password)
	if err != nil {
		return err
	}
	return a.change(ctx, func(d directory) error {
		if len(d.Accounts) == 0 {
			return spec.NotFound.Errorf("this database has no user or token, so no service has run on it; check its URL")
		}
		old, exists := d.Accounts[accounts.ID(admin.KindUser, name)]
		if !exists {
			a.addAdmin(d, admin.KindUser, name, hash)
			return nil
		}
		account := Edit{Roles: slices.Concat(old.Roles.Items(), []string{adminRole}), Disabled: new(false)}.applyTo(old, hash)
		d.revise(account)
		d.endSessions(account.ID, "")
		d.Record(a.entry(audit.SystemActor, "user.update", name, accountChanges(old, account)))
		return nil
	})
}
