package admin

import (
	"cmp"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// RolePatch names the fields of a [Role] to change. A nil field stays as it is, so that no omission widens a role.
type RolePatch struct {
	Name        string            `json:"name,omitempty" yaml:"name"`
	Description *string           `json:"description,omitempty" yaml:"description"`
	Permissions []spec.Permission `json:"permissions" yaml:"permissions"`
	// Patterns stand for every name if they are empty but not nil.
	Patterns []string `json:"patterns,omitempty" yaml:"patterns" doc:"* stands for any text. An empty list means every name."`
	// IfVersion makes the patch replace the role whole. It is a Conflict unless this is the stored version.
	IfVersion *string `json:"version,omitempty" yaml:"-" doc:"The version that GET gave, or empty to create. With it, the role is replaced whole. Without it, what is left out stays."`
}

// Over returns role with the fields that p names. It checks nothing.
func (p RolePatch) Over(role Role) Role {
	if p.IfVersion != nil {
		role = Role{}
	}
	role.Name, role.Description = p.Name, *cmp.Or(p.Description, &role.Description)
	if p.Permissions != nil {
		role.Permissions = p.Permissions
	}
	if p.Patterns != nil {
		role.Patterns = p.Patterns
	}
	return role
}

// Encode returns the request that declares p. The service requires its permissions.
func (p RolePatch) Encode(token string) *adminpb.RoleRequest {
	role := p.Over(Role{})
	if p.Patterns != nil && len(p.Patterns) == 0 {
		role.Patterns = []string{"*"}
	}
	return &adminpb.RoleRequest{
		Token: token, Role: role.Encode(), IfVersion: p.IfVersion, RemoveDescription: p.Description != nil && role.Description == "",
	}
}

// DecodeRolePatch is the inverse of [RolePatch.Encode].
func DecodeRolePatch(r *adminpb.RoleRequest) RolePatch {
	role := DecodeRole(r.Role)
	p := RolePatch{Name: role.Name, Permissions: role.Permissions, IfVersion: r.IfVersion}
	if role.Description != "" || r.RemoveDescription {
		p.Description = &role.Description
	}
	if len(role.Patterns) > 0 {
		p.Patterns = role.Patterns
	}
	return p
}
