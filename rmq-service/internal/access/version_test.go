package access

import (
	"testing"

	"github.com/stretchr/testify/require"

	dal "github.com/reliable-message/rmq/rmq-dal"
)

func TestAnEditThatSetsNoRevisionStillChangesTheVersion(t *testing.T) {
	t.Parallel()
	read := dal.Account{ID: "user:ann", Roles: "admin"}
	for name, edit := range map[string]func(*dal.Account){
		"roles":     func(a *dal.Account) { a.Roles = "viewer" },
		"disabled":  func(a *dal.Account) { a.Disabled = true },
		"expiry":    func(a *dal.Account) { a.ExpiresAt = 1 },
		"recreated": func(a *dal.Account) { a.CreatedAt = 1 },
	} {
		edited := read
		edit(&edited)
		require.NotEqual(t, accountVersion(read), accountVersion(edited), name)
	}
}
