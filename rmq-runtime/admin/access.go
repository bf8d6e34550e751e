package admin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
	"github.com/reliable-message/rmq/rmq-api/shared/wire"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// Identity is who a caller is, and what it may do.
type Identity struct {
	Kind   string   `json:"kind" doc:"user or token."`
	Name   string   `json:"name"`
	Roles  []string `json:"roles"`
	Grants Grants   `json:"grants"`
}

// DecodeIdentity converts a reply.
func DecodeIdentity(i *adminpb.Identity) Identity {
	return Identity{Kind: i.Kind, Name: i.Name, Roles: orEmpty(i.Roles), Grants: slice.Map(i.Grants, func(g *adminpb.Grant) Grant {
		return Grant{Permission: spec.Permission(g.Permission), Patterns: orEmpty(g.Patterns)}
	})}
}

// Role is a set of permissions, optionally limited to name patterns.
type Role struct {
	Name        string            `json:"name,omitempty" yaml:"name"`
	Description string            `json:"description,omitempty" yaml:"description,omitempty"`
	Permissions []spec.Permission `json:"permissions" yaml:"permissions"`
	Patterns    []string          `json:"patterns,omitempty" yaml:"patterns,omitempty" doc:"* stands for any text. A role with none covers every name."`
	BuiltIn     bool              `json:"built_in,omitempty" yaml:"-" readOnly:"true"`
	Version     string            `json:"version,omitempty" yaml:"-"`
}

const maxPatterns = 100

// Validate checks r against the limits.
func (r Role) Validate() error {
	if err := cmp.Or(spec.ValidateName("name", r.Name), spec.ValidateLine("description", r.Description, spec.MaxReason)); err != nil {
		return err
	}
	if len(r.Permissions) == 0 {
		return spec.Invalid.Fieldf("permissions", "must hold at least one of %v", spec.Permissions())
	}
	for _, permission := range r.Permissions {
		switch {
		case !slices.Contains(spec.Permissions(), permission):
			return spec.Invalid.Fieldf("permissions", "holds %.40q, which is none of %v", permission, spec.Permissions())
		case permission == spec.Schedule && len(r.Normalized().Patterns) > 0:
			return spec.Invalid.Fieldf("patterns", "cannot limit the schedule permission: a scheduler serves every queue")
		}
	}
	if len(r.Patterns) > maxPatterns {
		return spec.TooLarge.Fieldf("patterns", "has %d entries; the limit is %d", len(r.Patterns), maxPatterns)
	}
	for _, pattern := range r.Patterns {
		if spec.ValidateName("patterns", strings.ReplaceAll(pattern, "*", "x")) != nil {
			return spec.Invalid.Fieldf("patterns", `holds %.40q; a pattern is 1 to %d bytes with no white space, "/" or ","`, pattern, spec.MaxName)
		}
	}
	return nil
}

// Normalized returns r as it is stored: its lists in order and without repeats, and no patterns if one is "*".
func (r Role) Normalized() Role {
	r.BuiltIn, r.Version = false, ""
	if slices.Contains(r.Patterns, "*") {
		r.Patterns = nil
	}
	r.Patterns = slices.Compact(slices.Sorted(slices.Values(r.Patterns)))
	r.Permissions = slices.Compact(slices.SortedFunc(slices.Values(r.Permissions), func(a, b spec.Permission) int {
		return slices.Index(spec.Permissions(), a) - slices.Index(spec.Permissions(), b)
	}))
	return r
}

// Encode returns r for a request or a reply.
func (r Role) Encode() *adminpb.Role {
	return &adminpb.Role{
		Name: r.Name, Description: r.Description, Patterns: r.Patterns, BuiltIn: r.BuiltIn, Version: r.Version,
		Permissions: slice.Map(r.Permissions, func(p spec.Permission) string { return string(p) }),
	}
}

// DecodeRole is the inverse of Encode. Nil gives the zero value.
func DecodeRole(r *adminpb.Role) Role {
	if r == nil {
		return Role{}
	}
	return Role{
		Name: r.Name, Description: r.Description, Patterns: r.Patterns, BuiltIn: r.BuiltIn, Version: r.Version,
		Permissions: slice.Map(r.Permissions, func(p string) spec.Permission { return spec.Permission(p) }),
	}
}

// User is a person who logs in to the console.
type User struct {
	Name        string    `json:"name"`
	Roles       []string  `json:"roles"`
	Disabled    bool      `json:"disabled"`
	CreatedAt   time.Time `json:"created_at"`
	LastLoginAt time.Time `json:"last_login_at,omitzero"`
	Version     string    `json:"version"`
}

// DecodeUser converts a reply.
func DecodeUser(u *adminpb.User) User {
	return User{
		Name: u.Name, Roles: orEmpty(u.Roles), Disabled: u.Disabled, Version: u.Version,
		CreatedAt: wire.DecodeTime(u.CreatedAt), LastLoginAt: wire.DecodeTime(u.LastLoginAt),
	}
}

// Token describes an API token.
type Token struct {
	Name           string    `json:"name"`
	Roles          []string  `json:"roles"`
	CreatedBy      string    `json:"created_by"`
	CreatedAt      time.Time `json:"created_at"`
	ExpiresAt      time.Time `json:"expires_at,omitzero"`
	LastUsedAt     time.Time `json:"last_used_at,omitzero" doc:"Of the current secret. A use shows within 5 s."`
	PreviousUntil  time.Time `json:"previous_until,omitzero" doc:"Until when the previous secret works, if it still does."`
	PreviousUsedAt time.Time `json:"previous_used_at,omitzero" doc:"The last use of that secret."`
	Version        string    `json:"version"`
}

const (
	// LastUseLag is how soon the use of a token shows.
	LastUseLag = 5 * time.Second
	// DefaultOverlap is for how long the command line and the console let a rotated token's previous secret work.
	DefaultOverlap = 24 * time.Hour
	// MaxOverlap is the most that can be asked for.
	MaxOverlap = 90 * 24 * time.Hour
)

// DecodeToken converts a reply.
func DecodeToken(t *adminpb.ApiToken) Token {
	return Token{
		Name: t.Name, Roles: orEmpty(t.Roles), CreatedBy: t.CreatedBy, CreatedAt: wire.DecodeTime(t.CreatedAt),
		ExpiresAt: wire.DecodeTime(t.ExpiresAt), LastUsedAt: wire.DecodeTime(t.LastUsedAt), Version: t.Version,
		PreviousUntil: wire.DecodeTime(t.PreviousUntil), PreviousUsedAt: wire.DecodeTime(t.PreviousUsedAt),
	}
}

// EncodeExpiry returns a token's expiry for a request. The zero time means never. The start of 1970,
// which would be encoded the same, is sent as a time that has passed.
func EncodeExpiry(at time.Time) *int64 {
	if at.IsZero() {
		return new(int64(0))
	}
	return new(max(wire.EncodeTime(at), 1))
}

// CreatedToken is a token that was just created.
type CreatedToken struct {
	Token
	Secret string `json:"secret,omitempty" doc:"Shown only this once."`
}

// DecodeCreatedToken converts a reply.
func DecodeCreatedToken(t *adminpb.CreatedToken) CreatedToken {
	return CreatedToken{Token: DecodeToken(t.Info), Secret: t.Secret}
}
