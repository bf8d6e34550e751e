package access

import (
	"strconv"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-dal/accounts"
)

// revise stores an edited account under a version that no account of its name has had.
func (d directory) revise(account accounts.Account) accounts.Account {
	account.Revision = d.Version.Changes + 1
	d.Accounts[account.ID] = account
	return account
}

func errStale(kind, name string, exists bool) error {
	message := kind + " " + strconv.Quote(name) + " has changed since it was read"
	if !exists {
		message = kind + " " + strconv.Quote(name) + " has been deleted since it was read"
	}
	return &spec.Error{Code: spec.Conflict, Field: spec.FieldIfVersion, Message: message}
}
