package access

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

// A version lets a caller make an edit only if nobody has made another since the caller looked.
// What does not exist has the empty version.

// accountVersion leaves out the secret, or its reader could test guesses at it; the revision stands for that. The
// other fields count too, because a service of the first release, which runs on during an upgrade, sets no revision.
func accountVersion(account dal.Account) string {
	if account.ID == "" {
		return ""
	}
	return versionOf(fmt.Sprintln(account.Revision, account.CreatedAt, account.Roles, account.Disabled, account.ExpiresAt))
}

// revise stores an edited account under a version that no account of its name has had.
func (d directory) revise(account dal.Account) dal.Account {
	account.Revision = d.Version + 1
	d.Accounts[account.ID] = account
	return account
}

func roleVersion(role dal.Role) string {
	return versionOf(strings.Join([]string{role.Description, role.Permissions, role.Patterns}, "\n"))
}

func versionOf(fields string) string { return hashOf(fields)[:24] }

func errStale(kind, name string, exists bool) error {
	message := kind + " " + strconv.Quote(name) + " has changed since it was read"
	if !exists {
		message = kind + " " + strconv.Quote(name) + " has been deleted since it was read"
	}
	return &spec.Error{Code: spec.Conflict, Field: spec.FieldIfVersion, Message: message}
}
