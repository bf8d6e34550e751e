package accounts

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnEditThatSetsNoRevisionStillChangesTheVersion(t *testing.T) {
	t.Parallel()
	read := Account{ID: "user:ann", Roles: "admin"}
	for name, edit := range map[string]func(*Account){
		"roles":     func(a *Account) { a.Roles = "viewer" },
		"disabled":  func(a *Account) { a.Disabled = true },
		"expiry":    func(a *Account) { a.ExpiresAt = 1 },
		"recreated": func(a *Account) { a.CreatedAt = 1 },
	} {
		edited := read
		edit(&edited)
		require.NotEqual(t, read.Version(), edited.Version(), name)
	}
}
