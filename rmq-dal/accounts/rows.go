package accounts

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/uptrace/bun"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// Account is a user or an API token.
type Account struct {
	bun.BaseModel `bun:"table:rmq_accounts"`

	// ID is "user:NAME" or "token:NAME".
	ID         string `bun:"id,pk"`
	Roles      List
	SecretHash string
	Disabled   bool
	CreatedBy  string
	// Revision is the directory's version after the account's last edit. Using the account is no edit.
	Revision int64
	// The times are Unix milliseconds, or 0. For a user, LastUsedAt is the last login.
	CreatedAt, ExpiresAt, LastUsedAt int64
	// PreviousHash is that of the secret which a token had before. It works until PreviousUntil.
	PreviousHash                  string
	PreviousUntil, PreviousUsedAt int64
}

// ID returns the id of the user or token with a name.
func ID(kind, name string) string { return kind + ":" + name }

// Kind returns "user" or "token".
func (a Account) Kind() string {
	kind, _, _ := strings.Cut(a.ID, ":")
	return kind
}

// Name returns the id without the kind.
func (a Account) Name() string {
	_, name, _ := strings.Cut(a.ID, ":")
	return name
}

// Version lets a caller make an edit only if nobody has made another since the caller looked. It is empty for the zero Account.
//
// It leaves out the secret, or its reader could test guesses at it; the revision stands for that. The other
// fields count too, because the first release set no revision.
func (a Account) Version() string {
	if a.ID == "" {
		return ""
	}
	return versionOf(fmt.Sprintln(a.Revision, a.CreatedAt, a.Roles, a.Disabled, a.ExpiresAt))
}

// Role is a set of permissions for the names that match its patterns, or for all names if it has none.
type Role struct {
	bun.BaseModel `bun:"table:rmq_roles"`

	Name                  string `bun:"name,pk"`
	Description           string
	Permissions, Patterns List
	// BuiltIn marks a role that the service defines. Those are not stored.
	BuiltIn bool `bun:"-"`
}

// Version is as that of an Account. It is empty for the zero Role and for one that is built in.
func (r Role) Version() string {
	if r.Name == "" || r.BuiltIn {
		return ""
	}
	return versionOf(fmt.Sprintf("%s\n%s\n%s", r.Description, r.Permissions, r.Patterns))
}

func versionOf(fields string) string {
	sum := sha256.Sum256([]byte(fields))
	return hex.EncodeToString(sum[:12])
}

// Session is a login.
type Session struct {
	bun.BaseModel `bun:"table:rmq_sessions"`

	Hash      string `bun:"hash,pk"`
	AccountID string
	ExpiresAt int64
}

// List is how a list is stored: with commas, which no name, pattern or permission holds.
type List string

// ListOf returns the List of some items.
func ListOf[Item ~string](items ...Item) List {
	return List(strings.Join(slice.Map(items, func(item Item) string { return string(item) }), ","))
}

// Items returns the items.
func (l List) Items() []string {
	return strings.FieldsFunc(string(l), func(r rune) bool { return r == ',' })
}
